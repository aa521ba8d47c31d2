"""Reads what the probe had each runner write."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from workers.checks.javascript.launching import BUILD_LOG
from workers.checks.javascript.runners import TITLES
from workers.checks.probe_events import read_events
from workers.checks.reports import RunnerReport, read_tap
from workers.checks.roles import holds_tests
from workers.domain.results import CommandResult, Status
from workers.install.checkout import SandboxedCheckout, read_inside
from workers.install.files import Files, items, join, strings, table
from workers.install.toolchain import parse_json

_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED}
_CANNOT_LIST = ("node:test", "ava", "tap", "tape")
_IN_A_HOOK = "_callCircusHook"
_AVA_TITLES = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "
_AVA_CRASH = re.compile(
    r"(?:Uncaught exception|Unhandled rejection|No tests found) in (\S+?),?(?: |$)"
    r"|(\S+) exited (?:with|due)"
)
_LOAD_ERROR = re.compile(r"SyntaxError|ReferenceError|Cannot find|MODULE_NOT_FOUND|ERR_\w+")


def read_results(checkout: SandboxedCheckout, result: CommandResult) -> RunnerReport | None:
    """None if no runner that we know started."""
    lines = (read_inside(checkout.out, "runners") or b"").splitlines()
    runs = [run for run in map(parse_json, lines) if run]
    report = read_events(checkout) or RunnerReport()
    for run in runs:
        if run.get("results"):
            document = parse_json(read_inside(checkout.out, str(run["results"])))
            for suite in map(table, items(document.get("testResults"))):
                _add_suite(report, suite, str(run.get("checkout")))
    if any(run.get("results") for run in runs):
        _add_loading_time(report, result.seconds)
    if tap_runs := [run for run in runs if run.get("runner") in ("ava", "tap")]:
        _add_tap(report, result.output, _TestFiles(checkout.files, tap_runs))
    if not runs and not report.tests:
        return None
    report.is_serial = all(run.get("runner") in ("mocha", "tape") for run in runs)
    report.can_list = any(run.get("runner") not in _CANNOT_LIST for run in runs)
    isolating = (read_inside(checkout.out, "isolation") or b"").split()
    report.kept_order = bool(runs) and isolating == [b"true"] * len(runs)
    if len(isolating) < len(runs) and any(run.get("runner") == "vitest" for run in runs):
        # It has not said which of them are marked.
        report.skipped_themselves |= {t for t, it in report.tests.items() if it is Status.SKIPPED}
    if (log := read_inside(checkout.out, BUILD_LOG)) is not None:
        report.add("build", Status.UNLOADABLE, failure=log.decode(errors="replace"))
    elif not report.tests and not result.ok and _LOAD_ERROR.search(result.output):
        report.add("load", Status.UNLOADABLE, failure=result.output)
    return report


def _add_suite(report: RunnerReport, suite: dict[str, object], root: str) -> None:
    """One file, in the JSON that Jest and Vitest share."""
    file = str(suite.get("name")).removeprefix(f"{root}/")
    seen: Counter[str] = Counter()
    has_failed = False
    start, end = suite.get("startTime"), suite.get("endTime")
    if isinstance(start, int | float) and isinstance(end, int | float):
        report.add_seconds(file, (end - start) / 1000)
    for case in map(table, items(suite.get("assertionResults"))):
        titles = [*filter(None, strings(case.get("ancestorTitles"))), str(case.get("title"))]
        test = f"{file}::{TITLES.join(titles)}"
        seen[test] += 1
        failure = "\n".join(strings(case.get("failureMessages")))
        status = _STATUSES.get(str(case.get("status")), Status.SKIPPED)
        has_failed |= status is Status.FAILED
        if status is Status.FAILED and _IN_A_HOOK in failure:
            status = Status.UNLOADABLE
        numbered = test if seen[test] == 1 else f"{test} #{seen[test]}"
        report.add(numbered, status, file, failure)
        if status is Status.SKIPPED and test in report.skipped_themselves:
            report.skipped_themselves.add(numbered)
    if suite.get("status") == "failed" and not has_failed:
        report.add(file, Status.UNLOADABLE, file, str(suite.get("message") or ""))


def _add_loading_time(report: RunnerReport, seconds: float) -> None:
    """Jest and Vitest time a file's tests, and not the longer work of getting the file ready."""
    files, untimed = set(report.files.values()), seconds - sum(report.seconds_by_file.values())
    for file in files:
        report.add_seconds(file, untimed / len(files))


def _add_tap(report: RunnerReport, output: str, names: "_TestFiles") -> None:
    tap = read_tap(output) or RunnerReport()
    parents = {test.partition(TITLES)[0] for test in tap.tests if TITLES in test}
    has_crashed = any(map(_AVA_CRASH.match, tap.tests))
    for test, status in tap.tests.items():
        failure = tap.failures.get(test, "")
        file, title = names.split(test)
        if crash := _AVA_CRASH.match(test):
            file, title = names.split(crash[1] or crash[2])
        elif has_crashed and not file and _AVA_TITLES not in test:
            # The error that ended a file is dressed as a test of no file.
            continue
        if file and not title and test not in parents and status is Status.FAILED:
            status = Status.UNLOADABLE
        report.add("::".join(filter(None, (file, title))), status, file, failure)


class _TestFiles:
    """tap starts a title with its file's path, and AVA with what is distinctive in that path."""

    def __init__(self, files: Files, runs: Sequence[dict[str, object]]) -> None:
        self._files = files
        self._folders = folders = [str(run.get("folder")) for run in runs]
        paths = (path for folder in folders for path in files.under(folder))
        tests = [
            path for path in paths if holds_tests(path) and re.search(r"\.[cm]?[jt]sx?$", path)
        ]
        words = {
            join(folder, word)
            for folder, run in zip(folders, runs, strict=True)
            for word in str(run.get("options")).split()
        }
        # AVA names no file if it runs just one.
        chosen = [path for path in tests if path in words] or tests
        self._only = chosen[0] if len(chosen) == 1 else None
        self._by_ending: dict[tuple[str, ...], str] = {}
        for path in sorted(tests, key=len, reverse=True):
            stem = re.sub(r"test-|\.(spec|test)\b|__tests__/", "", posixpath.splitext(path)[0])
            parts = stem.split("/")
            self._by_ending |= {tuple(parts[start:]): path for start in range(len(parts))}

    def split(self, test: str) -> tuple[str | None, str]:
        first, _, rest = test.partition(TITLES)
        for folder in self._folders:
            if (path := join(folder, first)) in self._files.paths:
                return path, rest
        parts = test.split(_AVA_TITLES)
        for count in range(len(parts) - 1, 0, -1):
            if file := self._by_ending.get(tuple(parts[:count])):
                return file, _AVA_TITLES.join(parts[count:])
        return self._only, test
