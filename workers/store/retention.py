"""Deletes old records, a few at a time, so that intake never waits long for the database."""

import time
from collections.abc import Callable
from functools import partial

from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from workers.settings import DAY_SECONDS, Settings
from workers.store.database import Database
from workers.store.records import AuditRow, Delivery, Operation, Request, Run, Thread
from workers.store.runs import live_run
from workers.store.threads import lock_thread

_ROWS_AT_ONCE = 500
_THREADS_AT_ONCE = 10
_SECONDS_AT_ONCE = 0.2


def prune_some(database: Database, settings: Settings) -> bool:
    """Gives whether anything was deleted, and so whether more may be left."""
    short = time.time() - settings.retention_days * DAY_SECONDS
    long = min(time.time() - settings.history_days * DAY_SECONDS, short)
    return _deletes_any(
        database,
        partial(_delete_rows, Delivery.id, Delivery.received_at < short),
        partial(_delete_rows, Operation.id, Operation.started_at < short),
        partial(_delete_rows, AuditRow.id, AuditRow.at < long),
        partial(_empty_idle_threads, long),
    )


def purge_some(database: Database, repository_id: int) -> bool:
    """The same for the tables in which one repository can have many rows."""
    return _deletes_any(
        database,
        partial(_delete_threads, repository_id),
        partial(_delete_rows, Operation.id, Operation.repository_id == repository_id),
    )


def _deletes_any(database: Database, *steps: Callable[[Session], int]) -> bool:
    deleted = 0
    for step in steps:
        with database.write() as session:
            deleted += step(session)
    return deleted > 0


def _delete_rows(
    key: InstrumentedAttribute[str] | InstrumentedAttribute[int],
    is_unwanted: ColumnElement[bool],
    session: Session,
    most: int = _ROWS_AT_ONCE,
) -> int:
    keys = session.scalars(select(key).where(is_unwanted).limit(most)).all()
    session.connection().execute(delete(key.class_).where(key.in_(keys)))
    return len(keys)


def _delete_threads(repository_id: int, session: Session) -> int:
    """A thread takes its whole history along, so only the clock tells how many are too many."""
    deleted, deadline = 0, time.monotonic() + _SECONDS_AT_ONCE
    is_unwanted = Thread.repository_id == repository_id
    while some := _delete_rows(Thread.id, is_unwanted, session, _THREADS_AT_ONCE):
        deleted += some
        if time.monotonic() > deadline:
            break
    return deleted


def _empty_idle_threads(before: float, session: Session) -> int:
    """A history is deleted whole or not at all. The thread's row keeps its branch names unique."""
    later = aliased(Run)
    is_active = (later.created_at >= before) | later.live_in.is_not(None)
    idle = (
        select(Run.thread_id)
        .join(Thread)
        .where(Run.created_at < before, Thread.pull_state.is_distinct_from("open"))
        .where(~exists().where(later.thread_id == Run.thread_id, is_active))
    )
    thread_ids = sorted(set(session.scalars(idle.limit(_THREADS_AT_ONCE))))
    for thread_id in thread_ids:
        thread = lock_thread(session, thread_id)
        if live_run(session, thread_id) is None:
            session.execute(delete(Run).filter_by(thread_id=thread_id))
            session.execute(delete(Request).filter_by(thread_id=thread_id))
            thread.published_run_id = None
    return len(thread_ids)
