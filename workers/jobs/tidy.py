"""A worker wrote to GitHub after its lease had gone: remove its extras, and render again."""

from workers.jobs.context import JobContext
from workers.publish.comments import remove_repeats
from workers.store.jobs import JobKind, enqueue
from workers.store.threads import threads_at


def tidy_conversation(job: JobContext) -> None:
    repository_id, number = map(int, job.subject.split(":"))
    repo = job.repository(repository_id)
    remove_repeats(repo.writer(), number, repo.github.comments(number), "issues")
    if repo.github.issue(number).pull_request is not None:
        remove_repeats(repo.writer(), number, repo.github.inline_comments(number), "pulls")
    with job.database.write() as session:
        for thread in threads_at(session, repository_id, number):
            enqueue(session, JobKind.RECONCILE, thread.id)
