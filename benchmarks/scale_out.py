"""Runs finished in a minute by one worker and by four, on PostgreSQL and Redis.

A scripted model takes a second for each of a run's 20 turns, and the check is instant.
"""

import json
import time

from bot.demo.model.requests import ModelRequest
from bot.demo.model.steps import Step, after, call
from tests.support.fleet import DONE, FIX, flaws_of, start_scaled_out

TURNS = 20
# Each place is given this many runs, one after another.
_WAVES = 2


def _slow_reply(request: ModelRequest) -> Step:
    search = call("search_files", query=f"word{request.turn}")
    return after(1, {TURNS - 2: FIX, TURNS - 1: DONE}.get(request.turn, search))


def _runs_per_minute(workers: int, runs_per_worker: int) -> float:
    """From the first label to the last handoff."""
    with start_scaled_out() as (fleet, _, _):
        fleet.model.always(_slow_reply)
        for _ in range(workers):
            fleet.start(runs_per_worker=runs_per_worker)
        repos = [fleet.repository() for _ in range(workers * runs_per_worker)] * _WAVES
        started = time.monotonic()
        issues = [fleet.ask(repo) for repo in repos]
        fleet.settle(600)
        seconds = time.monotonic() - started
        assert not any(map(flaws_of, repos, issues))
        assert len(fleet.model.requests) == TURNS * len(issues)
        return len(issues) * 60 / seconds


def measure(runs_per_worker: tuple[int, ...] = (1, 2, 8)) -> dict[str, object]:
    """All workers, servers and stand-ins share this machine's cores."""
    results: dict[str, object] = {}
    for places in runs_per_worker:
        one, four = (_runs_per_minute(workers, places) for workers in (1, 4))
        results[f"{places}_at_once_on_each_worker"] = {
            "runs_per_minute_1_worker": round(one, 1),
            "runs_per_minute_4_workers": round(four, 1),
            "ratio": round(four / one, 2),
        }
    return results


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
