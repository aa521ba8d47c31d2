"""The audit log: who did what to which target, and how it ended."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from workers.domain.journal import AuditEntry
from workers.store.records import AuditRow, Repository

BOT_ACTOR = "drafthand"
_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class Auditor:
    """Writes rows on behalf of one actor, in the transaction of what they tell of."""

    repository: Repository
    actor: str = BOT_ACTOR
    run_id: str | None = None

    def record(self, session: Session, entry: AuditEntry) -> AuditRow:
        row = AuditRow(
            actor=self.actor,
            tenant=self.repository.installation_id,
            repository=self.repository.name,
            run_id=self.run_id,
            action=entry.action,
            target=entry.target[:_LONGEST_TEXT],
            outcome=entry.outcome[:_LONGEST_TEXT],
            operation_id=entry.operation_id,
        )
        session.add(row)
        return row
