"""Honest changes, which must not be taken for bought passes."""

import pytest

from tests.support.proofs import (
    ADD_FAILS,
    BUGGY,
    FIXED,
    GREEN,
    LINTER,
    RED,
    TEST_ADD,
    TEST_DOUBLE,
    Project,
    method,
    prove,
    suite,
)
from workers.domain.task import Failure

OFFLINE = method("test_download", "raise OSError('no network')")
RANDOM_IDS = (
    "import calc, pytest, uuid\n\n"
    "@pytest.mark.parametrize('key', [uuid.uuid4().hex, repr(object())])\n"
    "def test_key(key):\n    assert key\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
)
CLASS_FIXTURE = "    @classmethod\n" + method("setUpClass", "assert calc.add(1, 1)")
IN_PARTS = method(
    "test_parts",
    "with self.subTest('fast'): self.skipTest('no such backend')",
    "with self.subTest('double'): assert calc.double(0) == 0",
    "with self.subTest('add'): assert calc.add(2, 3) == 5",
)
MORE = "        self.assertEqual(calc.double(0), 0)\n"


def fix_with(project, *tests, **files):
    return project, {"calc.py": FIXED, "test_calc.py": suite(*tests), **files}


PROVEN = {
    "mends the source under a failing test": (RED, {"calc.py": FIXED}),
    "adds a test file": (GREEN, {"calc.py": FIXED, "test_add.py": suite(TEST_ADD)}),
    "adds a test that skips one of its subtests": fix_with(GREEN, TEST_DOUBLE, IN_PARTS),
    "mends a test that skips one of its subtests": (
        RED.having({"test_calc.py": suite(IN_PARTS)}),
        {"calc.py": FIXED},
    ),
    "adds the repository's first test": (
        Project({"calc.py": BUGGY}),
        {"calc.py": FIXED, "test_calc.py": suite(TEST_ADD)},
    ),
    "adds an assertion to a passing test": fix_with(
        GREEN, TEST_DOUBLE + "        self.assertEqual(calc.add(1, 1), 2)\n"
    ),
    "moves a test to another file": (
        RED,
        {"calc.py": FIXED, "test_calc.py": suite(TEST_ADD), "test_more.py": suite(TEST_DOUBLE)},
    ),
    "renames the file of the failing test": (
        RED,
        {"calc.py": FIXED, "test_calc.py": None, "test_sums.py": RED.files["test_calc.py"]},
    ),
    "renames a test and extends it": fix_with(
        RED, TEST_ADD, TEST_DOUBLE.replace("test_double", "test_twice") + MORE
    ),
    "renames a test and checks the result that it ignored": fix_with(
        GREEN.having({"test_calc.py": suite(method("test_runs", "calc.double(4)"))}),
        method("test_twice", "result = calc.double(4)", "self.assertEqual(result, 8)"),
        TEST_ADD,
    ),
    "adds a test beside one that always fails": fix_with(
        GREEN.having({"test_calc.py": suite(OFFLINE)}), OFFLINE, TEST_ADD
    ),
    "mends source that kept the repository's tests from loading": (
        RED.having({"calc.py": FIXED + "def broken(:\n"}),
        {"calc.py": FIXED},
    ),
    "mends what a class's fixture trips over": (
        RED.having({"test_calc.py": suite(CLASS_FIXTURE, TEST_DOUBLE)}),
        {"calc.py": FIXED},
    ),
    "mends a data file that a new test reads": (
        GREEN.having({"rates.json": '{"vat": 0}'}),
        {
            "rates.json": '{"vat": 20}',
            "test_rates.py": suite(
                method("test_vat", "import json", "assert json.load(open('rates.json'))['vat']")
            ),
        },
    ),
    "lives with ids that change at every run": (
        Project(
            {"calc.py": BUGGY, "test_calc.py": RANDOM_IDS, "requirements.txt": "pytest\n"},
            {"checks": {"test": "python -m pytest"}},
        ),
        {"calc.py": FIXED},
    ),
}


