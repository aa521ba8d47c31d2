"""Sets a local repository up and runs its checks, as a run does before it asks the model."""

import asyncio
import json
from collections import Counter
from pathlib import Path
from typing import Any

from bot.cli.options import CommandError
from bot.cli.terminal import show
from workers.checks.environments import Environments
from workers.checks.proposals import Adviser, SetupProblem
from workers.checks.readiness import Readiness, find_readiness
from workers.domain.approvals import Answer, ApprovalRequest, Decision
from workers.domain.attempt import Usage
from workers.domain.errors import UserError
from workers.domain.journal import AuditEntry, Charge, SavedConversation, Turn
from workers.domain.lifecycle import RunState
from workers.domain.results import CheckKind, CheckResult, Status
from workers.domain.task import Task
from workers.domain.wording import listed
from workers.install.commands import with_folder
from workers.jobs.local_source import LocalSource, open_local
from workers.jobs.run_resources import agent_settings
from workers.proof.earlier_runs import remember_base
from workers.sandbox.worker_resources import WorkerResources
from workers.settings import load_settings
from workers.workspace.hidden_values import masking_hidden_values


def report_on_repository(path: Path, *, as_json: bool) -> bool:
    """Gives whether the repository is ready. Tests that fail do not make it unready."""
    try:
        with open_local(load_settings(), path) as source:
            if source.repository.has_uncommitted_changes():
                show("Only HEAD is checked: uncommitted changes are not seen.", err=True)
            show("Setting up, and running the checks on HEAD", err=True, dim=True)
            worker = masking_hidden_values(source.worker(), source.workspace)
            adviser = local_adviser(source, worker)
            environments = Environments(source.workspace, source.policy, worker, adviser=adviser)
            readiness = asyncio.run(find_readiness(environments))
            remember_base(readiness.results, source.workspace, source.cache)
    except UserError as error:
        raise CommandError(str(error), {"ready": False, "checks": []}) from error
    if as_json:
        print(json.dumps(_as_json(readiness, environments)))
    else:
        _show(readiness, environments)
    if obstacle := readiness.obstacle:
        show(f"{obstacle.log.rstrip()}\ndrafthand: {obstacle.reason}".lstrip("\n"), err=True)
    return readiness.obstacle is None


def _as_json(readiness: Readiness, environments: Environments) -> dict[str, Any]:
    obstacle = readiness.obstacle
    report = {"ready": obstacle is None, "checks": list(map(_row, readiness.results))}
    told = {"skipped": environments.plan.skipped, "notes": environments.risks}
    report |= {name: lines for name, lines in told.items() if lines}
    return report | ({"error": obstacle.reason, "log": obstacle.log} if obstacle else {})


def _row(result: CheckResult) -> dict[str, Any]:
    check, counts = result.check, Counter((result.tests or {}).values())
    return {
        "name": check.name,
        "command": with_folder(check.folder, check.command),
        "passed": counts[Status.PASSED],
        "failed": counts[Status.FAILED] + counts[Status.UNLOADABLE],
        "skipped": counts[Status.SKIPPED],
    }


def _show(readiness: Readiness, environments: Environments) -> None:
    for result in readiness.results:
        row = _row(result)
        show(f"{row['name']}: {row['command']}", bold=True)
        show(f"  {_outcome(result, row)}", fg="green" if result.command.ok else "yellow")
        if result.failures:
            show(f"  Failing on HEAD: {listed(list(result.failures))}")
        for step in result.failed_steps:
            show(f"  Failed: {step}", dim=True)
        if result.rewritten:
            changed = listed(result.rewritten)
            show(
                f"  No fix can be proven, as steps before the tests change {changed}.", fg="yellow"
            )
    for check in environments.plan.skipped:
        show(f"Left out: {check}", dim=True)
    for note in environments.risks:
        show(note, fg="yellow")
    if readiness.obstacle is None and (doubt := _doubt(readiness.results)):
        show(doubt, fg="yellow")
    show("Not ready." if readiness.obstacle else "Ready.", bold=True)


def _doubt(results: tuple[CheckResult, ...]) -> str | None:
    tests = [result for result in results if result.check.kind in (CheckKind.TEST, CheckKind.OTHER)]
    if not tests:
        return "No test check was found. If there are tests, add their command under `checks`."
    passed, failed = (sum(_row(each)[name] for each in tests) for name in ("passed", "failed"))
    mend = "If they pass elsewhere, they may lack `setup`, `env` or `services`."
    if not passed and not any(each.command.ok for each in tests):
        return f"No test passes. {mend}"
    return f"Most tests fail. {mend}" if failed > passed else None


def _outcome(result: CheckResult, row: dict[str, Any]) -> str:
    if result.unavailable:
        return f"cannot run: {result.unavailable}"
    if result.command.timed_out:
        return "ran out of time; raise `limits.check_seconds`"
    if result.tests is None:
        return f"exit code {result.command.exit_code}"
    return ", ".join(f"{row[name]:,} {name}" for name in ("passed", "failed", "skipped"))


def local_adviser(source: LocalSource, worker: WorkerResources) -> Adviser | None:
    """None if no model is set. It may spend what one run may."""
    if (name := source.settings.model) is None:
        return None

    async def advise(problem: SetupProblem) -> None:
        # The model libraries take most of a second to import.
        from workers.agent.models import build_model
        from workers.agent.setup_advice import advise_on_setup

        settings, limits = agent_settings(source.settings), source.policy.limits
        async with build_model(name) as model:
            await advise_on_setup(problem, model, settings, limits, _ShownJournal(), worker)

    return advise


class _ShownJournal:
    """There is no run to record, so what happens is only shown."""

    def progress(self, state: RunState, note: str) -> None:
        show(note, err=True, dim=True)

    def audit(self, entry: AuditEntry) -> None:
        show(f"The model proposed {entry.target}, which {entry.outcome}.", err=True, dim=True)

    def load(self) -> SavedConversation:
        return SavedConversation()

    def save_turn(self, turn: Turn) -> None:
        pass

    def reserve(self, input_tokens: int, output_tokens: int, cost_usd: float | None) -> int:
        return 0

    def settle(self, charge: Charge) -> None:
        pass

    def release(self, reservation: int) -> None:
        pass

    def usage(self) -> Usage:
        return Usage()

    def ask(self, request: ApprovalRequest) -> Answer:
        return Answer(Decision.DENIED)

    def follow_ups(self, already_seen: int) -> tuple[Task, ...]:
        return ()
