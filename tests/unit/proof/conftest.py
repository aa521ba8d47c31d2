import pytest

from workers.proof import final_run, head_start


@pytest.fixture(autouse=True)
def _no_suite_is_quick(monkeypatch):
    """The tiny projects here stand for long suites, which are the ones that get short cuts."""
    monkeypatch.setattr(final_run, "_QUICK_SUITE_SECONDS", 0)
    monkeypatch.setattr(final_run, "_LONGEST_CROWDED_SECONDS", 0)


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})


@pytest.fixture
def one_whole_run(monkeypatch):
    """As for a suite that is too long for a second one."""
    monkeypatch.setattr(final_run, "affords_second_run", lambda *_: False)
    monkeypatch.setattr(head_start, "affords_second_run", lambda *_: False)
