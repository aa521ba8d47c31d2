"""Runs checks for the proof: each distinct run once, and on past a runner that dies."""

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from workers.checks.environment import Environment
from workers.checks.python.probe.recorder import is_among
from workers.domain.results import Check, CheckKind, CheckResult, CommandResult, Status
from workers.proof.statuses import is_listing
from workers.sandbox.worker_resources import WorkerResources
from workers.syntax.parsing import SCRIPT_LANGUAGES, language_of
from workers.workspace.mirror import Mirror

_MOST_AT_ONCE = 4
_MOST_RESTARTS = 20
# Tests take longest and have the most to follow them, so of runs asked for together they go first.
_GIVE_WAY_SECONDS = 0.01
# Python's probe reads the ids from a file. Other runners get them on a command line.
_MOST_IDS_IN_A_COMMAND = 50

# Test files and ids. In Python, `file::name` also stands for a function or class of that name.
Selection = tuple[str, ...]


@dataclass(frozen=True)
class RunSpec:
    environment: Environment
    check: Check
    tree: str
    # Empty for the whole check.
    only: Selection = ()
    last: Selection = ()
    listing: bool = False
    # Less than the policy's limit, if given.
    timeout_seconds: float | None = None


@dataclass(frozen=True)
class CheckPair:
    """A check as each tree defines it, in that tree's environment."""

    base: RunSpec
    final: RunSpec
    # The base's ids of the failure that started the run, if this check shows it.
    targets: tuple[str, ...] = ()


class CheckRunner:
    """It keeps nothing on disk: a result from another day may be that of a full disk."""

    def __init__(self, worker: WorkerResources, mirror: Mirror, limit_seconds: float) -> None:
        self.limit_seconds = limit_seconds
        self._mirror = mirror
        # Without a sandbox, two runs would share ports and /tmp.
        at_once = min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE)
        self.at_once = 1 if worker.sandbox.name == "none" else at_once
        self._slots = asyncio.Semaphore(self.at_once)
        self._third_slot = asyncio.Semaphore(1)
        self._third_runs: set[RunSpec] = set()
        self._results: dict[tuple[RunSpec, int], CheckResult] = {}
        self._locks: dict[tuple[RunSpec, int], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def result(self, run: RunSpec, repeat: int = 0) -> CheckResult:
        async with self._locks[run, repeat]:
            if (run, repeat) not in self._results:
                self._results[run, repeat] = await self._to_the_end(run)
        return self._results[run, repeat]

    def has_made(self, run: RunSpec) -> bool:
        return (run, 0) in self._results

    def allow_as_third(self, run: RunSpec) -> None:
        """On two cores, three runs together end sooner than two and then one."""
        if self.at_once == 2:
            self._third_runs.add(run)

    async def _to_the_end(self, run: RunSpec) -> CheckResult:
        result = await self._once(run)
        if run.listing or not result.cut_short or result.command.timed_out:
            return result
        listing = await self.result(replace(run, listing=True, last=()))
        batches = [[test for test, it in (listing.tests or {}).items() if it is Status.SKIPPED]]
        restarts = 0
        while batches and is_listing(listing):
            missing = [test for test in batches.pop() if test not in (result.tests or {})]
            if not missing:
                continue
            if (restarts := restarts + 1) > _MOST_RESTARTS:
                return replace(result, lost_tests=True)
            more = await self._once(replace(run, only=select(missing, listing.files)))
            if not more.is_partial:
                return replace(result, lost_tests=True)
            if not set(missing).isdisjoint(more.tests or ()):
                result = joined([result, more])
                batches += [missing] if more.cut_short else []
            elif more.cut_short and len(missing) > 1:
                # With several threads, the runner does not say which test ended it.
                batches += [missing[::2], missing[1::2]]
            elif more.cut_short:
                files = {test: listing.files[test] for test in missing if test in listing.files}
                dying = replace(more, tests={missing[0]: Status.FAILED}, files=files)
                result = joined([result, dying])
        return replace(result, lost_tests=not is_listing(listing))

    async def _once(self, run: RunSpec) -> CheckResult:
        # A runner may refuse to start if one of its files is not in this tree.
        only = [name for name in run.only if not self._is_missing_file(name, run.tree)]
        if run.only and not only:
            return CheckResult(run.check, CommandResult(0, "", 0), {}, is_partial=True)
        if run.listing or run.check.kind is not CheckKind.TEST:
            await asyncio.sleep(_GIVE_WAY_SECONDS)
        async with self._third_slot if run in self._third_runs else self._slots:
            result = await run.environment.run_check(
                run.check,
                run.tree,
                only,
                last=run.last,
                listing=run.listing,
                timeout_seconds=run.timeout_seconds,
            )
        if not result.is_partial or result.tests is None:
            return result
        # Some runners report what they were told to leave out as skipped.
        wanted = selected(only, result.tests, result.files)
        ran = {test for test, status in result.tests.items() if status is not Status.SKIPPED}
        return restricted(result, wanted | ran)

    def _is_missing_file(self, name: str, tree: str) -> bool:
        path = name.partition("::")[0]
        return language_of(path) is not None and path not in self._mirror.entries(tree)


def select(tests: Collection[str], files: Mapping[str, str]) -> Selection:
    """The ids, or their files where a command line would not hold them."""
    if sum(not files.get(test, "").endswith(".py") for test in tests) > _MOST_IDS_IN_A_COMMAND:
        return files_of(tests, files)
    return tuple(sorted(tests))


def files_of(tests: Collection[str], files: Mapping[str, str]) -> Selection:
    return tuple(sorted({files.get(test, test) for test in tests}))


def selected(only: Collection[str], tests: Collection[str], files: Mapping[str, str]) -> set[str]:
    """Those of the tests that a selection asks for."""
    names = frozenset(only)
    paths = {name.partition("::")[0] for name in names}
    # A title that begins with another test's, as "a.js" does with "a", is no part of that test.
    paths = {path for path in paths if language_of(path) not in SCRIPT_LANGUAGES}
    return {
        test
        for test in tests
        if test in names
        or files.get(test) in names
        or (files.get(test) in paths and is_among(names, test, files[test]))
    }


def restricted(result: CheckResult, tests: Collection[str]) -> CheckResult:
    kept = {test: status for test, status in (result.tests or {}).items() if test in tests}
    return replace(result, tests=kept)


def joined(results: Sequence[CheckResult]) -> CheckResult:
    """As if from one run. For a test in several, the first result stands."""
    first, latest_first = results[0], results[::-1]
    command = CommandResult(
        next((it.command.exit_code for it in results if it.command.exit_code), 0),
        "\n".join(result.command.output for result in results),
        sum(result.command.seconds for result in results),
    )
    seconds: Counter[str] = Counter()
    tests: dict[str, Status] = {}
    for result in results:
        seconds.update(result.seconds_by_file)
        tests |= {test: it for test, it in (result.tests or {}).items() if test not in tests}
    return replace(
        first,
        command=command,
        tests=tests,
        files={test: path for it in latest_first for test, path in it.files.items()},
        failures={test: text for it in latest_first for test, text in it.failures.items()},
        interrupted=tuple(test for result in results for test in result.interrupted),
        lost_tests=any(result.lost_tests for result in results),
        skipped_themselves=frozenset().union(*(it.skipped_themselves for it in results)),
        skips={test: count for it in latest_first for test, count in it.skips.items()},
        written=frozenset().union(*(result.written for result in results)),
        kept_order=all(result.kept_order for result in results),
        seconds_by_file=dict(seconds),
    )
