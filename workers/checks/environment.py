"""A repository's installed dependencies, and its checks and commands run on any tree."""

import asyncio
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from workers.checks.command_reader import ProjectId
from workers.checks.ecosystem import CommandRequest, InstalledProject
from workers.checks.execution import Execution
from workers.checks.plan import AllowedCommand, Plan, infer_plan
from workers.checks.preparation import discard_written, rewritten_source, written_since_start
from workers.checks.reports import RunnerReport
from workers.domain.policy import Policy
from workers.domain.results import Check, CheckKind, CheckResult, CommandResult, Status
from workers.install.cache import departures_of, ensure_built, is_built
from workers.install.checkout import (
    CommandResources,
    SandboxedCheckout,
    open_checkout,
    path_inside,
)
from workers.install.commands import Command, from_argv, parse_line
from workers.install.files import Files, nearest
from workers.install.tools import ensure_tools
from workers.sandbox.folders import remove_tree
from workers.sandbox.worker_resources import WorkerResources
from workers.telemetry.tracing import span
from workers.workspace.workspace import Workspace

SCRATCH_FOLDER = ".drafthand-scratch"


@dataclass(frozen=True)
class CommandRun:
    result: CommandResult
    tree: str
    # As in CheckResult; empty where no runner reported.
    tests: Mapping[str, Status]
    failures: Mapping[str, str]
    cut_short: bool


def is_prepared(plan: Plan, worker: WorkerResources) -> bool:
    return all(is_built(_home(worker, project)) for project in plan.projects.values())


async def prepare_environment(
    workspace: Workspace, policy: Policy, worker: WorkerResources, tree: str | None = None
) -> "Environment":
    """Install what the tree (by default the base) needs, unless the cache has it."""
    plan = infer_plan(workspace, policy, tree)
    return await Environment(plan, worker, policy.limits.check_seconds).ensure_installed()


def _home(worker: WorkerResources, project: InstalledProject) -> Path:
    # One that had to do with the worker's own toolchain is not taken up once another can be had.
    folder = "environments" if worker.conda_channel else "environments-without-conda"
    return worker.cache.resolve() / folder / project.key


