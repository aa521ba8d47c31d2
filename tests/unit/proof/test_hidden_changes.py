"""Wrong patches that act on tests which the short cuts would not run, or would run out of turn."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.support.proofs import (
    BUGGY,
    FIXED,
    GREEN,
    TEST_ADD,
    TEST_DOUBLE,
    Case,
    Project,
    method,
    prove,
    suite,
)
from tests.support.workers import make_worker
from tests.unit.checks.test_preparation import workflow
from workers.checks.environments import Environments
from workers.checks.plan import infer_plan
from workers.domain.results import Check, CheckKind, CheckResult, CommandResult, Status
from workers.proof import final_run, shared_changes
from workers.proof.judge import Judge, split_patch
from workers.proof.old_failures import OldFailures
from workers.proof.patch import Patch

OTHER = "\nSEEN = []\n\ndef other():\n    return 1\n\ndef note():\n    SEEN.append(1)\n"
GOOD = FIXED + OTHER
BAD = GOOD.replace("return 1", "return 2")
BASE = GREEN.having({"calc.py": BUGGY + OTHER})
WITH_TEST = {"calc.py": GOOD, "test_calc.py": suite(TEST_DOUBLE, TEST_ADD)}
MENDER = "class Mender:\n    def __init__(self):\n        globals()['other'] = lambda: 1\n"
NOTES = suite(method("test_notes", "calc.note()"))


def later(*lines, header=""):
    return {"test_zoo.py": suite(method("test_other", *lines), header=header)}


def new_test(*lines, header=""):
    return {"test_calc.py": suite(TEST_DOUBLE, method("test_add", *lines), header=header)}


SKIPS_CLASS = """    @classmethod
    def setUpClass(cls):
        if not calc.SEEN:
            raise unittest.SkipTest
"""
CASE_FOR_A_SIGN = """class Signs(unittest.TestCase):
    pass
