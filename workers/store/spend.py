"""Money and tokens: reserved before each model request, and settled after it."""

from datetime import UTC, datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from workers.domain.attempt import Usage
from workers.domain.journal import Charge
from workers.store.database import upsert
from workers.store.records import DailySpend, ModelCharge

ALL_REPOSITORIES = 0


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def add_spend(session: Session, day: str, repository_id: int, usd: float) -> tuple[float, float]:
    """The day's total and the repository's, afterwards. Both rows stay locked until the commit."""
    statement = upsert(session, DailySpend)
    adding = statement.on_conflict_do_update(
        index_elements=[DailySpend.day, DailySpend.repository_id],
        set_={"usd": DailySpend.usd + statement.excluded.usd},
    ).returning(DailySpend.usd)
    total, own = (
        session.execute(adding, {"day": day, "repository_id": scope, "usd": usd}).scalar_one()
        for scope in (ALL_REPOSITORIES, repository_id)
    )
    return total, own


def settle(session: Session, repository_id: int, charge: Charge) -> None:
    reserved = session.get_one(ModelCharge, charge.reservation)
    # A request whose cost is unknown keeps its reservation in the day's total.
    if charge.cost_usd is not None and charge.cost_usd != (reserved.cost_usd or 0):
        add_spend(session, reserved.day, repository_id, charge.cost_usd - (reserved.cost_usd or 0))
    reserved.input_tokens, reserved.output_tokens = charge.input_tokens, charge.output_tokens
    reserved.cost_usd = charge.cost_usd


def usage_of(session: Session, run_id: str) -> Usage:
    requests, priced, input_tokens, output_tokens, cost = session.execute(
        select(
            func.count(),
            func.count(ModelCharge.cost_usd),
            func.sum(ModelCharge.input_tokens),
            func.sum(ModelCharge.output_tokens),
            func.sum(ModelCharge.cost_usd),
        ).where(ModelCharge.run_id == run_id)
    ).one()
    cost_usd = float(cost or 0) if priced == requests else None
    return Usage(requests, int(input_tokens or 0), int(output_tokens or 0), cost_usd)
