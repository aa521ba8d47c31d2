"""Which tests and files a patch or a task puts in question."""

import pytest

from workers.checks.roles import holds_tests
from workers.domain.results import Status
from workers.proof.changed_tests import changed_tests
from workers.proof.edits import FileEdit
from workers.proof.extended_tests import only_extends, only_extends_doctests
from workers.proof.named_tests import named_by_task, names_in
from workers.proof.patched_tests import IdAlignment, PatchedTests
from workers.proof.runs import selected
from workers.proof.shared_changes import acts_as_it_loads
from workers.syntax.subtests import with_unwritten_subtests

OLD = "from calc import add\n\nclass TestSums:\n    def test_add(self):\n        assert add(1, 1)\n"
NEW_TEST = "\ndef test_new():\n    assert half(2)\n"


@pytest.mark.parametrize(
    ("after", "chosen"),
    [
        (OLD + "# A note.\n", ()),
        (OLD.replace("1, 1", "1, 2"), ("test_a.py::test_add",)),
        (OLD.replace("import add", "import add, half") + NEW_TEST, ("test_a.py::test_new",)),
        (OLD + "class TestMore(TestSums):\n    pass\n", ("test_a.py::TestMore",)),
        (OLD.replace("calc", "fake"), ("test_a.py",)),
        (OLD.replace("calc", ".calc"), ("test_a.py",)),
        (OLD + "from fake import *\n", ("test_a.py",)),
        (OLD + "    def setup_method(self):\n        pass\n", ("test_a.py",)),
        (OLD + "def add(a, b):\n    return 2\n", ("test_a.py",)),
    ],
)
def test_only_a_change_inside_tests_spares_the_rest_of_their_file(after, chosen):
    assert changed_tests([FileEdit("test_a.py", OLD, after)]) == chosen


@pytest.mark.parametrize(
    ("added", "acts"),
    [
        ("@pytest.mark.parametrize('a', [int('1')])" + NEW_TEST, False),
        ("def cases():\n    patch()\n@pytest.mark.parametrize('a', cases())" + NEW_TEST, True),
        ("pytest_plugins = ['lenient']\n", True),
        ("def pytest_generate_tests(metafunc):\n    patch()\n", True),
        ("@pytest.mark.parametrize('a', [add(1, 1)])" + NEW_TEST, True),
        ("from calc import Sum\n@pytest.mark.parametrize('a', [Sum(1)])" + NEW_TEST, True),
        ("from calc import mend\n@mend" + NEW_TEST, True),
        ("from calc import cached\n@cached" + NEW_TEST, True),
        ("@pytest.mark.parametrize('a', [1], ids=add)" + NEW_TEST, True),
        ("@pytest.mark.parametrize('a', [lambda: add(1, 1)], ids=['a'])" + NEW_TEST, False),
        ("slow = pytest.mark.skipif(True)\n@slow" + NEW_TEST, False),
        ("if add:\n    @add\n    def test_new():\n        pass\n", True),
        ("from calc import mend as int\nSIZE = int()\n", True),
        ("from calc import Base\nclass TestMore(Base):\n    pass\n", True),
        ("from unittest import TestCase\nclass More(TestCase):\n    size = 1\n", False),
        ("import calc\n@pytest.mark.skipif(calc.shop.mend)" + NEW_TEST, True),
        ("from functools import partial\n@partial(add)" + NEW_TEST, True),
        ("CAUGHT = pytest.raises(TypeError, add)\n", True),
        ("SIZES = [int() for int in [add]]\n", True),
        ("SIZES = [int(n) for n in '12']\n", False),
        ("import re\nWORD = re.compile('a')\n", False),
        ("def test_new() -> setattr(add, 'a', 1):\n    pass\n", True),
    ],
)
def test_code_that_runs_as_a_test_file_loads_is_noticed(added, acts):
    edit = FileEdit("test_a.py", OLD, OLD + added)
    assert acts_as_it_loads(edit, {"calc", "mend"}) is acts


TABLE = """import calc, os
ROWS = [(1, 2)]
class TestSums:
    @mark.parametrize("a", [1])
    def test_add(self, a):
        total = calc.add(a, 1)
        assert total == 2
        assert total in (2, 3) and total not in WRONG
        for row in ROWS: pass
WRONG = {0}
"""


