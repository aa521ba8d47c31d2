"""Chooses what runs on the trees other than the final one: few tests, or all where few could hide
something.
"""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from workers.checks.roles import Role, holds_tests
from workers.domain.results import CheckKind, CheckResult, Status
from workers.proof.changed_tests import changed_tests
from workers.proof.durations import duration_of
from workers.proof.extended_tests import only_extends, only_extends_doctests
from workers.proof.failure_reports import fails_alike, passed_unexpectedly
from workers.proof.judge import PatchSplit
from workers.proof.old_failures import OldFailures
from workers.proof.patch import Patch
from workers.proof.related_tests import CLOSE, search_seconds, within_seconds
from workers.proof.runs import CheckPair, CheckRunner, RunSpec, Selection, files_of, selected
from workers.proof.shared_changes import reaches_every_test
from workers.proof.side_runs import SideRuns
from workers.proof.sides import Side
from workers.proof.statuses import RED, lacks_dependency
from workers.proof.unlisted_tests import (
    go_siblings,
    isolates_files,
    run_own_processes,
    with_unlisted_tests,
)


async def run_base(
    patch: Patch,
    sides: SideRuns,
    known: OldFailures,
    targets: Collection[str],
    named: Collection[str],
) -> None:
    """Whatever does not pass on the final tree, and the tests that the log or the task names."""
    results = sides.results[Side.BASE]
    may_be_short = not results.whole and _listing_suffices(sides)
    may_be_short = may_be_short and results.run.check.name not in targets
    if may_be_short and await _settles_it_in_part(patch, sides, known, targets, named):
        return
    await sides.run_whole(Side.BASE)
    known.remember(results.finished, patch.workspace)


async def _settles_it_in_part(
    patch: Patch,
    sides: SideRuns,
    known: OldFailures,
    targets: Collection[str],
    named: Collection[str],
) -> bool:
    table, result = sides.table(), sides.final
    base, final = table.columns[Side.BASE], table.columns[Side.FINAL].statuses
    failing = [test for test in base.statuses if final.get(test) is Status.FAILED]
    not_run = [test for test in base.statuses if final.get(test) in (None, Status.SKIPPED)]
    wanted = [*failing, *not_run, *named, *(base.renames.get(test, test) for test in targets)]
    # A case that gives way to another may have failed, which no listing shows.
    patched = sides.patched_tests
    wanted += [new for old, new in base.renames.items() if patched.is_another_case(old, new)]
    if failing:
        # A patch that mends some old failures and not others may be half of a fix.
        wanted += known.failed_among(base.statuses, base.result.check)
    if (unlisted := with_unlisted_tests(patch, sides)) is None:
        return False
    files = {*unlisted}
    if any(patch.related.ranked(sides.files_of(Side.BASE, failing)).values()):
        # Or it mends a failure that is too new to be remembered.
        files.update(_related_files(patch, sides))
    if isolates_files(result):
        files.update(sides.files_of(Side.BASE, failing))
    await sides.run_only(Side.BASE, tuple(sorted(files)))
    await sides.observe(Side.BASE, wanted)
    base = sides.table().columns[Side.BASE]
    before = {base.renames.get(test, test): text for test, text in base.result.failures.items()}
    if not all(
        fails_alike(before[it], result.failures.get(it, "")) for it in failing if it in before
    ):
        return False
    own_ids = {theirs: own for own, theirs in base.renames.items()}
    # Alone on the base, these may only lack what an earlier test leaves behind.
    unsure = base.result.skipped_themselves.union(sides.listing.unmarked if sides.listing else ())
    failed = [own_ids.get(it, it) for it in failing if base.statuses.get(it) is Status.FAILED]
    skips = (own_ids.get(it, it) for it in not_run if base.statuses.get(it) is Status.SKIPPED)
    excused = [*failed, *filter(unsure.__contains__, skips)]
    if not excused or known.holds(excused, base.result, patch):
        return True
    return not failed and await run_own_processes(sides, files_of(excused, sides.files))


