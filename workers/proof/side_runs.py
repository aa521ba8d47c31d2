"""Gets the results that a comparison asks for by the smallest runs that can give them."""

import asyncio
import copy
from collections.abc import Callable, Collection
from dataclasses import replace

from workers.domain.results import CheckResult, Status
from workers.proof.patch import Patch
from workers.proof.patched_tests import PatchedTests
from workers.proof.runs import CheckRunner, RunSpec, Selection, files_of, restricted, select
from workers.proof.sides import ResultTable, Side, TreeResults, tabulate

# A test that takes this much longer than the whole of the final run is taken to hang.
_HANG_FACTOR = 3
_HANG_SECONDS = 30


class SideRuns:
    """The runs of one check. Tests go by their ids on the final tree."""

    def __init__(self, runner: CheckRunner, patch: Patch, base: RunSpec, final: RunSpec) -> None:
        self._runner = runner
        self._patch = patch
        self.results: dict[Side, TreeResults] = {}
        self.listing: CheckResult | None = None
        # The suite is so short that every side runs whole.
        self.is_quick = False
        # Tests that go otherwise alone than among the rest.
        self.order_dependent: set[str] = set()
        self._table: tuple[object, ResultTable] | None = None
        self.add(Side.FINAL, final)
        self.add(Side.BASE, base)

    def add(self, side: Side, run: RunSpec) -> None:
        same = (it for it in self.results.values() if replace(it.run, last=()) == run)
        self.results[side] = next(same, None) or TreeResults(run)

    def copy(self) -> "SideRuns":
        """One whose further results this one does not get."""
        other = copy.copy(self)
        copies = {
            it: TreeResults(it.run, [*it.whole], [*it.partial]) for it in self.results.values()
        }
        other.results = {side: copies[it] for side, it in self.results.items()}
        return other

    @property
    def final(self) -> CheckResult:
        return self.results[Side.FINAL].finished

    @property
    def files(self) -> dict[str, str]:
        """Each test's file, by its id on any side."""
        results = [result for it in self.results.values() for result in it.all]
        results += [self.listing] if self.listing else []
        return {test: path for result in results for test, path in result.files.items()}

    @property
    def patched_tests(self) -> PatchedTests:
        return self._patch.tests.in_files(self.files)

    def table(self) -> ResultTable:
        """Worked out anew only once a result has come in, since a suite may have 20,000 tests."""
        runs = [(side, it, [*it.whole], [*it.partial]) for side, it in self.results.items()]
        state = runs, self.listing, {*self.order_dependent}
        if not self._table or self._table[0] != state:
            patched, diagnostics = self.patched_tests, self._patch.diagnostics
            table = tabulate(self.results, self.listing, self.order_dependent, patched, diagnostics)
            self._table = state, table
        return self._table[1]

    async def run_whole(self, side: Side, times: int = 1) -> None:
        results = self.results[side]
        made = await asyncio.gather(
            *(self._runner.result(results.run, n) for n in range(len(results.whole), times))
        )
        results.whole += [it for it in made if not any(it is old for old in results.whole)]

    async def run_final_in_real_order(self) -> None:
        """In place of the whole run that had the patch's tests last, if there was one."""
        final = self.results[Side.FINAL]
        if final.run.last:
            run = replace(final.run, last=())
            final.run, final.whole = run, [await self._runner.result(run)]

    async def run_only(self, side: Side, only: Selection) -> None:
        """Each call runs them anew."""
        results = self.results[side]
        if not only:
            return
        run = self.narrowed(results.run, only)
        result = await self._runner.result(run, sum(only == it for it, _ in results.partial))
        if result.is_partial and not (result.command.timed_out and not result.interrupted):
            results.partial.append((only, self._without_mere_slowness(result)))
        elif result.command.timed_out:
            await self.run_whole(side)
        elif not any(result is old for old in results.whole):
            results.whole.append(result)

    async def observe(self, side: Side, tests: Collection[str]) -> None:
        """Have a result for each that the side is known to hold: by id, else by file, else all."""
        column = self.table().columns[side]
        wanted = {test for test in tests if test in column.statuses}

        def lacking() -> set[str]:
            column = self.table().columns[side]
            return set() if column.is_whole else wanted - column.seen.keys()

        ways: tuple[Callable[[Side, set[str]], Selection], ...] = (self.selection, self.files_of)
        for way in ways if wanted else ():
            await self.run_only(side, way(side, lacking()))
        if wanted and lacking():
            await self.run_whole(side)

    async def repeat(self, side: Side, tests: Collection[str]) -> None:
        """Run them once more, alone. What cannot be run alone is repeated with the whole check."""
        results = self.results[side]
        wholes, before = len(results.whole), self._counts(side, tests)
        known = self.table().columns[side].statuses
        wanted = {test for test in tests if before[test] or test in known}
        ways: tuple[Callable[[Side, set[str]], Selection], ...] = (self.selection, self.files_of)
        for way in ways if self.order_dependent.isdisjoint(wanted) else ():
            if wanted and len(results.whole) == wholes:
                await self.run_only(side, way(side, wanted))
                now = self._counts(side, wanted)
                wanted = {test for test in wanted if now[test] == before[test]}
        if wanted and len(results.whole) == wholes:
            await self.run_whole(side, wholes + 1)

    def narrowed(self, run: RunSpec, only: Selection) -> RunSpec:
        """In the runner's own order."""
        return self.stopped_if_hanging(replace(run, only=only, last=()))

    def stopped_if_hanging(self, run: RunSpec) -> RunSpec:
        seconds = _HANG_SECONDS + _HANG_FACTOR * self.final.command.seconds
        return replace(run, timeout_seconds=min(seconds, self._runner.limit_seconds))

    def selection(self, side: Side, tests: Collection[str]) -> Selection:
        """A test that has another id on that side is chosen by its file."""
        moved = {final: own for own, final in self.table().columns[side].renames.items()}
        same, files = [test for test in tests if test not in moved], self.files
        others = files_of([moved[test] for test in tests if test in moved], files)
        return (*select([test for test in same if test in files], files), *others)

    def files_of(self, side: Side, tests: Collection[str]) -> Selection:
        moved = {final: own for own, final in self.table().columns[side].renames.items()}
        own, files = (moved.get(test, test) for test in tests), self.files
        return files_of([test for test in own if test in files], files)

    def _counts(self, side: Side, tests: Collection[str]) -> dict[str, int]:
        seen = self.table().columns[side].seen
        return {test: len(seen.get(test, ())) for test in tests}

    def _without_mere_slowness(self, result: CheckResult) -> CheckResult:
        """Being stopped shows a hang only if the final tree needs far less time."""
        if not result.command.timed_out or 2 * self.final.command.seconds < result.command.seconds:
            return result
        tests = result.tests or {}
        stopped = {test for test in result.interrupted if tests.get(test) is Status.FAILED}
        return restricted(result, tests.keys() - stopped)
