"""The steps with which a job readies its checkout and its servers, run as written before tests.

Commands that set-up or another check stands for are blanked out of each script. The rest runs in
the tests' own sandbox, so with no network and no login, and with `UNKNOWN` for any event's text.
"""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from workers.checks.ci import RUNNER_ENV, portable
from workers.checks.command_reader import CommandTree
from workers.checks.discovery import FoundCheck
from workers.checks.purposes import StepPurpose, is_named_for_tests
from workers.checks.roles import Role, role_of
from workers.install.checkout import OUT, ROOT, SandboxedCheckout, path_inside, read_inside
from workers.install.commands import Command, with_folder
from workers.install.files import join
from workers.install.services import SETTINGS
from workers.syntax.shell import UNKNOWN, Script
from workers.workspace.litter import CommandLitter, is_litter

# Ends the log of a step that took its time to fail, as one that retries a download does.
SLOW_FAILURE = "[drafthand: it failed slowly]"
_SLOW_SECONDS = 5
_LOG_BYTES = 2000
_NAME_CHARACTERS = 80
# A file that is there to be moved into place, such as `settings.example.py`.
TEMPLATE = re.compile(r"[._-](example|sample|template|dist|tpl)(\.\w+)?$")
# Of the folders that builds fill, those that a test may write to and another read.
_READ_BY_TESTS = ("build", "dist")
_BLANK = "true"
# Stands where the job runs its tests, and hands them the variables that the script has set.
_AT_TESTS = "drafthand_at_tests"
_RUNNER = f"""\
{_AT_TESTS}() {{ env -0 >{OUT}/step-env; exit 0; }}
sudo() {{ while [[ $1 == -* ]]; do [[ $1 == -u ]] && shift; shift; done; env "$@"; }}
export -f {_AT_TESTS} sudo
step() {{
    SECONDS=0
    : >{RUNNER_ENV["GITHUB_ENV"]} >{RUNNER_ENV["GITHUB_PATH"]}
    PGHOST=${{PGHOST:-localhost}} PGUSER=${{PGUSER:-postgres}} \\
    {" ".join(map("=".join, RUNNER_ENV.items()))} bash -c "$2" </dev/null >"$1" 2>&1 && rm "$1"
    [[ -e $1 && $SECONDS -ge {_SLOW_SECONDS} ]] && echo '{SLOW_FAILURE}' >>"$1"
    while IFS= read -r line; do
        if [[ $line =~ ^([A-Za-z0-9_]+)'<<'(.+) ]]; then
            name=${{BASH_REMATCH[1]}} end=${{BASH_REMATCH[2]}} value=
            while IFS= read -r line && [[ $line != "$end" ]]; do value+=$line$'\\n'; done
            export "$name=${{value%?}}"
        elif [[ $line == *=* ]]; then export "$line"; fi
    done <{RUNNER_ENV["GITHUB_ENV"]}
    while IFS= read -r line; do PATH=$line:$PATH; done <{RUNNER_ENV["GITHUB_PATH"]}
}}
"""
_HAND_OVER = f"""\
[ -e {OUT}/step-env ] && while IFS= read -rd '' line; do
    [[ $line =~ ^(PWD|OLDPWD|SHLVL|_|BASH_FUNC_.*|GITHUB_.*|PGHOST|PGUSER)= ]] || export "$line"
done <{OUT}/step-env
export -nf {_AT_TESTS} sudo
find {ROOT} -name node_modules -prune -o ! -type d -cnewer {OUT}/before -print0 >{OUT}/written
exec env "$@"
"""


@dataclass(frozen=True)
class PreparingStep:
    # Its first command, for people to read.
    summary: str
    script: str

    @property
    def name(self) -> str:
        return f"`{self.summary}`, before the tests"