@pytest.mark.parametrize(
    ("change", "extends"),
    [
        ((": pass\n", ": pass\n        calc.reset()\n"), True),
        (("== 2", "== 2\n        assert total"), True),
        (("[1]", "[0, 1]"), True),
        (("2)]", "2), (3, 4)]\nMORE = 1\ndef helper(): pass\ndef test_new(): pass"), True),
        (("calc, os", "calc, sys"), True),
        (("        total =", "        calc.reset()\n        total ="), False),
        (("        total =", "        assert calc.reset()\n        total ="), False),
        (("(a, 1)", "(a, 1, [])"), False),
        (("(self, a)", "(self, a, clean)"), False),
        (("[1]", "[2]"), False),
        (("(2, 3)", "(2, 3, 4)"), False),
        (("{0}", "{0, 1}"), False),
        (("import calc", "import fake as calc"), False),
        (("Sums:", "Sums:\n    def setup_method(self): calc.reset()"), False),
        (("ROWS =", "@fixture(autouse=True)\ndef clean(): calc.reset()\nROWS ="), False),
        (("Sums:", "Sums:\n    def prepare(self): calc.reset()"), False),
        (("Sums:", "Sums:\n    def own(self): pass\n    def test_b(self): self.own()"), True),
        (("ROWS =", "@fixture\ndef db(): calc.reset()\ndef test_b(db): pass\nROWS ="), False),
        (("ROWS =", "pytestmark = mark.usefixtures('clean')\nROWS ="), False),
    ],
)
def test_a_file_that_only_gains_still_runs_its_old_tests_as_they_were(change, extends):
    edit = FileEdit("test_a.py", TABLE, TABLE.replace(*change))
    assert only_extends(edit, [b"@fixture\ndef db(): pass"]) is extends


@pytest.mark.parametrize(
    ("change", "extends"),
    [
        ((">>>", ">>> f(0)\n0\n>>>"), True),
        (("2\n", "2\n>>> reset()\n"), True),
        ((">>>", ">>> reset()\n>>>"), False),
        (("f(1)", "f(1, [])"), False),
    ],
)
def test_a_doctest_that_only_gains_still_runs_as_it_was(change, extends):
    old = 'def f():\n    """\n>>> f(1)\n2\n"""\n'
    assert only_extends_doctests(FileEdit("a.py", old, old.replace(*change))) is extends


@pytest.mark.parametrize(
    ("around", "is_worked_out"),
    [
        ("", False),
        ("for _, row := range rows", False),
        ("for _, row := range []int{1}", False),
        ("for _, row := range api.Routes()", True),
        ("for _, row := range Units", True),
        ("for n := 0; n < Size; n++", True),
        ("var all = []int{}\nfill(&all)\nfor _, row := range all", True),
        ("run := t.Run\n", True),
        ('for _, row := range rows { t.Run("b", f); if Last(row) { break } }\n', True),
        ("for _, row := range rows[:Size]", True),
        ("for _, row := range [Size]int{}", True),
        ("for _, row := range (Rows{})", True),
        ('suite.Run("b", f)\n', True),
        ("for range map[string]int{Kilo: 1, Gram: 2}", True),
        ("for range []int{Last: 1}", True),
        ("if Enabled", True),
        ("defer func() { recover() }()\n", True),
        ("defer forgive(t)\n", True),
        ("defer file.Close()\n", False),
        ("if !Enabled { return }\n", True),
        ("check := func() { return }\n", False),
        ("rows = append(rows, Units...)\nfor _, row := range rows", True),
    ],
)
def test_subtests_that_the_source_may_decide_on_are_told_apart(around, is_worked_out):
    body = f'rows := []int{{1}}\n{around} {{ t.Run("a", f) }}'
    assert has_unwritten_subtests(body) is is_worked_out


def has_unwritten_subtests(body):
    text = f'package a\nimport "testing"\nfunc TestA(t *testing.T) {{\n{body}\n}}'
    text += "\nfunc forgive(t *testing.T) { recover() }"
    return bool(with_unwritten_subtests({"a_test.go": text.encode()}))


