"""Reads what a probe in a runner recorded: lines of `[test, status, file, failure, time]`."""

import json
from collections.abc import Iterator

from workers.checks.reports import RunnerReport
from workers.domain.results import Status
from workers.install.checkout import SandboxedCheckout, read_inside

_UNFINISHED = "It never ended: the run crashed or was stopped here."


def read_events(checkout: SandboxedCheckout) -> RunnerReport | None:
    """None if no runner started."""
    events = read_inside(checkout.out, "events")
    if events is None:
        return None
    report = RunnerReport()
    # Each test's file, and when it started.
    running: dict[str, tuple[str, float]] = {}
    open_runs = 0
    notes: set[str] = set()
    # A class's fixtures run between two tests, so a test's time counts from the end of the last.
    idle_since: float | None = None
    timed_by_workers = RunnerReport()
    for (test, status, file, failure), time in _events(events):
        if status == "started":
            running[test] = file, time if running or idle_since is None else idle_since
        elif status == "ended":
            report.add_seconds(file, time - running.pop(test, (file, time))[1])
            idle_since = time
        elif status == "took":
            timed_by_workers.add_seconds(file, time)
        elif status == "collected":
            running = {test: start for test, start in running.items() if test != start[0]}
            idle_since = time
        elif status in ("run started", "run ended"):
            open_runs += 1 if status == "run started" else -1
            idle_since = time if open_runs else None
        else:
            notes.add(status)
            _add_finding(report, test, status, file, failure)
    for test, (file, _) in running.items():
        report.add(test, Status.UNLOADABLE if test == file else Status.FAILED, file, _UNFINISHED)
    report.interrupted, report.cut_short = list(running), bool(running) or open_runs > 0
    report.kept_order, report.is_serial = "order lost" not in notes, "parallel" not in notes
    report.seconds_by_file = timed_by_workers.seconds_by_file or report.seconds_by_file
    return report


def _add_finding(report: RunnerReport, test: str, status: str, file: str, failure: str) -> None:
    if status == "skipped itself":
        report.skipped_themselves.add(test)
        report.skips[test] += 1
    elif status == "listed":
        report.add(test, Status.SKIPPED, file)
        report.unmarked.add(test)
    elif status == "wrote":
        report.written.add(file)
    elif status in tuple(Status):
        report.add(test, Status(status), file, failure)


def _events(lines: bytes) -> Iterator[tuple[list[str], float]]:
    for line in lines.splitlines():
        try:
            event = json.loads(line, parse_int=float)
        except (ValueError, RecursionError):
            continue
        match event:
            case [*texts, float(time)] if len(texts) == 4:
                yield [str(part).encode(errors="replace").decode() for part in texts], time
