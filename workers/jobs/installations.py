"""A repository has come to the App, has moved, or has left it."""

from functools import partial

from sqlalchemy import delete

from workers.domain.journal import AuditEntry
from workers.jobs.context import JobContext
from workers.jobs.disk import discard
from workers.jobs.upkeep import delete_in_parts
from workers.publish.labels import ensure_label
from workers.store.audit import Auditor
from workers.store.records import Repository
from workers.store.retention import purge_some
from workers.store.threads import ensure_repository


def welcome_repository(job: JobContext) -> None:
    installation_id, repository_id, name = job.subject.split(":", 2)
    ensure_label(job.enter_repository(int(repository_id), int(installation_id), name).writer())


def follow_repository(job: JobContext, known: Repository) -> Repository | None:
    """Record the installation and name that it has now. None if it is out of our reach."""
    app = job.services.app
    installation_id: int | None = known.installation_id
    name = app.name_in(known.installation_id, known.id)
    if name is None and (installation_id := app.installation_on(known.name)):
        name = app.name_in(installation_id, known.id)
        if name and not job.services.app.serves(name.partition("/")[0]):
            return None
    if name is None or installation_id is None:
        return None
    with job.database.write() as session:
        return ensure_repository(session, known.id, installation_id, name)


def purge_repository(job: JobContext) -> None:
    """Delete its code and memory, unless the event was late or it has only moved.

    Other workers see that its record is gone when they next tend their disks.
    """
    repo = job.repository(int(job.subject))
    if follow_repository(job, repo.record):
        return
    delete_in_parts(job, partial(purge_some, job.database, repo.record.id))
    with job.database.write() as session:
        session.execute(delete(Repository).filter_by(id=repo.record.id))
        entry = AuditEntry("repository.purge", repo.record.name, "done")
        Auditor(repo.record).record(session, entry)
    discard(repo.folder)
    job.database.erase_deleted()
