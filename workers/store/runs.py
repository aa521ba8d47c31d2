"""Runs, and the requests that start and steer them. Changes need the thread's lock."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from workers.domain.approvals import Decision
from workers.domain.attempt import Attempt, Outcome
from workers.domain.handoff import build_handoff
from workers.domain.runs import RunState
from workers.domain.task import Task, TaskKind, combine_tasks
from workers.domain.threads import Moment, Publication
from workers.domain.verdict import verdict_of
from workers.store.jobs import JobKind, enqueue
from workers.store.records import Question, Request, Run, Thread
from workers.store.spend import usage_of
from workers.store.threads import lock_thread

WRITING_KINDS = (TaskKind.FIX, TaskKind.VERIFY)


def live_run(session: Session, thread_id: int) -> Run | None:
    return session.scalar(select(Run).filter_by(live_in=thread_id))


def last_writing_run(
    session: Session, thread: Thread, *, with_work: bool = False, besides: str = ""
) -> Run | None:
    """The latest run that may change the thread's present branch, or that left work on it."""
    query = select(Run).where(
        Run.thread_id == thread.id,
        Run.generation == thread.generation,
        Run.kind.in_(WRITING_KINDS),
        Run.id != besides,
    )
    if with_work:
        query = query.where(Run.footing.is_not(None), ~Run.forgotten)
    return session.scalar(query.order_by(Run.created_at.desc()).limit(1))


def waiting_requests(session: Session, thread_id: int) -> Sequence[Request]:
    query = select(Request).where(
        Request.thread_id == thread_id, Request.run_id.is_(None), Request.task.is_not(None)
    )
    return session.scalars(query.order_by(Request.id)).all()


def waiting_writes(session: Session, thread_id: int) -> list[Request]:
    waiting = waiting_requests(session, thread_id)
    return [request for request in waiting if request.task and not request.task.kind.read_only]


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
    notices: tuple[str, ...] = ()
    if not first_task.kind.read_only:
        taken = [(request, task) for request, task in waiting if not task.kind.read_only]
        if thread.pull_state in ("closed", "merged"):
            notices = (f"The last pull request was {thread.pull_state}; this run starts afresh.",)
            _begin_generation(thread)
    task = combine_tasks([task for _, task in taken])
    task = replace(task, failure=task.failure or thread.failure, notices=task.notices + notices)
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
    thread.readied = thread.obsolete = False


def wake(session: Session, run: Run) -> None:
    if run.state is RunState.PARKED:
        run.state = RunState.QUEUED
    enqueue(session, JobKind.RUN, run.id, lane=f"runs-{run.repository_id}")


def stop_run(session: Session, run: Run, reason: str) -> None:
    """A worker that holds the run sees the reason and ends it. Any other run ends here and now."""
    if run.publication is not None:
        return
    run.stop_reason = run.stop_reason or reason
    if run.state in (RunState.QUEUED, RunState.PARKED):
        abandon_run(session, run, Outcome.STOPPED, reason)


def abandon_run(session: Session, run: Run, outcome: Outcome, reason: str) -> None:
    """End a run with whatever work it has saved, and push nothing."""
    if run.attempt is None:
        so_far = run.interim or Attempt(outcome, base="", tree="", patch=run.patch)
        usage = usage_of(session, run.id)
        record_attempt(run, replace(so_far, outcome=outcome, reason=reason, usage=usage))
        end_run(session, run, Publication())
    else:
        end_run(session, run, Publication(withheld=f"Not published. {reason}"))


def record_attempt(run: Run, attempt: Attempt) -> None:
    run.attempt, run.interim, run.verdict = attempt, None, verdict_of(attempt)


def end_run(session: Session, run: Run, publication: Publication) -> None:
    """The thread's reconcile tells of the ending, then closes the run and starts the next."""
    run.state, run.publication = RunState.PUBLISHING, publication
    if publication.commit and run.footing:
        run.footing = replace(run.footing, head=publication.commit, rebuild=False)
    if publication.pull_number:
        thread = lock_thread(session, run.thread_id)
        thread.pull_number, thread.published_run_id = publication.pull_number, run.id
        thread.pull_state = thread.pull_state or "open"
    session.execute(
        update(Question)
        .where(Question.run_id == run.id, Question.decision == Decision.WAITING)
        .values(decision=Decision.EXPIRED)
    )
    enqueue(session, JobKind.RECONCILE, run.thread_id)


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


def stop_writing(session: Session, thread: Thread, reason: str) -> None:
    """The patch is no longer wanted, so a request that waited must not start it afresh."""
    for request in waiting_writes(session, thread.id):
        request.task = None
    live = live_run(session, thread.id)
    if live and not live.kind.read_only:
        stop_run(session, live, reason)


def close_run(run: Run) -> None:
    run.state, run.live_in, run.note, run.finished_at = RunState.DONE, None, "", time.time()


def lock_run(session: Session, run: Run) -> Run:
    """The run as it is now, under its thread's lock."""
    lock_thread(session, run.thread_id)
    return session.get_one(Run, run.id, populate_existing=True)


def tasks_of(session: Session, run: Run) -> list[Task]:
    """What the run began with, and what it took in while it worked."""
    return [run.task, *follow_ups_of(session, run.id)]


def follow_ups_of(session: Session, run_id: str) -> list[Task]:
    taken = select(Request.task).where(Request.run_id == run_id, Request.follow_up.is_not(None))
    return [task for task in session.scalars(taken.order_by(Request.follow_up)) if task]


_UNSEEN_REQUEST = (
    select(Request.id)
    .where(
        Request.thread_id == bindparam("thread_id"),
        (Request.run_id.is_(None) & Request.task.is_not(None))
        | ((Request.run_id == bindparam("run_id")) & (Request.follow_up >= bindparam("seen"))),
    )
    .limit(1)
)


def has_follow_ups(session: Session, run: Run, already_seen: int) -> bool:
    """Asked before every turn, so it takes no lock."""
    values = {"thread_id": run.thread_id, "run_id": run.id, "seen": already_seen}
    return session.connection().scalar(_UNSEEN_REQUEST, values) is not None


def take_follow_ups(session: Session, run: Run) -> list[Task]:
    """Fold the waiting requests for a fix into the run, unless it is being stopped."""
    taken = follow_ups_of(session, run.id)
    if lock_run(session, run).stop_reason is None:
        for request in waiting_requests(session, run.thread_id):
            if request.task and request.task.kind is TaskKind.FIX and not request.task.failure:
                request.run_id, request.follow_up = run.id, len(taken)
                taken.append(request.task)
    return taken


def last_handoff(previous: Run | None) -> str | None:
    attempt = previous.attempt if previous else None
    return build_handoff(attempt).model_dump_json(by_alias=True) if attempt else None