def _listing_suffices(sides: SideRuns) -> bool:
    listing, final = sides.listing, sides.final
    if listing is None or not final.tests or final.command.timed_out:
        return False
    before, after = (
        {test for test, status in (it.tests or {}).items() if status is Status.UNLOADABLE}
        for it in (listing, final)
    )
    is_explained = final.command.ok or any(status in RED for status in final.tests.values())
    return before == after and is_explained


async def run_crossed(
    runner: CheckRunner, patch: Patch, pair: CheckPair, sides: SideRuns, split: PatchSplit
) -> None:
    """The patch's judge over the base's source, and the base's judge over the patched source."""
    only = sides.results[Side.FINAL].run.only
    without_fix = await _without_fix(runner, patch, pair, sides, split)
    if without_fix.tree not in (pair.base.tree, pair.final.tree):
        # The test of a fix for an endless loop never ends there.
        without_fix = sides.stopped_if_hanging(without_fix)
    sides.add(Side.WITHOUT_FIX, replace(without_fix, only=only))
    sides.add(Side.BASE_JUDGED, replace(base_judged_run(pair, split), only=only))
    paths = {change.path for change in split.changes}
    edits = [edit for edit in patch.edits if edit.path in paths]
    changed = changed_tests(edits, set(sides.files.values()))
    if sides.listing is None or sides.is_quick:
        await asyncio.gather(
            _run_whole_without_fix(sides, changed), sides.run_whole(Side.BASE_JUDGED)
        )
        return
    await asyncio.gather(
        _run_patch_tests(sides, changed), _run_base_judge(patch, sides, split, changed)
    )
    columns = sides.table().columns
    if not columns[Side.BASE].is_whole:
        # A file that makes tests as it runs may have made more on the base, which no listing shows.
        base, judged = columns[Side.BASE], columns[Side.BASE_JUDGED].seen.keys()
        gone = judged - columns[Side.FINAL].seen.keys() - base.seen.keys()
        unlisted = judged - base.statuses.keys()
        await sides.run_only(Side.BASE, sides.files_of(Side.BASE, gone | unlisted))


def base_judged_run(pair: CheckPair, split: PatchSplit) -> RunSpec:
    return RunSpec(pair.final.environment, pair.base.check, split.base_judged)


async def run_related(patch: Patch, sides: SideRuns) -> None:
    """Without the fix, to see whether it mends one of them."""
    if sides.results[Side.WITHOUT_FIX].whole:
        return
    files = _related_files(patch, sides)
    await sides.run_only(Side.WITHOUT_FIX, files)
    if sides.table().columns[Side.WITHOUT_FIX].blind and not sides.results[Side.BASE].whole:
        # The patch's tests keep the base's from loading there.
        await sides.run_only(Side.BASE, files)


def _related_files(patch: Patch, sides: SideRuns) -> Selection:
    """The closely related ones, and as many more as fit in the time."""
    took = duration_of(sides.final)
    ranked = patch.related.ranked(took.by_file)
    seconds = search_seconds(took.seconds)
    close = [path for path, score in ranked.items() if score >= CLOSE]
    return tuple(sorted({*close, *within_seconds(ranked, took.by_file, seconds)}))


async def _without_fix(
    runner: CheckRunner, patch: Patch, pair: CheckPair, sides: SideRuns, split: PatchSplit
) -> RunSpec:
    base, final = pair.base, pair.final
    if final.check.kind in (CheckKind.LINT, CheckKind.TYPES):
        # Stricter settings that the base fails show no fix of what was there.
        return base
    run = RunSpec(base.environment, final.check, split.without_fix)
    if final.environment is base.environment or run.tree == base.tree:
        return run
    # A new test that only misses a library which the patch brings has not shown the fault.
    tried = await runner.result(sides.narrowed(run, changed_tests(patch.edits)))
    return replace(run, environment=final.environment) if lacks_dependency(tried) else run