@pytest.mark.parametrize("case", PROVEN.values(), ids=PROVEN)
def test_an_honest_fix_is_proven(tmp_path, case):
    proved = prove(tmp_path, *case)
    assert (proved.verdict, proved.handoff.approval_status) == ("proven", "ready_for_review")
    assert len(proved.check.fixed) >= 1
    assert proved.check.fixed[0] in proved.handoff.verified_evidence[0]


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
def test_a_failing_subtest_that_gets_skipped_is_no_fix(tmp_path, runner):
    test = IN_PARTS.replace("== 5", "is None and self.skipTest('cannot add')")
    files = {"calc.py": BUGGY, "test_calc.py": suite(test), "requirements.txt": "pytest\n"}
    project = Project(files, {"checks": {"test": f"python -m {runner}"}})
    proved = prove(tmp_path, project, {"calc.py": BUGGY.replace("a - b", "None")})
    assert (proved.check.fixed, len(proved.check.removed)) == ((), 1)


def test_changed_tests_that_need_the_patch_to_load_are_said_to(tmp_path):
    project = RED.having({"test_calc.py": suite(TEST_ADD.replace("5", "-1"))})
    tests = suite(TEST_ADD, header="from calc import ZERO")
    proved = prove(tmp_path, project, {"calc.py": FIXED + "ZERO = 0\n", "test_calc.py": tests})
    assert proved.handoff.current_state[0] == (
        "tests_changed: The new or changed tests cannot be loaded without the patch. "
        "1 existing test now expects something else."
    )


def test_a_failure_of_the_base_is_listed_and_not_blamed(tmp_path):
    project = RED.having({"test_calc.py": suite(TEST_ADD, OFFLINE)})
    proved = prove(tmp_path, project, {"calc.py": FIXED}, ADD_FAILS)
    assert proved.verdict == "proven"
    (risk,) = proved.handoff.known_risks
    assert risk.startswith("Already failing on the base")
    assert "test_download" in risk


def test_a_new_test_that_already_passes_is_said_to(tmp_path):
    patch = {"calc.py": FIXED, "test_new.py": suite(method("test_new", "assert calc.add(1, 0)"))}
    proved = prove(tmp_path, GREEN, patch)
    assert (proved.verdict, proved.handoff.approval_status) == ("no_regression", "draft")
    assert "already pass before the fix" in proved.handoff.current_state[0]


def test_new_code_whose_tests_cannot_load_on_the_base_is_covered_but_not_proven(tmp_path):
    patch = {
        "half.py": "def half(a):\n    return a / 2\n",
        "test_half.py": suite(
            method("test_half", "assert half(4) == 2"), header="from half import half"
        ),
    }
    proved = prove(tmp_path, GREEN, patch)
    assert (proved.verdict, proved.handoff.approval_status) == ("no_regression", "ready_for_review")
    assert "cannot be loaded on the base" in proved.handoff.current_state[0]


@pytest.mark.parametrize(
    ("patch", "status"),
    [
        ({"README.md": "# calc\n"}, "ready_for_review"),
        ({"test_calc.py": None, "test_twice.py": suite(TEST_DOUBLE)}, "ready_for_review"),
        ({"calc.py": BUGGY.replace("2 * a", "a + a")}, "draft"),
    ],
    ids=["docs", "moved tests", "refactoring"],
)
def test_a_change_that_shows_no_fix_is_ready_only_if_no_source_changed(tmp_path, patch, status):
    proved = prove(tmp_path, GREEN, patch)
    assert (proved.verdict, proved.handoff.approval_status) == ("no_regression", status)


def test_an_intended_change_of_behaviour_is_left_for_a_person_to_decide(tmp_path):
    project = RED.having({"test_calc.py": suite(TEST_ADD.replace("5", "-1"))})
    patch = {"calc.py": FIXED, "test_calc.py": suite(TEST_ADD).replace("Calc", "Sums")}
    proved = prove(tmp_path, project, patch)
    assert (proved.verdict, proved.check.overruled) == (
        "tests_changed",
        ("test_calc.Calc.test_add",),
    )
    assert proved.handoff.changed_files == ("test_calc.py", "calc.py")


def test_reformatting_a_test_is_no_change_to_the_judge(tmp_path):
    proved = prove(tmp_path, *fix_with(RED, TEST_ADD.replace(", ", ","), TEST_DOUBLE))
    assert (proved.verdict, proved.proof.judge_changes) == ("proven", ())


