"""Webhook deliveries: each is stored once, together with the job that routes it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import update
from sqlalchemy.orm import Session

from workers.store.database import Database, announce_after_commit, upsert
from workers.store.jobs import JobKind, job_id
from workers.store.records import Delivery, Job


class Arrival(NamedTuple):
    id: str
    event: str
    body: bytes


def store_deliveries(database: Database, arrivals: Sequence[Arrival]) -> None:
    """One commit for all. A repeat is left as it was first stored."""
    now = time.time()
    job_ids = [job_id(JobKind.ROUTE, arrival.id) for arrival in arrivals]
    due = {"queue": JobKind.ROUTE.queue.value, "due_at": now, "trace": None}
    with database.write() as session:
        connection = session.connection()
        connection.execute(
            upsert(session, Delivery).on_conflict_do_nothing(),
            [{**arrival._asdict(), "received_at": now} for arrival in arrivals],
        )
        connection.execute(
            upsert(session, Job).on_conflict_do_nothing(),
            [{"id": identifier, **due} for identifier in job_ids],
        )
        announce_after_commit(session, job_ids)


def mark_routed(session: Session, delivery_id: str, outcome: str) -> None:
    session.execute(
        update(Delivery).where(Delivery.id == delivery_id).values(outcome=outcome, body=None)
    )