def steps_before(
    check: FoundCheck, wanted: Collection[StepPurpose], own: Collection[Command] = ()
) -> tuple[PreparingStep, ...]:
    """What the job does before the check, for these purposes. The check runs `own` itself."""
    writer, steps = _StepWriter(check, wanted, own), []
    for trees in check.steps:
        done = len(writer.kept)
        script = writer.script(trees)
        if kept := writer.kept[done:]:
            summary = with_folder(kept[0].folder, shlex.join(kept[0].argv)).replace(UNKNOWN, "…")
            steps.append(PreparingStep(summary.partition("\n")[0][:_NAME_CHARACTERS], script))
        if writer.is_at_tests:
            break
    return tuple(steps)


def step_for(line: str) -> PreparingStep:
    return PreparingStep(line, _in_bash(line, ".", {}))


class _StepWriter:
    def __init__(
        self, check: FoundCheck, wanted: Collection[StepPurpose], own: Collection[Command]
    ) -> None:
        # The commands so far that do something.
        self.kept: list[Command] = []
        self.is_at_tests = False
        self._check = check
        self._wanted = {*wanted, StepPurpose.NOTHING}
        self._own = {(command.argv, command.folder) for command in own}

    def script(self, trees: Sequence[CommandTree], outer: Command | None = None) -> str:
        """Commands that follow each other, in the scripts that they stand in."""

        def source(tree: CommandTree) -> Script | None:
            origin = tree.command.origin
            return origin.script if origin and not (outer and origin is outer.origin) else None

        lines = []
        for script, group in groupby(trees, source):
            changes = [(tree.command, self._in_place_of(tree)) for tree in group]
            if script:
                spans = {c.origin.span: text for c, text in changes if text and c.origin}
                lines.append(
                    _in_bash(script.replacing(spans), script.folder, script.env, script.arguments)
                )
            else:
                lines += [
                    _in_bash(text or shlex.join(c.argv), c.folder, c.env) for c, text in changes
                ]
        return " &&\n".join(lines)

    def _in_place_of(self, tree: CommandTree) -> str | None:
        """None for a command that runs as it is written."""
        if self.is_at_tests:
            return _BLANK
        if tree is self._check.tree:
            self.is_at_tests = True
            env = tree.command.origin.env if tree.command.origin else {}
            if computed := [name for name, value in env.items() if UNKNOWN in value]:
                self.kept.append(Command(("export", *computed)))
            return _AT_TESTS
        if not self._is_wanted(tree):
            return _BLANK
        if all(self._is_wanted(inner) and inner is not self._check.tree for inner in tree.walk()):
            if any(
                each.purpose is not StepPurpose.NOTHING for each in tree.walk() if not each.inner
            ):
                self.kept.append(tree.command)
            return None
        return shlex.join(("bash", "-c", self.script(tree.inner, tree.command)))

    def _is_wanted(self, tree: CommandTree) -> bool:
        if any(inner is self._check.tree for inner in tree.walk()):
            return True
        is_own = (tree.command.argv, tree.command.folder) in self._own
        is_check = tree.tool or (
            tree.purpose is StepPurpose.UNKNOWN and is_named_for_tests(tree.command)
        )
        return not is_check and not is_own and tree.purpose in self._wanted


def _in_bash(text: str, folder: str, env: Mapping[str, str], arguments: Sequence[str] = ()) -> str:
    given = {name: env[name] for name in ("GITHUB_ACTION_PATH",) if name in env}
    command = Command(("bash", "-ec", text, *arguments), env=portable(env) | given)
    return with_folder(join(ROOT, folder), command.line)


def after_steps(
    steps: Sequence[PreparingStep], command: Command, fixed: Mapping[str, str]
) -> Command:
    """One command for the steps and then this one. No step can change the `fixed` variables.

    A step that fails leaves its log. It does not stop the tests, which may do without it.
    """
    lines = [f"step {OUT}/step-{at} {shlex.quote(step.script)}\n" for at, step in enumerate(steps)]
    variables = (
        f"{name}={value}" for name, value in {**fixed, **command.env}.items() if name != "PATH"
    )
    script = "".join([_RUNNER, *lines, _HAND_OVER])
    argv = ("bash", "-c", script, "bash", *variables, *command.argv)
    # The servers start before the steps, and take their users and databases from these.
    return replace(command, argv=argv, env={k: v for k, v in command.env.items() if k in SETTINGS})


