"""The verdict on a proof, and the reason for it in plain words."""

import re
import shlex
from collections.abc import Iterator

from workers.domain.attempt import Attempt
from workers.domain.proof import Comparison, Proof, Verdict
from workers.domain.results import CheckKind
from workers.domain.text import shortened
from workers.domain.wording import counted

_ERROR_LINE = re.compile(r"(?i)error|exception|cannot|not found|no such|fatal|panic")
_LONGEST_QUOTE = 300


def decide_verdict(proof: Proof) -> Verdict:
    return _decide(proof)[0]


def verdict_of(attempt: Attempt) -> Verdict:
    proof = proof_of(attempt)
    return decide_verdict(proof) if proof else Verdict.UNVERIFIED


def explain_verdict(attempt: Attempt) -> str:
    """Why this attempt has its verdict. It holds no test id and no model text."""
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
    """A patch may mend one thing and break another, so what its tests show is said too."""
    failure = _first_failure(proof)
    tests = (it for it in proof.comparisons if it.check.kind is CheckKind.TEST)
    if failure is None or any(it.still_failing for it in tests):
        return failure
    updated = (it for it in proof.comparisons if it.updated)
    changes = (change for it in updated for change in _changes_to_tests(it))
    return " ".join([failure, *_what_shows_the_fix(proof), *dict.fromkeys(changes)])


def _first_failure(proof: Proof) -> str | None:
    for comparison in proof.comparisons:
        name = comparison.check.name
        if comparison.broken and comparison.after.timed_out:
            return f"With the patch, the check `{name}` no longer finishes in time."
        if comparison.broken:
            return f"With the patch, the check `{name}` has failures that the base does not have."
        if comparison.still_failing and not comparison.started_run:
            tests = counted(len(comparison.still_failing), "test")
            return f"In the check `{name}`, {tests} that the task names did not pass."
        if comparison.still_failing:
            return f"The check `{name}`, which started this run, still fails."
    return None


def _why_unverified(proof: Proof) -> str | None:
    if proof.unavailable:
        return f"The checks could not run: {proof.unavailable.rstrip('.')}."
    if not proof.comparisons:
        return "No check was run."
    # Beside tests that did run, a check that verifies nothing counts as one that was skipped.
    telling = [it for it in proof.comparisons if not it.inconclusive]
    has_tests = any(it.check.kind is CheckKind.TEST for it in telling)
    for comparison in telling if has_tests else proof.comparisons:
        name, is_test = comparison.check.name, comparison.check.kind is CheckKind.TEST
        if comparison.after.timed_out and is_test:
            return f"The check `{name}` does not finish in time, with or without the patch."
        if comparison.ran_no_test:
            return f"The check `{name}` ran no test: {_why_no_test(comparison)}"
        if comparison.inconclusive and (is_test or not telling):
            return (
                f"The check `{name}` fails with and without the patch and names no test, "
                f"so it verifies nothing{_quoted_error(comparison)}"
            )
    if proof.syntax_errors:
        return f"The patch breaks the syntax of {proof.syntax_errors[0].rstrip('.')}."
    return None


def _why_no_test(comparison: Comparison) -> str:
    after = comparison.after
    if after.unloadable:
        return f"the tests could not be loaded{_quoted_error(comparison)}"
    if after.skipped:
        return "every test was skipped."
    if after.ok or not _ERROR_LINE.search(comparison.report):
        return f"none was collected{'.' if after.ok else _quoted_error(comparison)}"
    return f"the runner stopped before any{_quoted_error(comparison)}"


def _quoted_error(comparison: Comparison) -> str:
    """Ends a sentence, with the last line of the output that tells of an error if there is one."""
    lines = [line.strip() for line in comparison.report.splitlines() if line.strip()]
    # A frame of a JavaScript stack may name a function that makes errors.
    told = [line for line in lines if not line.startswith("at ")]
    errors = [line for line in told if _ERROR_LINE.search(line)] or lines
    if not errors:
        return "."
    return f". It said: `{shortened(errors[-1], _LONGEST_QUOTE).replace('`', chr(39))}`"


