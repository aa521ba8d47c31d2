"""The verdict on a proof, and what it means in one sentence."""

import shlex

from workers.domain.attempt import Attempt
from workers.domain.proof import Comparison, Proof, Tally, Verdict
from workers.domain.results import CheckKind
from workers.domain.wording import counted


def decide_verdict(proof: Proof) -> Verdict:
    return _decide(proof)[0]


def verdict_of(attempt: Attempt) -> Verdict:
    proof = proof_of(attempt)
    return decide_verdict(proof) if proof else Verdict.UNVERIFIED


def explain_verdict(attempt: Attempt) -> str:
    """One sentence on why this attempt has its verdict. It holds no test id and no model text."""
    proof = proof_of(attempt)
    return _decide(proof)[1] if proof else "The checks were not run on this tree."


def proof_of(attempt: Attempt) -> Proof | None:
    """The attempt's proof, unless it is about another tree."""
    return attempt.proof if attempt.proof and attempt.proof.tree == attempt.tree else None


def repeat_commands(attempt: Attempt) -> tuple[str, ...]:
    """Shell commands that repeat the proof's checks from the repository's root."""
    proof = proof_of(attempt)
    checks = [comparison.check for comparison in proof.comparisons] if proof else []
    return tuple(
        check.command
        if check.folder == "."
        else f"(cd {shlex.quote(check.folder)} && {check.command})"
        for check in checks
    )


def _decide(proof: Proof) -> tuple[Verdict, str]:
    for verdict, find_reason in (
        (Verdict.FAILING, _why_failing),
        (Verdict.UNVERIFIED, _why_unverified),
        (Verdict.TESTS_CHANGED, _why_tests_changed),
        (Verdict.PROVEN, _why_proven),
    ):
        if reason := find_reason(proof):
            return verdict, reason
    return Verdict.NO_REGRESSION, f"Nothing got worse, but {_why_not_shown(proof)}."


def _why_failing(proof: Proof) -> str | None:
    for comparison in proof.comparisons:
        name = comparison.check.name
        if comparison.broken and comparison.after.timed_out:
            return f"With the patch, the check `{name}` no longer finishes in time."
        if comparison.broken:
            return f"With the patch, the check `{name}` has failures that the base does not have."
        if comparison.still_failing:
            return f"The check `{name}`, which started this run, still fails."
    return None


def _why_unverified(proof: Proof) -> str | None:
    if proof.unavailable:
        return f"The checks could not run: {proof.unavailable.rstrip('.')}."
    if not proof.comparisons:
        return "No check was run."
    for comparison in proof.comparisons:
        name = comparison.check.name
        if comparison.after.timed_out and comparison.check.kind is CheckKind.TEST:
            return f"The check `{name}` does not finish in time, with or without the patch."
        if comparison.ran_no_test:
            return f"The check `{name}` ran no test: {_why_no_test(comparison.after)}."
    return None


def _why_no_test(tally: Tally) -> str:
    if tally.unloadable:
        return "the tests could not be loaded"
    return "every test was skipped" if tally.skipped else "none was collected"


def _why_tests_changed(proof: Proof) -> str | None:
    for comparison in proof.comparisons:
        name = comparison.check.name
        if comparison.overruled:
            return (
                f"The patch changes what the check `{name}` accepts: "
                "judged as on the base, the patched source fails."
            )
        if comparison.dropped:
            return f"The patch takes the check `{name}` out of the repository's commands."
        if comparison.removed:
            tests = counted(len(comparison.removed), "test")
            return f"The patch removes or skips {tests} of the check `{name}`."
    return None


def _why_proven(proof: Proof) -> str | None:
    if _may_be_partial(proof):
        return None
    for comparison in proof.comparisons:
        if comparison.fixed and _can_prove(comparison, proof):
            subject = f"check `{comparison.check.name}`"
            if not comparison.per_test or comparison.fixed == (comparison.check.name,):
                return f"The {subject} fails without the fix and passes with it."
            tests = counted(len(comparison.fixed), "test")
            return f"In the {subject}, {tests} failed without the fix and passed with it."
    return None


def _may_be_partial(proof: Proof) -> bool:
    return (
        proof.reproduced is None
        and any(comparison.unmended for comparison in proof.comparisons)
        and any(comparison.fixed or comparison.fixed_in_part for comparison in proof.comparisons)
    )


def _can_prove(comparison: Comparison, proof: Proof) -> bool:
    if proof.reproduced is None:
        return comparison.check.kind in (CheckKind.TEST, CheckKind.TYPES)
    return proof.reproduced and comparison.started_run


def _why_not_shown(proof: Proof) -> str:
    if proof.reproduced is False:
        return "the failure that started this run did not reproduce, so nothing shows a fix"
    if _may_be_partial(proof):
        return "the fix may be partial, as tests that run the changed code still fail"
    if any(comparison.text_only for comparison in proof.comparisons):
        return "the new tests only look at files and do not run the changed code"
    if any(comparison.unloadable_before for comparison in proof.comparisons):
        return "the new tests cannot be loaded on the base, so they do not show a fix"
    if any(comparison.passing_before for comparison in proof.comparisons):
        return "the new tests already pass before the fix"
    return "no test fails without the patch and passes with it"
