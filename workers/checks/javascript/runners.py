"""Recognises test runners, and narrows their commands to some tests."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from workers.checks.ecosystem import CheckTool
from workers.checks.roles import Role, role_of
from workers.domain.results import CheckKind
from workers.install.arguments import split_operands, without_options
from workers.install.commands import Command
from workers.install.files import Files, join

# Between the titles of a test's suites and its own, in an id.
TITLES = " > "
_NEEDS_A_BROWSER = ("karma", "playwright", "cypress", "wdio", "wtr", "web-test-runner", "airtap")
_NODES = ("node", "tsx", "ts-node", "babel-node")
# These watch, stop early, rewrite snapshots, or measure what no check here compares.
_DROPPED = (
    r"--(watch(All)?|bail|fail-fast|update(Snapshot|-snapshots)?|coverage(\.enabled)?|ci|run|"
    r"collectCoverage|experimental-test-coverage|test-coverage-\S+=.*|json|colors?|shard=.*)"
)
_DROPPED_VALUED = (
    r"-R|--(reporters?|reporter-options?|test-reporter(-destination)?|outputFile(\.\w+)?|shard)"
)
_VALUED = (
    r"-[cfgrtuw]|--(config|rootDir|root|dir|project|env(ironment)?|require|import|loader|ui|file|"
    r"experimental-loader|conditions|env-file|exclude|ignore|opts|package|compilers|extension|"
    r"grep|fgrep|match|testNamePattern|test-name-pattern|testPathIgnorePatterns|testRegex|"
    r"testMatch|timeout|slow|maxWorkers|mode|pool|tsconfig|setupFiles\w*|(select)?[pP]rojects)"
)


@dataclass(frozen=True)
class _Runner:
    # The words that must follow the program's name.
    verb: tuple[str, ...] = ()
    # The option that chooses tests by a pattern for their titles.
    by_title: str | None = None
    updates_snapshots: str | None = None


_JEST = _Runner(by_title="--testNamePattern", updates_snapshots="--updateSnapshot")
_RUNNERS = {
    "jest": _JEST,
    "react-scripts": _Runner(("test",), _JEST.by_title, _JEST.updates_snapshots),
    "vitest": _Runner(("run",), "--testNamePattern", "--update=true"),
    "ava": _Runner(updates_snapshots="--update-snapshots"),
    **dict.fromkeys(("mocha", "_mocha", "ts-mocha"), _Runner(by_title="--grep")),
    **dict.fromkeys(("tape", "tap", "qunit", "jasmine", "uvu", "lab", "bnt", "borp"), _Runner()),
}
PROGRAMS = frozenset({*_RUNNERS, *_NEEDS_A_BROWSER, *_NODES})


def recognise_runner(files: Files, command: Command) -> CheckTool | None:
    program = command.program
    if {"--version", "--help", "install", "checkout"}.intersection(command.argv):
        return None
    if program in _NEEDS_A_BROWSER or any(word.startswith("--browser") for word in command.argv):
        name = program if program in _NEEDS_A_BROWSER else f"{program} --browser"
        reason = "needs a browser"
        return (
            CheckTool(name, CheckKind.TEST, command, left_out=reason)
            if program in PROGRAMS
            else None
        )
    if (parts := _parts(files, _as_check(command))) is None:
        return None
    start, paths = parts
    check = command.running(*start, *paths)
    if program in _NODES and "--test" not in start:
        return CheckTool("node", CheckKind.TEST, check, command.running(*start, "{tests}"))
    # uvu takes a folder and a pattern.
    selector = None if program == "uvu" else command.running(*start, "{tests}")
    name = "node-test" if program in _NODES else program
    return CheckTool(name, CheckKind.TEST, check, selector)


def snapshot_updater(selector: Command) -> Command | None:
    option = _RUNNERS.get(selector.program, _Runner()).updates_snapshots
    return selector.running(*selector.argv[:-1], option, "{tests}") if option else None


def narrowed(files: Files, command: Command, only: Sequence[str]) -> Command | None:
    """Runners take files and a pattern, where `only` and the command may name ids.

    None if nothing of `only` is for this command.
    """
    if (parts := _parts(files, command)) is None or command.program == "uvu":
        return command
    start, paths = parts
    if only:
        inside = "" if command.folder == "." else f"{command.folder}/"
        paths = [word.removeprefix(inside) for word in only if _may_hold_tests(word, inside)]
        if not paths:
            return None
    elif not any("::" in word for word in paths):
        return command
    pairs = [word.partition("::") for word in paths]
    titles = [title for _, _, title in pairs]
    chosen = _choosing(command.program, titles) if all(titles) else []
    return command.running(*start, *chosen, *dict.fromkeys(path for path, _, _ in pairs))


def _choosing(program: str, titles: Sequence[str]) -> list[str]:
    def escaped(title: str) -> str:
        return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", title)

    # A repeated title is numbered in its id.
    plain = [re.sub(r" #\d+$", "", title).split(TITLES) for title in titles]
    if program in _NODES:
        # Node runs every test inside a suite or test that matches.
        return [f"--test-name-pattern=^{escaped(levels[0])}( #[0-9]+)?$" for levels in plain]
    if program == "ava":
        # AVA reads a leading `!` as "all but".
        names = [TITLES.join(levels) for levels in plain]
        return (
            [] if any(name.startswith("!") for name in names) else [f"--match={n}" for n in names]
        )
    option = _RUNNERS[program].by_title
    # A suite may have an empty title, and a test's own may end in a number.
    patterns = ("( | > )+".join(map(escaped, levels)) for levels in plain)
    return [f"{option}=(^| )({'|'.join(patterns)})( #[0-9]+)?$"] if option else []


def _may_hold_tests(wanted: str, inside: str) -> bool:
    path = wanted.partition("::")[0]
    return path.startswith(inside) and bool(re.search(r"\.[cm]?[jt]sx?$", path))


def _parts(files: Files, command: Command) -> tuple[list[str], list[str]] | None:
    """The program with its options, and the words that choose tests."""
    program, words = command.program, list(command.argv[1:])
    if program not in (*_RUNNERS, *_NODES):
        return None
    verb = _RUNNERS.get(program, _Runner()).verb
    if program == "react-scripts" and words[:1] != ["test"]:
        return None
    if verb and words[:1] in (["run"], ["watch"], ["dev"], ["test"]):
        words = words[1:]
    options, operands = split_operands(words, f"{_VALUED}|{_DROPPED_VALUED}")
    # A word after an option that we do not know is its value, unless it looks like a path.
    paths = [word for word in operands if _is_path(files, command.folder, word)]
    start = [program, *verb, *(word for word in words if word not in paths)]
    if program in _NODES and "--test" not in options:
        is_test = paths and role_of(join(command.folder, paths[0])) is Role.TEST
        return (start, paths) if is_test and words[-len(paths) :] == paths else None
    return start, paths


def _as_check(command: Command) -> Command:
    """Without the options that have no place in a check. Mocha's -u, --ui and -w are its own."""
    if command.program not in _RUNNERS and "--test" not in command.argv:
        return command
    switches = _DROPPED + ("|-[bw]" if "mocha" in command.program else "|-u|--ui")
    line = re.sub(r"\0--bail\0\d+(?=\0|$)", "", "\0".join(command.argv))
    # This turns off what the configuration turns on, and must stay.
    line = line.replace("\0--coverage=false", "\0--no-coverage")
    return command.running(*without_options(line.split("\0"), switches, _DROPPED_VALUED))


def _is_path(files: Files, folder: str, word: str) -> bool:
    path = join(folder, word)
    has_ending = bool(posixpath.splitext(word)[1][1:].isalpha())
    return (
        has_ending
        or any(mark in word for mark in ("/", "*", "::", "{tests}"))
        or any(files.exists(path + ending) for ending in ("", ".js"))
    )
