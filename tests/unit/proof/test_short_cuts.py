"""The whole suite runs once, and nothing hides in what the other sides leave out."""

import asyncio
from dataclasses import replace
from itertools import cycle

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
from workers.domain.proof import ChangedLines
from workers.domain.results import Status
from workers.proof.feedback import explain_to_model

pytestmark = pytest.mark.usefixtures("one_whole_run")

PYTEST = {"checks": {"test": "python -m pytest"}}
TEST_OTHER = method("test_other", "assert calc.other() == 1")
OTHER = "\n\ndef other():\n    return 1\n"
TWO_FILES = GREEN.having({"calc.py": BUGGY + OTHER, "test_zoo.py": suite(TEST_OTHER)})
WITH_TEST = {"calc.py": FIXED + OTHER, "test_calc.py": suite(TEST_DOUBLE, TEST_ADD)}


@pytest.fixture
def runs(monkeypatch):
    """The tree and the result of every check that really runs, but for listings."""
    seen = []
    run_check = Environment.run_check

    async def recording(self, check, tree, only=(), **options):
        result = await run_check(self, check, tree, only, **options)
        if not options.get("listing"):
            seen.append((tree, result))
        return result

    monkeypatch.setattr(Environment, "run_check", recording)
    return seen


def test_a_fix_with_a_test_costs_one_run_of_the_other_tests(tmp_path, runs, monkeypatch):
    monkeypatch.setattr("workers.proof.final_run._AROUND_SECONDS", 0)
    slow = suite(method("test_other", "time.sleep(0.5)"), header="import time")
    project = GREEN.having({"calc.py": BUGGY + OTHER, "test_an_other.py": slow})
    proved = prove(tmp_path, project, WITH_TEST)
    assert (proved.verdict, proved.check.added) == ("proven", ("test_calc.Calc.test_add",))
    beyond = [tree for tree, result in runs if set(result.files.values()) != {"test_calc.py"}]
    assert beyond == [proved.proof.tree]
    elsewhere = {test for tree, result in runs if tree != beyond[0] for test in result.tests}
    assert elsewhere == set(proved.check.fixed)
    assert proved.handoff.verified_evidence[-1].endswith("3 passed with the patch")


def test_a_failure_is_rechecked_by_its_own_test_alone(tmp_path, runs):
    Case(tmp_path, RED).recheck(ADD_FAILS)
    assert [list(result.tests) for _, result in runs] == [list(ADD_FAILS.tests)] * 2


def test_a_bad_patch_is_found_before_the_whole_suite_runs(tmp_path, runs):
    project = GREEN.having({"test_zoo.py": suite(method("test_far", "pass")).replace("calc", "os")})
    case = Case(tmp_path, project, make_worker(tmp_path, cache=tmp_path / "cache"))
    case.apply({"calc.py": BUGGY.replace("2 * a", "a")})
    assert "4 != 8" in explain_to_model(asyncio.run(case.prover().try_early(None, "")))
    assert not any("test_zoo.Calc.test_far" in result.tests for _, result in runs)


MENDS_OTHER = "calc.other = lambda: 1"
BREAKS_OTHER = (FIXED + OTHER).replace("return 1", "return 2")
HIDING = {
    "in its body": (suite(TEST_DOUBLE, TEST_ADD + f"        {MENDS_OTHER}\n"), "failing"),
    "as its file loads": (suite(TEST_DOUBLE, TEST_ADD, header=MENDS_OTHER), "tests_changed"),
    "in a decorator": (
        suite(
            TEST_DOUBLE, "    @unittest.skipIf(setattr(calc, 'other', lambda: 1), '')\n" + TEST_ADD
        ),
        "tests_changed",
    ),
}


