"""Claims a job, keeps its lease alive, and decides what a failure means for it."""

import logging
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sqlalchemy.exc import DBAPIError, NoResultFound

from workers.attempt.workspace.git import GitError
from workers.domain.errors import TransientError
from workers.github.app import AccessLostError
from workers.jobs import expire, installations, tidy
from workers.jobs.context import JobContext, Services
from workers.jobs.failing_checks import triage
from workers.jobs.reconciling import reconcile
from workers.jobs.routing import route
from workers.jobs.running import run
from workers.settings import Settings
from workers.store import jobs
from workers.store.jobs import JobKind, LeaseLostError

MAX_CRASHES = 5
# With the longest pause between them, about a day.
MAX_RETRIES = 300
_LONGEST_PAUSE_SECONDS = 300

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handler:
    work: Callable[[JobContext], None]
    # Leaves the records whole, and answers whoever asked, when the work cannot be done.
    give_up: Callable[[JobContext, str], None] = lambda job, reason: None


_HANDLERS = {
    JobKind.ROUTE: Handler(route.route_delivery, route.give_up),
    JobKind.RUN: Handler(run.work_on_run, run.give_up),
    JobKind.RECONCILE: Handler(reconcile.reconcile_thread, reconcile.give_up),
    JobKind.TRIAGE: Handler(triage.triage_check),
    JobKind.EXPIRE: Handler(expire.expire_question),
    JobKind.TIDY: Handler(tidy.tidy_conversation),
    JobKind.WELCOME: Handler(installations.welcome_repository),
    JobKind.PURGE: Handler(installations.purge_repository),
}


def lane_sizes(settings: Settings) -> dict[JobKind, int]:
    """How many jobs of a kind one repository may have running."""
    return {JobKind.RUN: settings.runs_per_repository, JobKind.TRIAGE: 1}


def claim_and_run(services: Services, job_id: str) -> bool:
    """Gives whether the job could be claimed."""
    if services.stopping.is_set():
        return False
    kind, settings = jobs.kind_of(job_id), services.settings
    slots = lane_sizes(settings).get(kind, 0)
    lease = jobs.claim(services.database, job_id, settings.lease_seconds, slots)
    if lease is None:
        return False
    cleanup = ExitStack()
    job = JobContext(services, lease, cleanup)
    try:
        with _heartbeat(job), cleanup:
            _run(job, _HANDLERS[kind])
    except LeaseLostError:
        log.warning("lost the lease of %s", job_id)
        with services.database.write() as session:
            for repository_id, number in job.touched:
                jobs.enqueue(session, JobKind.TIDY, f"{repository_id}:{number}")
    return True


def _run(job: JobContext, handler: Handler) -> None:
    lease, database = job.lease, job.services.database
    try:
        _work_or_give_up(job, handler)
    except LeaseLostError:
        raise
    except (TransientError, GitError, DBAPIError) as error:
        wait = error.wait_seconds if isinstance(error, TransientError) else None
        log.warning("%s will be tried again: %s", lease.job_id, _summary(job, error))
        jobs.postpone(database, lease, _pause(job) if wait is None else wait, crashed=False)
    except Exception:
        log.exception("%s crashed", lease.job_id)
        jobs.postpone(database, lease, _pause(job), crashed=True)
    else:
        jobs.finish(database, lease)


def _work_or_give_up(job: JobContext, handler: Handler) -> None:
    lease = job.lease
    try:
        if lease.crashes > 2 * MAX_CRASHES or lease.retries > 2 * MAX_RETRIES:
            log.error("%s is dropped: it could not even be given up", lease.job_id)
        elif lease.crashes >= MAX_CRASHES:
            reason = f"The job crashed or killed its worker {MAX_CRASHES} times."
            handler.give_up(
                job, f"{reason} The operator's log has the cause, under {lease.job_id}."
            )
        elif lease.retries >= MAX_RETRIES:
            handler.give_up(job, "GitHub could not be used for a day. Ask again.")
        else:
            _work(job, handler)
    except NoResultFound:
        log.info("%s has nothing left to work on: its records were deleted", lease.job_id)


def _work(job: JobContext, handler: Handler) -> None:
    try:
        handler.work(job)
    except AccessLostError as error:
        log.warning("%s cannot reach its repository: %s", job.lease.job_id, error)
        handler.give_up(job, f"The App cannot reach the repository ({error}).")


def _pause(job: JobContext) -> float:
    seconds = job.settings.retry_seconds * 2.0 ** min(job.lease.retries, 20)
    return min(seconds, _LONGEST_PAUSE_SECONDS) * random.uniform(0.75, 1)


def _summary(job: JobContext, error: Exception) -> str:
    cause = error.orig if isinstance(error, DBAPIError) else error
    return job.services.redactor.redact_log(str(cause)).partition("\n")[0]


@contextmanager
def _heartbeat(job: JobContext) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(job.lease.seconds / 4):
            try:
                with job.services.database.write() as session:
                    job.lease.renew(session)
            except LeaseLostError:
                job.lease_lost.set()
                return
            except DBAPIError:
                log.warning("could not renew the lease of %s", job.lease.job_id)

    threading.Thread(target=renew, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        done.set()
