"""Side effects that happen once, wherever a process dies."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from workers.domain.errors import RefusedError
from workers.domain.journal import AuditEntry
from workers.store.audit import Auditor
from workers.store.database import Database
from workers.store.records import Operation


@dataclass(frozen=True)
class Operations:
    database: Database
    auditor: Auditor

    def ensure(
        self,
        action: str,
        key: object,
        target: str,
        create: Callable[[], object],
        find: Callable[[], object | None] = lambda: None,
    ) -> str:
        """The result of `create`, which is called only if no earlier try took effect.

        `action` and `key` make the operation's id, so the key must come from product state.
        `find` looks for the effect of a try whose result was never recorded. A write that is
        harmless to repeat needs none.
        """
        operation_id = self._id(action, key)
        with self.database.write() as session:
            earlier = session.get(Operation, operation_id)
            if earlier is None:
                session.add(Operation(id=operation_id, repository_id=self.auditor.repository.id))
            elif earlier.result is not None:
                return earlier.result
        try:
            found = find() if earlier else None
            result = str(create() if found is None else found)
        except RefusedError as refusal:
            with self.database.write() as session:
                entry = AuditEntry(action, target, f"refused: {refusal}", operation_id)
                self.auditor.record(session, entry)
            raise
        with self.database.write() as session:
            session.get_one(Operation, operation_id).result = result
            self.auditor.record(session, AuditEntry(action, target, "done", operation_id))
        return result

    def adopt(self, action: str, key: object, target: str) -> None:
        """Record an unfinished operation whose effect has since been seen."""
        with self.database.read() as session:
            operation = session.get(Operation, self._id(action, key))
        if operation is not None and operation.result is None:
            self.ensure(action, key, target, create=lambda: target)

    def once(self, action: str, key: object, target: str, change: Callable[[Session], str]) -> str:
        """Make a change to our own records once. It gives its outcome, which a repeat gets too."""
        operation_id = self._id(action, key)
        with self.database.write() as session:
            if (earlier := session.get(Operation, operation_id)) and earlier.result is not None:
                return earlier.result
            outcome = change(session)
            repository_id = self.auditor.repository.id
            session.add(Operation(id=operation_id, repository_id=repository_id, result=outcome))
            self.auditor.record(session, AuditEntry(action, target, outcome, operation_id))
        return outcome

    def _id(self, action: str, key: object) -> str:
        return f"{action}:{self.auditor.repository.id}:{key}"
