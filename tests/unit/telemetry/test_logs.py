import errno
import json
import logging

import pytest

from workers.domain.redaction import Redactor
from workers.telemetry.logs import LogFormat, logging_ids

MARKER = "MARKER_IN_SOURCE"


def formatted(logger, message, *arguments, error=None, as_json=True):
    exc_info = error and (type(error), error, error.__traceback__)
    record = logging.LogRecord(logger, logging.ERROR, __file__, 1, message, arguments, exc_info)
    return LogFormat(Redactor(["operators-secret"]), as_json=as_json).format(record)


@pytest.fixture
def crash():
    try:
        try:
            raise ExceptionGroup(MARKER, [OSError(errno.ENOSPC, MARKER), KeyError(MARKER)])
        except ExceptionGroup as group:
            raise ValueError(MARKER) from group
    except ValueError as error:
        return error


@pytest.mark.parametrize("as_json", [True, False])
def test_a_crash_shows_its_places_and_types_but_no_message(crash, as_json):
    with logging_ids({"job": "run:abc", "run": "abc"}):
        line = formatted("workers.jobs", "%s crashed", "run:abc", error=crash, as_json=as_json)

    assert MARKER not in line
    for part in ("run:abc crashed", "Traceback", "in crash", "KeyError", "No space left"):
        assert part in line
    assert json.loads(line)["run"] == "abc" if as_json else " run=abc\n" in line


def test_a_librarys_report_of_an_error_loses_its_values(crash):
    entry = json.loads(formatted("celery.app.trace", "Task raised %r", crash, error=crash))

    assert entry["message"] == "an error in a library"
    assert entry["exception"].endswith("ValueError")


def test_a_message_is_its_first_line_with_no_secret():
    problem = f"no way in with operators-secret\nDETAIL: the row holds {MARKER}"

    entry = json.loads(formatted("bot.web", "cannot store: %s", problem))

    assert entry["message"] == "cannot store: no way in with [redacted]"
    assert set(entry) == {"time", "level", "logger", "message"}
