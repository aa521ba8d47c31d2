"""How commands run in a Go environment."""

import shlex
from dataclasses import dataclass

from workers.checks.ecosystem import CommandRequest, Launch
from workers.checks.go.results import read_go_test
from workers.checks.go.tools import narrowed, recognise
from workers.checks.reports import RunnerReport
from workers.domain.results import CommandResult
from workers.install.checkout import SandboxedCheckout, read_inside
from workers.install.commands import Command
from workers.install.files import Files
from workers.install.go.installer import GoInstaller
from workers.install.go.modules import GoModules
from workers.install.installer import InstallNeeds
from workers.install.toolchain import (
    write_shim,
)

# An explicit count is what keeps Go from answering with a cached result.
# Packages share no process, and can still meet in the temporary folder and the home folder.
_GO_SHIM = """\
PATH=${PATH#*/shims:}
[ "$1" = test ] || exec "$GOROOT/bin/go" "$@"
shift
: >>"${0%/*}/go-test-ran"
for word; do
    shift
    case $word in -failfast | --failfast) ;; *) set -- "$@" "$word" ;; esac
done
"$GOROOT/bin/go" test -json -count=1 OPTIONS "$@"
status=$?
find "${TMPDIR:-/tmp}" "$HOME" -maxdepth 4 -name go -prune -o -print >>"${0%/*}/go-test-ran" 2>&-
exit $status
"""
# gofmt lists the files that it would change, and succeeds all the same.
_FAIL_IF_LISTED = (
    'listed=$("$@") || exit; [ -z "$listed" ] && exit; '
    'echo "$listed" | sed "s/$/: not formatted as gofmt would/"; exit 1'
)


@dataclass(frozen=True)
class GoProject(GoInstaller):
    def launch(self, request: CommandRequest, checkout: SandboxedCheckout) -> Launch:
        command = request.command
        if command.program == "gofmt" and "-l" in command.argv and "-w" not in command.argv:
            return Launch(command.running("sh", "-c", _FAIL_IF_LISTED, "sh", *command.argv))
        if not request.tests:
            return Launch(command)
        options = shlex.join(["-list", "."] if request.listing else [])
        write_shim(checkout, "go", _GO_SHIM.replace("OPTIONS", options))
        if command.argv[:2] == ("go", "test"):
            command = narrowed(checkout.files, command, request.only)
        return Launch(command, reads_output=True)

    def report(
        self, request: CommandRequest, checkout: SandboxedCheckout, result: CommandResult
    ) -> RunnerReport | None:
        if (left := read_inside(checkout.out, "shims/go-test-ran")) is None:
            return None
        modules = GoModules(checkout.files, self.needs.folder)
        report = read_go_test(modules, result.output, failed=not result.ok, listing=request.listing)
        report.written.update(left.decode(errors="replace").splitlines())
        report.can_select = request.command.argv[:2] == ("go", "test")
        return report


def warm_ups(files: Files, needs: InstallNeeds) -> tuple[Command, ...]:
    """Go's cache is keyed by content, so nothing in it can stand in for a changed file."""
    tools = (recognise(files, command) for command in needs.commands)
    checks = {tool.name: tool.check for tool in reversed(list(filter(None, tools)))}
    commands = [checks[name] for name in ("go-vet",) if name in checks]
    if test := checks.get("go-test"):
        commands.append(test.running("go", "test", "-exec=true", *test.argv[2:]))
    return tuple(commands)
