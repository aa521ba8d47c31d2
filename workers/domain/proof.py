"""What the harness's own runs showed about one tree."""

from dataclasses import dataclass
from enum import StrEnum

from workers.domain.results import Check


class Verdict(StrEnum):
    FAILING = "failing"
    UNVERIFIED = "unverified"
    TESTS_CHANGED = "tests_changed"
    PROVEN = "proven"
    NO_REGRESSION = "no_regression"


@dataclass(frozen=True)
class Tally:
    """One run of one check."""

    ok: bool
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    timed_out: bool = False


@dataclass(frozen=True)
class Comparison:
    """One check, on the base and on the final tree. A check with no tests is its own one test."""

    check: Check
    before: Tally
    after: Tally
    per_test: bool
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    already_failing: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()


@dataclass(frozen=True)
class Proof:
    tree: str
    comparisons: tuple[Comparison, ...] = ()
    skipped_checks: tuple[str, ...] = ()
    # Why the checks could not run.
    unavailable: str | None = None
    sandboxed: bool = True
