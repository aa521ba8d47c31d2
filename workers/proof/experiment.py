"""The experiment for one check: one whole run on the final tree, and few tests on the others."""

import asyncio
from dataclasses import replace

from workers.domain.proof import Comparison
from workers.domain.results import CheckKind, CheckResult
from workers.proof.comparison import Differences, compare
from workers.proof.confirmation import Confirmation
from workers.proof.decoys import passing_on_decoys
from workers.proof.durations import Durations
from workers.proof.feedback import failure_report
from workers.proof.final_run import FinalRun, own_tests
from workers.proof.head_start import beside_base, beside_whole_run, in_background
from workers.proof.hunks import ProvingTests
from workers.proof.judge import Judge, PatchSplit, split_patch
from workers.proof.named_tests import named_in_run
from workers.proof.old_failures import OldFailures
from workers.proof.other_sides import run_base, run_crossed, run_related
from workers.proof.partial_fix import discount_partial_fix
from workers.proof.patch import Patch
from workers.proof.related_tests import within_seconds
from workers.proof.runs import CheckPair, CheckRunner, Selection
from workers.proof.side_runs import SideRuns
from workers.proof.sides import Side
from workers.proof.statuses import RED, count_results
from workers.proof.type_tests import type_tests_show_fix

_MOST_EARLY_FILES = 5
# Those files get a share of the whole check's time, or else these seconds.
_EARLY_SHARE, _EARLY_SECONDS = 0.05, 2
_LONGEST_EARLY_SECONDS = 30
# Until a suite has been timed, a file's size is the only sign of how long it takes.
_TEST_BYTES_A_SECOND = 50_000