def note_start(checkout: SandboxedCheckout) -> None:
    """Mark the moment after which a change to the checkout is put down to the steps."""
    (checkout.out / "before").touch()


def written_since_start(checkout: SandboxedCheckout) -> frozenset[str]:
    """New folders, and files that are new, changed or gone, but for caches and compiled code."""
    tracked, found = checkout.files.paths, dict[str, int]()
    litter = CommandLitter(checkout.files.workspace.mirror.entries(checkout.files.tree))
    for parent, folders, names in os.walk(checkout.path):
        here = parent.removeprefix(str(checkout.path)).removeprefix("/")
        inside = f"{here}/" if here else ""
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [
            it
            for it in folders
            if it in _READ_BY_TESTS or (it != ".git" and not litter.covers_folder(inside + it))
        ]
        made = (it for it in folders if inside + it not in checkout.files.folders)
        for name in (*names, *links, *made):
            with suppress(OSError):
                found[inside + name] = os.lstat(f"{parent}/{name}").st_ctime_ns
    start = 0
    with suppress(OSError):
        start = (checkout.out / "before").lstat().st_ctime_ns
    newer = (path for path, changed in found.items() if changed > start)
    written = (path for path in newer if path in tracked or not is_litter(path))
    return frozenset((*written, *(path for path in tracked if path not in found)))


def failed_steps(steps: Sequence[PreparingStep], checkout: SandboxedCheckout) -> dict[str, str]:
    logs = {step.name: read_inside(checkout.out, f"step-{at}") for at, step in enumerate(steps)}
    return {
        name: log[-_LOG_BYTES:].replace(b"\0", b"").decode(errors="replace")
        for name, log in logs.items()
        if log is not None
    }


def _written_files(checkout: SandboxedCheckout) -> list[str]:
    """What set-up and the steps wrote in the checkout, or took out of it."""
    if (listing := read_inside(checkout.out, "written")) is None:
        return []
    # With no sandbox, commands see the checkout at its real path.
    paths = listing.decode(errors="surrogateescape").split("\0")[:-1]
    written = [path.removeprefix(f"{checkout.path}/").removeprefix(f"{ROOT}/") for path in paths]
    gone = (p for p in checkout.files.paths if not os.path.lexists(checkout.path / p))
    return [*written, *gone]


def discard_written(checkout: SandboxedCheckout) -> None:
    """Undo what the steps did, except to files that the command after them wrote again."""
    files = checkout.files
    for name in _written_files(checkout):
        path = checkout.path / name
        if not Path(os.path.realpath(path.parent)).is_relative_to(checkout.path.resolve()):
            continue
        if path.is_file() and path.lstat().st_ctime > (checkout.out / "written").lstat().st_mtime:
            continue
        if path.is_dir():
            continue
        content = files.workspace.mirror.read(files.tree, name) if name in files.paths else None
        if content is None:
            path.unlink(missing_ok=True)
        elif not path.is_symlink() and (path.is_file() or not path.exists()):
            path_inside(checkout.path, name).write_bytes(content)


def rewritten_source(checkout: SandboxedCheckout) -> tuple[str, ...]:
    """The tracked source and tests that the steps left other than the tree has them."""
    files = checkout.files
    return tuple(
        path
        for path in sorted(files.paths.intersection(_written_files(checkout)))
        if role_of(path) in (Role.SOURCE, Role.TEST)
        and (not TEMPLATE.search(path) or os.path.lexists(checkout.path / path))
        and read_inside(checkout.path, path) != files.workspace.mirror.read(files.tree, path)
    )
