"""Asks the probe for results, and reads what it recorded."""

import json
from collections.abc import Iterator
from dataclasses import replace

from workers.attempt.environment.bench import OUT, Bench, read_inside
from workers.attempt.environment.commands import Command
from workers.attempt.environment.ecosystem import Request
from workers.attempt.environment.python.probe.recorder import REQUEST_VARIABLE
from workers.attempt.environment.reports import Report
from workers.domain.results import Status

PROBE_PACKAGE = "drafthand_probe"
_UNFINISHED = "It never ended: the run crashed or was stopped here."


def with_probe(command: Command, request: Request, bench: Bench) -> Command:
    asked = {"thorough": request.thorough, "listing": request.listing, "only": request.only}
    (bench.out / "request").write_text(json.dumps(asked))
    others = {**bench.env, **command.env}.get("PYTEST_PLUGINS")
    plugins = ",".join(filter(None, (f"{PROBE_PACKAGE}.pytest_plugin", others)))
    env = {**command.env, REQUEST_VARIABLE: f"{OUT}/request", "PYTEST_PLUGINS": plugins}
    return replace(command, env=env)


def read_events(bench: Bench) -> Report | None:
    """None if no runner started."""
    events = read_inside(bench.out, "events")
    if events is None:
        return None
    report = Report()
    running: dict[str, str] = {}
    for test, status, file, failure in _events(events):
        if status == "started":
            running[test] = file
        elif status == "ended":
            running.pop(test, None)
        elif status == "collected":
            running = {test: file for test, file in running.items() if test != file}
        elif status in tuple(Status):
            report.add(test, Status(status), file, failure)
    for test, file in running.items():
        report.add(test, Status.UNLOADABLE if test == file else Status.FAILED, file, _UNFINISHED)
    return report


def _events(lines: bytes) -> Iterator[list[str]]:
    for line in lines.splitlines():
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(event, list) and len(event) == 4:
            yield [str(part).encode(errors="replace").decode() for part in event]
