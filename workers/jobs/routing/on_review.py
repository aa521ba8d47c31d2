"""A review was submitted or dismissed."""

from sqlalchemy.orm import Session

from workers.domain.commands import Command, Verb, parse_command
from workers.github.events import ReviewEvent
from workers.jobs.routing.arrival import Arrival, IgnoredError
from workers.jobs.routing.asking import Origin
from workers.jobs.routing.discussion import review_comments
from workers.jobs.routing.obeying import obey
from workers.jobs.routing.on_pull import own_thread
from workers.publish.comments import acknowledge
from workers.store.jobs import JobKind, enqueue
from workers.store.records import Thread, TreeApproval


def route_review(arrival: Arrival[ReviewEvent]) -> str:
    event = arrival.event
    review, number = event.review, event.pull_request.number
    thread = own_thread(arrival, event.pull_request)
    if thread and review.state == "approved" and event.action == "submitted":
        return _record_approval(arrival, thread)
    if thread:
        with arrival.job.database.write() as session:
            enqueue(session, JobKind.RECONCILE, thread.id)
    if event.action != "submitted":
        return "reconciling" if thread else "ignored: not our pull request"
    person, github = arrival.person, arrival.repo.github
    inline = [c for c in github.inline_comments(number) if c.pull_request_review_id == review.id]
    texts = [review.body or "", *(comment.body or "" for comment in inline)]
    command = next(filter(None, map(parse_command, texts)), None)
    if command is None:
        is_open = thread is not None and event.pull_request.state == "open"
        if not is_open or not "".join(texts).strip() or not github.can_write(person):
            raise IgnoredError("it asks nothing of us")
        command = Command(Verb.CONTINUE, texts[0])
    source = f"review-{review.id}"
    actor = arrival.require_maintainer(f"command.{command.verb}", source, number)
    moment = arrival.moment(review.submitted_at)
    origin = Origin(actor, source, moment, event.pull_request, review_comments(github, inline))
    outcome = obey(arrival, origin, command, arrival.threads_at(number))
    acknowledge(arrival.repo.writer(), number, source)
    return outcome


def _record_approval(arrival: Arrival[ReviewEvent], thread: Thread) -> str:
    """The commit comes from the webhook: GitHub's stored review can drift to a later head."""
    review = arrival.event.review
    source = f"review-{review.id}"
    approver = arrival.require_maintainer("approval.record", source, None)
    if review.commit_id is None:
        raise IgnoredError("the review names no commit")
    tree = arrival.repo.github.tree_of(review.commit_id)

    def record(session: Session) -> str:
        session.add(
            TreeApproval(review_id=review.id, thread_id=thread.id, approver=approver, tree=tree)
        )
        enqueue(session, JobKind.RECONCILE, thread.id)
        return "approved"

    target = f"#{arrival.event.pull_request.number} tree {tree}"
    return arrival.repo.operations(approver).once("approval.record", source, target, record)
