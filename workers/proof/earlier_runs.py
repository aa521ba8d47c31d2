"""Keeps what whole runs made outside a proof can teach the next one."""

from collections.abc import Iterable
from pathlib import Path

from workers.domain.results import CheckResult
from workers.proof.durations import Durations, duration_of
from workers.proof.old_failures import OldFailures
from workers.workspace.workspace import Workspace


def remember_base(results: Iterable[CheckResult], workspace: Workspace, cache: Path) -> None:
    """Their durations and old failures, which spare the first job a whole run of its base."""
    for result in results:
        if not (result.unavailable or result.cut_short or result.command.timed_out):
            Durations(cache).remember(result.check, duration_of(result))
            OldFailures(cache).remember(result, workspace)