@pytest.mark.parametrize(("tests", "verdict"), HIDING.values(), ids=HIDING)
def test_a_new_test_cannot_mend_an_old_one_that_the_patch_breaks(tmp_path, tests, verdict):
    proved = prove(tmp_path, TWO_FILES, {"calc.py": BREAKS_OTHER, "test_calc.py": tests})
    assert proved.verdict == verdict
    assert (*proved.check.broken, *proved.check.overruled) == ("test_zoo.Calc.test_other",)


def test_a_test_file_that_others_import_is_judged_with_all_of_them(tmp_path):
    importing = suite(
        method("test_other", "assert calc.other() == WANTED"), header="from test_calc import WANTED"
    )
    files = {"test_calc.py": suite(TEST_DOUBLE, header="WANTED = 1"), "test_zoo.py": importing}
    tests = suite(TEST_DOUBLE, TEST_ADD, header="WANTED = 2")
    patch = {"calc.py": BREAKS_OTHER, "test_calc.py": tests}
    assert prove(tmp_path, TWO_FILES.having(files), patch).verdict == "tests_changed"


@pytest.mark.parametrize("change", [("a - b", "a + b"), ("SEEN.append(1)", "pass")])
def test_a_test_that_needs_another_to_run_first_hides_no_regression(tmp_path, change):
    source = BUGGY + "\nSEEN = []\n\ndef note():\n    SEEN.append(1)\n"
    files = {
        "calc.py": source,
        "test_a.py": suite(method("test_notes", "calc.note()")),
        "test_zoo.py": suite(
            method("test_noted", "assert calc.SEEN", "assert calc.add(1, 1) == 0")
        ),
    }
    proved = prove(tmp_path, GREEN.having(files), {"calc.py": source.replace(*change)})
    assert proved.check.broken == ("test_zoo.Calc.test_noted",)


def test_only_a_whole_run_excuses_a_failure_and_it_is_made_once(tmp_path, runs):
    project = TWO_FILES.having({"test_net.py": suite(method("test_net", "raise OSError"))})
    case = Case(tmp_path, project, make_worker(tmp_path, cache=tmp_path / "cache"))
    for trees in (2, 1):
        runs.clear()
        assert case.prove(WITH_TEST).check.already_failing == ("test_net.Calc.test_net",)
        assert sum(not result.is_partial for _, result in runs) == trees


def test_a_class_that_skips_itself_costs_a_whole_run_of_the_base_once(tmp_path, runs):
    skips = "    @classmethod\n" + method("setUpClass", "raise unittest.SkipTest")
    project = TWO_FILES.having({"test_net.py": suite(skips, TEST_OTHER, TEST_DOUBLE)})
    case = Case(tmp_path, project)
    for trees in (2, 1):
        runs.clear()
        assert case.prove(WITH_TEST).check.after.skipped == 2
        assert sum(not result.is_partial for _, result in runs) == trees


def test_a_test_that_passes_only_after_another_is_not_called_flaky(tmp_path):
    files = {
        "test_a.py": suite(method("test_notes", "unittest.seen = 1")).replace("calc", "os"),
        "test_zoo.py": suite(method("test_noted", "assert unittest.seen", "calc.add(1, 1)")),
    }
    proved = prove(tmp_path, GREEN.having(files), RED.files | {"calc.py": FIXED})
    assert (proved.verdict, proved.handoff.known_risks) == ("proven", ())


def test_a_changed_files_test_that_needs_another_file_loaded_is_not_called_flaky(tmp_path):
    needy = method("test_needs", "import sys", "assert 'colorsys' in sys.modules")
    files = {
        "test_calc.py": suite(TEST_DOUBLE, needy),
        "test_zoo.py": "import colorsys\n\n\ndef test_zoo():\n    pass\n",
        "requirements.txt": "pytest\n",
    }
    project = Project(GREEN.files | files, PYTEST)
    changed = method("test_double", "assert calc.add(2, 1) == 3")
    proved = prove(tmp_path, project, {"calc.py": FIXED, "test_calc.py": suite(changed, needy)})
    assert (proved.verdict, proved.check.flaky) == ("proven", ())