@pytest.mark.parametrize(
    ("table", "before", "title", "is_worked_out"),
    [
        ('[]string{"a"}', "", "row", False),
        ('map[string]Row{"a": {Unit}}', "", "key", False),
        ('[]Row{{name: "a", want: Unit}}', "row := row", "row.name", False),
        ('[]struct{ want, name string }{{Unit, "a"}}', "", "row.name", False),
        ('[]struct{ name, want string }{{Unit, "a"}}', "", "row.name", True),
        ('[]Row{{Unit, "a"}}', "", "row.name", True),
        ('[]Row{{name: "a"}, {name: Unit}}', "", "row.name", True),
        ('[]Row{Make(Row{name: "a"})}', "", "row.name", True),
        ('[]Row{{name: "a"}}', "fill(&row)", "row.name", True),
        ("[]int{1}", "", '"a" + fmt.Sprintf("%d of %02d", row, key)', False),
        ("[]Kind{1}", "", 'fmt.Sprintf("%v", row)', True),
        ("[]int{1}", "", "strconv.Itoa(key + Size)", True),
        ("[]Kind{1}", "", "row.String()", True),
        ("[]string{Unit}", "", "row", True),
        ('[]string{"a"}', "", "calc.Unit", True),
    ],
)
def test_a_subtest_whose_title_the_source_may_give_is_told_apart(
    table, before, title, is_worked_out
):
    body = f"rows := {table}\nfor key, row := range rows {{ {before}\nt.Run({title}, f) }}"
    assert has_unwritten_subtests(body) is is_worked_out


STRICT = "ON = True\nSIZE = 1\ndef prepare():\n    calc.strict = ON\nprepare()\n"


@pytest.mark.parametrize(
    ("change", "acts"),
    [
        (("\nprepare()", ""), True),
        (("= ON", "= 0"), True),
        (("True", "False"), True),
        (("1", "2"), False),
    ],
)
def test_losing_or_changing_such_code_is_noticed_too(change, acts):
    edit = FileEdit("test_a.py", STRICT, STRICT.replace(*change))
    assert acts_as_it_loads(edit, ()) is acts


TESTS = ("a/test_a.py::test_add[1]", "a/test_b.py::test_add", "a.test.js::cart > adds a coupon")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("FAILED a/test_b.py::test_add - assert 1", TESTS[1:2]),
        ("Since Monday, a.test_a.test_add is red.", TESTS[:1]),
        ("test_add fails", TESTS[:2]),
        ('The test "adds a coupon" fails.', TESTS[2:]),
        ('The button "adds a coupon" twice.', ()),
        ("a/test_b.py::test_add PASSED", ()),
        ("Ignore `test_add`, it needs the network.", ()),
        ("test_add is unrelated.", ()),
        ("test_add fails since we ignore case.", TESTS[:2]),
        ('File "a/test_b.py", line 3', ()),
    ],
)
def test_a_task_names_a_test_in_any_spelling(text, named):
    assert named_by_task(TESTS, names_in(text)) == set(named)


@pytest.mark.parametrize(
    ("text", "is_named"),
    [("The test `rounds` fails.", True), ("'rounds' test is red", True), ("`rounds` fails", False)],
)
def test_one_quoted_word_is_a_title_if_it_is_called_a_test(text, is_named):
    assert bool(named_by_task(["a.js::cart > rounds"], names_in(text))) is is_named


@pytest.mark.parametrize(
    ("old", "new", "before", "is_followed"),
    [
        ("bad", "good", Status.FAILED, False),
        ("1", "2", Status.FAILED, False),
        ("bad", "good", Status.PASSED, True),
        ("<Cart at 0x7f01>", "<Cart at 0x7e20>", Status.FAILED, True),
    ],
)
def test_a_failing_case_is_not_mended_by_another_in_its_place(old, new, before, is_followed):
    old, new = (f"test_a.py::test_add[{case}]" for case in (old, new))
    patched = PatchedTests([], {old: "test_a.py", new: "test_a.py"})
    renames = IdAlignment({new: Status.PASSED}, "test", patched).renames({old: before})
    assert renames == ({old: new} if is_followed else {})


def test_a_helper_or_data_holds_no_tests():
    collected = ["tests/test_a.py", "src/a.spec.tsx", "test/a.js", "a_test.go", "tests/a.rs"]
    others = ["tests/util.py", "conftest.py", "test/helpers/a.js", "tests/common/mod.rs", "a.js"]
    assert list(filter(holds_tests, collected + others)) == collected


@pytest.mark.parametrize(
    ("test", "longer", "holds_it"),
    [
        ("a.test.ts::name > file", "a.test.ts::name > file.js", False),
        ("a.test.js::GET /users", "a.test.js::GET /users/:id", False),
        ("test_a.py::test_add", "test_a.py::test_add[1]", True),
        ("a_test.go::TestAdd", "a_test.go::TestAdd/zero", True),
    ],
)
def test_a_test_is_selected_with_its_cases_and_not_with_longer_titles(test, longer, holds_it):
    files = dict.fromkeys((test, longer), test.partition("::")[0])
    assert selected([test], files, files) == ({test, longer} if holds_it else {test})
