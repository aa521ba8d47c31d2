"""Routing and the sweep on an empty database, and on one with a million deliveries.

Its 100,000 runs all belong to the repository that is routed for, which is the worst case.
"""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import text

from bot.demo.github.hosted import HostedRepository
from tests.support.fleet import Fleet, start_fleet, start_scaled_out
from tests.support.plans import plans_of_a_story, slow_plans
from workers.github.app import GitHubApp
from workers.jobs.context import Services
from workers.jobs.runner import Runner
from workers.settings import parse_settings
from workers.store.jobs import Queue
from workers.store.threads import ensure_repository

DELIVERIES = 1_000_000
RUNS = 100_000
_SAMPLES = 100
# Far from the ids and numbers that the measured events get.
_OFFSET = 10**9
_NUMBERS = (
    "WITH RECURSIVE numbers(i) AS "
    "(SELECT CAST(:first AS BIGINT) UNION ALL SELECT i + 1 FROM numbers WHERE i < :last) "
)
_RUN = "'run-' || i"
_ROWS: dict[str, tuple[int, dict[str, str]]] = {
    "deliveries": (
        DELIVERIES,
        {"id": "'d' || (i * 7919 % 1000003)", "event": "'issues'", "outcome": "'ignored'"}
        | {"received_at": ":now"},
    ),
    "threads": (
        RUNS,
        {"id": "i", "repository_id": ":repo", "kind": "'issue'", "name": "'' || i", "number": "i"}
        | {"pull_number": "-i", "pull_state": "'merged'", "shown_head": "'head-' || i"}
        | {"generation": "1", "revision": "1"}
        | dict.fromkeys(("readied", "read_outsiders", "obsolete"), "false"),
    ),
    "runs": (
        RUNS,
        {"id": _RUN, "repository_id": ":repo", "thread_id": "i", "generation": "1"}
        | {"kind": "'fix'", "state": "'done'", "note": "''", "title": "''", "actor": "''"}
        | {"task": ":task", "patch": ":patch", "created_at": ":now"}
        | dict.fromkeys(("caught_up", "forgotten"), "false"),
    ),
    "requests": (
        RUNS,
        {"id": "i", "thread_id": "i", "source": "'label'", "actor": "''", "run_id": _RUN}
        | {"moment": ":moment"},
    ),
    "turns": (
        RUNS,
        {"id": "i", "thread_id": "i", "run_id": _RUN, "messages": ":messages", "state": "''"}
        | {"replaces_history": "false", "created_at": ":now"},
    ),
    "charges": (
        RUNS,
        {"id": "i", "run_id": _RUN, "day": "''", "input_tokens": "1", "output_tokens": "1"},
    ),
    "operations": (
        RUNS,
        {"id": "'pull.open:' || i", "repository_id": ":repo", "audit_id": "i", "result": "'1'"}
        | {"started_at": ":now"},
    ),
    "audit": (
        RUNS,
        {"id": "i", "at": ":now", "tenant": "1", "run_id": _RUN}
        | dict.fromkeys(("actor", "repository", "action", "target", "outcome"), "''"),
    ),
}


def _fill(fleet: Fleet, repo: HostedRepository) -> None:
    values = {
        "repo": repo.id,
        "now": time.time(),
        "task": '{"kind": "fix", "title": ""}',
        "moment": '{"asked_at": 0, "received_at": 0}',
        "patch": "+a line of a patch\n" * 100,
        "messages": b"[]",
    }
    with fleet.database.write() as session:
        ensure_repository(session, repo.id, repo.installation.id, repo.full_name)
        for table, (count, row) in _ROWS.items():
            insert = f"INSERT INTO {table} ({', '.join(row)}) SELECT {', '.join(row.values())}"
            span = {"first": _OFFSET, "last": _OFFSET + count - 1}
            session.execute(text(f"{_NUMBERS}{insert} FROM numbers"), values | span)
        # PostgreSQL soon does this by itself. SQLite never does, and must manage without.
        if not fleet.database.is_sqlite:
            session.execute(text("ANALYZE"))


def _milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def _samples(fleet: Fleet, repo: HostedRepository, home: Path) -> Iterator[tuple[float, float]]:
    """The time of a sweep, and of routing a command from its claim to its answer on GitHub."""
    settings = parse_settings({**fleet.settings, "DRAFTHAND_HOME": str(home)})
    app = GitHubApp(settings, fleet.database)
    runner = Runner(Services(settings, fleet.database, app, settings.redactor()))
    maintainer = repo.person("maintainer", "write")
    issue = maintainer.opens_issue("A question", "")
    for _ in range(_SAMPLES):
        maintainer.comments(issue, "/drafthand stop")
        fleet.github.webhooks.wait()
        sweep = _milliseconds(lambda: [runner.due(queue, 8) for queue in Queue])
        due = runner.due(Queue.SHORT, 8)
        yield sweep, sum(_milliseconds(partial(runner.claim_and_run, job)) for job in due)
    assert len(issue.bot_comments) == _SAMPLES


def _compare(empty: Fleet, large: Fleet, folder: Path) -> dict[str, object]:
    """The two take turns, so that the machine's load falls on both alike."""
    repo = large.repository()
    _fill(large, repo)
    both = _samples(empty, empty.repository(), folder), _samples(large, repo, folder)
    samples = [(*first, *second) for first, second in zip(*both, strict=True)]
    names = ("sweep_ms_empty", "route_ms_empty", "sweep_ms_large", "route_ms_large")
    medians = (round(statistics.median(column), 2) for column in zip(*samples, strict=True))
    plans = plans_of_a_story(large, repo, folder / "plans")
    return {
        **dict(sorted(zip(names, medians, strict=True))),
        "statements_explained": len(plans),
        "slow_plans": slow_plans(plans),
    }


def measure() -> dict[str, object]:
    results: dict[str, object] = {}
    for kind in ("sqlite", "postgres"):
        with ExitStack() as stack:
            folders = [Path(stack.enter_context(TemporaryDirectory())) for _ in range(2)]
            empty, large = (
                stack.enter_context(start_fleet(folder))
                if kind == "sqlite"
                else stack.enter_context(start_scaled_out())[0]
                for folder in folders
            )
            results[kind] = _compare(empty, large, folders[0])
    return results


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