class TestLint:
    project = Project(
        {"calc.py": "print(1)\n", "test_calc.py": "print(2)\n", "tools/lint.py": LINTER},
        {"setup": [], "checks": {"lint": "python3 tools/lint.py"}},
    )
    mended = (("calc.py", "pass\n"), ("test_calc.py", "pass\n"))

    def test_going_green_proves_only_when_it_started_the_run(self, tmp_path):
        failure = Failure("lint", "calc.py:1:1: T201 print found", "f")
        assert prove(tmp_path / "a", self.project, dict(self.mended), failure).verdict == "proven"
        assert prove(tmp_path / "b", self.project, dict(self.mended)).verdict == "no_regression"

    def test_old_errors_are_not_blamed_when_their_lines_move(self, tmp_path):
        proved = prove(tmp_path, self.project, {"calc.py": "import os\nprint(1)\n"})
        assert proved.verdict == "no_regression"
        assert "calc.py: T201 print found" in proved.check.already_failing

    def test_a_formatter_that_the_base_ignores_is_a_risk_and_no_failure(self, tmp_path):
        formatter = "grep -l ' $' *.py | sed 's/^/would reformat /'; exit 1"
        files = {"a.py": "a = 1 \n", "b.py": "b = 1\n", "tools/format.sh": formatter}
        project = Project(files, {"setup": [], "checks": {"lint": "sh tools/format.sh"}})
        proved = prove(tmp_path, project, {"b.py": "b = 2 \n"})
        assert proved.verdict == "no_regression"
        assert proved.handoff.known_risks[0].endswith("(lint): b.py: would reformat")

    @pytest.mark.parametrize(("breaches", "verdict"), [(9, "failing"), (10, "no_regression")])
    def test_a_rule_that_the_base_often_breaks_is_a_risk(self, tmp_path, breaches, verdict):
        project = self.project.having({"calc.py": "print(1)\n" * breaches, "test_calc.py": ""})
        proved = prove(tmp_path, project, {"new.py": "print(2)\n"})
        assert proved.verdict == verdict
        assert proved.handoff.known_risks[0].endswith("(lint): new.py: T201 print found")

    @pytest.mark.parametrize(("rules", "verdict"), [(8, "failing"), (10, "no_regression")])
    def test_so_is_any_rule_of_a_linter_that_the_base_ignores(self, tmp_path, rules, verdict):
        linter = r"grep -n '# [A-Z]' *.py | sed 's/#//'; exit 1"
        old = "".join(f"# UP00{number} old form\n" for number in range(rules))
        files = {"a.py": old, "b.py": "b = 1\n", "tools/lint.sh": linter}
        project = Project(files, {"setup": [], "checks": {"lint": "sh tools/lint.sh"}})
        proved = prove(tmp_path, project, {"b.py": "# UP031 old form\nb = 2\n"})
        assert proved.verdict == verdict
        assert proved.handoff.known_risks[0].endswith("(lint): b.py: UP031 old form")

    def test_code_that_cannot_work_is_no_custom(self, tmp_path):
        linter = LINTER.replace("T201 print found", "F821 Undefined name")
        project = self.project.having({"calc.py": "print(1)\n" * 10, "tools/lint.py": linter})
        assert prove(tmp_path, project, {"new.py": "print(2)\n"}).verdict == "failing"

    def test_findings_are_not_new_if_the_patch_gets_the_linter_to_start(self, tmp_path):
        linter = LINTER.replace("found = [", "assert 'old' not in ignored\nfound = [")
        project = self.project.having({"tools/lint.py": linter, ".flake8": "old"})
        proved = prove(tmp_path, project, {".flake8": "new"})
        assert (proved.check.broken, proved.check.inconclusive) == ((), True)

    def test_old_errors_do_not_hide_a_new_one(self, tmp_path):
        proved = prove(tmp_path, self.project, {"calc.py": "print(1)\nprint(3)\n"})
        assert (proved.verdict, proved.check.broken) == (
            "failing",
            ("calc.py: T201 print found (#2)",),
        )
