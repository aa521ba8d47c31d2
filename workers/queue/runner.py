"""Claims a job, keeps its lease alive, and finishes, postpones or gives it up."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from sqlalchemy.exc import DBAPIError, NoResultFound

from workers.domain.errors import TransientError
from workers.github.app import AccessLostError, GitHubApp
from workers.jobs.handlers import JobHandler, handler_for
from workers.jobs.repositories import Repositories
from workers.jobs.run.delays import record_delay
from workers.jobs.upkeep.installations import look_for_repository
from workers.queue.failures import (
    MAX_CRASHES,
    MAX_RETRIES,
    LastingFailure,
    decide_delay,
    decide_giving_up,
    is_worth_telling,
    sort_error,
)
from workers.queue.observing import job_ids, observed
from workers.settings import Settings
from workers.store import jobs
from workers.store.database import Database
from workers.store.jobs import JobDelay, JobKind, Lease, LeaseLostError, Queue
from workers.telemetry.logs import logging_ids

log = logging.getLogger(__name__)


class JobRunner:
    """Runs jobs for one process.

    A dead worker counts against every job that it held. So a process takes only one suspect, a
    job with several crashes, at a time: the guilty one then cannot take the others down with it.
    """

    def __init__(
        self,
        settings: Settings,
        database: Database,
        app: GitHubApp,
        stopping: threading.Event,
        worker_id: str,
    ) -> None:
        self._worker_id = worker_id
        self._settings = settings
        self._database = database
        self._app = app
        self._redactor = settings.redactor()
        self._stopping = stopping
        self._lane_sizes = jobs.lane_sizes(settings.runs_per_repository)
        self._held: dict[str, Lease] = {}
        self._suspect = threading.Lock()

    def due(self, queue: Queue, limit: int) -> dict[str, float]:
        with self._database.read() as session:
            takes_suspects = not self._suspect.locked()
            return jobs.due_jobs(session, queue, self._lane_sizes, limit, suspects=takes_suspects)

    def claim_and_run(self, job_id: str) -> None:
        # While the database is away a lease can run out under a job that is still at work here.
        if self._stopping.is_set() or job_id in self._held:
            return
        seconds = self._settings.lease_seconds
        slots = self._lane_sizes.get(jobs.kind_of(job_id), 0)
        with ExitStack() as stack:
            admit = partial(self._admit_suspect, stack)
            lease = jobs.claim(self._database, job_id, self._worker_id, seconds, slots, admit)
            if lease is None:
                return
            self._held[job_id] = lease
            stack.callback(self._held.pop, job_id, None)
            self._run(lease)

    @property
    def is_at_work(self) -> bool:
        return bool(self._held)

    def _admit_suspect(self, stack: ExitStack) -> bool:
        admitted = self._suspect.acquire(blocking=False)
        if admitted:
            stack.callback(self._suspect.release)
        return admitted

    def _run(self, lease: Lease) -> None:
        fenced = self._database.fenced(lease.renew)
        repositories = Repositories(self._settings, fenced, self._app, self._redactor)
        try:
            with logging_ids(job_ids(lease)), _heartbeat(self._database, lease) as lease_lost:
                delay = self._try(lease, fenced, repositories, lease_lost)
                if delay is None:
                    self._insist(partial(self._finish, lease))
                else:
                    self._insist(partial(jobs.postpone, self._database, lease, delay))
        except LeaseLostError:
            log.warning("lost the lease of %s", lease.job_id)
            self._insist(partial(self._ask_for_tidying, lease, repositories.touched))

    def _try(
        self, lease: Lease, fenced: Database, repositories: Repositories, lost: threading.Event
    ) -> JobDelay | None:
        """None if the job is done."""

        def raise_if_interrupted() -> None:
            if lost.is_set():
                raise LeaseLostError(lease.job_id)
            if self._stopping.is_set():
                raise TransientError("The worker is shutting down", wait_seconds=0)

        try:
            with observed(fenced, lease):
                handler = handler_for(
                    lease, self._settings, fenced, self._app, repositories, raise_if_interrupted
                )
                if reason := self._work(lease, handler, fenced, repositories):
                    log.warning("%s is given up: %s", lease.job_id, reason)
                    with repositories:
                        handler.give_up(self._redactor.redact(reason))
        except LeaseLostError:
            raise
        except NoResultFound:
            log.info("%s has nothing left to work on: its records were deleted", lease.job_id)
        except Exception as error:
            return self._delay_after(error, lease, fenced)
        return None

    def _work(
        self, lease: Lease, handler: JobHandler, fenced: Database, repositories: Repositories
    ) -> str | None:
        """Gives a reason if the job must be given up."""
        if lease.crashes > 2 * MAX_CRASHES or lease.retries > 2 * MAX_RETRIES:
            log.error("%s is dropped: it could not even be given up", lease.job_id)
            return None
        if lease.crashes >= MAX_CRASHES:
            return (
                f"The job crashed or killed its worker {MAX_CRASHES} times. "
                f"The operator's log has the cause, under {lease.job_id}."
            )
        try:
            with repositories:
                handler.work()
        except Exception as error:
            if isinstance(error, AccessLostError) and repositories.last_opened:
                look_for_repository(fenced, self._app, repositories.last_opened)
            if (reason := decide_giving_up(lease, sort_error(error))) is None:
                raise
            return reason
        return None

    def _delay_after(self, error: Exception, lease: Lease, fenced: Database) -> JobDelay | None:
        failure, job_id = sort_error(error), lease.job_id
        if isinstance(failure, LastingFailure):
            log.error("%s is dropped, as nobody can be told: %s", job_id, failure.reason)
            return None
        delay = decide_delay(lease, failure, self._settings.retry_seconds)
        if failure.reason is None:
            # Another worker may have taken the job and moved on, which the fence then says.
            with suppress(DBAPIError), fenced.write():
                pass
            log.exception("%s crashed", job_id)
            return delay
        reason = self._redactor.redact_log(failure.reason).partition("\n")[0]
        level = logging.WARNING if delay.failed else logging.INFO
        log.log(level, "%s waits for %.0f s: %s", job_id, delay.seconds, reason)
        if jobs.kind_of(job_id) is JobKind.RUN and is_worth_telling(lease, delay):
            self._insist(partial(record_delay, fenced, lease.subject, reason))
        return delay

    def _finish(self, lease: Lease) -> None:
        if jobs.kind_of(lease.job_id).recurs:
            jobs.finish(self._database, lease, again_in=self._settings.upkeep_seconds)
        else:
            jobs.finish(self._database, lease)

    def _ask_for_tidying(self, lease: Lease, touched: set[tuple[int, int]]) -> None:
        with self._database.write() as session:
            for repository_id, number in touched:
                jobs.enqueue(session, JobKind.TIDY, f"{repository_id}:{number}")
            if jobs.kind_of(lease.job_id) is JobKind.RECONCILE:
                jobs.enqueue(session, JobKind.RECONCILE, lease.subject)

    def _insist(self, write: Callable[[], None]) -> None:
        """Outlast a database that is away: a lease left to run out would count as a crash."""
        while True:
            try:
                return write()
            except DBAPIError:
                if self._stopping.wait(self._settings.retry_seconds):
                    raise


@contextmanager
def _heartbeat(database: Database, lease: Lease) -> Iterator[threading.Event]:
    """Gives an event that is set if the lease is lost."""
    done, lost = threading.Event(), threading.Event()

    def renew() -> None:
        while not done.wait(lease.seconds / 4):
            try:
                with database.write() as session:
                    lease.renew(session)
            except LeaseLostError:
                lost.set()
                return
            except DBAPIError:
                log.warning("could not renew the lease of %s", lease.job_id)

    threading.Thread(target=renew, name="heartbeat", daemon=True).start()
    try:
        yield lost
    finally:
        done.set()
