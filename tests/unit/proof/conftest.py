from functools import partialmethod

import pytest

from tests.support.workers import shared_cache
from workers.proof import final_run, head_start
from workers.proof.durations import Durations
from workers.proof.old_failures import OldFailures


@pytest.fixture(autouse=True)
def _no_suite_is_quick(monkeypatch):
    """The tiny projects here stand for long suites, which are the ones that get short cuts."""
    monkeypatch.setattr(final_run, "_QUICK_SUITE_SECONDS", 0)
    monkeypatch.setattr(final_run, "_LONGEST_CROWDED_SECONDS", 0)


@pytest.fixture(autouse=True)
def _own_memory(monkeypatch, tmp_path):
    """Tests share a cache for its environments, and must not share what it recalls of a suite."""
    for memory in (Durations, OldFailures):
        monkeypatch.setattr(memory, "__init__", partialmethod(_start_in, memory.__init__, tmp_path))


def _start_in(memory, start, folder, cache):
    start(memory, folder if cache == shared_cache() else cache)


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})


@pytest.fixture
def one_whole_run(monkeypatch):
    """As for a suite that is too long for a second one."""
    monkeypatch.setattr(final_run, "affords_second_run", lambda *_: False)
    monkeypatch.setattr(head_start, "affords_second_run", lambda *_: False)