def _why_tests_changed(proof: Proof) -> str | None:
    """What shows the fix comes first, since a right fix often changes what a test expects."""
    changes = [it for comparison in proof.comparisons for it in _changes_to_tests(comparison)]
    return " ".join([*_what_shows_the_fix(proof), *dict.fromkeys(changes)]) if changes else None


def _what_shows_the_fix(proof: Proof) -> Iterator[str]:
    by_test = [it for it in proof.comparisons if it.per_test and it.fixed != (it.check.name,)]
    # Several checks may run the same tests.
    fixed = len({(it.check.folder, test) for it in by_test for test in it.fixed})
    added = len({(it.check.folder, t) for it in by_test for t in it.fixed if t in it.added})
    if fixed:
        tests = counted(fixed, "new test" if added == fixed else "test")
        yield f"{tests} {'shows' if fixed == 1 else 'show'} the fix, failing without it."
    elif any(it.unloadable_before for it in by_test):
        some = "new or changed" if any(it.overruled for it in by_test) else "new"
        yield f"The {some} tests cannot be loaded without the patch."
    for comparison in proof.comparisons:
        if comparison.fixed and comparison not in by_test:
            yield f"The check `{comparison.check.name}` fails without the fix and passes with it."


def _changes_to_tests(comparison: Comparison) -> Iterator[str]:
    name, overruled = comparison.check.name, comparison.overruled
    if overruled and (not comparison.per_test or name in overruled):
        also = ", and with the patch's it fails without the fix" if comparison.updated else ""
        yield f"With the base's tests and settings, the check `{name}` fails on this source{also}."
    elif overruled:
        yield from _changes_to_single_tests(comparison)
    if comparison.dropped:
        yield f"The patch takes the check `{name}` out of the repository's commands."
    if comparison.removed:
        tests = counted(len(comparison.removed), "test")
        yield f"The patch removes or skips {tests} of the check `{name}`."


def _changes_to_single_tests(comparison: Comparison) -> Iterator[str]:
    files = comparison.overruled_files
    if changed := len(comparison.overruled) - files:
        is_one, updated = changed == 1, len(comparison.updated)
        some = "they" if updated == changed else f"{updated} of them"
        which = "it fails" if is_one else f"{some} {'fails' if updated == 1 else 'fail'}"
        also = f", and {which} without the fix" if updated else ""
        tests = counted(changed, "existing test")
        yield f"{tests} now {'expects' if is_one else 'expect'} something else{also}."
    if files:
        yield f"Left as on the base, {counted(files, 'test file')} would no longer load."


def _why_proven(proof: Proof) -> str | None:
    if _may_be_partial(proof) or any(
        it.rewritten or it.named_unsettled for it in proof.comparisons
    ):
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
        proof.fails_here is None
        and any(comparison.unmended for comparison in proof.comparisons)
        and any(comparison.fixed or comparison.fixed_in_part for comparison in proof.comparisons)
    )


def _can_prove(comparison: Comparison, proof: Proof) -> bool:
    if proof.fails_here is None:
        return comparison.check.kind in (CheckKind.TEST, CheckKind.TYPES)
    return proof.fails_here and comparison.started_run


def _why_not_shown(proof: Proof) -> str:
    if proof.fails_here is False:
        return "the failure that started this run did not occur here, so nothing shows a fix"
    if _may_be_partial(proof):
        reach = "may depend on" if any(it.reach_unknown for it in proof.comparisons) else "run"
        return f"the fix may be partial, as tests that {reach} the changed code still fail"
    if any(comparison.named_unsettled for comparison in proof.comparisons):
        return "a test that the task names is skipped or flaky, so nothing shows that it passes"
    if any(comparison.rewritten for comparison in proof.comparisons):
        return "a step before the tests rewrites tracked code, so they did not run on this tree"
    if any(comparison.loading for comparison in proof.comparisons):
        return "no test shows a fix of the source; tests that could not be loaded now pass"
    if any(comparison.text_only for comparison in proof.comparisons):
        return "the new tests only look at files and do not run the changed code"
    if any(comparison.unloadable_before for comparison in proof.comparisons):
        return "the new tests cannot be loaded on the base, so they do not show a fix"
    if any(comparison.passing_before for comparison in proof.comparisons):
        return "the new tests already pass before the fix"
    return "no test fails without the patch and passes with it"
