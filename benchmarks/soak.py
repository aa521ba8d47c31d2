"""People act on many repositories while everything around the bot fails. Nothing may be lost.

The seed fixes the draws; which pull requests exist by then, and what a fault hits, is a race.
"""

import json
import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import select

from benchmarks.soak_people import People, SoakIssue
from tests.support.fleet import Fleet, start_scaled_out
from tests.support.forked import ForkedBot
from tests.support.servers import Postgres, Redis
from workers.domain.errors import UserError
from workers.github.events import is_used
from workers.store.jobs import IS_PENDING
from workers.store.records import AuditRow, Delivery, Job, Run

WORKERS = 3
LEASE_SECONDS = 3
# The share of calls to GitHub that get a 502, take effect and get a 500, or start a rate limit.
API_FAULT_RATE = 0.02
# People go on once no more jobs than this are left, so every fault finds work in hand.
_BACKLOG = 8
_SETTLE_SECONDS = 300


class ServerFaults:
    """The faults of processes and servers, dealt in shuffled rounds so that each has its turn."""

    def __init__(
        self, fleet: Fleet, postgres: Postgres, redis: Redis, chance: random.Random
    ) -> None:
        self._fleet = fleet
        self._chance = chance
        self._workers = [self._new_worker() for _ in range(WORKERS)]
        self._frozen_until: dict[ForkedBot, float] = {}
        self._faults: dict[str, Callable[[], None]] = {
            "workers_killed": self._kill,
            "workers_frozen": self._freeze,
            "redis_flushes": redis.flush,
            "postgres_restarts": postgres.restart,
            "webhooks_dropped": fleet.github.webhooks.drop,
        }
        self._deck: list[str] = []
        self.dealt: Counter[str] = Counter()

    def strike(self) -> None:
        self._deck = self._deck or self._chance.sample(list(self._faults), len(self._faults))
        name = self._deck.pop()
        self._faults[name]()
        self.dealt[name] += 1

    def thaw(self) -> bool:
        """Gives whether nobody is frozen any more."""
        for worker, until in list(self._frozen_until.items()):
            if until < time.monotonic():
                worker.signal_all(signal.SIGCONT)
                del self._frozen_until[worker]
        return not self._frozen_until

    def _new_worker(self) -> ForkedBot:
        return self._fleet.start(lease_seconds=LEASE_SECONDS, upkeep_seconds=2)

    def _kill(self) -> None:
        index = self._chance.randrange(WORKERS)
        self._workers[index].stop(signal.SIGKILL)
        self._workers[index] = self._new_worker()

    def _freeze(self) -> None:
        worker = self._chance.choice(self._workers)
        worker.signal_all(signal.SIGSTOP)
        self._frozen_until[worker] = time.monotonic() + 2 * LEASE_SECONDS


def measure(
    events: int = 1000, repositories: int = 20, events_per_fault: int = 20, seed: int = 1
) -> dict[str, object]:
    started = time.monotonic()
    with start_scaled_out() as (fleet, postgres, redis):
        webhooks = fleet.github.webhooks
        people = People([fleet.repository() for _ in range(repositories)], random.Random(seed))
        faults = ServerFaults(fleet, postgres, redis, random.Random(seed))

        def has_room() -> bool:
            faults.thaw()
            return len(_pending(fleet)) <= _BACKLOG

        webhooks.duplicate(0.2, seed)
        fleet.github.faults.at_random(API_FAULT_RATE, seed)
        for batch in range(events // events_per_fault):
            webhooks.hold()
            for _ in range(events_per_fault):
                people.act()
            webhooks.release(shuffle_seed=seed + batch)
            faults.strike()
            webhooks.wait()
            fleet.wait_for(has_room)
        fleet.wait_for(faults.thaw)
        # What has not ended by then is counted as stuck.
        with suppress(UserError):
            fleet.web.wait_for(_quiet_for(fleet, LEASE_SECONDS), _SETTLE_SECONDS)
        return {
            "events": people.acts.total(),
            **_findings(fleet, people.topics),
            "acts": dict(people.acts),
            "faults": {**faults.dealt, **_faults_met(fleet)},
            "seconds": round(time.monotonic() - started),
        }


def _pending(fleet: Fleet) -> list[str]:
    return list(fleet.rows(select(Job.id).where(IS_PENDING)))


def _missing(fleet: Fleet) -> set[str]:
    log = fleet.github.webhooks.deliveries
    sent = {d.guid for d in list(log) if is_used(d.event, d.payload.get("action"))}
    return sent - set(fleet.rows(select(Delivery.id)))


def _quiet_for(fleet: Fleet, seconds: float) -> Callable[[], bool]:
    """A worker that has just thawed holds no job, but may yet write and then tidy up."""
    busy_at = time.monotonic()

    def is_quiet() -> bool:
        nonlocal busy_at
        if _pending(fleet) or _missing(fleet):
            busy_at = time.monotonic()
        return time.monotonic() - busy_at > seconds

    return is_quiet


def _findings(fleet: Fleet, topics: list[SoakIssue]) -> dict[str, object]:
    shown = [fact for topic in topics for fact in topic.shown()]
    given_up = select(Delivery.outcome).where(Delivery.outcome.startswith("given up"))
    problems = {
        "lost": [*_missing(fleet), *fleet.rows(given_up), *(n for n, a, b in shown if a < b)],
        "duplicates_left": [name for name, found, wanted in shown if found > wanted],
        "stuck": [*_pending(fleet), *fleet.rows(select(Run.id).where(Run.live_in.is_not(None)))],
    }
    audit = fleet.rows(select(AuditRow))
    return {
        **{name: len(found) for name, found in problems.items()},
        "problems": [f"{name}: {what}" for name, found in problems.items() for what in found],
        "runs": len(fleet.rows(select(Run.id))),
        "model_requests": len(fleet.model.requests),
        "duplicates_removed": sum(row.action == "comment.delete" for row in audit),
        "audit_rows_unconfirmed": sum(row.outcome == "unconfirmed" for row in audit),
        "tracebacks": [log[log.index("Traceback") :] for log in fleet.tracebacks],
    }


def _faults_met(fleet: Fleet) -> dict[str, int]:
    calls, log = fleet.github.calls, fleet.github.webhooks.deliveries
    return {
        "webhooks_repeated": len(log) - len({delivery.guid for delivery in log}),
        "webhooks_answered_5xx": sum(delivery.status_code >= 500 for delivery in log),
        "calls_answered_5xx": sum(call.status >= 500 for call in calls),
        "writes_applied_and_answered_500": sum(w.status == 500 for w in fleet.github.writes),
        "calls_rate_limited": sum("rate limit" in str(call.reply) for call in calls),
        "leases_lost": sum(bot.log.count("lost the lease") for bot in fleet.bots),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
