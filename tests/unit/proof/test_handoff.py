"""The verdict's order, and the handoff for each way in which a run can end."""

from dataclasses import replace

import pytest

from workers.domain.approvals import Approval
from workers.domain.attempt import (
    Attempt,
    ChangedTest,
    ChangeKind,
    Explanation,
    FileChange,
    Finding,
    Outcome,
)
from workers.domain.handoff import CiResult, Handoff, build_handoff
from workers.domain.proof import Comparison, Counts, JudgeChange, Proof
from workers.domain.results import Check, CheckKind
from workers.domain.verdict import decide_verdict, explain_verdict, repeat_commands, verdict_of

CHECK = Check("test", "pytest", CheckKind.TEST)
FIXES = Comparison(CHECK, Counts(False, 1, 1), Counts(True, 2), per_test=True, fixed=("t::add",))
CHANGES = (
    FileChange("docs/résumé 日本.md", ChangeKind.RENAMED, 1, 1, old_path="docs/cv.md"),
    FileChange("tests/test_calc.py", ChangeKind.MODIFIED, 3, 0),
)


def proof(fails_here=None, **fields):
    return Proof("tree", (replace(FIXES, **fields),), fails_here=fails_here)


def attempt(**fields):
    return replace(Attempt(Outcome.PATCH, "base", "tree", changes=CHANGES, proof=proof()), **fields)


def unchanged(outcome, **fields):
    return build_handoff(attempt(outcome=outcome, changes=(), proof=None, **fields))


@pytest.mark.parametrize(
    ("given", "verdict"),
    [
        (proof(broken=("a",), overruled=("b",), after=Counts(True)), "failing"),
        (proof(still_failing=("a",)), "failing"),
        (proof(overruled=("b",), after=Counts(True, skipped=2)), "unverified"),
        (proof(after=Counts(False, timed_out=True)), "unverified"),
        (Proof("tree"), "unverified"),
        (proof(overruled=("b",)), "tests_changed"),
        (proof(removed=("b",)), "tests_changed"),
        (proof(), "proven"),
        (proof(check=Check("types", "mypy", CheckKind.TYPES)), "proven"),
        (proof(True, check=Check("lint", "ruff", CheckKind.LINT), started_run=True), "proven"),
        (proof(check=Check("lint", "ruff", CheckKind.LINT)), "no_regression"),
        (proof(True), "no_regression"),
        (proof(named_unsettled=("a",)), "no_regression"),
        (proof(rewritten=("calc.py",)), "no_regression"),
        (proof(False), "no_regression"),
        (proof(fixed=()), "no_regression"),
    ],
)
def test_the_first_matching_verdict_stands(given, verdict):
    assert decide_verdict(given) == verdict


def test_many_linters_that_pass_share_a_line_and_one_that_fails_keeps_its_own():
    def hook(name, ok):
        check = Check(name, f"pre-commit run {name}", CheckKind.LINT)
        return Comparison(check, Counts(True), Counts(ok), per_test=False)

    hooks = [hook(name, name != "c") for name in "abcde"]

    handoff = build_handoff(attempt(proof=Proof("tree", (FIXES, *hooks))))

    assert handoff.verified_evidence[2:] == (
        "c (`pre-commit run c`): failed with the patch; passed on the base",
        "4 linters passed with the patch: a, b, d, e",
    )


def test_a_proven_patch_is_handed_off_in_full():
    handoff = build_handoff(attempt())
    assert handoff.as_json() == {
        "currentState": [
            "proven: In the check `test`, 1 test failed without the fix and passed with it.",
            "The patch changes 2 files (+4 -1).",
        ],
        "changedFiles": ["docs/résumé 日本.md", "tests/test_calc.py"],
        "verifiedEvidence": [
            "Failed without the fix, passes with it: t::add",
            "test (`pytest`): 2 passed with the patch; 1 passed, 1 failed on the base",
        ],
        "notDone": [],
        "skippedChecks": [],
        "knownRisks": [],
        "nextAction": "Review the diff and approve it.",
        "approvalStatus": "ready_for_review",
    }
    assert Handoff.model_validate(handoff.as_json()) == handoff


