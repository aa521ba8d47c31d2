"""Records the results of whatever uses unittest's text runner: unittest, Django, a script."""

from __future__ import annotations

import re
import sys
import traceback
import unittest
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from .compiled import use_compiled
from .recorder import Recorder, is_requested, withdraw_request

_STATUS_BY_METHOD = {
    "startTest": "started",
    "stopTest": "ended",
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
_OWN_FRAME = re.compile(r'  File "[^"]*/unittest/\w+\.py".*\n(?:    .*\n)*')
_UNEXPECTED_SUCCESS = "Unexpected success"
_SKIPS, _EXPECTS_FAILURE = "__unittest_skip__", "__unittest_expecting_failure__"
_plain_run = unittest.TextTestRunner.run
_recorder: Recorder | None = None
_running = False


def _run(runner: Any, suite: Any) -> Any:
    """Record each outermost run; a script may make several."""
    global _recorder, _running
    if _recorder is None and is_requested():
        _recorder = Recorder()
        withdraw_request()
    if _recorder is None or _running:
        return _plain_run(runner, suite)
    recorder, make_result = _recorder, runner._makeResult
    suite = _arranged(suite, recorder)
    if recorder.listing:
        for test in _tests_in(suite):
            name, file = _identify(test, recorder)
            recorder.record(name, "skipped", file)
        suite = unittest.TestSuite()
    if recorder.thorough:
        runner.failfast = suite.failfast = False
    ids = [_id_of(test) for test in _tests_in(suite) if isinstance(test, unittest.TestCase)]
    runner._makeResult = lambda: _Observer(recorder, ids).attach(make_result())
    _running = True
    recorder.record("", "run started")
    try:
        result = _plain_run(runner, suite)
    finally:
        _running = False
    recorder.record("", "run ended")
    return result


def _tests_in(suite: Any) -> Iterator[Any]:
    # A script may hand the runner one test.
    for member in suite if isinstance(suite, Iterable) else [suite]:
        yield from _tests_in(member) if isinstance(member, unittest.BaseTestSuite) else [member]


def _arranged(suite: Any, recorder: Recorder) -> Any:
    """With only the wanted tests, and with those that run last at its end."""
    # Django's parallel suite has one part for each class, which its workers take in order.
    parts = getattr(suite, "subsuites", None)
    inner = suite if parts is None else unittest.TestSuite(parts)
    if recorder.only:
        _take_out(inner, lambda test: not recorder.wants(*_identify(test, recorder)))
    if recorder.last and hasattr(inner, "_tests"):
        last = _take_out(inner, lambda test: recorder.runs_last(*_identify(test, recorder)))
        inner.addTests(unittest.TestSuite(tests) for _, tests in groupby(last, type))
    elif recorder.last:
        recorder.record("", "order lost")
    if parts is None or recorder.only:
        return inner
    suite.subsuites = [part for part in inner if part.countTestCases()]
    runner: Any = getattr(suite, "runner_class", None)
    if hasattr(getattr(runner, "resultclass", None), "test_index"):
        # A subclass, since Django's own tests try the class itself.
        runner.resultclass = type("RemoteTestResult", (runner.resultclass,), {})
        _send_failures_as_text(runner.resultclass)
        _send_what_workers_leave_out(runner.resultclass)
    _time_workers(runner, recorder)
    recorder.record("", "parallel")
    return suite


def _take_out(suite: Any, is_chosen: Callable[[Any], bool]) -> list[Any]:
    taken, kept = [], []
    for member in getattr(suite, "_tests", ()):
        if isinstance(member, unittest.BaseTestSuite):
            taken += _take_out(member, is_chosen)
        elif is_chosen(member):
            taken.append(member)
            continue
        kept.append(member)
    suite._tests = kept
    return taken


def _send_failures_as_text(result: Any) -> None:
    """A failure that a worker of Django's cannot pickle ends the run, and with it every result."""

    def as_text(original: Any) -> Any:
        def method(self: Any, *details: Any) -> Any:
            *rest, error = details
            if error is not None:
                error = AssertionError, AssertionError(_why((error,))), None
            return original(self, *rest, error)

        return method

    for name in ("addError", "addFailure", "addSubTest", "addExpectedFailure"):
        setattr(result, name, as_text(getattr(result, name)))


def _send_what_workers_leave_out(result: Any) -> None:
    """Django calls the method that an event names on the main process's result."""
    plain_subtest, plain_skip = result.addSubTest, result.addSkip

    def add_subtest(self: Any, test: Any, subtest: Any, error: Any) -> Any:
        event = "drafthand_subtest_passed", self.test_index
        if error is None and event not in self.events[-1:]:
            self.events.append(event)
        return plain_subtest(self, test, subtest, error)

    def add_skip(self: Any, test: Any, reason: str) -> Any:
        if not _is_set_up(test):
            return plain_skip(self, test, reason)
        # A worker's part is one class, and Django would name only its last test.
        return self.events.append(("drafthand_class_skipped", 0))

    result.addSubTest, result.addSkip = add_subtest, add_skip


def _time_workers(runner: Any, recorder: Recorder) -> None:
    plain_run = getattr(runner, "run", None)
    if plain_run:

        def run(self: Any, part: Any) -> Any:
            # Django's own tests give this runner things that are no suites.
            first = next(_tests_in(part), None) if isinstance(part, unittest.TestSuite) else None
            with recorder.timing(_identify(first, recorder)[1] if first else ""):
                return plain_run(self, part)

        runner.run = run


def _id_of(test: Any) -> str:
    # Tests often keep something of their own in `self.id`.
    return str(type(test).id(test))


def _is_set_up(test: Any) -> bool:
    return _id_of(test).startswith(("setUpClass (", "setUpModule ("))


def _stands_for_module(test: Any) -> bool:
    """The loader puts a made-up test in the place of a module that it could not import."""
    return type(test).__module__ == "unittest.loader"


def _identify(test: Any, recorder: Recorder) -> tuple[str, str]:
    if type(test).__name__ == "_SubTest":
        test = test.test_case
    if _stands_for_module(test):
        name = test._testMethodName
        candidates = [
            Path(folder, name.replace(".", "/") + ending)
            for folder in sys.path
            for ending in (".py", "/__init__.py")
        ]
        path = next((str(file) for file in candidates if file.is_file()), None)
    else:
        name = _id_of(test)
        if name.endswith(")") and " (" in name:
            # A fixture's failure is reported as `setUpClass (module.Class)`.
            name = name[name.index(" (") + 2 : -1]
        owners = (sys.modules.get(name.rsplit(".", parts)[0]) for parts in range(4))
        path = getattr(next(filter(None, owners), None), "__file__", None)
    return name, recorder.relative(path) if path else ""


class _Observer:
    """Records what a result is told. `ids` are those of all the run's tests."""

    def __init__(self, recorder: Recorder, ids: list[str]) -> None:
        self._recorder = recorder
        self._ids = ids
        self._names: dict[str, tuple[str, str]] = {}
        self._begun: set[str] = set()

    def attach(self, result: Any) -> Any:
        def observe(method: str) -> None:
            original = getattr(result, method)

            def observer(test: Any, *details: Any) -> Any:
                self._record(method, test, details)
                return original(test, *details)

            setattr(result, method, observer)

        for method in _STATUS_BY_METHOD:
            observe(method)
        result.drafthand_subtest_passed = self._subtest_passed
        result.drafthand_class_skipped = self._class_skipped
        return result

    def _record(self, method: str, test: Any, details: tuple[Any, ...]) -> None:
        status, (name, file) = _STATUS_BY_METHOD[method], self._identify(test)
        if method == "addSubTest" and details[-1] is None:
            self._subtest_passed(test)
        elif method == "addSkip" and _is_set_up(test):
            self._skipped_by_set_up(name, file)
        else:
            why = _UNEXPECTED_SUCCESS if method == "addUnexpectedSuccess" else _why(details)
            unloadable = status == "failed" and _stands_for_module(test)
            self._recorder.record(name, "unloadable" if unloadable else status, file, why)
            if method == "addSkip" and not _has_mark(test, _SKIPS):
                self._recorder.record(name, "skipped itself", file)

    def _identify(self, test: Any) -> tuple[str, str]:
        if _id_of(test) not in self._names:
            self._names[_id_of(test)] = _identify(test, self._recorder)
        return self._names[_id_of(test)]

    def _subtest_passed(self, test: Any) -> None:
        """unittest never reports the success of a test that skips one of its subtests."""
        name, file = self._identify(test)
        if name not in self._begun and not _has_mark(test, _EXPECTS_FAILURE):
            self._begun.add(name)
            self._recorder.record(name, "passed", file)

    def _class_skipped(self, test: Any) -> None:
        name, file = self._identify(test)
        self._skipped_by_set_up(name.rpartition(".")[0], file)

    def _skipped_by_set_up(self, owner: str, file: str) -> None:
        for name in [it for it in self._ids if it.startswith(f"{owner}.")] or [owner]:
            self._recorder.record(name, "skipped", file)
            self._recorder.record(name, "skipped itself", file)


def _has_mark(test: Any, mark: str) -> bool:
    method = getattr(test, getattr(test, "_testMethodName", ""), None)
    return any(getattr(it, mark, False) for it in (type(test), method))


def _why(details: tuple[Any, ...]) -> str:
    if not details or not isinstance(details[-1], tuple):
        return ""
    *subtest, error = details
    text = _OWN_FRAME.sub("", "".join(traceback.format_exception(*error)))
    return "".join(f"{case}\n" for case in subtest) + text


use_compiled()
unittest.TextTestRunner.run = _run  # type: ignore[method-assign,assignment]
