"""Takes one command from a fresh checkout to its result."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workers.attempt.environment.bench import OUT, ROOT, Bench, Kit, SetupFailed, read_inside
from workers.attempt.environment.commands import Command, with_folder
from workers.attempt.environment.ecosystem import Project, Request
from workers.attempt.environment.files import join
from workers.attempt.environment.preparation import Step
from workers.attempt.environment.reports import Report, read_junit, read_tap
from workers.attempt.sandbox.services import find_server
from workers.domain.errors import UserError
from workers.domain.results import CommandResult, Status

_NOT_FOUND = 127
# The sandbox's and the shell's codes for a command that never started.
_NOT_STARTED = (125, 126, _NOT_FOUND)
_TAIL_CHARACTERS = 20_000
_SHOWN_CHARACTERS = 8_000_000
_FAILED_STEPS = "failed-steps"
_STEP_LOG_BYTES = 2000
_SANDBOX_NOTE = re.compile(r"\[drafthand: .*\]\n?\Z")
_USES_GIT = re.compile(r"(?<![\w./-])git ")
# A file, unlike a pipe, cannot be held open by a child that outlives the command.
_KEEP_OUTPUT = 'file=$1; shift; "$@" >"$file" 2>&1; status=$?; cat "$file"; exit $status'


@dataclass(frozen=True)
class Execution:
    request: Request
    bench: Bench
    # Each project that serves the command, with its home.
    projects: Sequence[tuple[Project, Path]]
    services: tuple[str, ...]
    preparation: Sequence[Step]
    timeout_seconds: float
    # Whether no known runner is in the command, so that its output may be TAP.
    opaque: bool

    async def run(
        self, once_built: Callable[[], None] | None = None
    ) -> tuple[CommandResult, Report | None]:
        """The report is None where only the exit code tells how it went."""
        try:
            kit = await self._equip()
        except SetupFailed as failure:
            report = Report()
            report.add("build", Status.UNLOADABLE, failure=failure.log)
            return CommandResult(1, f"{failure.log}\n{failure.reason}", 0), report
        await self._prepare_checkout(kit)
        if once_built:
            once_built()
        try:
            result, output = await self._launch(kit)
        except UserError as error:
            return CommandResult(_NOT_FOUND, str(error), 0), Report(unavailable=str(error))
        found = self._report(result, output)
        if found and found.output is not None:
            notes = "".join(_SANDBOX_NOTE.findall(result.output[-_TAIL_CHARACTERS:]))
            result = replace(result, output=found.output[-_SHOWN_CHARACTERS:] + notes)
        if not result.ok and (failed := read_inside(self.bench.out, _FAILED_STEPS)):
            result = replace(result, output=failed.decode(errors="replace") + result.output)
        if result.exit_code in _NOT_STARTED and not (found and found.tests):
            return result, Report(unavailable=_not_started(self.request.command, result))
        return result, found

    async def _equip(self) -> Kit:
        if _USES_GIT.search(self.request.command.line):
            await self.bench.ensure_git()
        kit = Kit()
        for project, home in self.projects:
            kit += await project.equip(self.bench, home)
        return kit

    async def _prepare_checkout(self, kit: Kit) -> None:
        """Apart from the command, so that what the steps write is not taken for its work."""
        if steps := [step.command for step in self.preparation if not step.uses_services]:
            await self.bench.run(_after(steps, Command(("true",))), kit)

    async def _launch(self, kit: Kit) -> tuple[CommandResult, str]:
        """The result, and the whole output where a report may be in it."""
        request, bench, command = self.request, self.bench, self.request.command
        if not (bench.checkout / command.folder).is_dir():
            raise UserError(f"The folder {command.folder} is not checked out. Mend the policy.")
        reads_output = request.thorough and request.tests and self.opaque
        for project, _ in self.projects:
            launch = project.launch(replace(request, command=command), bench)
            command, reads_output = launch.command, reads_output or launch.reads_output
        if reads_output:
            wrapper = ("sh", "-c", _KEEP_OUTPUT, "sh", f"{OUT}/output")
            command = command.running(*wrapper, *command.argv)
        services = self.services if request.tests else ()
        if steps := [step.command for step in self.preparation if step.uses_services]:
            command = _after(steps, command)
        if "postgres" in services:
            kit += Kit(path=(str(find_server("postgres").parent),))
        seconds = self.timeout_seconds
        result = await bench.run(command, kit, timeout_seconds=seconds, services=services)
        if not reads_output:
            return result, result.output
        written = (read_inside(bench.out, "output") or b"").replace(b"\0", b"")
        output = written.decode(errors="replace")
        if result.timed_out:
            result = replace(result, output=output[-_TAIL_CHARACTERS:] + result.output)
        return result, output

    def _report(self, result: CommandResult, output: str) -> Report | None:
        bench = self.bench
        for project, _ in self.projects:
            if report := project.report(self.request, bench, result, output):
                return report
        if not self.request.tests:
            return None
        written = (path for path in bench.created() if path.endswith(".xml"))
        documents = (read_inside(bench.checkout, path) or b"" for path in written)
        return read_junit(documents) or read_tap(output)


def _after(steps: Sequence[Command], command: Command) -> Command:
    """A step that fails does not stop the command, as most tests may do without it."""
    lines = []
    for step in steps:
        line = with_folder(join(ROOT, step.folder), step.line)
        note = shlex.quote(f"[drafthand: `{shlex.join(step.argv)}` failed before the tests]")
        lines.append(
            f"({line}) >{OUT}/step 2>&1 || "
            f"{{ tail -c {_STEP_LOG_BYTES} {OUT}/step; echo {note}; }} >>{OUT}/{_FAILED_STEPS}"
        )
    return command.running("sh", "-c", "\n".join([*lines, 'exec "$@"']), "sh", *command.argv)


def _not_started(command: Command, result: CommandResult) -> str:
    said = result.output.strip().rpartition("\n")[2][:200]
    return (
        f"`{command.line}` could not start ({said}). Add what is missing to the project's "
        "dependencies or to `setup` in the policy, or install it on the worker."
    )
