"""The one whole run of a check's tests, on the final tree, with the base listed beside it."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from workers.checks.roles import holds_tests
from workers.domain.results import CheckKind, CheckResult, Status
from workers.proof.changed_tests import changed_tests, owner_of
from workers.proof.durations import Duration, Durations, duration_of
from workers.proof.jest_listing import can_read_listing, read_listing
from workers.proof.long_suite import SuitePart, run_until_time_is_up, with_finished_files
from workers.proof.patch import Patch
from workers.proof.related_tests import within_seconds
from workers.proof.runs import CheckPair, CheckRunner, Selection, restricted, selected
from workers.proof.side_runs import SideRuns
from workers.proof.sides import Side
from workers.proof.statuses import RED, is_listing

# The files around the patch's tests get a share of the check's time, or else these seconds.
_AROUND_SHARE, _AROUND_SECONDS = 0.1, 2
# A second whole run takes no longer where a core is idle, but beyond this it costs too much.
_LONGEST_SECOND_RUN_SECONDS = 60
# A third one on two cores adds half of the suite's time.
_LONGEST_CROWDED_SECONDS = 10
# Up to here, whole runs of every side cost little more than starting the runner for a few tests.
_QUICK_SUITE_SECONDS = 3


def own_tests(patch: Patch, pair: CheckPair) -> Selection:
    """Those that the patch adds or changes, and those of the failure that started the run."""
    targets = (test for test in pair.targets if test != pair.base.check.name)
    return (*changed_tests(patch.edits), *targets)


def _is_quick(took: Duration | None) -> bool:
    return took is not None and took.finished and took.seconds < _QUICK_SUITE_SECONDS


def is_short(took: Duration) -> bool:
    """Whether a whole run is worth making on a core that would be idle."""
    return took.finished and took.seconds <= _LONGEST_SECOND_RUN_SECONDS


def affords_second_run(runner: CheckRunner, took: Duration | None, listing: CheckResult) -> bool:
    """Whether the base's judge is to run whole beside the final tree, for any change to a test."""
    return runner.at_once > 1 and listing.is_serial and (took is None or is_short(took))


def affords_third_run(runner: CheckRunner, took: Duration | None, listing: CheckResult) -> bool:
    """Whether the base is to run whole beside those two."""
    if took is None or not affords_second_run(runner, took, listing):
        return False
    return runner.at_once > 2 or took.seconds <= _LONGEST_CROWDED_SECONDS


