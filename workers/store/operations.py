"""Side effects that happen once, wherever a process dies."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from workers.domain.errors import RefusedError
from workers.domain.journal import AuditEntry
from workers.store.audit import Auditor
from workers.store.database import Database
from workers.store.records import AuditRow, Operation
from workers.telemetry.tracing import span

# The audit outcome from before a call until its answer is recorded.
UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True)
class Operations:
    """An operation's id is its action and a key, which must come from product state."""

    database: Database
    auditor: Auditor

    def ensure(
        self,
        action: str,
        key: object,
        target: str,
        create: Callable[[], object],
        find: Callable[[], object | None] = lambda: None,
        *,
        shows: object = None,
    ) -> str:
        """The result of `create`, which is called only if no earlier try took effect.

        `find` looks for the effect of a try whose result was never recorded. A write that is
        harmless to repeat needs none. Nor does one that is made only after a look at the target:
        it says what the target `shows` afterwards, and the next look calls `confirm`.
        """
        with self.database.write() as session:
            earlier = session.get(Operation, self._id(action, key))
            operation = earlier or self._add(session, action, key, target, UNCONFIRMED)
            if shows is not None and operation.result is None:
                operation.place, operation.sign = self._place(target), _digest(shows)
        if operation.result is not None:
            return operation.result
        try:
            with span("github.write", {"drafthand.action": action}):
                found = find() if earlier else None
                result = str(create() if found is None else found)
        except RefusedError as refusal:
            self._conclude(operation, None, f"refused: {refusal}")
            raise
        self._conclude(operation, result, "done")
        return result

    def confirm(self, target: str, *shown: object) -> None:
        """Settle the tries on `target` that were never answered, by what it shows now."""
        with self.database.read() as session:
            tries = session.scalars(select(Operation).filter_by(place=self._place(target))).all()
        for operation in tries:
            if operation.sign in {_digest(sight) for sight in shown}:
                self._conclude(operation, "seen", "done")
            else:
                self._conclude(operation, None, "not seen afterwards")

    def once(self, action: str, key: object, target: str, change: Callable[[Session], str]) -> str:
        """Change our own records once. `change` gives the outcome, which a repeat gets too."""
        with self.database.write() as session:
            if earlier := session.get(Operation, self._id(action, key)):
                return earlier.result or ""
            outcome = change(session)
            self._add(session, action, key, target, outcome).result = outcome
        return outcome

    def _id(self, action: str, key: object) -> str:
        return f"{action}:{self.auditor.repository.id}:{key}"

    def _place(self, target: str) -> str:
        return f"{self.auditor.repository.id}:{target}"

    def _add(
        self, session: Session, action: str, key: object, target: str, outcome: str
    ) -> Operation:
        operation_id = self._id(action, key)
        row = self.auditor.record(session, AuditEntry(action, target, outcome, operation_id))
        session.flush()
        repository_id = self.auditor.repository.id
        operation = Operation(id=operation_id, repository_id=repository_id, audit_id=row.id)
        session.add(operation)
        return operation

    def _conclude(self, operation: Operation, result: str | None, outcome: str) -> None:
        with self.database.write() as session:
            stored = session.get_one(Operation, operation.id)
            stored.result, stored.place, stored.sign = result, None, None
            session.get_one(AuditRow, operation.audit_id).outcome = outcome


def _digest(shown: object) -> str:
    return hashlib.sha256(ascii(shown).encode()).hexdigest()