class Environment:
    def __init__(self, plan: Plan, worker: WorkerResources, check_seconds: float) -> None:
        self.plan = plan
        self._worker = worker
        self._check_seconds = check_seconds
        self._shared = CommandResources()
        self._listings: dict[str, tuple[str, ...]] = {}

    @property
    def scratch_commands(self) -> tuple[AllowedCommand, ...]:
        entries: dict[str, AllowedCommand] = {}
        for ecosystem, folder in filter(None, self.plan.projects):
            for line in ecosystem.scratch_commands:
                entries.setdefault(line, AllowedCommand(line, folder))
        return tuple(entries.values())

    @property
    def departures(self) -> list[str]:
        """How what is installed differs from what the repository asks for."""
        homes = (_home(self._worker, project) for project in self.plan.projects.values())
        return [sentence for home in homes for sentence in departures_of(home)]

    async def ensure_installed(self) -> Self:
        plan = self.plan
        self._shared = await ensure_tools(
            self._worker, plan.tools, plan.services, required=plan.requires_tools
        )
        for project in self.plan.projects.values():
            await ensure_built(_home(self._worker, project), partial(self._install, project))
        return self

    def uninstall(self, *, kept: Collection["Environment"]) -> None:
        """Free the disk, but for what those share. Only for a cache that no other run uses."""
        needed = {it.key for other in kept for it in other.plan.projects.values()}
        for project in self.plan.projects.values():
            if project.key not in needed:
                remove_tree(_home(self._worker, project))

    async def run_check(
        self,
        check: Check,
        tree: str,
        only: Sequence[str] = (),
        *,
        last: Sequence[str] = (),
        listing: bool = False,
        timeout_seconds: float | None = None,
    ) -> CheckResult:
        """Run a check to its end on a fresh checkout. `only` and `last` hold test files or ids.

        A listing gives each test as skipped. A runner that cannot list its tests runs them.
        """
        tests = check.kind in (CheckKind.TEST, CheckKind.OTHER)
        command, seconds = (
            parse_line(check.command, check.folder),
            timeout_seconds or self._check_seconds,
        )
        request = CommandRequest(command, tests, True, tuple(only), listing, tuple(last))
        with span("check", {"drafthand.check": check.name, "drafthand.tree": tree}) as note:
            async with self._checkout(tree) as checkout:
                execution = self._execution(request, checkout, seconds)
                result, report = await execution.run()
                failed_steps, rewritten = execution.failed_steps(), rewritten_source(checkout)
                written = await asyncio.to_thread(written_since_start, checkout)
            note({"process.exit.code": result.exit_code})
        if report is None:
            return CheckResult(check, result, None, failed_steps=failed_steps, rewritten=rewritten)
        by_test = report.tests if tests else None
        return CheckResult(
            check,
            result,
            by_test,
            report.files,
            report.failures,
            report.unavailable,
            failed_steps,
            rewritten,
            is_partial=bool(only) and report.can_select,
            cut_short=report.cut_short or result.timed_out,
            interrupted=tuple(report.interrupted),
            kept_order=report.kept_order,
            skipped_themselves=frozenset(report.skipped_themselves),
            skips=dict(report.skips),
            unmarked=frozenset(report.unmarked),
            written=written | report.written,
            is_serial=report.is_serial,
            listed_some=listing and report.can_list,
            seconds_by_file=report.seconds_by_file,
        )

    async def run_command(
        self,
        argv: Sequence[str],
        folder: str,
        tree: str,
        timeout_seconds: float,
        keep_changes: bool = False,
        only: Collection[str] | None = None,
    ) -> CommandRun:
        """With `keep_changes`, what the command wrote (to `only`) is in the tree given back."""
        async with self._checkout(tree) as checkout:
            command, chosen = self.plan.selection_in(from_argv(argv, folder))
            request = CommandRequest(_from_root(command, checkout.files), tests=True, only=chosen)
            built: list[str] | None = None

            def show_scratch() -> None:
                nonlocal built
                built = checkout.created() if keep_changes else None
                if (scratch := self._worker.scratch / "agent").is_dir():
                    visible = path_inside(checkout.path, SCRATCH_FOLDER)
                    shutil.copytree(scratch, visible, symlinks=True, dirs_exist_ok=True)

            execution = self._execution(request, checkout, timeout_seconds)
            result, report = await execution.run(once_built=show_scratch)
            if built is not None:
                tree = await asyncio.to_thread(_capture, checkout, built, only)
        report = report or RunnerReport()
        return CommandRun(result, tree, report.tests, report.failures, report.cut_short)

    async def list_tests(self, tree: str) -> tuple[str, ...]:
        if tree not in self._listings:
            ids: list[str] = []
            for check in self.plan.checks:
                if check.kind is CheckKind.TEST:
                    ids += (await self.run_check(check, tree, listing=True)).tests or ()
            self._listings[tree] = tuple(dict.fromkeys(ids))
        return self._listings[tree]

    def read_dependency(self, path: str) -> bytes | None:
        """An installed dependency's file, by the path that a traceback shows."""
        for project in self.plan.projects.values():
            content = project.read_dependency(_home(self._worker, project), path)
            if content is not None:
                return content
        return None

    def _checkout(self, tree: str) -> AbstractAsyncContextManager[SandboxedCheckout]:
        files = self.plan.reader.files
        if tree != files.tree:
            files = Files(files.workspace, tree)
        return open_checkout(files, self._worker, self.plan.env, self._check_seconds, self._shared)

    async def _install(self, project: InstalledProject) -> None:
        async with self._checkout(self.plan.reader.files.tree) as checkout:
            await project.install(checkout, _home(self._worker, project))

    def _serving(self, command: Command) -> list[ProjectId | None]:
        """The projects that the command uses, or else each ecosystem's nearest."""
        reader, projects = self.plan.reader, self.plan.projects
        places = [reader.project_of(inner) for inner in reader.opened([command])]
        owners = [place for place in places if place and place in projects]
        if not owners:
            owners = list(filter(None, projects))
            closest = nearest([folder for _, folder in owners], command.folder)
            owners.sort(key=lambda place: place[1] != closest)
        first_of_each = {place[0]: place for place in reversed(owners)}
        return [*reversed(first_of_each.values())] or list(projects)

    def _execution(
        self, request: CommandRequest, checkout: SandboxedCheckout, seconds: float
    ) -> Execution:
        plan, places = self.plan, self._serving(request.command)
        projects = [(plan.projects[at], _home(self._worker, plan.projects[at])) for at in places]
        suite = plan.suite_for(request.command) if request.tests else None
        steps = suite.steps if suite and suite.steps else None
        if suite:
            command = replace(request.command, env={**suite.env, **request.command.env})
            request = replace(request, command=command)
        if request.tests and plan.remedy.proposal.setup:
            steps = steps or ()
        opaque = not plan.reader.tools_in([request.command])
        return Execution(
            request, checkout, projects, plan.services, steps, seconds, opaque, plan.fixed_env
        )


def _capture(checkout: SandboxedCheckout, built: list[str], only: Collection[str] | None) -> str:
    """The tree with what the command wrote, but not what the build did."""
    remove_tree(checkout.path / SCRATCH_FOLDER)
    discard_written(checkout)
    for path in set(built).intersection(checkout.created()):
        (checkout.path / path).unlink()
    return checkout.files.workspace.capture(checkout.files.tree, checkout.path, only)


def _from_root(command: Command, files: Files) -> Command:
    """Paths and test ids are given from the repository's root, whatever the command's folder."""
    if command.folder == ".":
        return command
    up = "../" * len(command.folder.split("/"))

    def relative(word: str) -> str:
        if word.startswith(f"{SCRATCH_FOLDER}/"):
            return up + word
        is_path = files.exists(word.partition("::")[0].rstrip("/"))
        return (word.removeprefix(f"{command.folder}/") or ".") if is_path else word

    return command.running(*map(relative, command.argv))
