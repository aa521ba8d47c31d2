"""Requests that wait for a person. Changes need the thread's lock."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from workers.domain.approvals import ApprovalRequest, Decision
from workers.domain.journal import AuditEntry
from workers.domain.runs import RunState
from workers.domain.text import short_hash
from workers.store.audit import Auditor
from workers.store.jobs import JobKind, enqueue
from workers.store.records import Question, Run
from workers.store.runs import wake


def ensure_question(
    session: Session, auditor: Auditor, run: Run, request: ApprovalRequest, timeout_hours: float
) -> Question:
    """A resumed run that asks again meets the same row."""
    identifier = short_hash(f"{run.id}:{request.key}")[:10]
    question = session.get(Question, identifier)
    if question is None:
        question = Question(
            id=identifier,
            run_id=run.id,
            request=request,
            decision=Decision.WAITING,
            message="",
            expires_at=time.time() + timeout_hours * 3600,
        )
        session.add(question)
        auditor.record(session, AuditEntry("approval.request", describe(question), "waiting"))
    return question


def describe(question: Question) -> str:
    return f"{question.request.kind} {question.id}"


def waiting_question(session: Session, run_id: str) -> Question | None:
    return session.scalar(select(Question).filter_by(run_id=run_id, decision=Decision.WAITING))


def park(session: Session, run: Run) -> None:
    """Let go of the worker until the run's question is answered, unless it is already."""
    question = waiting_question(session, run.id)
    run.state = RunState.PARKED
    if question is None:
        wake(session, run)
    else:
        enqueue(session, JobKind.EXPIRE, question.id, due_at=question.expires_at)
    enqueue(session, JobKind.RECONCILE, run.thread_id)


def answer(
    session: Session,
    run: Run,
    question: Question,
    decision: Decision,
    person: str | None = None,
    message: str = "",
) -> None:
    question.decision, question.decided_by, question.message = decision, person, message
    wake(session, run)
    enqueue(session, JobKind.RECONCILE, run.thread_id)
