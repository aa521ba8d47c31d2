"""What the harness's own runs showed about one tree."""

from dataclasses import dataclass
from enum import StrEnum

from workers.domain.results import Check, CheckKind


class Verdict(StrEnum):
    FAILING = "failing"
    UNVERIFIED = "unverified"
    TESTS_CHANGED = "tests_changed"
    PROVEN = "proven"
    NO_REGRESSION = "no_regression"


@dataclass(frozen=True)
class Counts:
    """One run of one check."""

    ok: bool
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    timed_out: bool = False
    # Files or packages whose tests could not be loaded.
    unloadable: int = 0
    # Only the tests in question were run, which may be none.
    partial: bool = False
    # The sandbox's limit that the run met, as a clause.
    limit: str | None = None

    @property
    def is_empty(self) -> bool:
        return self.partial and not (self.passed or self.failed or self.skipped or self.unloadable)


@dataclass(frozen=True)
class Comparison:
    """One check, on the base and on the final tree. A check with no tests is its own one test."""

    check: Check
    before: Counts
    after: Counts
    per_test: bool
    # Failed without the fix and pass with it.
    fixed: tuple[str, ...] = ()
    # Passed on the base, or were added or changed by the patch, and fail or no longer finish.
    broken: tuple[str, ...] = ()
    already_failing: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    # The base's judge fails these over the patched source; the patch's passes, skips or drops them.
    overruled: tuple[str, ...] = ()
    # Ran on the base, and are skipped or gone on the final tree.
    removed: tuple[str, ...] = ()
    # New tests that pass with the patch, but also without it.
    passing_before: tuple[str, ...] = ()
    # New or `overruled` tests that pass with the patch, and cannot be loaded without it.
    unloadable_before: tuple[str, ...] = ()
    # New tests that go from failing to passing without running the changed code.
    text_only: tuple[str, ...] = ()
    # Went from failing to passing, which shows no fix while there are `unmended` tests.
    fixed_in_part: tuple[str, ...] = ()
    # Run the changed code, and fail with the patch as they do on the base.
    unmended: tuple[str, ...] = ()
    # New complaints of a formatter that the base does not satisfy either.
    unformatted: tuple[str, ...] = ()
    # New findings of a lint rule that the base breaks many times.
    customary: tuple[str, ...] = ()
    # The patch takes the check out of the repository's commands; it was run all the same.
    dropped: bool = False
    # Whether the failure that started the run occurs here too, in this check.
    started_run: bool = False
    # What that failure or the task named, and does not pass on the final tree.
    still_failing: tuple[str, ...] = ()
    # The runner's report on what fails on the final tree, bounded and redacted.
    report: str = ""
    # Those of `fixed` that the patch adds.
    added: tuple[str, ...] = ()
    # Those of `overruled` whose new form fails without the fix, by their new ids.
    updated: tuple[str, ...] = ()
    # Test files that do not load on the base, and whose unchanged tests pass with the patch.
    loading: tuple[str, ...] = ()
    # The task names these, and they are skipped or flaky on the final tree.
    named_unsettled: tuple[str, ...] = ()
    # Findings that the base has too, in files that the patch does not touch.
    old_findings: int = 0
    # It fails on both sides and does not say where, so a new failure would not show.
    inconclusive: bool = False
    # Tracked files that a step before the tests changed, so that another tree was run.
    rewritten: tuple[str, ...] = ()
    # It could not be seen whether the `unmended` tests run the changed code, so they may.
    reach_unknown: bool = False
    # How many of `overruled` are files of the base's that do not load over the patched source.
    overruled_files: int = 0

    @property
    def is_milder(self) -> bool:
        """Whether the patch's judge was seen to ask less than the base's."""
        return bool(self.overruled or self.removed or self.dropped)

    @property
    def ran_no_test(self) -> bool:
        return self.check.kind is CheckKind.TEST and not (self.after.passed or self.after.failed)


@dataclass(frozen=True)
class JudgeChange:
    """A change to what decides whether the code is right, not to the code."""

    path: str
    # Completes "The patch …", for example "deletes the test file".
    action: str
    # As far as its text shows, it is harmless, like an added test or assertion.
    additive: bool = False


@dataclass(frozen=True)
class ChangedLines:
    """One hunk of a patch. Lines are the final tree's, and count from 1."""

    path: str
    first_line: int
    last_line: int

    def __str__(self) -> str:
        span = "" if self.last_line == self.first_line else f"-{self.last_line}"
        return f"{self.path}:{self.first_line}{span}"


@dataclass(frozen=True)
class Proof:
    tree: str
    comparisons: tuple[Comparison, ...] = ()
    skipped_checks: tuple[str, ...] = ()
    # Why the checks could not run.
    unavailable: str | None = None
    sandboxed: bool = True
    judge_changes: tuple[JudgeChange, ...] = ()
    # False where the patch holds only tests and docs.
    source_changed: bool = True
    # Whether the failure that started the run also occurs on the base; None if none started it.
    fails_here: bool | None = None
    # The tree is the base itself: there is no patch.
    is_of_base: bool = False
    # Those of `skipped_checks` that run no test, such as a linter or a build of the docs.
    skipped_without_tests: tuple[str, ...] = ()
    # Each file that parses on the base and not with the patch, with the place and the fault.
    syntax_errors: tuple[str, ...] = ()
    # With any one of these undone, the tests that show the fix still pass.
    unneeded_changes: tuple[ChangedLines, ...] = ()
    # There was no time to undo these.
    untried_changes: tuple[ChangedLines, ...] = ()
    # In someone else's change: the tests that stay, and lose or change an assertion.
    weakened_tests: tuple[str, ...] = ()
