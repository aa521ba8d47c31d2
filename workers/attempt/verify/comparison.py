"""Compares the runs of one check, test by test. Nothing here runs anything."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from workers.attempt.verify.definitions import PatchedTests, family
from workers.attempt.verify.diagnostics import Diagnostics
from workers.attempt.verify.statuses import (
    RED,
    Statuses,
    align,
    lacks_dependency,
    read_statuses,
    tally,
)
from workers.domain.proof import Comparison
from workers.domain.results import CheckKind, CheckResult, Status


class Side(Enum):
    BASE = auto()
    # The patch's tests on the base's source.
    WITHOUT_FIX = auto()
    # The base's judge over the patched source.
    BASE_JUDGED = auto()
    FINAL = auto()


Runs = dict[Side, list[CheckResult]]


@dataclass(frozen=True)
class Reading:
    comparison: Comparison
    # The sides whose results the differences rest on, and which must therefore be repeated.
    doubted: frozenset[Side]


def is_per_test(runs: Runs) -> bool:
    return any(result.tests is not None for results in runs.values() for result in results)


def finished_run(results: Sequence[CheckResult]) -> CheckResult:
    return next((result for result in results if not result.command.timed_out), results[0])


def compare(
    runs: Runs, patched: PatchedTests, diagnostics: Diagnostics, targets: Collection[str]
) -> Reading:
    """`runs` holds at least the base and the final tree. `targets` started the run."""
    table = _Table(runs, patched, diagnostics, targets)
    broken, overruled = table.broken(), table.overruled()
    removed = [test for test in table.removed() if test not in {*broken, *overruled}]
    red_sides = {test: side for test in table.passing() if (side := table.red_side(test))}
    fixed = [test for test in red_sides if test not in overruled]
    doubted = {red_sides[test] for test in fixed}
    if broken or removed or overruled:
        doubted.add(Side.BASE)
    if overruled:
        doubted.add(Side.BASE_JUDGED)
    new = [test for test in table.passing() if table.is_new(test) and test not in red_sides]
    before, after = finished_run(runs[Side.BASE]), finished_run(runs[Side.FINAL])
    comparison = Comparison(
        check=after.check,
        before=tally(before, table.per_test),
        after=tally(after, table.per_test),
        per_test=table.per_test,
        fixed=tuple(fixed),
        broken=tuple(broken),
        already_failing=tuple(test for test in table.failing() if test not in set(broken)),
        flaky=tuple(sorted(table.flaky)),
        overruled=tuple(overruled),
        removed=tuple(removed),
        passing_before=tuple(test for test in new if table.passes_without_fix(test)),
        unloadable_before=tuple(test for test in new if table.cannot_load_without_fix(test)),
        started_run=bool(table.targets),
        still_failing=tuple(table.still_failing()),
    )
    return Reading(comparison, frozenset({*doubted, Side.FINAL} if doubted else ()))


class _Table:
    """One settled status for each side and test. What varied between repeats is left out."""

    def __init__(
        self, runs: Runs, patched: PatchedTests, diagnostics: Diagnostics, targets: Collection[str]
    ) -> None:
        self._runs = runs
        self._patched = patched
        self._whole = runs[Side.FINAL][0].check.name
        self.per_test = is_per_test(runs)
        read = self._read_tests() if self.per_test else self._read_findings(diagnostics)
        self.flaky = {
            test
            for first, *repeats in read.values()
            for repeat in repeats
            for test in first.keys() | repeat.keys()
            if first.get(test) is not repeat.get(test)
        }
        self._sides = {
            side: {test: status for test, status in repeats[0].items() if test not in self.flaky}
            for side, repeats in read.items()
        }
        if self.per_test and len(self.flaky) > 1:
            self.flaky.discard(self._whole)
        self._base, self._final = self._sides[Side.BASE], self._sides[Side.FINAL]
        self._judged = self._sides.get(Side.BASE_JUDGED)
        self._families = {family(test) for test in self._final}
        self._blind = {side for side in runs if self._misses_tests(side)}
        # Targets are ids of the base, so they follow its tests to their final ids.
        named = dict.fromkeys(targets, Status.FAILED)
        unmoved = read_statuses(runs[Side.BASE][0], self.per_test).keys()
        moved = {test for test in self._base if test not in unmoved and self._base[test] in RED}
        self.targets = {test for test in named if test in self._base}
        if named.keys() - self._base.keys() - self.flaky and self.per_test:
            self.targets |= moved

    def _read_tests(self) -> dict[Side, list[Statuses]]:
        final = read_statuses(finished_run(self._runs[Side.FINAL]), per_test=True)
        return {
            side: [
                align(read_statuses(result, per_test=True), final, self._whole, self._patched)
                for result in results
            ]
            for side, results in self._runs.items()
        }

    def _read_findings(self, diagnostics: Diagnostics) -> dict[Side, list[Statuses]]:
        """Where a check fails on the base too, each of its findings stands as a test."""
        base = self._runs[Side.BASE][0]
        fails = not (base.command.ok or base.command.timed_out)
        comparable = fails and base.check.kind is not CheckKind.TEST
        found = {
            id(result): diagnostics.read(result) if comparable and not result.command.ok else []
            for results in self._runs.values()
            for result in results
        }
        clean = {finding: Status.PASSED for findings in found.values() for finding in findings}
        return {
            side: [
                clean
                | dict.fromkeys(found[id(result)], Status.FAILED)
                | read_statuses(result, per_test=False)
                for result in results
            ]
            for side, results in self._runs.items()
        }

    def _timed_out(self, side: Side) -> bool:
        return all(result.command.timed_out for result in self._runs[side])

    def _misses_tests(self, side: Side) -> bool:
        """Whether tests of the final tree may be absent here only because they could not start."""
        return self._timed_out(side) or any(
            status is Status.UNLOADABLE and self._final.get(test) is not status
            for test, status in self._sides[side].items()
        )

    def passing(self) -> list[str]:
        return [test for test, status in self._final.items() if status is Status.PASSED]

    def failing(self) -> list[str]:
        failing = [test for test, status in self._final.items() if status in RED]
        if self.per_test and self._final.get(self._whole) is Status.UNLOADABLE:
            # Nothing was collected, which is no failure by itself.
            failing.remove(self._whole)
        return failing

    def is_new(self, test: str) -> bool:
        return self.per_test and test != self._whole and test not in self._base

    def passes_without_fix(self, test: str) -> bool:
        return self._sides.get(Side.WITHOUT_FIX, {}).get(test) is Status.PASSED

    def cannot_load_without_fix(self, test: str) -> bool:
        return Side.WITHOUT_FIX in self._blind and test not in self._sides[Side.WITHOUT_FIX]

    def broken(self) -> list[str]:
        if self._timed_out(Side.FINAL):
            return [] if self._timed_out(Side.BASE) else [self._whole]
        newly_failing = [test for test in self.failing() if self._is_blamed(test)]
        return newly_failing + [test for test in self.removed() if self._is_cut_off(test)]

    def _is_blamed(self, test: str) -> bool:
        before = self._base.get(test)
        if test == self._whole or not self.per_test:
            return before in (Status.PASSED, Status.SKIPPED)
        if before in RED or (before is None and Side.BASE in self._blind):
            is_file = self._final[test] is Status.UNLOADABLE
            if is_file:
                return before is None and self._patched.in_changed_file(test)
            return self._patched.is_rewritten(test)
        return True

    def _is_cut_off(self, test: str) -> bool:
        """A test that passed and is untouched, but which the patched source keeps from running."""
        return (
            self._base[test] is Status.PASSED
            and test not in self._final
            and self._judged is not None
            and test not in self._judged
            and not self._patched.in_changed_file(test)
            and family(test) not in self._families
        )

    def removed(self) -> list[str]:
        if not self.per_test or self._timed_out(Side.FINAL):
            return []
        return [
            test
            for test, status in self._base.items()
            if status in (Status.PASSED, Status.FAILED)
            and test != self._whole
            and self._final.get(test, Status.SKIPPED) is Status.SKIPPED
        ]

    def overruled(self) -> list[str]:
        if self._judged is None or self._timed_out(Side.FINAL):
            return []
        overruled = [
            test
            for test, status in self._judged.items()
            if status in RED and self._final.get(test) not in RED and self._can_overrule(test)
        ]
        if self.per_test and not overruled and Side.BASE_JUDGED not in self._blind:
            # These pass only beside something of the patch's that keeps the run alive.
            return [
                test
                for test in self.passing()
                if test != self._whole and test in self._base and test not in self._judged
            ]
        return overruled

    def _can_overrule(self, test: str) -> bool:
        if test != self._whole or not self.per_test or self._timed_out(Side.BASE_JUDGED):
            return True
        judged, before = self._sides[Side.BASE_JUDGED][test], self._base.get(test)
        if judged is Status.UNLOADABLE:
            return before is not Status.UNLOADABLE
        # New source lowers coverage under the old tests alone, which is nobody's fault.
        return before is Status.FAILED

    def red_side(self, test: str) -> Side | None:
        """The side on which this passing test ran and failed for want of the fix."""
        if self._judged is None:
            return None
        if test == self._whole and self.per_test:
            return self._red_side_of_whole()
        if test != self._whole and not self.per_test:
            return None
        if self._sides[Side.WITHOUT_FIX].get(test) is Status.FAILED:
            return Side.WITHOUT_FIX if self._is_clearly_red(Side.WITHOUT_FIX) else None
        if self._judged.get(test) is not Status.PASSED:
            return None
        before = self._base.get(test)
        if before is Status.FAILED:
            return Side.BASE if self._is_clearly_red(Side.BASE) else None
        did_not_load = before is Status.UNLOADABLE or (
            before is None and Side.BASE in self._blind and not self._timed_out(Side.BASE)
        )
        # The repository's own tests, which its source kept from loading.
        if did_not_load and (self.targets or not lacks_dependency(self._runs[Side.BASE][0])):
            return Side.BASE
        return None

    def _red_side_of_whole(self) -> Side | None:
        for side in (Side.WITHOUT_FIX, Side.BASE):
            started_run = self._whole in self.targets
            failed = self._sides[side].get(self._whole) is Status.FAILED
            if failed and (self._timed_out(side) or started_run) and self._is_clearly_red(side):
                return side
        return None

    def _is_clearly_red(self, side: Side) -> bool:
        """A timeout shows a hang only if the final tree needs far less than the limit."""
        needed = max(result.command.seconds for result in self._runs[Side.FINAL])
        return not self._timed_out(side) or 2 * needed < self._runs[side][0].command.seconds

    def still_failing(self) -> list[str]:
        failing = self.failing()
        # Where a whole file or check was red, every failure that is left may be the same one.
        unseen = any(self._base[t] is Status.UNLOADABLE or t == self._whole for t in self.targets)
        if unseen and self.per_test:
            return [test for test in failing if test in self.targets or test not in self._base]
        return [test for test in failing if test in self.targets]
