"""All that the records hold about one run, bounded for showing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from workers.domain.approvals import Approval
from workers.domain.attempt import Usage
from workers.store.questions import waiting_question
from workers.store.records import (
    AuditRow,
    Question,
    Repository,
    Run,
    SavedTurn,
    Thread,
    TreeApproval,
)
from workers.store.run_list import RESULT
from workers.store.spend import usage_of
from workers.store.threads import requesters_of

MOST_ROWS = 400


@dataclass(frozen=True)
class RunRecords:
    run: Run
    result: str
    repository: Repository
    thread: Thread
    usage: Usage
    # The latest `MOST_ROWS` of each, oldest first.
    turns: Sequence[SavedTurn]
    audit: Sequence[AuditRow]
    question: Question | None
    # Of this run's tree, if the last look at GitHub found that it stands.
    approval: Approval | None


def find_run(session: Session, run_id: str, repository_ids: Collection[int]) -> Run | None:
    """Another repository's run is not even loaded, so that it takes as long as a missing one."""
    owner = session.scalar(select(Run.repository_id).filter_by(id=run_id))
    return session.get(Run, run_id) if owner in repository_ids else None


def read_run_records(session: Session, run: Run) -> RunRecords:
    thread = session.get_one(Thread, run.thread_id)
    turns = select(SavedTurn).filter_by(run_id=run.id).order_by(SavedTurn.id.desc())
    audit = select(AuditRow).filter_by(run_id=run.id).order_by(AuditRow.id.desc())
    return RunRecords(
        run,
        session.scalars(select(RESULT).where(Run.id == run.id)).one(),
        session.get_one(Repository, run.repository_id),
        thread,
        usage_of(session, run.id),
        session.scalars(turns.limit(MOST_ROWS)).all()[::-1],
        session.scalars(audit.limit(MOST_ROWS)).all()[::-1],
        waiting_question(session, run.id),
        _standing_approval(session, run, thread),
    )


def _standing_approval(session: Session, run: Run, thread: Thread) -> Approval | None:
    """A recorded approval may have been dismissed; `readied` is taken back when it is."""
    if not (thread.readied and run.attempt and run.attempt.tree == thread.shown_tree):
        return None
    given = select(TreeApproval).filter_by(thread_id=thread.id, tree=thread.shown_tree)
    latest = session.scalar(given.order_by(TreeApproval.review_id.desc()).limit(1))
    if latest is None:
        return None
    also_requester = latest.approver in requesters_of(session, thread.id)
    return Approval(latest.tree, latest.approver, also_requester)