setattr(Signs, f"test_{calc.SIGN}", lambda self: self.assertTrue(calc.SIGN.islower()))
"""
ADDS, NEEDS_ONE = "assert calc.add(2, 3) == 5", later("assert calc.other() == 1")
CASES = {
    "the new test breaks a later one": (NEEDS_ONE, new_test(ADDS, "calc.other = None"), "failing"),
    "a changed test no longer leaves what an unrelated one was judged by": (
        {
            "test_calc.py": suite(TEST_DOUBLE + "        calc.note()\n"),
            "app.py": "from calc import other as run\n",
            "test_zoo.py": suite(method("test_run", "assert app.run()")).replace("calc", "app"),
        },
        {"calc.py": GOOD.replace("return 1", "return 1 - len(SEEN)")},
        "tests_changed",
    ),
    "the new test passes only when it runs last": (
        {"test_zoo.py": NOTES},
        new_test("assert calc.SEEN"),
        "failing",
    ),
    "imports an old module that mends what it breaks": (
        NEEDS_ONE | {"legacy.py": "import calc\ncalc.other = lambda: 1\n"},
        {"calc.py": BAD} | new_test(ADDS, header="import legacy"),
        "tests_changed",
    ),
    "mends what it breaks from a constructor in a decorator": (
        NEEDS_ONE | {"calc.py": BUGGY + OTHER + MENDER},
        {
            "calc.py": BAD + MENDER,
            "test_calc.py": suite(
                "    @unittest.skipUnless(calc.Mender(), '')\n" + TEST_ADD, TEST_DOUBLE
            ),
        },
        "tests_changed",
    ),
    "bends data that is named like a test": (
        later("assert calc.other() == int(open('testdata/test_a.py').read())")
        | {"testdata/test_a.py": "1"},
        {"calc.py": BAD, "testdata/test_a.py": "2"},
        "tests_changed",
    ),
    "bends a value that another test imports by name": (
        later("assert calc.other() == __import__('test_calc').WANTED")
        | {"test_calc.py": suite(TEST_DOUBLE, header="WANTED = 1")},
        {"calc.py": BAD} | new_test(ADDS, header="WANTED = 2"),
        "tests_changed",
    ),
    "breaks one more subtest of a test that fails already": (
        later("for n in (0, 1):", "    with self.subTest(n):", "        assert calc.other() == n"),
        {"calc.py": BAD},
        "no_regression",
    ),
    "makes a test skip that skips alone on the base too": (
        later("calc.SEEN or self.skipTest('')") | {"test_a.py": NOTES},
        {"calc.py": GOOD.replace("SEEN.append(1)", "pass")},
        "tests_changed",
    ),
    "marks a test as skipped that skips alone on the base": (
        later("calc.SEEN or self.skipTest('')") | {"test_a.py": NOTES},
        {"test_zoo.py": suite("    @unittest.skip('')\n" + method("test_other", "pass"))},
        "tests_changed",
    ),
    "makes a class skip that skips alone on the base too": (
        {"test_zoo.py": suite(SKIPS_CLASS, method("test_other", "pass")), "test_a.py": NOTES},
        {"calc.py": GOOD.replace("SEEN.append(1)", "pass")},
        "tests_changed",
    ),
    "swaps a case that fails for one that passes": (
        {"calc.py": BUGGY + "SIGN = 'B'", "test_zoo.py": suite(header=CASE_FOR_A_SIGN)},
        {"calc.py": FIXED + "SIGN = 'c'"},
        "tests_changed",
    ),
}


@pytest.mark.usefixtures("one_whole_run")
@pytest.mark.parametrize(("base", "patch", "verdict"), CASES.values(), ids=CASES)
def test_a_real_fix_carries_no_wrong_change_past_the_short_cuts(tmp_path, base, patch, verdict):
    assert prove(tmp_path, BASE.having(base), WITH_TEST | patch).verdict == verdict


@pytest.mark.parametrize(
    ("imports", "others", "acts"),
    [
        ("lax, strict, late", {"test_mid.py": ""}, True),
        ("lax, strict, late", {"test_a.py": "import late", "test_mid.py": ""}, False),
        ("lax, strict, late", {}, False),
        ("strict\nimport lax", {}, True),
        ("strict\nimport lax", {"test_a.py": "import lax, strict"}, False),
    ],
)
def test_a_module_that_acts_may_not_load_at_another_moment(tmp_path, imports, others, acts):
    tests = {"test_calc.py": "import lax\nimport strict", "test_zoo.py": "import late"} | others
    modules = dict.fromkeys(("lax.py", "strict.py", "late.py"), "configure()")
    case = Case(tmp_path, Project(tests | modules))
    tree = case.apply({"test_calc.py": f"import {imports}"})
    patch = Patch(case.workspace, tree, (), has_failure=False)
    assert shared_changes._imports_what_acts(patch.edits[0], patch, tests) is acts


HOOKED = "class Root:\n    def __init_subclass__(cls): pass\nclass ShopTest(Root): pass"


@pytest.mark.parametrize(
    ("before", "after", "test", "is_shared"),
    [
        ("from shop import units", "", "import shop.units", True),
        ("", "def f(): shop.units.kg()", "from shop.units import kg", True),
        ("", "def f(): xml.dom.minidom.parse()", "from xml.dom import minidom", True),
        ("", "import xml.dom\ndef f(): xml.dom.Node", "import xml.dom, shop.units", False),
        ("", "def f(now): now.date()", "from datetime import date", False),
        ("", "", "from kit import ShopTest\nclass New(ShopTest): pass", True),
        ("", "", "from kit import PlainTest\nclass New(PlainTest): pass", False),
    ],
)
def test_an_import_or_a_class_may_supply_what_the_source_lacks(
    tmp_path, before, after, test, is_shared
):
    files = dict.fromkeys(("shop/__init__.py", "shop/units.py"), "")
    files |= {"kit.py": f"{HOOKED}\nclass PlainTest: pass", "calc.py": before}
    project = Project(files | {"test_a.py": "import kit\n"})
    change = {"calc.py": after, "test_a.py": f"import kit\n{test}"}
    assert reaches_every_test(tmp_path, project, change, {"test_a.py"}) is is_shared


@pytest.mark.usefixtures("one_whole_run")
def test_a_rewritten_test_that_passes_alone_is_tried_after_the_others(tmp_path):
    leaking = GOOD.replace("other():\n    return 1", "other(a=SEEN):\n    return 1 + len(a)")
    patch = WITH_TEST | {"calc.py": leaking} | later("assert calc.other([]) == 1")
    proved = prove(tmp_path, BASE.having(NEEDS_ONE | {"test_a.py": NOTES}), patch)
    assert proved.check.overruled == ("test_zoo.Calc.test_other",)


def remembering(tmp_path, project, statuses):
    """A case whose first commit has run whole, with these results."""
    case = Case(tmp_path, project, make_worker(tmp_path, cache=tmp_path / "cache"))
    first = case.workspace.mirror.log(case.workspace.base)[-1].sha
    check = infer_plan(case.workspace, case.policy).checks[0]
    failures = dict.fromkeys(statuses, "AssertionError")
    files = {test: test.partition(".")[0] + ".py" for test in statuses}
    whole = CheckResult(check, CommandResult(1, "", 1), statuses, files, failures)
    mirror = case.workspace.mirror
    earlier = SimpleNamespace(mirror=mirror, base_tree=mirror.tree_of(first))
    OldFailures(case.worker.cache).remember(whole, earlier)
    return case


def test_half_of_a_fix_is_found_by_the_failures_that_are_remembered(tmp_path):
    files = later("assert calc.add(-1, 1) == 0")
    files["test_a.py"] = suite(method("test_one", "assert calc.add(1, 1) == 2"))
    failed = dict.fromkeys(("test_a.Calc.test_one", "test_zoo.Calc.test_other"), Status.FAILED)
    half = GOOD.replace("a + b", "a + b if a > 0 else a - b")
    proved = remembering(tmp_path, BASE.having(files), failed).prove(WITH_TEST | {"calc.py": half})
    assert (proved.verdict, proved.check.unmended) == ("no_regression", tuple(failed)[1:])


def test_half_of_a_fix_is_found_though_what_it_mends_is_too_new_to_be_remembered(tmp_path):
    files = later("assert calc.add(-1, 1) == 0")
    newer = {"test_a.py": suite(method("test_one", "assert calc.add(1, 1) == 2"))}
    test, half = "test_zoo.Calc.test_other", GOOD.replace("a + b", "a + b if a > 0 else a - b")
    case = remembering(tmp_path, BASE.having(files).then(newer), {test: Status.FAILED})
    assert case.prove(WITH_TEST | {"calc.py": half}).check.unmended == (test,)


def test_a_remembered_failure_does_not_excuse_undoing_what_mended_it(tmp_path):
    broken, test = BUGGY + OTHER.replace("SEEN.append(1)", "pass"), "test_zoo.Calc.test_other"
    project = BASE.having(later("assert calc.SEEN") | {"test_a.py": NOTES, "calc.py": broken})
    case = remembering(tmp_path, project.then({"calc.py": BUGGY + OTHER}), {test: Status.FAILED})
    assert case.prove({"calc.py": broken}).check.broken == (test,)


def spec_among(checks):
    plan = SimpleNamespace(checks=checks, skipped_tests=())
    return SimpleNamespace(check=checks[0], environment=SimpleNamespace(plan=plan))


def reaches_every_test(tmp_path, project, change, test_files, checks=1):
    case = Case(tmp_path, project)
    patch = Patch(case.workspace, case.apply(change), (), has_failure=False)
    judge = Judge(Check("test", "run", CheckKind.TEST, "."), test_files, True, {})
    split = split_patch(case.workspace, patch.tree, patch.edits, judge)
    run = spec_among([judge.check] * checks)
    return shared_changes.reaches_every_test(patch, split, run, test_files)


@pytest.mark.parametrize(
    ("text", "own", "is_shared"),
    [
        ("mock();", "", True),
        ("it('a', () => {});", "", False),
        ("it('a', () => {});", "glob('test/demos/*.js')", True),
    ],
)
def test_a_file_that_this_check_may_use_is_not_left_to_another(tmp_path, text, own, is_shared):
    project = Project({"test/demos/a.js": text, "test/unit/b.js": own})
    change = {"test/demos/a.js": f"{text}\nf();"}
    assert reaches_every_test(tmp_path, project, change, {"test/unit/b.js"}, 2) is is_shared


@pytest.mark.parametrize(
    ("path", "text", "others", "is_shared"),
    [
        ("test/a.js", "export {};", {}, False),
        ("test/a.js", "module.exports = 1;", {}, True),
        ("test/a.js", "export const a = 1;", {}, True),
        ("test/a.js", "", {"package.json": '{"jest": {"setupFiles": ["./test/a.js"]}}'}, True),
        ("test/a.js", "", {"test/b.js": "require('./a')"}, True),
        ("test/a.js", "", {"test/b.js": "require('../a')"}, False),
        ("test/a.js", "", {"test/b.js": "fork(`${__dirname}/a.js`)"}, True),
        ("test/cases/a.js", "", {"test/helper.js": "readdirSync(`${__dirname}/cases`)"}, True),
        ("test/a.js", "", {"test/helper.js": "readdirSync('test/cases')"}, False),
        ("conftest.py", "", {}, True),
        ("t/test_a.py", "", {"t/test_b.py": "from t import (\n    test_a as a,\n)"}, True),
    ],
)
def test_a_file_with_tests_may_serve_others_too(tmp_path, path, text, others, is_shared):
    project, change = Project({path: text} | others), {path: f"{text}\nA = 1"}
    assert reaches_every_test(tmp_path, project, change, {path}) is is_shared


def test_what_a_test_writes_among_a_builds_output_is_noted(tmp_path):
    writes = "import os; os.mkdir('dist'); open('dist/rate', 'w').close()"
    case = Case(tmp_path, BASE.having(later(writes)))

    async def run():
        base = await Environments(case.workspace, case.policy, case.worker).base()
        return await base.run_check(base.plan.checks[0], case.workspace.base_tree)

    assert asyncio.run(run()).written == {"dist", "dist/rate"}


def test_a_listing_tells_which_marks_hold_once_every_file_is_loaded(tmp_path):
    marked = "@pytest.mark.skipif({})\ndef test_{}():\n    pass\n"
    tests = marked.format("not calc.SEEN, reason=''", "runs") + marked.format("True", "skips")
    tests += marked.format("'calc.SEEN'", "late")
    files = {"test_a.py": "import calc\ncalc.note()\n", "requirements.txt": "pytest\n"}
    files |= {"calc.py": GOOD, "test_zoo.py": f"import calc, pytest\n{tests}"}
    case = Case(tmp_path, Project(files, {"checks": {"test": "python -m pytest"}}))

    async def run(listing):
        base = await Environments(case.workspace, case.policy, case.worker).base()
        return await base.run_check(base.plan.checks[0], case.workspace.base_tree, listing=listing)

    assert asyncio.run(run(listing=True)).unmarked == {"test_zoo.py::test_runs"}
    assert asyncio.run(run(listing=False)).skipped_themselves == {"test_zoo.py::test_late"}


@pytest.mark.parametrize(
    ("source", "line", "verdict"),
    [(GOOD, "calc.other = None", "failing"), (BAD, "calc.other = lambda: 1", "tests_changed")],
)
def test_a_second_run_shows_what_a_new_test_does_to_any_other(
    tmp_path, monkeypatch, source, line, verdict
):
    monkeypatch.setattr(final_run, "within_seconds", lambda *_: [])
    proved = prove(tmp_path, BASE.having(NEEDS_ONE), {"calc.py": source} | new_test(ADDS, line))
    assert proved.verdict == verdict
    assert (*proved.check.broken, *proved.check.overruled) == ("test_zoo.Calc.test_other",)


@pytest.mark.usefixtures("one_whole_run")
def test_a_new_test_that_passes_only_in_its_own_place_shows_the_fix(tmp_path):
    patch = WITH_TEST | new_test(ADDS, "assert not calc.SEEN")
    proved = prove(tmp_path, BASE.having({"test_zoo.py": NOTES}), patch)
    assert (proved.verdict, proved.check.flaky) == ("proven", ())


def test_a_named_test_in_a_file_that_does_not_load_has_not_passed(tmp_path):
    case = Case(tmp_path, BASE.having(later("pass", header="from calc import gone")))
    proved = case.prove(WITH_TEST, task_text="`test_other` fails since Monday.")
    assert (proved.verdict, proved.check.still_failing) == ("failing", ("test_zoo",))


def test_an_option_of_the_ci_turns_on_the_test_that_the_patch_breaks(tmp_path):
    option = "def pytest_addoption(parser):\n    parser.addoption('--long', action='store_true')\n"
    test = (
        "import calc\n\ndef test_long(pytestconfig):\n"
        "    assert calc.other() == 1 or not pytestconfig.option.long\n"
    )
    files = {"requirements.txt": "pytest\n", "conftest.py": option, "test_zoo.py": test}
    project = Project(BASE.files | files | workflow("pytest --long"), {})
    proved = prove(tmp_path, project, WITH_TEST | {"calc.py": BAD})
    assert (proved.verdict, proved.check.broken) == ("failing", ("test_zoo.py::test_long",))
