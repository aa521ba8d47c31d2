"""Mends a failing check with the repository's own fixers, at no cost in tokens."""

import shlex
from collections.abc import Sequence

from workers.attempt.allow_list import argv_of
from workers.attempt.context import Context, Halt
from workers.attempt.diagnose.logs.reader import read_log
from workers.attempt.environment.environment import Environment
from workers.attempt.rig import Rig
from workers.attempt.workspace.rules import matches
from workers.domain.journal import AuditEntry, Turn
from workers.domain.proof import Verdict
from workers.domain.results import CheckResult
from workers.domain.runs import RunState
from workers.domain.verdict import decide_verdict

_NOT_MENDED = (Verdict.FAILING, Verdict.UNVERIFIED)


async def mend_with_fixers(context: Context, rig: Rig, failing: Sequence[CheckResult]) -> None:
    """Finish the run if the fixers alone mend the failure. Otherwise leave no trace of them."""
    workspace, state = context.workspace, context.state
    if not rig.plan.fixers or not (files := _named_files(context, failing)):
        return
    environment = await rig.environment()
    if isinstance(environment, Halt):
        return
    start = workspace.tree
    tree, used = await _run_fixers(context, environment, files)
    if tree == start or not await _all_pass(environment, failing, tree):
        return
    workspace.reset_to(tree)
    try:
        if not rig.unpublishable() and decide_verdict(await rig.prove()) not in _NOT_MENDED:
            state.fixers, state.finished = used, True
            context.journal.save_turn(Turn(b"[]", workspace.patch(), state.model_dump_json()))
    finally:
        if not state.finished:
            workspace.reset_to(start)


def _named_files(context: Context, failing: Sequence[CheckResult]) -> set[str]:
    """Paths that need a person's approval are left to the agent, whose hook asks for it."""
    failure, paths = context.task.failure, context.workspace.files()
    named = set(failure.files if failure else ())
    for result in failing:
        report = read_log([result.command.output.encode()], context.host.redactor)
        named.update(report.files_in(paths))
    return {path for path in named if not matches(context.policy.approvals.paths, path)}


async def _run_fixers(
    context: Context, environment: Environment, files: set[str]
) -> tuple[str, tuple[str, ...]]:
    """Gives the resulting tree, and the fixers that changed something."""
    tree, used = context.workspace.tree, []
    for fixer in environment.plan.fixers:
        # Given a file by name, a fixer ignores its own exclusions and the file's language.
        argv = argv_of(fixer, ["."])
        command = shlex.join(argv)
        context.journal.progress(RunState.WORKING, f"Running {command}")
        ran = await environment.run_command(
            argv,
            fixer.folder,
            tree,
            context.policy.limits.check_seconds,
            keep_changes=True,
            only=files,
        )
        outcome = "timed_out" if ran.result.timed_out else f"exit {ran.result.exit_code}"
        operation_id = f"fixer:{tree}:{fixer.folder}:{fixer.command}"
        context.journal.audit(AuditEntry("command", command, outcome, operation_id))
        if ran.tree != tree and not ran.result.timed_out:
            tree = ran.tree
            used.append(command)
    return tree, tuple(used)


async def _all_pass(environment: Environment, failing: Sequence[CheckResult], tree: str) -> bool:
    for result in failing:
        if not (await environment.run_check(result.check, tree)).command.ok:
            return False
    return True
