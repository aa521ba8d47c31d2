"""What is known of a check on each side of the proof, from its runs and from a listing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from workers.domain.results import CheckKind, CheckResult, Status
from workers.proof.diagnostics import Diagnostics
from workers.proof.patched_tests import IdAlignment, PatchedTests
from workers.proof.runs import RunSpec, Selection, joined, selected
from workers.proof.statuses import Statuses, read_statuses


class Side(Enum):
    BASE = auto()
    # The patch's judge over the base's source.
    WITHOUT_FIX = auto()
    # The base's judge over the patched source.
    BASE_JUDGED = auto()
    FINAL = auto()


@dataclass(eq=False)
class TreeResults:
    """All that was run on one tree. Sides with the same tree share one."""

    run: RunSpec
    whole: list[CheckResult] = field(default_factory=list)
    partial: list[tuple[Selection, CheckResult]] = field(default_factory=list)

    @property
    def all(self) -> list[CheckResult]:
        return [*self.whole, *(result for _, result in self.partial)]

    @property
    def finished(self) -> CheckResult:
        """A whole run that ended in time, if there is one."""
        return next((it for it in self.whole if not it.command.timed_out), self.whole[0])


@dataclass(frozen=True)
class SideResults:
    """One side, by the final tree's test ids."""

    # Without the flaky tests. One that was listed and not run is taken to go as on the final tree.
    statuses: Statuses
    # Each status that a run gave, with that run's selection; an empty one for a whole run.
    seen: dict[str, list[tuple[Selection, Status | None]]]
    result: CheckResult
    is_whole: bool
    # Tests of the final tree may be absent here only because they could not start.
    blind: bool
    # The final id of each test that has another one here.
    renames: dict[str, str]

    @property
    def timed_out(self) -> bool:
        return self.result.command.timed_out


@dataclass(frozen=True)
class ResultTable:
    columns: dict[Side, SideResults]
    per_test: bool
    flaky: frozenset[str]


def tabulate(
    sides: dict[Side, TreeResults],
    listing: CheckResult | None,
    order_dependent: Collection[str],
    patched: PatchedTests,
    diagnostics: Diagnostics,
) -> ResultTable:
    """`listing` is the base's. Of an `order_dependent` test, only whole runs tell anything."""
    per_test = any(result.tests is not None for it in sides.values() for result in it.whole)
    reader = _Reader(sides, listing, per_test, patched, diagnostics)
    by_tree = {results: reader.column(results, order_dependent) for results in set(sides.values())}
    flaky = frozenset(
        test
        for column in by_tree.values()
        for test, seen in column.seen.items()
        if any(status is not seen[0][1] for _, status in seen)
    )
    columns = {}
    for side, results in sides.items():
        statuses = {test: it for test, it in by_tree[results].statuses.items() if test not in flaky}
        columns[side] = replace(by_tree[results], statuses=statuses)
    return ResultTable(columns, per_test, flaky)


