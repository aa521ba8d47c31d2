"""Which runs the prover makes, and what it does when they cannot start, finish or agree."""

from dataclasses import replace

import pytest

from tests.support.proofs import (
    ADD_FAILS,
    BUGGY,
    FIXED,
    GREEN,
    RED,
    TEST_ADD,
    TEST_DOUBLE,
    Case,
    Project,
    method,
    prove,
    suite,
)
from tests.support.workers import make_worker
from workers.checks.environment import Environment
from workers.domain.results import Status
from workers.domain.task import Failure
from workers.proof.durations import Durations
from workers.proof.feedback import explain_to_model

HANGING = BUGGY.replace("return a - b", "__import__('time').sleep(600)")
SHORT_LIMIT = {"check_seconds": 3}


def own_cache(tmp_path, project):
    return Case(tmp_path, project, replace(make_worker(tmp_path), cache=tmp_path / "cache"))


@pytest.fixture
def passes_when_repeated(monkeypatch):
    """Makes `test_add` pass from the second run of each tree on."""
    seen = set()
    run_check = Environment.run_check

    async def varying(self, check, tree, only=(), **options):
        if options["listing"]:
            return await run_check(self, check, tree, only, **options)
        repeated = tree in seen
        seen.add(tree)
        result = await run_check(self, check, tree, only, **options)
        passing = {test: Status.PASSED for test in result.tests if test.endswith("test_add")}
        return replace(result, tests={**result.tests, **passing}) if repeated else result

    monkeypatch.setattr(Environment, "run_check", varying)


@pytest.mark.usefixtures("passes_when_repeated")
def test_a_test_that_varies_on_the_base_counts_for_nothing(tmp_path):
    proved = own_cache(tmp_path, RED).prove({"calc.py": FIXED})
    assert proved.verdict == "no_regression"
    assert "test_add" in proved.check.flaky[0]
    assert proved.handoff.known_risks[0].startswith("Flaky")


@pytest.mark.usefixtures("passes_when_repeated")
def test_a_failure_that_passes_when_repeated_does_not_occur_here(tmp_path):
    assert own_cache(tmp_path, RED).recheck(ADD_FAILS) == ()


def test_a_failure_that_does_not_occur_here_is_never_proven(tmp_path):
    failure = Failure("test", "boom", "f", tests=("test_calc.Calc.test_double",))
    proved = prove(tmp_path, RED, {"calc.py": FIXED}, failure)
    assert (proved.verdict, proved.proof.fails_here) == ("no_regression", False)
    assert "did not occur here" in proved.handoff.current_state[0]


def test_a_rechecked_failure_gives_the_failing_results(tmp_path):
    (result,) = Case(tmp_path, RED).recheck(ADD_FAILS)
    assert "-1 != 5" in result.command.output


def test_a_missing_runner_is_no_red_test(tmp_path):
    case = Case(tmp_path, RED.having({}, checks={"test": "no-such-runner"}))
    proved = case.prove({"calc.py": FIXED})
    assert (proved.verdict, proved.handoff.verified_evidence) == ("unverified", ())
    assert explain_to_model(proved.proof) is None


def test_a_dependency_that_is_missing_on_the_base_is_no_red_test(tmp_path):
    project = RED.having({"calc.py": f"import absent\n{FIXED}"})
    assert prove(tmp_path, project, {"absent.py": ""}).verdict == "no_regression"


def test_a_check_that_cannot_start_is_listed_as_skipped(tmp_path):
    project = RED.having({}, checks={"test": "python -m unittest", "lint": "no-such-linter"})
    proved = prove(tmp_path, project, {"calc.py": FIXED})
    assert (proved.verdict, proved.handoff.approval_status) == ("proven", "ready_for_review")
    assert proved.handoff.skipped_checks[0].startswith("lint: could not run")


