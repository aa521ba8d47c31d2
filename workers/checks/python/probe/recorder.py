"""Writes one JSON line for each event at once, so that a crash loses nothing that finished."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

REQUEST_VARIABLE = "DRAFTHAND_REQUEST"
PLUGIN = f"{__package__}.pytest_plugin"


def is_requested() -> bool:
    return REQUEST_VARIABLE in os.environ


def withdraw_request() -> None:
    """Keep test runs that the tests themselves start out of the report."""
    os.environ.pop(REQUEST_VARIABLE, None)
    plugins = os.environ.pop("PYTEST_PLUGINS", "").split(",")
    others = [name for name in plugins if name and name != PLUGIN]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)


class Recorder:
    def __init__(self) -> None:
        path = Path(os.environ[REQUEST_VARIABLE])
        request = json.loads(path.read_text())
        self.thorough: bool = request["thorough"]
        self.listing: bool = request["listing"]
        self.only: frozenset[str] = frozenset(request["only"])
        self.last: frozenset[str] = frozenset(request["last"])
        self._root = os.path.realpath(os.environ["DRAFTHAND_ROOT"])
        self._events = path.with_name("events").open("ab", buffering=0)
        self._process = os.getpid()
        self._relative: dict[str, str] = {}
        # Tests patch these, and their patches are live while results come in.
        self._encode, self._getpid = json.JSONEncoder().encode, os.getpid
        self._clock = time.monotonic

    def relative(self, path: str) -> str:
        """A path from the repository's root."""
        if path not in self._relative:
            self._relative[path] = os.path.relpath(os.path.realpath(path), self._root)
        return self._relative[path]

    def wants(self, test: str, file: str) -> bool:
        return not self.only or is_among(self.only, test, file)

    def runs_last(self, test: str, file: str) -> bool:
        return bool(self.last) and is_among(self.last, test, file)

    def record(self, test: str, status: str, file: str = "", failure: str = "") -> None:
        """`status` is a result, or marks the start or end of a test or of the run."""
        if self._getpid() == self._process:
            self._write([test, status, file, failure, self._clock()])

    @contextmanager
    def timing(self, file: str) -> Iterator[None]:
        """For a forked worker, whose results reach the first process only long after."""
        started = self._clock()
        yield
        self._write(["", "took", file, "", self._clock() - started])

    def _write(self, event: list[object]) -> None:
        self._events.write(self._encode(event).encode() + b"\n")


def is_among(names: frozenset[str], test: str, file: str) -> bool:
    """Whether they name the test, its file, something that holds either, or its function or class.

    The last two are spelled `file::name`, whatever ids the runner uses.
    """
    inner = test.partition("[")[0].replace("::", ".").split(".")
    return not names.isdisjoint((test, file, *(f"{file}::{name}" for name in inner))) or any(
        name[:end] in names
        for name in (test, file)
        for end, character in enumerate(name)
        if character in "/:.["
    )
