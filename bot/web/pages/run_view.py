"""What the page of one run says, decided from its records."""

from bot.web.pages.diff import lay_out_diff
from bot.web.pages.proof_table import lay_out_tests
from bot.web.pages.timeline import lay_out_timeline
from workers.domain.attempt import Attempt
from workers.domain.handoff import MODEL_PREFIX, Handoff, build_handoff
from workers.domain.redaction import Redactor
from workers.domain.runs import RunState
from workers.domain.verdict import proof_of
from workers.publish.messages import ACTIVITIES
from workers.store.run_records import MOST_ROWS, RunRecords

_STAGES = (RunState.PREPARING, RunState.WORKING, RunState.VERIFYING, RunState.PUBLISHING)


def describe_run(records: RunRecords, redactor: Redactor) -> dict[str, object]:
    run, thread = records.run, records.thread
    attempt = run.attempt or run.interim
    proof = proof_of(attempt) if attempt else None
    is_current = thread.generation == run.generation
    own_pull = run.publication.pull_number if run.publication else None
    return {
        **vars(records),
        "attempt": attempt,
        "is_live": run.state is not RunState.DONE,
        "activity": ACTIVITIES[run.state],
        "stages": {state: ACTIVITIES[state] for state in _STAGES},
        "pull_number": own_pull or (thread.pull_number if is_current else None),
        "handoff": _handoff(records, run.attempt) if run.attempt and run.publication else None,
        "since": _since(records),
        "model_prefix": MODEL_PREFIX,
        "checks": [(c, *lay_out_tests(c)) for c in proof.comparisons] if proof else [],
        "diff": lay_out_diff(run.latest_patch, redactor),
        "timeline": lay_out_timeline(records.turns),
        "most_rows": MOST_ROWS,
    }


def _handoff(records: RunRecords, attempt: Attempt) -> Handoff:
    publication = records.run.publication
    withheld = publication.withheld if publication else None
    return build_handoff(attempt, records.approval, blocked=withheld)


def _since(records: RunRecords) -> str | None:
    """What has become of the run's pull request, where that outdates the handoff's next action."""
    run, thread = records.run, records.thread
    published = run.publication and run.publication.pull_number
    if run.state is not RunState.DONE or run.attempt is None or not published:
        return None
    if thread.published_run_id != run.id:
        return "A later run has taken over from this one."
    facts = []
    if thread.shown_tree not in (None, run.attempt.tree):
        facts.append("The branch has changed since this proof, which no longer applies to it.")
    if thread.pull_state != "open":
        facts.append(f"The pull request is {thread.pull_state}.")
    return " ".join(facts) or None
