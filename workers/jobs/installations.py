"""A repository has come to the App, or has left it."""

from sqlalchemy import delete

from workers.attempt.sandbox.folders import remove_tree
from workers.domain.journal import AuditEntry
from workers.github.app import AccessLostError
from workers.jobs.context import JobContext
from workers.publish.labels import ensure_label
from workers.store.audit import Auditor
from workers.store.records import Repository


def welcome_repository(job: JobContext) -> None:
    installation_id, repository_id, name = job.subject.split(":", 2)
    ensure_label(job.enter_repository(int(repository_id), int(installation_id), name).writer())


def purge_repository(job: JobContext) -> None:
    """Delete its code and memory, unless the event was late and we can reach it again."""
    repo = job.repository(int(job.subject))
    try:
        repo.github.token(fresh=True)
    except AccessLostError:
        remove_tree(repo.folder)
        with job.database.write() as session:
            session.execute(delete(Repository).filter_by(id=repo.record.id))
            entry = AuditEntry("repository.purge", repo.record.name, "done")
            Auditor(repo.record).record(session, entry)
        job.database.erase_deleted()
