"""Claims, leases, fences and lanes, on both databases."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from workers.queue.runner import JobRunner
from workers.settings import parse_settings
from workers.store import jobs
from workers.store.database import open_database
from workers.store.deliveries import NewDelivery, store_deliveries
from workers.store.jobs import JobDelay, JobKind, LeaseLostError, Queue
from workers.store.load import read_status
from workers.store.records import Delivery, Job, Repository

SLOTS = 3


def ask(database, subject, kind=JobKind.RUN, **options):
    with database.write() as session:
        jobs.enqueue(session, kind, subject, **options)
    return jobs.job_id(kind, subject)


def claim(database, job_id, *, admits=True):
    return jobs.claim(database, job_id, "worker", 600, SLOTS, lambda: admits)


def run_out(database):
    with database.write() as session:
        session.execute(update(Job).values(leased_until=1))


def due(database, queue=Queue.LONG, *, suspects=True):
    with database.read() as session:
        return list(jobs.due_jobs(session, queue, {JobKind.RUN: SLOTS}, 2, suspects=suspects))


def test_racing_workers_claim_each_job_once_and_fill_no_lane_past_its_cap(database, url):
    ids = [ask(database, f"{lane}{n}", lane=lane) for lane in "ab" for n in range(8)]

    def worker(number):
        own = open_database(url)
        leases = [claim(own, job_id) for job_id in ids[number:] + ids[:number]]
        own.engine.dispose()
        return [lease.subject for lease in leases if lease]

    with ThreadPoolExecutor(8) as pool:
        claimed = [subject for taken in pool.map(worker, range(8)) for subject in taken]

    assert len(set(claimed)) == len(claimed)
    assert sorted(subject[0] for subject in claimed) == ["a"] * SLOTS + ["b"] * SLOTS


def test_a_full_lane_hides_no_other_and_opens_when_a_job_ends(database):
    busy = [ask(database, n, lane="busy") for n in range(SLOTS + 2)]
    other = ask(database, "other", lane="other")
    leases = [claim(database, job_id) for job_id in busy[:SLOTS]]
    assert due(database) == [other]

    jobs.finish(database, leases[0])

    assert due(database) == busy[SLOTS:]


def test_a_worker_whose_lease_was_taken_can_record_nothing(database):
    job_id = ask(database, 1)
    first = claim(database, job_id)
    assert claim(database, job_id) is None
    run_out(database)
    second = claim(database, job_id)

    with pytest.raises(LeaseLostError), database.fenced(first.renew).write() as session:
        session.add(Repository(id=1, installation_id=1, name="acme/late"))
    with pytest.raises(LeaseLostError):
        jobs.finish(database, first)

    assert (first.crashes, second.crashes) == (0, 1)
    jobs.finish(database, second)
    with database.read() as session:
        assert session.scalars(select(Repository)).all() == session.scalars(select(Job)).all() == []


@pytest.mark.parametrize("is_taken", [True, False])
def test_an_error_is_no_crash_once_another_worker_has_the_job(
    database, tmp_path, monkeypatch, caplog, is_taken
):
    job_id = ask(database, 1)

    def overtaken(*_):
        if is_taken:
            run_out(database)
            claim(database, job_id)
        raise ValueError("The run has ended.")

    monkeypatch.setattr("workers.queue.runner.handler_for", overtaken)
    settings = parse_settings({"DRAFTHAND_HOME": str(tmp_path)})
    JobRunner(settings, database, None, threading.Event(), "first").claim_and_run(job_id)
    assert caplog.messages == [f"lost the lease of {job_id}" if is_taken else f"{job_id} crashed"]


def test_a_job_asked_for_while_it_runs_runs_once_more(database):
    job_id = ask(database, 1)
    ask(database, 1)
    lease = claim(database, job_id)
    ask(database, 1), ask(database, 1)

    jobs.finish(database, lease)
    jobs.finish(database, claim(database, job_id))

    assert claim(database, job_id) is None


def test_only_failures_count_and_asking_again_does_not_cut_a_wait_short(database):
    job_id = ask(database, 1)
    for delay in (JobDelay(0), JobDelay(0, failed=True), JobDelay(0, failed=True, crashed=True)):
        jobs.postpone(database, claim(database, job_id), delay)
    lease = claim(database, job_id)
    jobs.postpone(database, lease, JobDelay(600))
    ask(database, 1)

    assert (lease.retries, lease.crashes) == (2, 1)
    assert (due(database), claim(database, job_id)) == ([], None)


def test_after_two_deaths_a_job_is_a_suspect_that_needs_admitting(database):
    job_id = ask(database, 1)
    for _ in range(2):
        assert claim(database, job_id, admits=False)
        run_out(database)

    assert (due(database, suspects=False), claim(database, job_id, admits=False)) == ([], None)
    assert (due(database), claim(database, job_id).crashes) == ([job_id], 2)


def test_jobs_that_wait_by_design_are_not_pending(database):
    ask(database, "question", JobKind.EXPIRE, due_at=time.time() + 600)
    recurring = ask(database, "all", JobKind.CATCH_UP)
    jobs.finish(database, claim(database, recurring), again_in=600)
    held = ask(database, 1)
    jobs.postpone(database, claim(database, held), JobDelay(600, suspended_installation=70))
    with database.write() as session:
        assert read_status(session).jobs["pending"] == 0
        jobs.resume_suspended(session, 70)
        assert read_status(session).jobs["pending"] == 1

    assert (due(database), due(database, Queue.SHORT)) == ([held], [])


def test_a_repeated_delivery_is_stored_once_as_it_first_came(database):
    store_deliveries(
        database, [NewDelivery("a", "issues", b"first"), NewDelivery("a", "issues", b"2")]
    )
    store_deliveries(database, [NewDelivery("a", "issues", b"3")])

    with database.read() as session:
        assert session.scalars(select(Delivery.body)).all() == [b"first"]
    assert due(database, Queue.SHORT) == ["route:a"]


def test_a_worker_hands_back_its_own_jobs_and_nobody_elses(database):
    ours, theirs = ask(database, 1, lane="a"), ask(database, 2, lane="a")
    lease = claim(database, ours)
    jobs.claim(database, theirs, "other", 600, SLOTS, lambda: True)
    with database.read() as session:
        assert [jobs.count_held(session, "worker", queue) for queue in Queue] == [0, 1]

    jobs.hand_back(database, "worker")

    assert (due(database), claim(database, ours).crashes) == ([ours], 0)
    with pytest.raises(LeaseLostError):
        jobs.finish(database, lease)