class Experiment:
    """Call `run`, then `search_for_fix` if no check has shown one, then `conclude`."""

    def __init__(
        self,
        runner: CheckRunner,
        durations: Durations,
        known: OldFailures,
        patch: Patch,
        pair: CheckPair,
    ) -> None:
        self._runner = runner
        self._durations = durations
        self._known = known
        self._patch = patch
        self._pair = pair
        self.check = pair.final.check
        self.runs_tests = self.check.kind in (CheckKind.TEST, CheckKind.OTHER)
        self._early: tuple[Selection, CheckResult] | None = None
        self._use(SideRuns(runner, patch, pair.base, pair.final))
        self.split: PatchSplit | None = None
        self.comparison: Comparison | None = None
        self.unavailable: str | None = None
        self._how_much_ran: str | None = None

    async def try_early(self) -> Comparison | None:
        """What the new and related tests show, if any of them fails."""
        if not (only := self._early_tests()):
            return None
        seconds = min(self._runner.limit_seconds, _LONGEST_EARLY_SECONDS)
        base, final = (
            replace(run, only=only, timeout_seconds=seconds)
            for run in (self._pair.base, self._pair.final)
        )
        result = await self._runner.result(final)
        if result.command.timed_out or result.unavailable:
            return None
        self._early = only, result
        if not any(status in RED for status in (result.tests or {}).values()):
            return None
        self._use(SideRuns(self._runner, self._patch, base, final))
        await asyncio.gather(*map(self._sides.run_whole, (Side.BASE, Side.FINAL)))
        return self._reported((await self._confirmation.differences()).comparison)

    async def run(self, *, confirm_failures: bool = True) -> None:
        await (self._run_tests if self.runs_tests else self._run_linter)(confirm_failures)

    async def search_for_fix(self) -> None:
        """A patch with no test of its own may mend one that the repository has, or its types."""
        split = self.split
        if split is None or not split.source_changed or self.check.kind is CheckKind.LINT:
            return
        if Side.WITHOUT_FIX in self._sides.results:
            await run_related(self._patch, self._sides)
            self.comparison = (await self._confirmation.differences()).comparison
        else:
            await self._compare_sides(split)
        if (found := self.comparison) and self.check.kind is CheckKind.TYPES:
            is_green = found.before.ok and found.after.ok and not found.overruled
            if is_green and await type_tests_show_fix(self._runner, self._patch, self._pair):
                self.comparison = replace(found, fixed=(self.check.name,))

    async def conclude(self) -> None:
        """Take out what only seems to show a fix."""
        found, sides = self.comparison, self._sides
        if found and Side.WITHOUT_FIX in sides.results:
            text_only = await passing_on_decoys(self._runner, self._patch, sides, found.fixed)
            fixed = tuple(test for test in found.fixed if test not in text_only)
            found = replace(found, fixed=fixed, text_only=text_only)
            found = await discount_partial_fix(self._runner, self._patch, sides, found)
        self.comparison = found and self._reported(found)

    def proving_tests(self) -> ProvingTests | None:
        found, sides = self.comparison, self._sides
        if found is None or not (tests := (*found.fixed, *found.updated)):
            return None
        results, only = sides.results[Side.FINAL], sides.selection(Side.FINAL, tests)
        if only and results.partial and sides.order_dependent.isdisjoint(tests):
            seconds = results.partial[-1][1].command.seconds
            return ProvingTests(sides.narrowed(results.run, only), tests, seconds)
        return ProvingTests(results.run, tests, self.seconds)

    @property
    def shortfall(self) -> str | None:
        """Why the check did not verify all that it should."""
        found = self.comparison
        if found is None:
            return f"could not run: {self.unavailable}"
        if found.inconclusive:
            return "fails with and without the patch and names no test, so verifies nothing"
        if found.after.timed_out and found.before.timed_out:
            return "does not finish within the time limit"
        if self._sides.final.lost_tests:
            return "its runner died, and some tests may have had no turn"
        return self._how_much_ran

    @property
    def old_failures(self) -> CheckResult | None:
        """A whole run whose failures are the base's own, and so may be the environment's."""
        found = self.comparison
        if found is None or not found.already_failing:
            return None
        if on_base := self._sides.results[Side.BASE].whole:
            return on_base[0]
        return None if found.broken else self._sides.final

    @property
    def seconds(self) -> float:
        return self._sides.final.command.seconds

    def _use(self, sides: SideRuns) -> None:
        self._sides = sides
        self._confirmation = Confirmation(sides, self._compare, self._patch)

    def _early_tests(self) -> Selection:
        """The patch's own tests, those of the failure, and quick files that they may affect."""
        known = self._durations.recall(self.check)
        if known and not known.by_file:
            # The runner does not tell its tests apart, so this would be a whole run.
            return ()
        by_file = known.by_file if known else {}
        ranked = self._patch.related.ranked(by_file or None)
        related = [path for path, score in ranked.items() if score][:_MOST_EARLY_FILES]
        texts = self._patch.related.texts
        seconds = by_file or {path: len(texts[path]) / _TEST_BYTES_A_SECOND for path in related}
        allowed = max(_EARLY_SECONDS, _EARLY_SHARE * known.seconds if known else 0)
        quick = within_seconds(related, seconds, allowed)
        # An old file in which this check has found no test is another check's.
        old = {edit.path for edit in self._patch.edits if edit.before is not None}
        foreign = old - by_file.keys() if known and known.finished else set()
        own = own_tests(self._patch, self._pair)
        names = (name for name in own if name.partition("::")[0] not in foreign)
        return tuple(dict.fromkeys([*names, *quick]))

    async def _run_tests(self, confirm_failures: bool) -> None:
        runner, patch, pair = self._runner, self._patch, self._pair
        final_run = FinalRun(runner, self._durations, patch, pair)
        async with in_background(beside_whole_run(runner, self._durations, patch, pair)):
            await final_run.run(self._early)
            self._use(final_run.sides)
            if split := self._take_final():
                crossing = beside_base(runner, patch, pair, self._sides.copy(), split)
                async with in_background(crossing):
                    await final_run.check_order()
                    await self._compare_sides(split, confirm_failures=confirm_failures)
        self._how_much_ran = final_run.shortfall

    async def _run_linter(self, confirm_failures: bool) -> None:
        """Or a type checker."""
        self._use(SideRuns(self._runner, self._patch, self._pair.base, self._pair.final))
        await self._sides.run_whole(Side.FINAL)
        if (split := self._take_final()) is None:
            return
        if self._pair.targets or not await self._passes_both_judges(split):
            await self._compare_sides(split, confirm_failures=confirm_failures)
        else:
            after = count_results(self._sides.final, per_test=False)
            not_run = replace(after, passed=0, partial=True)
            self.comparison = Comparison(self.check, not_run, after, per_test=False)

    def _take_final(self) -> PatchSplit | None:
        """None if the check could not run on the final tree."""
        self.unavailable = self._sides.final.unavailable
        if not self.unavailable:
            self.split = self._split()
        return None if self.unavailable else self.split

    async def _passes_both_judges(self, split: PatchSplit) -> bool:
        """Then a linter or a type checker has nothing to compare with the base."""
        if not self._sides.final.command.ok:
            return False
        if split.base_judged == self._patch.tree:
            return True
        judged = replace(self._pair.final, check=self._pair.base.check, tree=split.base_judged)
        return (await self._runner.result(judged)).command.ok

    def _split(self) -> PatchSplit:
        base, sides, patch = self._pair.base, self._sides, self._patch
        results = (sides.listing, sides.final, *sides.results[Side.BASE].whole)
        per_test = any(result and result.tests is not None for result in results)
        judge = Judge(base.check, set(sides.files.values()), per_test, base.environment.plan.copies)
        return split_patch(patch.workspace, patch.tree, patch.edits, judge)

    async def _compare_sides(self, split: PatchSplit, *, confirm_failures: bool = True) -> None:
        await run_base(self._patch, self._sides, self._known, self._pair.targets, self._named())
        found = self._compare()
        if found.comparison.broken and confirm_failures:
            found = await self._confirmation.differences()
        goes_on = self._patch.is_final and self.runs_tests and not found.comparison.after.timed_out
        if goes_on or not found.comparison.broken:
            await run_crossed(self._runner, self._patch, self._pair, self._sides, split)
            found = await self._confirmation.differences()
        self.comparison = found.comparison

    def _compare(self) -> Differences:
        sides = self._sides
        return compare(sides.table(), sides.patched_tests, self._pair.targets, self._named())

    def _named(self) -> set[str]:
        """Where a failure started the run, its targets say which tests are meant."""
        names = () if self._patch.has_failure else self._patch.named
        return named_in_run(self._sides.final, names, self._patch.related.texts) if names else set()

    def _reported(self, found: Comparison) -> Comparison:
        final = self._sides.final
        if not self.runs_tests and found.broken == (self.check.name,):
            found = replace(found, broken=self._new_findings() or found.broken)
        return replace(found, report=failure_report(found, final), rewritten=final.rewritten)

    def _new_findings(self) -> tuple[str, ...]:
        """Those of a check that passes on the base, where it may still have printed some."""
        read, sides = self._patch.diagnostics.read, self._sides
        old = set(read(sides.results[Side.BASE].finished))
        return tuple(finding for finding in read(sides.final) if finding not in old)