class FinalRun:
    """Its results are in `sides`.

    A patch's test must not mend an old one by running before it. So either its Python tests run
    last, or all run in the runner's own order and the base's judge has to run whole too.
    """

    def __init__(
        self, runner: CheckRunner, durations: Durations, patch: Patch, pair: CheckPair
    ) -> None:
        self._runner = runner
        self._durations = durations
        self._patch = patch
        self._pair = pair
        with_doctests = (edit.path for edit in patch.edits if ">>>" in (edit.after or ""))
        test_files = {*with_doctests, *filter(holds_tests, map(owner_of, patch.paths))}
        last = changed_tests(patch.edits, {path for path in test_files if path.endswith(".py")})
        self._final = replace(pair.final, last=last)
        self.sides = SideRuns(runner, patch, pair.base, self._final)
        # How much of the suite ran, if not all of it.
        self.shortfall: str | None = None

    async def run(self, early: tuple[Selection, CheckResult] | None) -> None:
        """`early` is a run of some tests that this tree has had already."""
        sides, check = self.sides, self._final.check
        results, known = sides.results[Side.FINAL], self._durations.recall(check)
        sides.is_quick = _is_quick(known)
        if early and not early[1].is_partial:
            # The command cannot leave tests out, so that was the whole run.
            results.run = self._pair.final
            results.whole.append(early[1])
        elif known and not known.finished and known.seconds >= self._runner.limit_seconds:
            await self._list_base()
            await self._run_what_fits(None)
            return
        elif sides.is_quick or not await self._puts_own_tests_last(known):
            results.run = self._pair.final
        await self._run_and_list()
        if early and early[1].is_partial:
            results.partial.append(early)
        if not sides.final.command.timed_out:
            took = duration_of(sides.final)
            self._durations.remember(check, took)
            sides.is_quick = _is_quick(known or took)
            if sides.is_quick:
                await asyncio.gather(sides.run_final_in_real_order(), self._try_whole_base())
            elif self._base_is_affordable(known or took):
                await self._try_whole_base()
            return
        # Either the suite is too long, or the patch has made it so.
        await sides.run_whole(Side.BASE)
        if sides.results[Side.BASE].finished.command.timed_out:
            await self._run_what_fits(sides.final)

    async def check_order(self) -> None:
        """After `run`: tests that ran last run once more in their place, among others."""
        sides, results = self.sides, self.sides.results[Side.FINAL]
        last = results.run.last
        if not (last and sides.final.kept_order) or sides.final.command.timed_out:
            return
        took = duration_of(sides.final)
        own = sorted({name.partition("::")[0] for name in last}.intersection(took.by_file))
        # A later file may be disturbed by them, and an earlier one may disturb them.
        others = self._patch.related.ranked(took.by_file.keys() - own) if own else {}
        around = sorted(others, key=lambda path: path < own[0])
        seconds = max(_AROUND_SECONDS, _AROUND_SHARE * took.seconds)
        files = within_seconds([*own, *around], took.by_file, seconds)
        only = tuple(dict.fromkeys([*last, *files]))
        result = await self._runner.result(sides.narrowed(results.run, only))
        whole = sides.final.tests or {}
        if any(it in RED and whole.get(t) not in RED for t, it in (result.tests or {}).items()):
            # The disagreement is settled by a whole run in the runner's own order.
            results.partial.append((only, result))

    def _base_is_affordable(self, took: Duration) -> bool:
        """It may also have run while the model worked."""
        runner, listing, base = self._runner, self.sides.listing, self._pair.base
        if listing and base.check.kind is CheckKind.TEST:
            return runner.has_made(base) or affords_third_run(runner, took, listing)
        return False

    async def _try_whole_base(self) -> None:
        """A base that hangs tells nothing of its other tests, so it is left to the short runs."""
        sides, base = self.sides, self._pair.base
        with suppress(TimeoutError):
            async with asyncio.timeout(sides.stopped_if_hanging(base).timeout_seconds):
                has_ended = not (await self._runner.result(base)).command.timed_out
            if has_ended:
                await sides.run_whole(Side.BASE)
                return
        sides.is_quick = False

    async def _puts_own_tests_last(self, known: Duration | None) -> bool:
        if not self._final.last or can_read_listing(self._patch, self._pair):
            return False
        listing = await self._runner.result(replace(self._pair.base, listing=True))
        return is_listing(listing) and not affords_second_run(self._runner, known, listing)

    async def _run_and_list(self) -> None:
        sides, patch, pair = self.sides, self._patch, self._pair
        if pair.base == pair.final or not can_read_listing(patch, pair):
            await asyncio.gather(sides.run_whole(Side.FINAL), self._list_base())
            return
        await sides.run_whole(Side.FINAL)
        if self._runner.has_made(pair.base):
            whole = await self._runner.result(pair.base)
            if not whole.command.timed_out:
                self._take_base(whole)
                return
        sides.listing = await read_listing(self._runner, patch, pair, sides.final)
        if sides.listing is None:
            await self._list_base()

    async def _list_base(self) -> None:
        if self._pair.base != self._pair.final:
            self._take_base(await self._runner.result(replace(self._pair.base, listing=True)))

    def _take_base(self, result: CheckResult) -> None:
        """A listing, or a whole run, such as a runner makes that cannot list its tests."""
        if is_listing(result):
            self.sides.listing = result
        elif result.tests is None or (
            Status.PASSED in result.tests.values() and not result.listed_some
        ):
            self.sides.results[Side.BASE].whole.append(result)
            tests = result.tests or {}
            if result.kept_order and not result.cut_short and tests.keys() <= result.files.keys():
                # It serves the other sides as a listing all the same.
                names = {
                    t: it if it is Status.UNLOADABLE else Status.SKIPPED for t, it in tests.items()
                }
                self.sides.listing = replace(result, tests=names)

    async def _run_what_fits(self, stopped: CheckResult | None) -> None:
        """`stopped` is a whole run that has used the time up."""
        listing, own = self.sides.listing, own_tests(self._patch, self._pair)
        ranked = self._patch.related.ranked(set(listing.files.values()) if listing else None)
        part = await run_until_time_is_up(
            self._runner, replace(self._pair, final=self._final), own, ranked, stopped
        )
        if part is None:
            await self.sides.run_whole(Side.FINAL)
        elif stopped and listing and not part.result.command.timed_out:
            self._keep_to(with_finished_files(part, stopped, listing))
        else:
            self._keep_to(part)

    def _keep_to(self, part: SuitePart) -> None:
        """Every side is kept to the tests for which the final tree had time."""
        listing, limit = self.sides.listing, self._runner.limit_seconds
        base, final = (replace(run, only=part.only) for run in (self._pair.base, self._final))
        self.sides = SideRuns(self._runner, self._patch, base, final)
        self.sides.results[Side.FINAL].whole.append(part.result)
        listed, files = (listing.tests or {}, listing.files) if listing else ({}, {})
        deleted = [edit.path for edit in self._patch.edits if edit.after is None]
        inside = selected([*part.only, *deleted], listed, files)
        self.sides.listing = listing and restricted(listing, inside)
        took = duration_of(part.result)
        if not part.is_everything:
            by_file = dict.fromkeys(files.values(), limit) | took.by_file
            took = replace(took, seconds=limit, by_file=by_file, finished=False)
            ran = len(part.result.tests or ())
            total = f" of {ran + len(listed) - len(inside):,}" if listing else ""
            self.shortfall = f"over the time limit, so only {ran:,}{total} tests ran"
        self._durations.remember(final.check, took)