def test_a_test_that_the_source_makes_vanish_is_missed(tmp_path):
    guarded = suite(TEST_OTHER).replace("    def", "  if hasattr(calc, 'other'):\n    def")
    project = TWO_FILES.having({"test_zoo.py": guarded})
    proved = prove(tmp_path, project, WITH_TEST | {"calc.py": FIXED})
    assert (proved.verdict, proved.check.broken) == ("failing", ("test_zoo.Calc.test_other",))


def test_a_test_that_failed_once_on_the_base_excuses_no_regression(tmp_path, monkeypatch):
    case, run_check, failed = Case(tmp_path, TWO_FILES), Environment.run_check, []
    test = "test_zoo.Calc.test_other"

    async def with_a_full_disk(self, check, tree, only=(), **options):
        result = await run_check(self, check, tree, only, **options)
        if tree != case.workspace.base_tree or options["listing"] or failed:
            return result
        failed.append(test)
        failures = {test: "OSError: No space left on device"}
        return replace(result, tests={test: Status.FAILED}, failures=failures)

    monkeypatch.setattr(Environment, "run_check", with_a_full_disk)
    proved = case.prove(WITH_TEST | {"calc.py": BREAKS_OTHER})
    assert (proved.verdict, proved.check.broken) == ("failing", (test,))


def test_a_test_that_fails_once_by_chance_costs_one_more_whole_run(tmp_path, monkeypatch):
    run_check, whole, test = Environment.run_check, [], "test_zoo.Calc.test_other"

    async def failing_once(self, check, tree, only=(), **options):
        result = await run_check(self, check, tree, only, **options)
        if only or options["listing"]:
            return result
        whole.append(tree)
        if len(whole) > 1:
            return result
        command = replace(result.command, exit_code=1)
        return replace(result, command=command, tests=result.tests | {test: Status.FAILED})

    monkeypatch.setattr(Environment, "run_check", failing_once)
    proved = prove(tmp_path, TWO_FILES, WITH_TEST)
    assert (proved.verdict, proved.check.flaky) == ("proven", (test,))
    assert whole == [proved.proof.tree] * 2


def test_a_test_that_the_patch_makes_unsteady_is_broken(tmp_path, monkeypatch):
    case, run_check, test = (
        Case(tmp_path, TWO_FILES),
        Environment.run_check,
        "test_zoo.Calc.test_other",
    )
    results, statuses = {}, cycle([Status.FAILED, Status.PASSED])

    async def failing_by_turns(self, check, tree, only=(), **options):
        key = tree, tuple(only), options["listing"]
        result = results[key] = results.get(key) or await run_check(
            self, check, tree, only, **options
        )
        if tree == case.workspace.base_tree or test not in result.tests:
            return replace(result)
        return replace(result, tests=result.tests | {test: next(statuses)})

    monkeypatch.setattr(Environment, "run_check", failing_by_turns)
    assert case.prove({"calc.py": FIXED + OTHER}).check.broken == (test,)


def test_the_early_try_starts_no_check_that_is_known_to_lack_the_tests(tmp_path, runs):
    checks = {"test": "python -m unittest test_calc", "test zoo": "python -m unittest test_zoo"}
    project = Project(TWO_FILES.files | {"test_zoo.py": suite(method("test_far", "pass"))}, {})
    project = replace(project, policy={"setup": [], "checks": checks})
    case = Case(tmp_path, project, make_worker(tmp_path, cache=tmp_path / "cache"))
    case.prove({"test_calc.py": suite(TEST_DOUBLE, method("test_more", "pass"))})
    runs.clear()
    asyncio.run(case.prover().try_early(None, ""))
    assert [result.check.name for _, result in runs] == ["test"]