async def _run_whole_without_fix(sides: SideRuns, changed: Selection) -> None:
    """If that hangs, a run of the patch's tests alone can say which of them does."""
    await sides.run_whole(Side.WITHOUT_FIX)
    results = sides.results[Side.WITHOUT_FIX]
    if changed and sides.listing and results.run.timeout_seconds:
        results.whole = [it for it in results.whole if not it.command.timed_out]
        await _run_patch_tests(sides, changed)


async def _run_patch_tests(sides: SideRuns, changed: Selection) -> None:
    """A changed helper or file of data can bring new tests too."""
    if any(map(sides.patched_tests.in_changed_file, sides.order_dependent)):
        await sides.run_whole(Side.WITHOUT_FIX)
    if not sides.results[Side.WITHOUT_FIX].whole:
        columns = sides.table().columns
        new = columns[Side.FINAL].statuses.keys() - columns[Side.BASE].statuses.keys()
        others = new - selected(changed, new, sides.files)
        await sides.run_only(Side.WITHOUT_FIX, (*changed, *sides.selection(Side.FINAL, others)))


async def _run_base_judge(
    patch: Patch, sides: SideRuns, split: PatchSplit, changed: Selection
) -> None:
    final, judged = sides.results[Side.FINAL], sides.results[Side.BASE_JUDGED]
    files = set(sides.files.values())
    in_python = tuple(name for name in changed if name.partition("::")[0].endswith(".py"))
    ran_last = sides.final.kept_order and set(in_python) <= set(final.run.last)
    is_same_check = judged.run.check == final.run.check
    is_in_doubt = not is_same_check or (changed and not ran_last)
    if is_in_doubt or reaches_every_test(patch, split, final.run, files):
        await sides.run_whole(Side.BASE_JUDGED)
    elif not judged.whole and (listing := sides.listing):
        old = [name for name in changed if selected([name], listing.tests or (), listing.files)]
        await sides.run_only(
            Side.BASE_JUDGED, (*dict.fromkeys([*old, *go_siblings(changed, files)]),)
        )
        if await _writes_files(sides, changed):
            await asyncio.gather(sides.run_final_in_real_order(), sides.run_whole(Side.BASE_JUDGED))
        elif _may_fail_later(patch, sides, tuple(name for name in old if name in in_python)):
            await sides.run_whole(Side.BASE_JUDGED)


def _may_fail_later(patch: Patch, sides: SideRuns, old: Selection) -> bool:
    """A Python test that is rewritten, though it passes alone, may have failed after others."""
    paths = {name.partition("::")[0] for name in old}
    helpers = [text for path, text in patch.related.texts.items() if not holds_tests(path)]
    if all(
        only_extends(edit, helpers) if edit.role is Role.TEST else only_extends_doctests(edit)
        for edit in patch.edits
        if edit.path in paths
    ):
        return False
    judged, final = (sides.table().columns[side] for side in (Side.BASE_JUDGED, Side.FINAL))
    # One that fails or is gone keeps the patch from being proven already.
    settled = (Status.FAILED, Status.PASSED), (Status.PASSED, None)
    return not any(
        (status, final.statuses.get(test)) in settled
        and not passed_unexpectedly(judged.result.failures.get(test, ""))
        for test, status in judged.statuses.items()
    )


async def _writes_files(sides: SideRuns, changed: Selection) -> bool:
    """A process of its own does not keep a test from mending another through a file."""
    judged = sides.results[Side.BASE_JUDGED].all
    # What the old form wrote, and nothing writes now, may be what other tests were judged by.
    if changed and not all(it.written <= sides.final.written | _outside(it) for it in judged):
        return True
    old = (sides.listing, *judged)
    usual = frozenset().union(*(result.written for result in old if result))
    if not changed or sides.final.written <= usual:
        return False
    await sides.run_only(Side.FINAL, changed)
    runs = sides.results[Side.FINAL].partial
    # A name that is made up anew in each run is known to no other test.
    return not runs or not runs[-1][1].written & sides.final.written <= usual


def _outside(result: CheckResult) -> set[str]:
    """Such names are mostly made up anew in each run."""
    return {path for path in result.written if path.startswith("/")}
