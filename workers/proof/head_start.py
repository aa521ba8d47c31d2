"""Makes runs that the proof is likely to ask for, on a core that would be idle.

The runner keeps their results for whoever asks. One that has ended spares the proof a short cut.
"""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace

from workers.checks.environment import Environment
from workers.checks.roles import holds_tests
from workers.domain.results import CheckKind, CheckResult
from workers.proof.durations import Durations
from workers.proof.final_run import affords_second_run, affords_third_run, is_short
from workers.proof.jest_listing import loads_slowly
from workers.proof.judge import Judge, PatchSplit, split_patch
from workers.proof.other_sides import base_judged_run, run_crossed
from workers.proof.patch import Patch
from workers.proof.runs import CheckPair, CheckRunner, RunSpec
from workers.proof.shared_changes import reaches_every_test
from workers.proof.side_runs import SideRuns
from workers.proof.statuses import is_listing

# A suite that is shorter loses little by waiting to hear whether the base must run whole.
_SHORT_SUITE_SECONDS = 8


@asynccontextmanager
async def in_background(work: Coroutine[object, object, None]) -> AsyncIterator[None]:
    """It is stopped when the block ends. Whoever needs a run that failed here meets its error."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def before_any_patch(
    runner: CheckRunner,
    durations: Durations,
    environment: Environment,
    base_tree: str,
    has_patch: asyncio.Event,
) -> None:
    """One run at a time, which leaves a core for the model's own commands."""
    checks = (check for check in environment.plan.checks if check.kind is CheckKind.TEST)
    runs = [RunSpec(environment, check, base_tree) for check in checks]
    listings = [await _serial_listing(runner, durations, base) for base in runs]
    optional = []
    for base, listing in zip(runs, listings, strict=True):
        if listing:
            await _base_if_whole(runner, durations, base, listing)
        took, listed = durations.recall(base.check), replace(base, listing=True)
        # A runner that cannot list its tests has run them.
        has_run = runner.has_made(listed) and not is_listing(await runner.result(listed))
        if runner.at_once > 1 and took and is_short(took) and not has_run:
            optional.append(base)

    async def run_each() -> None:
        for base in optional:
            await runner.result(base)

    # The proof can do without these, so they must not hold it up.
    async with in_background(run_each()):
        await has_patch.wait()


async def beside_whole_run(
    runner: CheckRunner, durations: Durations, patch: Patch, pair: CheckPair
) -> None:
    """The other whole runs that there may be, if the suite keeps to one core."""
    if pair.base == pair.final:
        return
    if listing := await _serial_listing(runner, durations, pair.base):
        await asyncio.gather(
            _base_judge_if_whole(runner, durations, patch, pair, listing),
            _base_if_whole(runner, durations, pair.base, listing),
        )


async def beside_base(
    runner: CheckRunner, patch: Patch, pair: CheckPair, sides: SideRuns, split: PatchSplit
) -> None:
    """The crossed trees, which otherwise wait to hear that the patch breaks nothing.

    `sides` gets their results, so it must be a copy.
    """
    if runner.at_once > 1 and sides.listing and sides.final.tests and not sides.final.cut_short:
        await run_crossed(runner, patch, pair, sides, split)


async def _serial_listing(
    runner: CheckRunner, durations: Durations, base: RunSpec
) -> CheckResult | None:
    """It is given only for a suite that leaves a core idle, and may end within the limit."""
    if runner.at_once == 1 or base.check.kind is not CheckKind.TEST or loads_slowly(base.check):
        return None
    listing, known = await runner.result(replace(base, listing=True)), durations.recall(base.check)
    may_end = known is None or known.finished
    return listing if may_end and listing.is_serial and is_listing(listing) else None


async def _base_if_whole(
    runner: CheckRunner, durations: Durations, base: RunSpec, listing: CheckResult
) -> None:
    if affords_third_run(runner, took := durations.recall(base.check), listing):
        runner.allow_as_third(base)
        await runner.result(base)
    elif took is None:
        # Most long suites have a test that fails or skips itself, and only later jobs know which.
        await asyncio.sleep(_SHORT_SUITE_SECONDS)
        if durations.recall(base.check) is None:
            await runner.result(base)


async def _base_judge_if_whole(
    runner: CheckRunner, durations: Durations, patch: Patch, pair: CheckPair, listing: CheckResult
) -> None:
    added = (edit.path for edit in patch.edits if edit.before is None)
    files = {*listing.files.values(), *filter(holds_tests, added)}
    judge = Judge(pair.base.check, files, True, pair.base.environment.plan.copies)
    split = split_patch(patch.workspace, patch.tree, patch.edits, judge)
    took = durations.recall(pair.final.check)
    in_own_order = not listing.kept_order or affords_second_run(runner, took, listing)
    changes_tests = any(it.path in files for it in split.changes)
    if (changes_tests and in_own_order) or reaches_every_test(patch, split, pair.final, files):
        await runner.result(base_judged_run(pair, split))
