"""Runs, and the requests that start and steer them. Changes need the thread's lock."""

import secrets
import time
from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from workers.domain.approvals import Decision
from workers.domain.runs import RunState
from workers.domain.task import Task, TaskKind, combine_tasks
from workers.domain.threads import Moment
from workers.store.jobs import JobKind, enqueue
from workers.store.records import Question, Request, Run, Thread

WRITING_KINDS = (TaskKind.FIX, TaskKind.VERIFY)


def live_run(session: Session, thread_id: int) -> Run | None:
    return session.scalar(select(Run).filter_by(live_in=thread_id))


def last_writing_run(session: Session, thread: Thread, *, with_work: bool = False) -> Run | None:
    """The latest run that may change the thread's present branch, or that left work on it."""
    query = select(Run).where(
        Run.thread_id == thread.id,
        Run.generation == thread.generation,
        Run.kind.in_(WRITING_KINDS),
    )
    if with_work:
        query = query.where(Run.footing.is_not(None), ~Run.forgotten)
    return session.scalar(query.order_by(Run.created_at.desc()).limit(1))


def waiting_requests(session: Session, thread_id: int) -> Sequence[Request]:
    query = select(Request).where(
        Request.thread_id == thread_id, Request.run_id.is_(None), Request.task.is_not(None)
    )
    return session.scalars(query.order_by(Request.id)).all()


def create_run(session: Session, thread: Thread, task: Task, actor: str, number: int | None) -> Run:
    run = Run(
        id=secrets.token_hex(6),
        repository_id=thread.repository_id,
        thread_id=thread.id,
        generation=thread.generation,
        live_in=thread.id,
        kind=task.kind,
        state=RunState.QUEUED,
        title=task.title,
        actor=actor,
        number=number,
        task=task,
    )
    session.add(run)
    session.flush()
    return run


def submit(session: Session, thread: Thread, request: Request) -> str:
    """Start a run for the request, or leave it for the live one. Gives what happened."""
    if session.scalar(select(Request.id).filter_by(thread_id=thread.id, source=request.source)):
        return "already asked"
    request.thread_id = thread.id
    session.add(request)
    if request.task is None or (thread.stopped and request.moment.is_before(thread.stopped)):
        request.task = None
        return "cancelled by a later stop"
    thread.read_outsiders |= request.task.holds_outsiders_text
    live = live_run(session, thread.id)
    if live is None:
        start_next(session, thread)
        return "started"
    if live.state is RunState.PARKED:
        stop_run(session, live, f"A new request from {request.actor} replaced the waiting run.")
    return "queued behind the live run"


def start_next(session: Session, thread: Thread) -> None:
    """Fold the waiting requests for a patch into one run. A read-only one has its own."""
    waiting = [(r, r.task) for r in waiting_requests(session, thread.id) if r.task is not None]
    if not waiting:
        return
    first, first_task = waiting[0]
    taken = [(first, first_task)]
    if not first_task.kind.read_only:
        taken = [(request, task) for request, task in waiting if not task.kind.read_only]
        if thread.pull_state in ("closed", "merged"):
            _begin_generation(thread)
    task = combine_tasks([task for _, task in taken])
    run = create_run(session, thread, task, first.actor, first.number)
    for request, _ in taken:
        request.run_id = run.id
    wake(session, run)
    enqueue(session, JobKind.RECONCILE, thread.id)


def _begin_generation(thread: Thread) -> None:
    """A closed pull request is never opened again: further work gets a new branch."""
    thread.generation += 1
    thread.pull_number = thread.pull_state = thread.published_run_id = None
    thread.shown_head = thread.shown_tree = None
    thread.readied = False


def wake(session: Session, run: Run) -> None:
    if run.state is RunState.PARKED:
        run.state = RunState.QUEUED
    enqueue(session, JobKind.RUN, run.id, lane=f"runs-{run.repository_id}")


def stop_run(session: Session, run: Run, reason: str) -> None:
    run.stop_reason = run.stop_reason or reason
    session.execute(
        update(Question)
        .where(Question.run_id == run.id, Question.decision == Decision.WAITING)
        .values(decision=Decision.EXPIRED)
    )
    enqueue(session, JobKind.WIND_UP, run.id)


def stop_thread(session: Session, thread: Thread, moment: Moment, reason: str) -> bool:
    """Cancel all that was asked before `moment`. Gives whether there was anything."""
    if thread.stopped is None or thread.stopped.is_before(moment):
        thread.stopped = moment
    cancelled = [r for r in waiting_requests(session, thread.id) if r.moment.is_before(moment)]
    for request in cancelled:
        request.task = None
    live = live_run(session, thread.id)
    if live is None or live.publication is not None:
        return bool(cancelled)
    began_with = session.scalars(select(Request).filter_by(run_id=live.id, follow_up=None))
    if not any(request.moment.is_before(moment) for request in began_with):
        return bool(cancelled)
    stop_run(session, live, reason)
    return True


def close_run(run: Run) -> None:
    run.state, run.live_in, run.note, run.finished_at = RunState.DONE, None, "", time.time()