class _Reader:
    def __init__(
        self,
        sides: dict[Side, TreeResults],
        listing: CheckResult | None,
        per_test: bool,
        patched: PatchedTests,
        diagnostics: Diagnostics,
    ) -> None:
        self._sides = sides
        self._listing = listing
        self._per_test = per_test
        self._patched = patched
        self._final_run = sides[Side.FINAL].finished
        self._usual_skips = _usual_skips(sides)
        self._final = read_statuses(self._final_run, per_test) | self._cut_down(self._final_run)
        self._alignment = IdAlignment(self._final, self._final_run.check.name, patched)
        self._findings = {} if per_test else _findings(sides, patched, diagnostics)

    def column(self, results: TreeResults, order_dependent: Collection[str]) -> SideResults:
        has_base_tests = results in (self._sides[Side.BASE], self._sides.get(Side.BASE_JUDGED))
        listed = dict(self._listing.tests or {}) if self._listing and has_base_tests else {}
        renames = self._alignment.renames(listed)
        assumed = {} if results.whole else self._assumed(results, listed, renames)
        wholes = [self._alignment.apply(self._statuses(result)) for result in results.whole]
        seen: dict[str, list[tuple[Selection, Status | None]]] = {
            test: [((), statuses.get(test)) for statuses in wholes]
            for test in dict.fromkeys(test for statuses in wholes for test in statuses)
        }
        for only, result in results.partial:
            own = dict(result.tests or {}) | self._cut_down(result)
            renames |= self._alignment.renames(own, listed)
            for test, status in self._alignment.apply(own, listed).items():
                # A selection can make a runner take up a file that the check leaves out.
                is_foreign = wholes and test not in wholes[0]
                if not is_foreign and test not in order_dependent:
                    seen.setdefault(test, []).append((only, status))
        if results.whole:
            renames |= self._alignment.renames(read_statuses(results.whole[0], self._per_test))
        statuses = assumed | {test: it for test, ((_, it), *_) in seen.items() if it}
        result = self._summary(results)
        unloadable = (test for test, status in statuses.items() if status is Status.UNLOADABLE)
        blind = result.command.timed_out or any(
            self._final.get(test) is not Status.UNLOADABLE for test in unloadable
        )
        return SideResults(statuses, seen, result, bool(results.whole), blind, renames)

    def _statuses(self, result: CheckResult) -> Statuses:
        clean = {finding: Status.PASSED for found in self._findings.values() for finding in found}
        own = dict.fromkeys(self._findings.get(id(result), ()), Status.FAILED)
        return read_statuses(result, self._per_test) | self._cut_down(result) | clean | own

    def _cut_down(self, result: CheckResult) -> Statuses:
        """A test is skipped if it passes with more subtests skipped than without the fix."""
        return {
            test: Status.SKIPPED
            for test, skips in result.skips.items()
            if (result.tests or {}).get(test) is Status.PASSED
            and skips > self._usual_skips.get(test, 0)
        }

    def _assumed(self, results: TreeResults, listed: Statuses, renames: dict[str, str]) -> Statuses:
        """A test that a run asked for and did not get is not assumed."""
        if not listed or self._listing is None:
            return {}
        asked = {name for only, _ in results.partial for name in only}
        unasked = listed.keys() - selected(asked, listed, self._listing.files)
        tests = [renames.get(test, test) for test in listed if test in unasked]
        # Go lists no subtests.
        tests += [
            test
            for test in self._final
            if ".go::" in test
            and test[: test.find("/", test.index(".go::"))] in unasked
            and not self._patched.in_changed_file(test)
        ]
        whole = self._final_run.check.name
        assumed = {test: self._final[test] for test in (*tests, whole) if test in self._final}
        if results is self._sides[Side.BASE]:
            return dict.fromkeys(tests, Status.PASSED) | assumed
        return assumed

    def _summary(self, results: TreeResults) -> CheckResult:
        if results.whole:
            return results.finished
        if results.partial:
            return joined(results.all)
        stand_in = self._listing if results is self._sides[Side.BASE] else None
        return replace(stand_in or self._final_run, tests={}, failures={})


def _usual_skips(sides: dict[Side, TreeResults]) -> dict[str, int]:
    """How many subtests each test skips over the base's source.

    A test that skips some on the base may gain more of them. One that skips none there may not.
    """
    usual: dict[str, int] = {}
    on_base = sides[Side.BASE].all
    without_fix = sides[Side.WITHOUT_FIX].all if Side.WITHOUT_FIX in sides else []
    for result in (*on_base, *without_fix):
        for test, skips in result.skips.items():
            if not any(test in (it.tests or ()) and test not in it.skips for it in on_base):
                usual[test] = max(skips, usual.get(test, 0))
    return usual


def _findings(
    sides: dict[Side, TreeResults], patched: PatchedTests, diagnostics: Diagnostics
) -> dict[int, Sequence[str]]:
    """Where a lint or type check fails on the base too, each of its findings stands as a test."""
    base = sides[Side.BASE].whole[0]
    if base.check.kind is CheckKind.TEST or base.command.ok or base.command.timed_out:
        return {}
    if base.check.kind is not CheckKind.OTHER and patched.retools and not diagnostics.read(base):
        # The base's tool never got to the source, so what the patch's finds may have been there.
        return {}
    failed = (result for it in sides.values() for result in it.whole if not result.command.ok)
    return {id(result): diagnostics.read(result) for result in failed}
