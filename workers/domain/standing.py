"""Decides what reviews and CI allow: who has approved a tree, and whether it may be merged."""

from collections.abc import Sequence
from dataclasses import dataclass

from workers.domain.approvals import Approval


@dataclass(frozen=True)
class Vote:
    """A maintainer's latest review that approves or asks for changes, as GitHub has it now."""

    review_id: int
    reviewer: str
    approves: bool
    # The tree that the approval was given for, as recorded then.
    tree: str | None
    submitted_at: float

    @property
    def order(self) -> tuple[float, int]:
        """A review gets its id when it is begun, which may be long before it is submitted."""
        return self.submitted_at, self.review_id


@dataclass(frozen=True)
class MergeFacts:
    by_requester_allowed: bool
    # None while CI has not finished or reported.
    ci_passed: bool | None
    proof_fails: bool
    contains_base: bool
    run_is_live: bool


def decide_approval(votes: Sequence[Vote], tree: str, requesters: set[str]) -> Approval | None:
    """The approval of exactly this tree, unless a maintainer has asked for changes since."""
    last_objection = max((vote.order for vote in votes if not vote.approves), default=(0, 0))
    approvals = [
        Approval(tree, vote.reviewer, also_requester=vote.reviewer in requesters)
        for vote in votes
        if vote.approves and vote.tree == tree and vote.order > last_objection
    ]
    return min(approvals, key=lambda approval: approval.also_requester, default=None)


def decide_merge_obstacle(
    approval: Approval, votes: Sequence[Vote], facts: MergeFacts
) -> str | None:
    """Why an approved pull request is not merged yet; None if it may be."""
    objectors = [vote.reviewer for vote in votes if not vote.approves]
    obstacles = (
        (objectors, f"{', '.join(objectors)} asked for changes"),
        (
            approval.also_requester and not facts.by_requester_allowed,
            "it needs the approval of a maintainer who did not ask for it",
        ),
        (facts.run_is_live, "a run is still working on it"),
        (facts.proof_fails, "the verdict is `failing`"),
        (not facts.contains_base, "the base has moved; `/drafthand verify` brings it in"),
        (facts.ci_passed is False, "CI is failing"),
        (facts.ci_passed is None, "CI has not reported success"),
    )
    return next((reason for applies, reason in obstacles if applies), None)
