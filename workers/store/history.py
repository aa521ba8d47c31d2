"""The operator's view of the records, over every tenant: finding runs, and the audit log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from workers.domain.approvals import Approval
from workers.domain.errors import UserError
from workers.domain.wording import listed
from workers.store.database import Database
from workers.store.records import AuditRow, Repository, Run, SavedTurn
from workers.store.run_list import ListedRun, RunFilter, read_run_page

# The audit action of `fix --apply`, and of a yes at its prompt.
APPLIED = "approval.record"
_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class AuditFilter:
    repository: str | None = None
    run_id: str | None = None
    actor: str | None = None
    # Its beginning is enough: `comment` finds `comment.create` too.
    action: str | None = None
    since: float | None = None


def run_named(session: Session, prefix: str) -> Run:
    prefix = prefix.strip().lower()
    # Ids are hexadecimal, so this range is the prefix, and the primary key's index serves it.
    matching = select(Run.id).where(Run.id >= prefix, Run.id < f"{prefix}g").order_by(Run.id)
    is_id = prefix.isascii() and prefix.isalnum()
    ids = session.scalars(matching.limit(5)).all() if is_id else []
    if not ids:
        raise UserError(f"No run's id begins with {prefix!r}. `drafthand runs` lists them.")
    if len(ids) > 1:
        raise UserError(f"Several runs begin with {prefix}, such as {listed(ids)}. Give more.")
    return session.get_one(Run, ids[0])


def list_runs(
    session: Session, repository: str | None, result: str, search: str
) -> Iterator[ListedRun]:
    """Newest first."""
    named = [_is_repository(Repository.name, repository)] if repository else []
    wanted = RunFilter(session.scalars(select(Repository.id).where(*named)).all(), result, search)
    while True:
        page = read_run_page(session, wanted)
        yield from page.runs
        if not page.has_more:
            return
        wanted = replace(wanted, after=page.runs[-1].id)


def turns_of(session: Session, run_id: str) -> Sequence[SavedTurn]:
    return session.scalars(select(SavedTurn).filter_by(run_id=run_id).order_by(SavedTurn.id)).all()


def local_approval(session: Session, run: Run) -> Approval | None:
    """Who had a local run's patch written into the working tree, if anyone did."""
    if run.repository_id > 0 or run.attempt is None:
        return None
    actor = session.scalar(select(AuditRow.actor).filter_by(run_id=run.id, action=APPLIED))
    return None if actor is None else Approval(run.attempt.tree, actor, also_requester=True)


def read_audit(database: Database, wanted: AuditFilter) -> Iterator[AuditRow]:
    """Oldest first. Each batch has its own short transaction, so a slow reader blocks nobody."""
    query = select(AuditRow).where(*_conditions(wanted)).order_by(AuditRow.id).limit(_ROWS_AT_ONCE)
    last_id = 0
    while True:
        with database.read() as session:
            rows = session.scalars(query.where(AuditRow.id > last_id)).all()
        yield from rows
        if len(rows) < _ROWS_AT_ONCE:
            return
        last_id = rows[-1].id


def _conditions(wanted: AuditFilter) -> Iterator[ColumnElement[bool]]:
    if wanted.repository:
        yield _is_repository(AuditRow.repository, wanted.repository)
    if wanted.run_id:
        yield AuditRow.run_id == wanted.run_id
    if wanted.actor:
        yield func.lower(AuditRow.actor) == wanted.actor.strip().lower()
    if wanted.action:
        yield AuditRow.action.startswith(wanted.action.strip().lower(), autoescape=True)
    if wanted.since is not None:
        yield AuditRow.at >= wanted.since


def _is_repository(column: InstrumentedAttribute[str], name: str) -> ColumnElement[bool]:
    """A local repository's name is its absolute path."""
    return (func.lower(column) == name.strip().lower()) | (column == str(Path(name).resolve()))
