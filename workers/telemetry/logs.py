"""The server's log: a JSON object for each line, or plain text on a terminal."""

import json
import logging
import os
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from workers.domain.redaction import Redactor
from workers.telemetry.tracing import current_trace

_OUR_PACKAGES = ("bot", "workers")
_LONGEST_MESSAGE = 500

_ids: ContextVar[Mapping[str, str] | None] = ContextVar("log_ids", default=None)

log = logging.getLogger(__name__)


def start_logging(redactor: Redactor) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormat(redactor, as_json=not sys.stderr.isatty()))
    logging.basicConfig(handlers=[handler])
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    # Python's own reports would go round the format, messages and all.
    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, frames: log.critical("crashed", exc_info=error)
    threading.excepthook = lambda report: log.error("a thread crashed", exc_info=report.exc_value)


@contextmanager
def logging_ids(ids: Mapping[str, str]) -> Iterator[None]:
    """Every line logged inside the block carries these ids."""
    token = _ids.set(ids)
    try:
        yield
    finally:
        _ids.reset(token)


class LogFormat(logging.Formatter):
    def __init__(self, redactor: Redactor, *, as_json: bool) -> None:
        super().__init__()
        self._redactor = redactor
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": self._message(record, has_error=error is not None),
        }
        ids = dict(_ids.get() or {})
        if trace := current_trace():
            ids["trace"] = trace.split("-")[1]
        crash = {"exception": "\n".join(_describe(error, set()))} if error else {}
        if self._as_json:
            return json.dumps(entry | ids | crash)
        line = " ".join([*entry.values(), *(f"{name}={value}" for name, value in ids.items())])
        return "\n".join([line, *crash.values()])

    def _message(self, record: logging.LogRecord, *, has_error: bool) -> str:
        """Libraries put the values behind an error in its message, or on its later lines."""
        if has_error and record.name.partition(".")[0] not in _OUR_PACKAGES:
            return "an error in a library"
        first_line = record.getMessage().partition("\n")[0]
        return self._redactor.redact_log(first_line)[:_LONGEST_MESSAGE]


def _describe(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Where it was raised and its type. Its message may quote a file, a prompt or a key."""
    seen.add(id(error))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for earlier in (error.__cause__ or error.__context__, *members):
        if earlier is not None and id(earlier) not in seen:
            yield from _describe(earlier, seen)
    yield "Traceback (most recent call last):"
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
    number = error.errno if isinstance(error, OSError) else None
    yield type(error).__name__ + (f": {os.strerror(number)}" if isinstance(number, int) else "")
