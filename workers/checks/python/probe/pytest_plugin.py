"""Records pytest's results. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import posixpath
from collections.abc import Generator
from typing import Any

import pytest

from .recorder import Recorder, withdraw_request

_SEED_OPTIONS = ("randomly_seed", "random_order_seed")
# For so few tests or files, starting xdist's workers takes longer than it saves.
_FEW = 10
_INTERRUPTED_OR_CRASHED = (2, 3)
_DECIDES_LATE = "__drafthand_decides_late__"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Generator[None, Any, None]:
    recorder = Recorder()
    if recorder.listing:
        args.insert(0, "--collect-only")
    early_config.pluginmanager.register(Results(early_config, recorder), "drafthand-results")
    outcome = yield
    error = outcome.excinfo and outcome.excinfo[1]
    if hasattr(error, "path"):
        file = recorder.relative(str(error.path))
        recorder.record(file, "unloadable", file, str(error))


def _is_skipped_by_a_mark(report: Any) -> bool:
    marks = ("skip", "skipif") if report.when == "setup" else ()
    names = (*marks, "__unittest_skip__", *(("xfail",) if hasattr(report, "wasxfail") else ()))
    return any(name in report.keywords for name in names) and _DECIDES_LATE not in report.keywords


def _decides_late(item: Any) -> bool:
    """A condition that is given as a string is worked out only when the test's turn comes."""
    return any(
        isinstance(condition, str)
        for mark in getattr(item, "iter_markers", tuple)()
        if mark.name in ("skipif", "xfail")
        for condition in (*mark.args, mark.kwargs.get("condition"))
    )


def _may_be_marked(item: Any) -> bool:
    """Whether a mark keeps it from counting, as far as can be told without running it."""
    marks = getattr(item, "iter_markers", None)
    flags = ("__unittest_skip__", "__unittest_expecting_failure__")
    owners = (getattr(item, "cls", None), getattr(item, "function", None))
    try:
        return (
            marks is None
            or any(getattr(owner, flag, False) is True for owner in owners for flag in flags)
            or any(
                mark.name == "skip" or any(mark.args or [mark.kwargs.get("condition", True)])
                for mark in marks()
                if mark.name in ("skip", "skipif", "xfail")
            )
        )
    except Exception:
        # The runner reports a condition that is neither true nor false.
        return True


class Results:
    def __init__(self, config: Any, recorder: Recorder) -> None:
        self._config = config
        self._recorder = recorder
        self._files = {name.partition("::")[0] for name in recorder.only}
        self._names: dict[str, tuple[str, str]] = {}
        self._last_began = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self) -> None:
        option = self._config.option
        if self._recorder.thorough:
            option.maxfail = 0
            option.continue_on_collection_errors = True
            option.stepwise = option.stepwise_skip = False
        for name in _SEED_OPTIONS:
            value = getattr(option, name, "absent")
            if value is None or str(value).startswith("default"):
                setattr(option, name, "1" if name == "random_order_seed" else 1)
        if 0 < len(self._recorder.only) <= _FEW and hasattr(option, "numprocesses"):
            option.numprocesses, option.dist, option.tx = 0, "no", []
        if self._recorder.only:
            # A part of the suite cannot reach the whole suite's coverage.
            coverage = self._config.pluginmanager.getplugin("_cov")
            if coverage is not None:
                coverage.options.cov_fail_under = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        # By now xdist has started its workers, which need this plugin too.
        withdraw_request()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        items[:] = [item for item in items if self._recorder.wants(*self._name(item.nodeid))]
        yield
        for item in filter(_decides_late, items):
            item.keywords[_DECIDES_LATE] = True
        if self._can_order():
            items.sort(key=self._runs_last)

    def pytest_sessionstart(self) -> None:
        self._record("", "run started")
        if getattr(self._config.option, "numprocesses", None):
            self._record("", "parallel")
        if not self._can_order():
            self._record("", "order lost")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus not in _INTERRUPTED_OR_CRASHED:
            self._record("", "run ended")

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Do not even import a file that holds nothing wanted."""
        package = getattr(pytest, "Package", ())  # Old lock files hold releases without it.
        if isinstance(collector, pytest.File) and not isinstance(collector, package):
            _, file = self._name(collector.nodeid)
            if file not in self._files and not self._recorder.wants(file, file):
                from _pytest.runner import CollectReport  # type: ignore[attr-defined]

                return CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collectstart(self, collector: Any) -> None:
        if isinstance(collector, pytest.File):
            self._record(collector.nodeid, "started")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._record(report.nodeid, "unloadable", str(report.longrepr))
        elif report.skipped:
            self._record(report.nodeid, "skipped")
        self._record(report.nodeid, "ended")

    def pytest_collection_finish(self, session: Any) -> None:
        self._record("", "collected")
        if self._recorder.listing:
            for item in session.items:
                self._record(item.nodeid, "skipped" if _may_be_marked(item) else "listed")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> None:
        if self._runs_last(item):
            self._last_began = True
        elif self._last_began:
            # Another plugin has had the last word on the order.
            self._recorder.record("", "order lost")

    def _can_order(self) -> bool:
        """xdist's other modes hand out whole files or groups, whatever the order of their tests."""
        asked = getattr(self._config, "workerinput", {}).get("drafthand_can_order")
        return getattr(self._config.option, "dist", "no") in ("no", "load") and asked is not False

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["drafthand_can_order"] = self._can_order()

    def _runs_last(self, item: Any) -> bool:
        return self._recorder.runs_last(*self._name(item.nodeid))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._record(nodeid, "started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._record(report.nodeid, "failed", str(report.longrepr))
        elif report.skipped or (report.passed and report.when == "call"):
            self._record(report.nodeid, report.outcome)
        if report.skipped and not _is_skipped_by_a_mark(report):
            self._record(report.nodeid, "skipped itself")
        if report.when == "teardown":
            self._record(report.nodeid, "ended")

    def _record(self, nodeid: str, status: str, failure: str = "") -> None:
        # An xdist worker's reports reach the controller, which records them.
        if not hasattr(self._config, "workerinput"):
            test, file = self._name(nodeid)
            self._recorder.record(test, status, file, failure)

    def _name(self, nodeid: str) -> tuple[str, str]:
        """The id and the file, both from the repository's root."""
        if nodeid not in self._names:
            path, separator, rest = nodeid.partition("::")
            root = getattr(self._config, "rootpath", None) or self._config.rootdir
            file = self._recorder.relative(posixpath.join(str(root), path))
            self._names[nodeid] = (file + separator + rest, file)
        return self._names[nodeid]
