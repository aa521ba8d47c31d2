"""The runs of some repositories, newest first, a page at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Text, case, cast, func, literal, select, tuple_
from sqlalchemy.orm import Session

from workers.domain.proof import Verdict
from workers.domain.runs import RunState
from workers.domain.task import TaskKind
from workers.store.columns import Words
from workers.store.records import ModelCharge, Repository, Run, Thread

PAGE_SIZE = 50
NO_PATCH, RUNNING, WAITING = "no_patch", "running", "waiting"
_BEST_FIRST = (
    Verdict.PROVEN,
    Verdict.NO_REGRESSION,
    Verdict.TESTS_CHANGED,
    Verdict.UNVERIFIED,
    Verdict.FAILING,
)
RESULTS = (*(verdict.value for verdict in _BEST_FIRST), NO_PATCH, RUNNING, WAITING)

# A verdict is about a patch, so a run that left none is not listed under one.
# `commit` comes first, which spares most rows the reading of their patch.
RESULT = case(
    (Run.state == RunState.PARKED, WAITING),
    (Run.state != RunState.DONE, RUNNING),
    (
        Run.commit.is_not(None) | (Run.patch != ""),
        func.coalesce(cast(Run.verdict, Text), Verdict.UNVERIFIED.value),
    ),
    else_=NO_PATCH,
)


@dataclass(frozen=True)
class RunFilter:
    repository_ids: Collection[int]
    result: str = ""
    # A part of the title, a run's id, or who asked.
    search: str = ""
    # The last run of the page before.
    after: str = ""


@dataclass(frozen=True)
class ListedRun:
    id: str
    title: str
    kind: TaskKind
    actor: str
    created_at: float
    result: str
    repository: str
    pull_number: int | None
    # None where a request's price is unknown.
    cost_usd: float | None


@dataclass(frozen=True)
class RunPage:
    runs: Sequence[ListedRun]
    has_more: bool


def hosted_repositories(session: Session, ids: Collection[int]) -> dict[int, str]:
    """The names of those that we know. A local repository is never among them."""
    known = select(Repository.id, Repository.name).where(Repository.id > 0)
    return {id: name for id, name in session.execute(known.order_by(Repository.name)) if id in ids}


def in_repositories(ids: Collection[int]) -> ColumnElement[bool]:
    """The sum keeps the planner off the repository's index, by which it would sort every run."""
    return (Run.repository_id + 0).in_(ids)


def read_run_page(session: Session, wanted: RunFilter) -> RunPage:
    newest_first = Run.created_at.desc(), Run.id.desc()
    found = select(Run.id).where(*_conditions(wanted)).order_by(*newest_first)
    ids = session.scalars(found.limit(PAGE_SIZE + 1)).all()
    is_all_priced = func.count(ModelCharge.cost_usd) == func.count()
    cost = select(case((is_all_priced, func.coalesce(func.sum(ModelCharge.cost_usd), 0.0))))
    rows = session.execute(
        select(
            *(Run.id, Run.title, Run.kind, Run.actor, Run.created_at, RESULT, Repository.name),
            case((Thread.generation == Run.generation, Thread.pull_number)),
            cost.where(ModelCharge.run_id == Run.id).scalar_subquery(),
        )
        .select_from(Run)
        .join(Repository, Repository.id == Run.repository_id)
        .join(Thread, Thread.id == Run.thread_id)
        .where(Run.id.in_(ids[:PAGE_SIZE]))
        .order_by(*newest_first)
    )
    return RunPage([ListedRun(*row) for row in rows], has_more=len(ids) > PAGE_SIZE)


def _conditions(wanted: RunFilter) -> list[ColumnElement[bool]]:
    visible = in_repositories(wanted.repository_ids)
    conditions = [visible]
    if wanted.result:
        conditions.append(literal(wanted.result, Words) == RESULT)
    if text := wanted.search:
        in_title = Run.title.icontains(text, autoescape=True)
        conditions.append(
            in_title | (Run.id == text) | (func.lower(Run.actor, type_=Words) == text.lower())
        )
    if wanted.after:
        last = select(Run.created_at).where(Run.id == wanted.after, visible).correlate(None)
        position = tuple_(last.scalar_subquery(), literal(wanted.after, Words))
        conditions.append(tuple_(Run.created_at, Run.id) < position)
    return conditions