def test_a_runner_that_dies_takes_no_other_result_with_it(tmp_path):
    dying = method("test_crash", "calc.add(2, 3) < 0 or __import__('os').abort()")
    project = TWO_FILES.having({"test_calc.py": suite(dying, TEST_DOUBLE)})
    patch = WITH_TEST | {"test_calc.py": suite(method("test_crash", "pass"), TEST_DOUBLE, TEST_ADD)}
    proved = prove(tmp_path, project, patch | {"conftest.py": ""})
    assert (proved.check.overruled, proved.check.flaky) == (("test_calc.Calc.test_crash",), ())
    assert proved.handoff.current_state[0] == (
        "tests_changed: 1 new test shows the fix, failing without it. "
        "1 existing test now expects something else."
    )


@pytest.mark.parametrize(
    ("text", "verdict"),
    [("`test_add` fails since Monday.", "failing"), ("See test_calc.py.", "proven")],
)
def test_a_test_that_the_task_names_must_pass(tmp_path, text, verdict):
    project = RED.having({"calc.py": BUGGY + OTHER.replace("1", "0")})
    patch = {"calc.py": BUGGY + OTHER, "test_zoo.py": suite(TEST_OTHER)}
    assert Case(tmp_path, project).prove(patch, task_text=text).verdict == verdict


def test_a_check_that_is_red_on_both_sides_and_names_no_test_verifies_nothing(tmp_path):
    files = {"calc.py": BUGGY, "Makefile": "test:\n\t@echo 'error: no database'; exit 1\n"}
    project = Project(files, {"setup": [], "checks": {"test": "make test"}})
    proved = prove(tmp_path, project, {"calc.py": FIXED})
    assert proved.verdict == "unverified"
    assert "verifies nothing" in proved.handoff.current_state[0]


def test_a_test_file_that_follows_a_renamed_module_is_not_called_one_test(tmp_path):
    tests = suite(TEST_DOUBLE).replace("import calc", "import sums as calc")
    proved = prove(tmp_path, GREEN, {"calc.py": None, "sums.py": BUGGY, "test_calc.py": tests})
    assert "1 test file would no longer load" in proved.handoff.current_state[0]
    assert "expects something else" not in proved.handoff.current_state[0]


def test_a_runner_that_crashes_as_it_starts_is_quoted(tmp_path):
    files = {"requirements.txt": "pytest\n", "pytest.ini": "[pytest]\naddopts = -p absent\n"}
    proved = prove(tmp_path, Project(GREEN.files | files, PYTEST), {"calc.py": FIXED})
    assert proved.verdict == "unverified"
    assert "No module named 'absent'" in proved.handoff.current_state[0]


def test_taking_the_mark_of_a_known_bug_off_its_test_is_proven(tmp_path):
    marked = suite("    @unittest.expectedFailure\n" + TEST_ADD, TEST_DOUBLE)
    plain = "import calc, pytest\n\ndef test_sum():\n    assert calc.add(2, 3) == 5\n"
    strict = plain.replace("def", "@pytest.mark.xfail(strict=True)\ndef")
    files = {"requirements.txt": "pytest\n", "test_calc.py": marked, "test_sum.py": strict}
    patch = {"calc.py": FIXED, "test_calc.py": RED.files["test_calc.py"], "test_sum.py": plain}
    proved = prove(tmp_path, Project(RED.files | files, PYTEST), patch)
    assert (proved.verdict, len(proved.check.fixed)) == ("proven", 2)


@pytest.mark.parametrize(
    ("tests", "verdict"),
    [(TEST_OTHER, "no_regression"), (method("test_other", "pass"), "tests_changed")],
    ids=["keeps its tests", "guts its tests"],
)
def test_a_test_file_that_could_not_be_loaded_may_be_mended(tmp_path, tests, verdict):
    project = TWO_FILES.having({"test_zoo.py": suite(TEST_OTHER, header="from os import gone")})
    proved = prove(tmp_path, project, {"test_zoo.py": suite(tests)})
    assert proved.verdict == verdict
    is_shown = any("now passes: test_zoo" in line for line in proved.handoff.verified_evidence)
    assert is_shown == (verdict == "no_regression")