def test_a_package_under_src_is_imported_from_the_tree_under_test(tmp_path):
    manifest = '[project]\nname = "calc"\nversion = "1"\n[dependency-groups]\ndev = ["pytest"]\n'
    files = {"pyproject.toml": manifest, "src/calc/__init__.py": BUGGY}
    project = Project(files | {"tests/test_calc.py": suite(TEST_ADD)}, {})
    proved = prove(tmp_path, project, {"src/calc/__init__.py": FIXED})
    assert proved.verdict == "proven"
    assert proved.check.fixed == ("tests/test_calc.py::Calc::test_add",)


def test_the_model_is_told_what_it_broke_in_the_runners_words(tmp_path):
    proved = prove(tmp_path, GREEN, {"calc.py": BUGGY.replace("2 * a", "a")})
    told = explain_to_model(proved.proof)
    assert proved.check.broken[0] in told
    assert proved.check.broken[0] in proved.handoff.known_risks[0]
    assert "4 != 8" in told


def test_a_check_that_no_longer_finishes_is_failing(tmp_path):
    proved = prove(tmp_path, RED.having({}, limits=SHORT_LIMIT), {"calc.py": HANGING})
    assert proved.verdict == "failing"
    assert "no longer finishes" in explain_to_model(proved.proof)


def test_a_suite_over_the_limit_runs_the_related_tests_and_lists_the_rest(tmp_path):
    slow = suite(method("test_slow", "__import__('time').sleep(600)"), TEST_DOUBLE)
    project = RED.having({"test_slow.py": slow}, limits=SHORT_LIMIT)
    failure = replace(ADD_FAILS, files=("test_calc.py",))
    case = own_cache(tmp_path, project)
    proved = case.prove({"calc.py": FIXED}, failure)
    assert (proved.verdict, proved.handoff.approval_status) == ("proven", "draft")
    assert not Durations(case.worker.cache).recall(proved.check.check).finished
    assert case.prove({"calc.py": FIXED}, failure).handoff == proved.handoff
    assert proved.handoff.skipped_checks == ("test: over the time limit, so only 2 of 4 tests ran",)


def test_a_hang_on_the_base_that_the_patch_ends_is_proven(tmp_path):
    project = RED.having({"calc.py": HANGING}, limits=SHORT_LIMIT)
    proved = prove(tmp_path, project, {"calc.py": FIXED})
    assert (proved.verdict, proved.handoff.skipped_checks) == ("proven", ())
    assert proved.check.fixed == ("test_calc.Calc.test_add",)


def test_a_new_test_that_hangs_without_the_fix_does_not_use_the_whole_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("workers.proof.final_run._QUICK_SUITE_SECONDS", 600)
    monkeypatch.setattr("workers.proof.side_runs._HANG_SECONDS", 1.5)
    project = GREEN.having({"calc.py": BUGGY.replace("a - b", "__import__('time').sleep(60) or 5")})
    proved = prove(tmp_path, project, RED.files | {"calc.py": FIXED})
    assert (proved.verdict, proved.check.fixed) == ("proven", ("test_calc.Calc.test_add",))


def test_a_hang_on_the_base_of_a_quick_suite_hides_no_regression(tmp_path, monkeypatch):
    monkeypatch.setattr("workers.proof.final_run._QUICK_SUITE_SECONDS", 600)
    monkeypatch.setattr("workers.proof.side_runs._HANG_SECONDS", 1.5)
    patch = {"calc.py": FIXED.replace("2 * a", "3 * a")}
    project = GREEN.having({"calc.py": HANGING, "test_a.py": suite(TEST_ADD)})
    assert prove(tmp_path, project, patch).check.broken == ("test_calc.Calc.test_double",)


def test_a_hang_that_only_turns_into_a_failure_is_not_proven(tmp_path):
    project = RED.having({"calc.py": HANGING}, limits=SHORT_LIMIT)
    assert prove(tmp_path, project, {"calc.py": BUGGY}).verdict == "no_regression"
