"""What running a command or a check gave."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class CommandResult:
    exit_code: int
    # Both streams as they were interleaved, bounded, and valid text with no NUL.
    output: str
    seconds: float
    timed_out: bool = False
    # The sandbox's limit that it ran into, as a clause: "it used more than 4 GiB of memory".
    limit: str | None = None

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class CheckKind(StrEnum):
    TEST = "test"
    TYPES = "types"
    LINT = "lint"
    OTHER = "other"


@dataclass(frozen=True)
class Check:
    name: str
    command: str
    kind: CheckKind
    # Relative to the repository's root.
    folder: str = "."


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    # The file or package did not import or compile, so its tests never ran.
    UNLOADABLE = "unloadable"


@dataclass(frozen=True)
class CheckResult:
    check: Check
    command: CommandResult
    # By test id; None where the command is judged by its exit code alone.
    tests: Mapping[str, Status] | None
    # The file that holds each test, from the repository's root, where the runner tells.
    files: Mapping[str, str] = field(default_factory=dict)
    # The runner's report on each test that failed or did not load, bounded.
    failures: Mapping[str, str] = field(default_factory=dict)
    # Why the command could not start at all, such as a missing runner. Never a red test.
    unavailable: str | None = None
    # The end of the output of each step that failed to prepare for the tests, by its name.
    failed_steps: Mapping[str, str] = field(default_factory=dict)
    # Tracked source and tests that those steps changed, so that another tree than ours was run.
    rewritten: tuple[str, ...] = ()
    # Only some tests were asked for, and the runner can leave the others out.
    is_partial: bool = False
    # The runner died or was stopped, so later tests may have had no turn.
    cut_short: bool = False
    # Starting it again may not have given every test its turn.
    lost_tests: bool = False
    # The tests that were running at that moment. They count as failed.
    interrupted: tuple[str, ...] = ()
    # The tests that were to run last did so, or else ran in a process of their file's own.
    kept_order: bool = False
    # The tests that were skipped by what they found as they ran, and not by a mark.
    skipped_themselves: frozenset[str] = frozenset()
    # How often each of those did so, where the runner tells. One that passes has skipped subtests.
    skips: Mapping[str, int] = field(default_factory=dict)
    # Of a listing: the tests that no mark skips once every file is loaded, where the runner tells.
    unmarked: frozenset[str] = frozenset()
    # The files that the check made or changed in its checkout, but for caches and such. For Jest
    # and Vitest, also those that are new in the temporary folder or the home folder.
    written: frozenset[str] = frozenset()
    # The runner is known to run one test at a time. A listing tells this too.
    is_serial: bool = False
    # Of a listing: whether any runner in the command named its tests without running them.
    listed_some: bool = False
    seconds_by_file: Mapping[str, float] = field(default_factory=dict)