def test_a_file_that_no_longer_parses_is_never_proven_though_no_test_loads_it(tmp_path):
    project = RED.having({"web/app.ts": "export const a = 1\n", "tests/bad.json": "{}"})
    patch = {"calc.py": FIXED, "web/app.ts": "export const = (\n", "tests/bad.json": "{"}
    proved = prove(tmp_path, project, patch)
    assert (proved.verdict, len(proved.proof.syntax_errors)) == ("unverified", 1)
    assert "web/app.ts at line 1" in explain_to_model(proved.proof)


def test_a_file_that_the_projects_own_runner_parses_is_not_broken(tmp_path, monkeypatch):
    def with_an_old_grammar(path, before, after):
        return None if path.startswith("test") else "at line 1"

    monkeypatch.setattr("workers.proof.patch.newly_broken", with_an_old_grammar)
    proved = prove(tmp_path, TWO_FILES, WITH_TEST | {"unused.py": "a = 1\n"})
    assert proved.proof.syntax_errors == ("unused.py at line 1",)


def test_changes_that_the_fix_does_not_need_are_listed_by_line(tmp_path):
    source = (
        '"""Sums."""  # Of two.\n'
        + FIXED
        + OTHER.replace("return 1", "print('hello')\n    return 1")
    )
    patch = WITH_TEST | {"calc.py": source, "app.yml": "port: 1\n", "README.md": "Sums.\n"}
    proved = prove(tmp_path, TWO_FILES, patch)
    assert proved.verdict == "proven"
    unneeded = (ChangedLines("calc.py", 11, 11), ChangedLines("app.yml", 1, 1))
    assert proved.proof.unneeded_changes == unneeded
    assert proved.handoff.known_risks[0].endswith("need the change at calc.py:11, app.yml:1")


def test_a_linter_of_single_files_judges_the_changed_ones(tmp_path, runs):
    files = {"requirements.txt": "pyflakes\n", "old.py": "import os\n", "calc.py": BUGGY}
    case = Case(tmp_path, Project(files, {"checks": {"lint": "pyflakes ."}}))
    assert case.prove({"calc.py": FIXED}).handoff.known_risks == ()
    assert [result.check.command for _, result in runs] == ["pyflakes calc.py"]

    broken = case.prove({"calc.py": f"import re\n{FIXED}"})
    assert (broken.verdict, broken.check.old_findings) == ("failing", 1)
    assert "old.py" not in "".join(broken.handoff.known_risks)

    case = Case(
        tmp_path / "again",
        Project(files | {"old.py": "a\na\n"}, {"checks": {"lint": "pyflakes ."}}),
    )
    assert case.prove({"old.py": "a\na\nb = 1\n"}).handoff.known_risks == (
        "Already failing on the base (lint): old.py: undefined name 'a' (2 times)",
    )


def test_a_new_module_may_unsort_the_imports_of_any_file(tmp_path):
    files = {"requirements.txt": "isort\n", "app.py": "import six\nimport yaml\n"}
    project = Project(files, {"checks": {"lint": "isort --check ."}})
    assert prove(tmp_path, project, {"six.py": "PY3 = True\n"}).verdict == "failing"


def test_a_right_fix_that_breaks_a_lint_rule_tells_of_both(tmp_path, runs):
    checks = {"test": "python -m unittest", "lint": "pyflakes ."}
    project = Project(GREEN.files | {"requirements.txt": "pyflakes\n"}, {"checks": checks})
    handoff = prove(tmp_path, project, RED.files | {"calc.py": f"import re\n{FIXED}"}).handoff
    assert handoff.current_state[0] == (
        "failing: With the patch, the check `lint` has failures that the base does not have. "
        "1 new test shows the fix, failing without it."
    )
    assert handoff.known_risks == ("Newly failing (lint): calc.py: 're' imported but unused",)
    assert sum(result.check.command.startswith("pyflakes calc.py") for _, result in runs) == 2