def test_the_models_words_are_marked_and_are_never_evidence():
    claim = "All tests pass in other.py"
    explanation = Explanation(
        claim, claim, claim, (claim,), (claim,), claim, (Finding("a", 1, claim),)
    )
    handoff = build_handoff(attempt(proof=proof(broken=("t::double",)), explanation=explanation))
    assert handoff.approval_status == "draft"
    assert handoff.known_risks[0] == "Newly failing (test): t::double"
    facts = (*handoff.verified_evidence, *handoff.changed_files, *handoff.skipped_checks)
    assert claim not in "".join((*facts, handoff.next_action))
    lines = (*handoff.current_state, *handoff.not_done, *handoff.known_risks)
    assert [line[:7] for line in lines if claim in line] == ["Model: "] * 5


def test_an_empty_diff_claims_nothing():
    handoff = unchanged(Outcome.NO_CHANGE, explanation=Explanation("I fixed calc.py"))
    assert handoff.current_state == ("No file was changed.", "Model: I fixed calc.py")
    assert (handoff.changed_files, handoff.verified_evidence) == ((), ())
    assert handoff.approval_status == "draft"


def test_changes_to_the_judge_come_first():
    change = JudgeChange("tests/test_calc.py", "changes the test file", additive=True)
    given = replace(proof(overruled=("t::add",), flaky=("t::x",)), judge_changes=(change,))
    handoff = build_handoff(attempt(proof=given, risks=("Dependencies changed.",)))
    assert handoff.changed_files[0] == "tests/test_calc.py"
    assert handoff.known_risks[0] == "The patch changes the test file tests/test_calc.py"
    assert build_handoff(attempt(proof=replace(proof(), judge_changes=(change,)))).known_risks == ()
    both = replace(given, judge_changes=(replace(change, path="a.py"), change))
    assert "changes the test files a.py, " in build_handoff(attempt(proof=both)).known_risks[0]


def test_a_finding_that_the_tree_does_not_bear_out_is_marked():
    findings = (Finding("calc.py", 2, "wrong sign", confirmed=True), Finding("x.py", 9, "leak"))
    assert unchanged(Outcome.DIAGNOSIS, explanation=Explanation(findings=findings)).current_state[
        1:
    ] == (
        "Model: calc.py:2: wrong sign",
        "Model: x.py:9 (unconfirmed: no such file or line): leak",
    )


def test_a_failed_set_up_gives_its_mend():
    handoff = unchanged(Outcome.FAILED, reason="Set-up failed. Pin the version.")
    assert handoff.next_action == handoff.not_done[0] == "Set-up failed. Pin the version."
    assert handoff.skipped_checks == ("All checks: none was run on this tree.",)


def test_a_stopped_run_names_its_limit_and_keeps_its_evidence():
    handoff = build_handoff(attempt(outcome=Outcome.STOPPED, reason="limits.turns was reached."))
    assert handoff.not_done == ("limits.turns was reached.",)
    assert "t::add" in handoff.verified_evidence[0]
    assert "continue" in handoff.next_action


def test_a_question_is_the_next_action():
    handoff = unchanged(Outcome.NO_CHANGE, explanation=Explanation(question="Which locale?"))
    assert handoff.not_done == ("Model: Question: Which locale?",)
    assert handoff.next_action.startswith("Answer")


def test_weaker_kinds_of_proof_are_named():
    given = replace(proof(per_test=False, fixed=("test",)), sandboxed=False)
    handoff = build_handoff(attempt(proof=given, fixers=("ruff format .",)))
    assert "Made by `ruff format .`, with no model." in handoff.current_state
    assert "exit code alone" in handoff.known_risks[0]
    assert "without a sandbox" in handoff.known_risks[1]


@pytest.mark.parametrize(
    ("without_tests", "ci", "status"),
    [
        (("e2e: needs a browser",), None, "ready_for_review"),
        ((), None, "draft"),
        ((), CiResult(True), "ready_for_review"),
    ],
)
def test_only_skipped_tests_hold_a_draft_and_only_until_ci_passes(without_tests, ci, status):
    skipped = {"skipped_checks": ("e2e: needs a browser",), "skipped_without_tests": without_tests}
    handoff = build_handoff(attempt(proof=replace(proof(), **skipped)), ci=ci)
    assert handoff.approval_status == status
    why = "a draft because some tests did not run to their end (e2e: needs a browser), and"
    assert (why in handoff.current_state[-1]) == (status == "draft")


def test_an_error_is_quoted_and_not_a_frame_of_its_stack():
    report = "TypeError: no body\n    at createError (lib/json.js:1:2)\n"
    given = attempt(proof=proof(inconclusive=True, report=report))
    assert explain_verdict(given).endswith("It said: `TypeError: no body`")


