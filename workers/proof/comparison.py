"""Compares the sides of one check, test by test. Nothing here runs anything."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from workers.domain.proof import Comparison, Counts
from workers.domain.results import CheckKind, Status
from workers.proof.diagnostics import is_about_layout, is_mistake, rule_of
from workers.proof.failure_reports import is_loading_error, passed_unexpectedly
from workers.proof.patched_tests import PatchedTests, family
from workers.proof.sides import ResultTable, Side
from workers.proof.statuses import RED, count_results, lacks_dependency

_OFTEN = 10


@dataclass(frozen=True)
class Differences:
    comparison: Comparison
    # The results that they rest on, and which must therefore be repeated.
    doubted: dict[Side, set[str]]


def compare(
    table: ResultTable, patched: PatchedTests, targets: Collection[str], named: Collection[str]
) -> Differences:
    """`targets` are the base's ids of the failure that started the run, and `named` the
    final tree's of the tests that the task names.
    """
    return _Comparer(table, patched, targets, named).read()


class _Comparer:
    def __init__(
        self,
        table: ResultTable,
        patched: PatchedTests,
        targets: Collection[str],
        named: Collection[str],
    ) -> None:
        self._named = named
        self._table = table
        self._patched = patched
        self._per_test = table.per_test
        self._base, self._final = table.columns[Side.BASE], table.columns[Side.FINAL]
        self._before, self._after = self._base.statuses, self._final.statuses
        self._whole = self._final.result.check.name
        followed = (self._base.renames.get(test, test) for test in targets)
        self._targets = {test for test in followed if self._before.get(test) in RED}
        self._passing = [test for test, status in self._after.items() if status is Status.PASSED]
        self._failing = [test for test, status in self._after.items() if status in RED]
        self._unformatted = self._newly_unformatted()
        self._customary = self._newly_customary() - self._unformatted
        excused = self._unformatted | self._customary
        self._failing = [test for test in self._failing if test not in excused]
        if self._per_test and self._after.get(self._whole) is Status.UNLOADABLE:
            # Nothing was collected, which is no failure by itself.
            self._failing.remove(self._whole)

    def read(self) -> Differences:
        stopped = self._stopped()
        broken = dict.fromkeys(
            [*self._newly_failing(), *self._cut_off(stopped), *self._broken_steps()]
        )
        overruled = dict.fromkeys(self._overruled())
        removed = [test for test in stopped if test not in broken and test not in overruled]
        red_sides = {test: side for test in self._passing if (side := self._red_side(test))}
        fixed = [test for test in red_sides if test not in overruled]
        passing_before, unloadable_before = self._new_tests_without_fix(overruled)
        still_failing = self._still_failing()
        already_failing, old_findings = self._old_failures(broken)
        flaky = self._table.flaky
        comparison = Comparison(
            check=self._final.result.check,
            before=self._count_base(),
            after=count_results(self._final.result, self._per_test),
            per_test=self._per_test,
            fixed=tuple(fixed),
            added=tuple(test for test in fixed if self._is_added(test)),
            updated=tuple(test for test in red_sides if test in overruled),
            broken=tuple(broken),
            already_failing=tuple(already_failing),
            old_findings=old_findings,
            flaky=tuple(sorted(flaky - {self._whole} or flaky)),
            overruled=self._as_the_base_names(overruled),
            overruled_files=self._count_unloadable(overruled),
            removed=tuple(removed),
            loading=tuple(self._loading),
            passing_before=tuple(passing_before),
            unloadable_before=tuple(test for test in unloadable_before if test not in red_sides),
            unformatted=tuple(sorted(self._unformatted)),
            customary=tuple(sorted(self._customary)),
            started_run=bool(self._targets),
            still_failing=tuple(still_failing),
            named_unsettled=tuple(self._named_unsettled()),
            inconclusive=self._is_inconclusive(),
        )
        doubted = {side: set[str]() for side in self._table.columns}
        doubted[Side.BASE] |= {*broken, *removed, *overruled}
        for test, side in red_sides.items():
            doubted[side].add(test)
        if Side.BASE_JUDGED in doubted:
            # The patch's tests must not be what makes one of the base's pass.
            mended = (test for test, side in red_sides.items() if side is Side.BASE)
            doubted[Side.BASE_JUDGED] |= {*overruled, *mended}
        doubted[Side.FINAL] = set(still_failing).union(*doubted.values())
        return Differences(comparison, {side: tests for side, tests in doubted.items() if tests})

    def _named_unsettled(self) -> list[str]:
        """One case that passes will do, where others of the same test are skipped."""
        settled = {family(test) for test in (*self._passing, *self._failing) if test in self._named}
        return sorted(test for test in self._named if family(test) not in settled)

    def _is_added(self, test: str) -> bool:
        is_own = self._patched.in_changed_file(test) and self._patched.is_rewritten(test)
        return self._per_test and test not in self._before and (is_own or not self._base.blind)

    def _count_base(self) -> Counts:
        counts = count_results(self._base.result, self._per_test)
        unseen = self._before.keys() - self._base.seen.keys() - {self._whole}
        return replace(counts, partial=bool(unseen))

    def _old_failures(self, broken: Collection[str]) -> tuple[list[str], int]:
        """Findings in files that the patch does not touch are only counted."""
        failing = [test for test in self._failing if test not in broken]
        if self._per_test or failing == [self._whole]:
            return failing, 0
        findings = [finding for finding in failing if finding != self._whole]
        touched = [it for it in findings if self._patched.touches(it.partition(": ")[0])]
        return touched, len(findings) - len(touched)

    def _is_inconclusive(self) -> bool:
        """Red on both sides, with nothing that tells one failure from another."""
        is_red = self._before.get(self._whole) in RED and self._after.get(self._whole) in RED
        has_findings = any(status in RED for it, status in self._after.items() if it != self._whole)
        has_tests = self._base.result.tests or self._final.result.tests
        return is_red and not (has_tests or has_findings or self._final.timed_out)

    def _as_the_base_names(self, overruled: Collection[str]) -> tuple[str, ...]:
        renames = self._table.columns[Side.BASE_JUDGED].renames if overruled else {}
        own_ids = {final: own for own, final in renames.items()}
        return tuple(own_ids.get(test, test) for test in overruled)

    def _count_unloadable(self, overruled: Collection[str]) -> int:
        if not overruled:
            return 0
        judged = self._table.columns[Side.BASE_JUDGED]
        unloadable = (test for test in overruled if judged.statuses.get(test) is Status.UNLOADABLE)
        # A hook that fails keeps tests from running too.
        return sum(is_loading_error(judged.result.failures.get(test, "")) for test in unloadable)

    def _newly_unformatted(self) -> set[str]:
        """A formatter that the base does not follow either is not one that the project keeps to."""
        if self._per_test:
            return set()
        layout = {test for test in self._failing if test != self._whole and is_about_layout(test)}
        new = {test for test in layout if self._before.get(test) is Status.PASSED}
        return new if new != layout else set()

    def _newly_customary(self) -> set[str]:
        """Nor is a lint rule that it breaks often, or a linter of whose rules it breaks many, as
        when a later version has added them.
        """
        if self._per_test or self._final.result.check.kind is not CheckKind.LINT:
            return set()
        breaches = Counter(rule_of(test) for test, status in self._before.items() if status in RED)
        new = (test for test in self._failing if self._before.get(test) is Status.PASSED)
        ignored = (it for it in new if max(breaches[rule_of(it)], len(breaches)) >= _OFTEN)
        return {it for it in ignored if it != self._whole and not is_mistake(it)}

    def _newly_failing(self) -> list[str]:
        if self._final.timed_out:
            return [] if self._base.timed_out else [self._whole]
        return [test for test in self._failing if self._is_blamed(test)]

    def _broken_steps(self) -> list[str]:
        before, after = self._base.result.failed_steps, self._final.result.failed_steps
        return [step for step in after if step not in before]

    def _is_blamed(self, test: str) -> bool:
        before = self._before.get(test)
        if test == self._whole or not self._per_test:
            return before in (Status.PASSED, Status.SKIPPED)
        if before not in RED and not (before is None and self._base.blind):
            return True
        if test in self._final.result.interrupted and test not in self._base.result.interrupted:
            # A test that ends its runner is worse than one that fails.
            return not self._base.timed_out
        if self._after[test] is Status.UNLOADABLE:
            return before is None and self._patched.in_changed_file(test)
        return self._patched.is_rewritten(test)

    def _stopped(self) -> list[str]:
        """The tests that ran on the base and do not run on the final tree."""
        if not self._per_test or self._final.timed_out:
            return []
        return [
            test
            for test, status in self._before.items()
            if status in (Status.PASSED, Status.FAILED)
            and test != self._whole
            and self._after.get(test, Status.SKIPPED) is Status.SKIPPED
        ]

    def _cut_off(self, stopped: list[str]) -> list[str]:
        """Those that the patch does not remove, but keeps from being reached."""
        gone = [test for test in stopped if test not in self._after]
        if any(self._after[test] is Status.UNLOADABLE for test in self._newly_failing()):
            return [test for test in gone if not self._patched.is_deleted(test)]
        judged = self._table.columns.get(Side.BASE_JUDGED)
        if not gone or not judged:
            return []
        # Cases that are made from the source's own tables may rightly come and go.
        families = {family(test) for test in self._after}
        return [
            test
            for test in gone
            if self._before[test] is Status.PASSED
            and test not in judged.statuses
            and not self._patched.in_changed_file(test)
            and family(test) not in families
        ]

    def _overruled(self) -> list[str]:
        judged = self._table.columns.get(Side.BASE_JUDGED)
        if not judged or self._final.timed_out:
            return []
        overruled = [
            test
            for test, status in judged.statuses.items()
            if status in RED and self._after.get(test) not in RED and not self._is_excused(test)
        ]
        if not self._per_test or judged.timed_out:
            return overruled
        if self._whole in overruled and self._is_innocent(judged.statuses[self._whole]):
            overruled.remove(self._whole)
        if self._failing and self._final.result.command.ok and not judged.result.command.ok:
            # The tests fail as before, and the exit code no longer says so.
            overruled.append(self._whole)
        if overruled or judged.blind:
            return overruled
        # These run only beside something of the patch's that keeps the run alive.
        unreached = (self._before.keys() - judged.statuses.keys()) - {self._whole}
        return [test for test in self._passing if test in unreached]

    def _is_excused(self, test: str) -> bool:
        """The patch takes off a mark that says that the test fails, or gets its file to load."""
        judged = self._table.columns[Side.BASE_JUDGED]
        is_unmarked = passed_unexpectedly(judged.result.failures.get(test, ""))
        return (is_unmarked and self._after.get(test) is Status.PASSED) or test in self._loading

    @cached_property
    def _loading(self) -> list[str]:
        """Test files that do not load on the base, and do now with their tests as they were."""
        judged, files = self._table.columns.get(Side.BASE_JUDGED), self._final.result.files
        return [
            test
            for test, status in (judged.statuses.items() if judged else ())
            if status is self._before.get(test) is Status.UNLOADABLE
            and test not in self._after
            and (path := self._base.result.files.get(test))
            and self._patched.mends_only_loading(path)
            and {self._after.get(it) for it in files if files[it] == path} == {Status.PASSED}
        ]

    def _is_innocent(self, judged_whole: Status) -> bool:
        """The base had no tests to collect, or new source lowers coverage under the old tests."""
        before = self._before.get(self._whole)
        if judged_whole is Status.UNLOADABLE:
            return before is Status.UNLOADABLE
        return before is not Status.FAILED

    def _red_side(self, test: str) -> Side | None:
        """The side on which this passing test ran and failed for want of the fix."""
        judged = self._table.columns.get(Side.BASE_JUDGED)
        is_whole = test == self._whole
        if not judged or not (self._per_test or is_whole):
            return None
        if self._fails(test, Side.WITHOUT_FIX):
            return Side.WITHOUT_FIX
        if judged.statuses.get(test) is not Status.PASSED:
            return None
        if self._fails(test, Side.BASE) or self._was_kept_from_loading(test):
            return Side.BASE
        return None

    def _fails(self, test: str, side: Side) -> bool:
        column = self._table.columns[side]
        if column.statuses.get(test) is not Status.FAILED:
            return False
        if column.timed_out:
            # A timeout shows a hang only if the final tree needs far less than the limit.
            return 2 * self._final.result.command.seconds < column.result.command.seconds
        return test != self._whole or not self._per_test or test in self._targets

    def _was_kept_from_loading(self, test: str) -> bool:
        """Whether the base's source, and not its environment, kept its own test from running."""
        if self._base.timed_out or (self._per_test and test == self._whole):
            return False
        did_not_load = self._base.blind and self._before.get(test) in (None, Status.UNLOADABLE)
        return did_not_load and bool(self._targets or not self._base_lacks_dependency)

    @cached_property
    def _base_lacks_dependency(self) -> bool:
        return lacks_dependency(self._base.result)

    def _new_tests_without_fix(self, overruled: Collection[str]) -> tuple[list[str], list[str]]:
        """The new passing tests that pass without the fix, and the new or changed ones that do not
        load.
        """
        column = self._table.columns.get(Side.WITHOUT_FIX)
        if not column or not self._per_test:
            return [], []
        new = [test for test in self._passing if test != self._whole and test not in self._before]
        changed = [test for test in self._passing if test != self._whole and test in overruled]
        return (
            [test for test in new if column.statuses.get(test) is Status.PASSED],
            [
                test
                for test in dict.fromkeys(new + changed)
                if column.blind and test not in column.statuses
            ],
        )

    def _still_failing(self) -> list[str]:
        # Where a whole file or check was red, a failure that it hid may be the very same one.
        hid_tests = self._per_test and any(
            test == self._whole or self._before[test] is Status.UNLOADABLE for test in self._targets
        )
        return [
            test
            for test in self._failing
            if test in self._targets
            or test in self._named
            or (hid_tests and test not in self._before)
        ]
