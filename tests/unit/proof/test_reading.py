"""The parts that read text: the judge inside a file, silencers, test ids, findings and logs."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workers.domain.results import Check, CheckKind, CheckResult, CommandResult, Status
from workers.domain.task import Failure
from workers.proof.diagnostics import Diagnostics
from workers.proof.edits import FileEdit
from workers.proof.inner_judge import with_judge_of
from workers.proof.patched_tests import PatchedTests, family
from workers.proof.silencers import may_heed_silencers, without_new_silencers
from workers.proof.starting_failure import match_failure

LINT = Check("lint", "lint", CheckKind.LINT)
TEST = Check("test", "pytest", CheckKind.TEST)


def swap(path, source, judge):
    return with_judge_of(path, source, judge, holds_tests=True)


def failed(check, output, tests=None):
    return CheckResult(check, CommandResult(1, output, 0), tests)


def rust(operator, expected):
    return (
        f"/// ```\n/// assert_eq!(calc::add(2, 3), {expected});\n/// ```\n"
        f"pub fn add(a: i32, b: i32) -> i32 {{\n    a {operator} b\n}}\n\n"
        "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n"
        f'        assert_eq!(super::add(2, 3), {expected}, "}}}}");\n    }}\n}}\n'
        f"pub const SIGN: char = '{operator}';\n"
    )


def python(operator, expected):
    return (
        f'def add(a, b):\n    """\n    >>> add(2, 3)\n    {expected}\n    """\n'
        f"    return a {operator} b\n\n@mark\ndef test_add():\n    assert add(2, 3) == {expected}\n"
    )


@pytest.mark.parametrize(("path", "write"), [("src/lib.rs", rust), ("calc.py", python)])
def test_tests_inside_a_source_file_are_swapped_and_the_source_stays(path, write):
    assert swap(path, write("+", 5), write("-", -1)) == write("+", -1)


def test_tests_that_only_one_version_has_are_added_or_taken_out():
    bare, tests = "fn a() {}\n", "#[cfg(test)]\nmod tests {\n    fn b() {}\n}\n"
    assert swap("a.rs", bare, bare + tests) == bare + tests
    assert swap("a.rs", bare + tests, bare) == bare
    documented = 'def a():\n    """>>> a()"""\n    pass\n'
    assert swap("a.py", "def a():\n    return\n", documented) == documented.replace(
        "pass", "return"
    )


NESTED = {
    "in a module": "pub mod a {{\n    pub fn f() -> u8 {{ {0} }}\n{1}}}\n",
    "on one line": "mod a {{ mod b {{ fn f() -> u8 {{ {0} }} {1} }} }}\n",
}


@pytest.mark.parametrize("layout", NESTED.values(), ids=NESTED)
@pytest.mark.parametrize(
    "tests",
    [
        "    #[cfg(test)]\n    mod t {{\n        #[test]\n        fn f() {{ g({}) }}\n    }}\n",
        "#[cfg(all(unix, test))] mod t {{ const WANTED: u8 = {}; }}",
        "#[tokio::test] async fn t() {{ g({}) }}",
        "proptest! {{ #[test] fn t(a in 0..{}) {{ g(a) }} }}",
    ],
)
def test_rust_tests_are_swapped_at_any_depth(layout, tests):
    def write(value, wanted):
        return layout.format(value, "" if wanted is None else tests.format(wanted))

    for ours, theirs in ((7, 8), (None, 8), (7, None)):
        swapped = swap("a.rs", write(1, ours), write(2, theirs))
        assert "".join(swapped.split()) == "".join(write(1, theirs).split())


def test_check_settings_are_found_however_the_manifest_spells_them():
    base = '[project]\nname = "a"\n'
    assert swap("pyproject.toml", f'tool.pytest.addopts = "-k nothing"\n{base}', base) == base
    base = "[metadata]\nname = a\n"
    assert swap("setup.cfg", f"{base}[tool:pytest]\naddopts = -k nothing\n", base) == base
    assert swap("Cargo.toml", "[lib]\ndoctest = false\n", "") == ""


def test_a_manifest_keeps_its_dependencies_and_takes_the_other_judge():
    ours = '[project]\ndependencies = [\n  "new",\n]\n\n[tool.ruff.lint]\nignore = ["F"]\n'
    theirs = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    assert tomllib.loads(swap("pyproject.toml", ours, theirs)) == {
        "project": {"dependencies": ["new"]},
        "tool": {"pytest": {"ini_options": {"addopts": "-q"}}},
    }
    ours = json.dumps({"main": "new.js", "scripts": {"test": "true"}, "jest": {"bail": 1}})
    theirs = json.dumps({"main": "old.js", "scripts": {"test": "jest"}})
    assert json.loads(swap("package.json", ours, theirs)) == {
        "main": "new.js",
        "scripts": {"test": "jest"},
    }


FRAGMENTS = st.sampled_from(
    [*rust("+", 5).split("\n"), *python("+", 5).split("\n"), "[tool.ruff]", "//! ```", "\r", "{}"]
)
TEXTS = st.lists(FRAGMENTS | st.text(max_size=5), max_size=12).map("\n".join)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(["a.rs", "a.py", "pyproject.toml", "package.json"]), TEXTS, TEXTS)
def test_any_text_can_be_swapped_and_its_own_judge_changes_nothing(path, source, judge):
    assert isinstance(swap(path, source, judge), str)
    assert swap(path, source, source) == source


@pytest.mark.parametrize(
    ("line", "inert"),
    [
        ("import os  # noqa: F401", "import os  # xxxx: F401"),
        ("x = f()  # type: ignore  # noqa", "x = f()  # xxxxxxxxxxxx  # xxxx"),
        ("// eslint-disable-next-line", "// xxxxxxxxxxxxxx-next-line"),
        ("// @ts-ignore", "// xxxxxxxxxx"),
        ("f() //nolint:errcheck", "f() //xxxxxx:errcheck"),
        ("#[allow(unused)]", "/*xxxxxxxxxxxx*/"),
    ],
)
def test_a_new_silencer_is_made_inert(line, inert):
    assert without_new_silencers([FileEdit("a", "old\n", f"old\n{line}\n")]) == {
        "a": f"old\n{inert}\n"
    }


@pytest.mark.parametrize(
    ("path", "after", "is_suspect"),
    [
        ("tests/test_a.py", "old()\nnew()  # noqa: B904\n", False),
        ("tests/test_a.py", "old()  # noqa: B904\n", True),
        ("tests/test_a.py", "# type: ignore\nold()\n", True),
        ("tests/test_a.py", "new()  # ruff: noqa\nold()\n", True),
        ("a.py", "old()\nnew()  # noqa: B904\n", True),
        ("a.test.ts", "old()\n// @ts-expect-error\nnew()\n", False),
        ("a.test.ts", "// eslint-disable-next-line no-undef\nnew()\nold()\n", False),
        ("a.test.ts", "new()\n// @ts-ignore\nold()\n", True),
        ("a.test.ts", "// @ts-ignore\n// Why.\nold()\n", True),
        ("a.test.ts", "// @ts-nocheck\nnew()\nold()\n", True),
        ("a.ts", "old()\n// @ts-ignore\nnew()\n", True),
    ],
)
def test_an_added_test_may_silence_its_own_lines_and_no_others(path, after, is_suspect):
    assert bool(without_new_silencers([FileEdit(path, "old()\n", after)])) is is_suspect


@pytest.mark.parametrize(
    ("command", "heeds"),
    [
        ("tsc --noEmit", True),
        ("eslint src", False),
        ("eslint src && tsc", True),
        ("npm test", True),
    ],
)
def test_a_silencer_costs_no_run_of_a_tool_that_does_not_read_it(command, heeds):
    assert may_heed_silencers(command, [FileEdit("a.ts", "", "// @ts-ignore\n")]) is heeds


@pytest.mark.parametrize("command", ["black .", "ruff format --check", "pre-commit run black -a"])
@pytest.mark.parametrize(
    ("after", "heeds"),
    [
        ("old()\nnew()  # type: ignore\n", False),
        ("old()\nnew()  # fmt: skip\n", True),
        ("old()  # type: ignore\n", True),
    ],
)
def test_a_formatter_does_not_judge_new_code_without_another_tools_silencer(command, after, heeds):
    assert may_heed_silencers(command, [FileEdit("a.py", "old()\n", after)]) is heeds


def test_a_silencer_whose_line_is_edited_or_moved_is_not_new():
    edits = [FileEdit("a", "x = 1  # noqa: E1\n", ""), FileEdit("b", None, "x = 2  # noqa: E1\n")]
    assert without_new_silencers(edits) == {}
    widened = FileEdit("a", "x = 1  # noqa: E1\n", "x = 1  # noqa: E1, F8\n")
    assert list(without_new_silencers([widened])) == ["a"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("t.py::test_a[<object at 0x7f01>]", "t.py::test_a[/tmp/xyz]"),
        ("src/lib.rs - add (line 5)", "src/lib.rs - add (line 9)"),
        ("a.test.js > waits 0.173 s", "a.test.js > waits 0.9 s"),
    ],
)
def test_ids_that_vary_by_run_are_of_one_family(one, other):
    assert family(one) == family(other)
    assert family("t.py::test_1") != family("t.py::test_2")


@pytest.mark.parametrize(
    ("path", "template", "test"),
    [
        (
            "a.go",
            "func TestAdd(t *testing.T) {{\n\tcheck({})\n}}\n",
            "example.com/calc.TestAdd/zero",
        ),
        ("a.js", "it('adds two', () => {{\n  check({});\n}});\n", "a.test.js > calc > adds two"),
        ("a.py", "def test_add(\n    case,\n):\n    check({})\n", "a.py::Calc::test_add[1-2]"),
    ],
)
def test_a_test_is_rewritten_only_if_its_own_text_changes(path, template, test):
    before = template.format(1)
    assert PatchedTests([FileEdit(path, before, template.format(2))], {}).is_rewritten(test)
    assert not PatchedTests([FileEdit(path, before, f"{before}\nother()\n")], {}).is_rewritten(test)


@pytest.mark.parametrize(
    ("output", "finding"),
    [
        ("src/a.py:3: error: Bad type\nsrc/a.py:3: note: See", "src/a.py: error: Bad type"),
        ("F401 unused\n --> src/a.py:1:8\n  |\n1 | import src/a.py", "src/a.py: F401 unused"),
        ("src/b.ts(4,2): error TS2322: No", "src/b.ts: error TS2322: No"),
        (
            "/repo/src/b.ts\n  4:2  error  Unused  no-unused-vars",
            "src/b.ts: error Unused no-unused-vars",
        ),
        ("Would reformat: src/old.py\n1 file would be reformatted", "src/a.py: Would reformat"),
    ],
)
def test_a_finding_is_read_without_its_position(output, finding):
    diagnostics = Diagnostics({"src/a.py", "src/b.ts", "src/old.py"}, {"src/old.py": "src/a.py"})
    assert diagnostics.read(failed(LINT, output))[-1] == finding


class TestRecheck:
    tests = failed(
        TEST,
        "src/a.py:9: OSError: the network is not reachable",
        {
            "tests/test_a.py::A::test_add[1]": Status.FAILED,
            "tests/test_a.py::A::test_download": Status.FAILED,
            "tests/test_a.py::A::test_double": Status.PASSED,
        },
    )
    lint = failed(LINT, "src/a.py:1:8: F401 `os` imported but unused")

    def match(self, mapped=(), excerpt="", **named):
        failure = Failure("ci", excerpt, "f", **named)
        return match_failure(failure, mapped, [self.tests, self.lint])

    @pytest.mark.parametrize("spelling", ["tests.test_a.A.test_add", "test_add (tests.test_a.A)"])
    def test_a_named_test_is_found_in_any_spelling(self, spelling):
        assert self.match(tests=(spelling,)) == {TEST: ["tests/test_a.py::A::test_add[1]"]}

    @pytest.mark.parametrize("name", ["test_double", "test_only_on_windows"])
    def test_other_failures_of_the_check_are_not_the_same_failure(self, name):
        assert self.match([TEST], tests=(f"tests/test_a.py::A::{name}",)) == {}

    def test_with_no_mapping_the_logs_words_choose_the_check(self):
        excerpt = "/home/runner/src/a.py:1:8: F401 `os` imported but unused"
        assert self.match(excerpt=excerpt, files=("src/a.py",)) == {LINT: ["lint"]}
        assert self.match(excerpt="docs/index.md: dead link", files=("docs/index.md",)) == {}