def test_a_check_that_verifies_nothing_leaves_the_verdict_to_the_other_tests():
    mute = Comparison(CHECK, Counts(False), Counts(False), per_test=True, inconclusive=True)
    assert decide_verdict(Proof("tree", (mute,))) == "unverified"
    assert decide_verdict(Proof("tree", (mute, FIXES))) == "proven"


def test_a_fix_that_changes_a_test_leads_with_both_facts_and_gives_the_models_reason():
    given = proof(fixed=tuple("abcd"), added=tuple("abcd"), overruled=("e",), updated=("e",))
    explanation = Explanation(changed_tests=(ChangedTest("e", "It expected the bug."),))
    state = build_handoff(attempt(proof=given, explanation=explanation)).current_state
    assert state[0] == (
        "tests_changed: 4 new tests show the fix, failing without it. "
        "1 existing test now expects something else, and it fails without the fix."
    )
    assert state[-1] == "Model: Changed e: It expected the bug."


@pytest.mark.parametrize(("updated", "which"), [("a", "1 of them fails"), ("ab", "they fail")])
def test_it_says_how_many_changed_tests_need_the_fix(updated, which):
    given = attempt(proof=proof(fixed=(), overruled=("a", "b"), updated=tuple(updated)))
    assert explain_verdict(given) == (
        f"2 existing tests now expect something else, and {which} without the fix."
    )


def test_long_lists_say_how_many_more_there_are():
    line = build_handoff(attempt(proof=proof(broken=tuple(map(str, range(500)))))).known_risks[0]
    assert line.endswith("8, 9 and 490 more")


def test_an_approval_counts_only_for_its_tree():
    approval = Approval("tree", "maintainer", also_requester=True)
    approved = build_handoff(attempt(), approval)
    assert approved.approval_status == "approved_by_human"
    assert "Approved by maintainer, who also asked for the change." in approved.current_state

    stale = build_handoff(attempt(), approval, head_tree="other")
    assert (stale.approval_status, stale.verified_evidence) == ("draft", ())
    assert stale.current_state[0].startswith("unverified")

    again = build_handoff(attempt(), Approval("other", "maintainer"), head_tree="other")
    assert (again.approval_status, again.verified_evidence) == ("approved_by_human", ())


def test_a_proof_of_another_tree_shows_nothing():
    other = attempt(tree="other")
    assert verdict_of(other) == "unverified"
    assert explain_verdict(other) == "The checks were not run on this tree."
    assert (build_handoff(other).verified_evidence, repeat_commands(other)) == ((), ())


def test_the_repositorys_ci_and_the_publishers_obstacle_join_the_handoff():
    green = build_handoff(attempt(), ci=CiResult(True, ("build",)))
    assert green.verified_evidence[-1] == "The repository's CI passed: build"
    red = build_handoff(attempt(), ci=CiResult(False, ("build",)))
    assert (red.known_risks, red.approval_status) == (
        ("The repository's CI failed: build",),
        "draft",
    )
    held = build_handoff(attempt(), blocked="Not published.", state=("Waiting.",))
    assert (held.next_action, held.not_done, held.approval_status) == (
        "Not published.",
        ("Not published.",),
        "draft",
    )
    assert held.current_state[-1] == "Waiting."


def test_the_command_to_repeat_the_proof_starts_at_the_root():
    given = proof(check=replace(CHECK, folder="packages/my api"))
    assert repeat_commands(attempt(proof=given)) == ("(cd 'packages/my api' && pytest)",)


def test_tests_that_two_checks_run_are_named_once():
    again = replace(FIXES, check=replace(CHECK, name="test 2"))
    handoff = build_handoff(attempt(proof=Proof("tree", (FIXES, again))))
    assert [line.split()[0] for line in handoff.verified_evidence] == ["Failed", "test", "test"]


def test_counts_of_a_part_of_the_base_say_so():
    handoff = build_handoff(attempt(proof=proof(before=Counts(True, skipped=25, partial=True))))
    assert handoff.verified_evidence[-1] == (
        "test (`pytest`): 2 passed with the patch; "
        "only some tests were tried on the base: 25 skipped"
    )


def test_a_test_that_two_checks_run_is_counted_once():
    one = replace(FIXES, added=FIXES.fixed, overruled=("t::old",))
    both = Proof("tree", (one, replace(one, check=replace(CHECK, name="coverage"))))
    assert explain_verdict(attempt(proof=both)) == (
        "1 new test shows the fix, failing without it. 1 existing test now expects something else."
    )
