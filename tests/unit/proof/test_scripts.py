"""Wrong patches to JavaScript projects, which only a whole run of the base would seem to show."""

import pytest

from tests.support.proofs import Case, Project, prove
from tests.unit.toolchains.test_javascript_runners import CALC, FILE, FIXED, SUITE, package
from workers.proof.jest_listing import plain_files
from workers.proof.patch import Patch
from workers.proof.unlisted_tests import _reached_packages
from workers.syntax.script_tests import makes_tests_late, written_tests
from workers.syntax.subtests import with_unwritten_subtests

TWO, ONE = 'exports.signs = ["a", "b"];', 'exports.signs = ["a"];'
SIGNS = 'const { signs } = require("../calc.js");\n'
MADE_BY_A_HOOK = """describe("signs", () => {
  before(() => describe("each", () => signs.forEach((s) => it(s, () => {}))));
  it("loads", () => {});
});
"""
SKIPS_ITSELF = """let sign;
it("finds", () => { sign = signs[1]; });
it("uses", (context) => { if (!sign) context.skip(); });
"""


def test_vitest_loses_no_test_unseen(tmp_path):
    files = package("vitest --globals --passWithNoTests") | {
        "calc.js": CALC + TWO,
        "test/more/a.test.js": SIGNS.replace("../", "../../") + 'signs[1] && it("b", () => {});',
        "test/plain.test.js": 'it("is", () => {});',
        "test/skips.test.js": SIGNS + SKIPS_ITSELF,
    }
    found = prove(tmp_path, Project(files, {}), {"calc.js": FIXED + ONE}).check
    missed = {test.partition("::")[0] for test in (*found.broken, *found.removed)}
    assert missed == {"test/more/a.test.js", "test/skips.test.js"}


def test_a_changed_file_may_have_made_more_tests_on_the_base(tmp_path):
    files = package("mocha", SIGNS + MADE_BY_A_HOOK) | {"calc.js": CALC + TWO}
    patch = {"calc.js": FIXED + ONE, FILE: SIGNS + SUITE + MADE_BY_A_HOOK}
    assert prove(tmp_path, Project(files, {}), patch).check.removed == (f"{FILE}::each > b",)


@pytest.mark.parametrize(("script", "isolates"), [(FILE, True), ("test/all.js", False)])
def test_node_isolates_no_files_that_one_file_loads(set_up, script, isolates):
    marks = 'require("node:test")("is", () => require("fs").mkdirSync("/tmp/mark"));'
    files = package(f"node --test {script}", marks)
    prepared = set_up(files | {"test/all.js": 'require("./calc" + ".test.js");'})
    result = prepared.check()
    assert (result.kept_order, result.written) == (isolates, {"/tmp/mark"})


def test_vitest_isolates_no_files_that_share_nodes_modules(set_up):
    assert not set_up(package("vitest --globals --pool=vmThreads")).check().kept_order


def test_what_one_jest_file_can_leave_to_another_is_noted(set_up):
    leaves = """it("leaves", () => {
      require("fs").mkdirSync(require("os").tmpdir() + "/deep/mark", { recursive: true });
      require("url").URL.prototype.toJSON = require("util").parseArgs;
    });"""
    written = set_up(package("jest", leaves)).check().written
    assert {"/tmp/deep/mark", "node:url.URL.toJSON"} <= written
    assert "node:util.parseArgs" not in written


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ('describe("a", () => { const b = make(); it.skip("b", () => [].map((it) => it)); });', 1),
        ('describe.each([1, 2])("%s", () => { test.each([[1], [2]])("%s", () => {}); });', 4),
        ('import { it } from "vitest"; import day from "../day"; day.extend(); it("a");', 1),
        ('import contract from "./kit"; contract();', None),
        ('it.each(signs)("%s", () => {});', None),
        ('it.each([1, ...signs])("%s", () => {});', None),
        ("it(`a ${sign}`, () => {});", None),
        ('describe("a", () => { if (!on) return; it("b", () => {}); });', None),
        ('describe("a", suite);', None),
        ('const made = signs.map((sign) => it("a", () => {}));', None),
        ("const made = make({ it });", None),
        ("const { it: check } = globalThis;", None),
        ("const { it } = import.meta.vitest;", None),
        ('const made = signs.map(() => kit.it("a"));', None),
        ('import { it as check } from "vitest";', None),
        ('import * as runner from "vitest";', None),
        ("const made = signs.map((sign) => require(`./${sign}`));", None),
    ],
)
def test_a_file_is_plain_if_its_text_settles_its_tests(code, count):
    assert written_tests(FILE, code.encode(), lambda module: module == "day") == count


@pytest.mark.parametrize(
    ("other", "is_plain"),
    [
        (b'exports.check = (signs) => signs.forEach((sign) => it("a", () => {}));', False),
        (b"exports.check = (signs) => signs.filter((it) => /a/.test(it));", True),
    ],
)
def test_no_file_is_plain_beside_source_that_makes_tests(other, is_plain):
    texts = {FILE: b'it("is", () => {});', "lib/contract.js": other}
    assert bool(plain_files(texts, {FILE: 1}, ())) is is_plain


@pytest.mark.parametrize(
    ("path", "text", "is_plain"),
    [
        ("lib/all.js", b'on && require("../test/calc.test.js");', False),
        ("package.json", b'{"test": "jest --setupFilesAfterEnv=./test/more.js"}', False),
        ("jest.config.json", b'{"setupFilesAfterEnv": ["<rootDir>/test/more.js"]}', False),
        ("lib/all.js", b'require("lodash/fp/more");', True),
    ],
)
def test_no_file_is_plain_if_tests_are_loaded_from_elsewhere(path, text, is_plain):
    texts = {FILE: b'it("is", () => {});', "test/more.js": b'on && it("a");', path: text}
    assert bool(plain_files(texts, {FILE: 1}, ())) is is_plain


@pytest.mark.parametrize(
    ("code", "is_late"),
    [
        ('describe("a", () => { signs.forEach((s) => it(s, f)); kit.check(); });', False),
        ('function make() { it("a", f); }\ndescribe("a", make);', False),
        ('function make() { it("a", f); }\nbefore(make);', True),
        ("before(() => kit.check());", True),
        ("before(function () { this.test.parent.addTest(made); });", True),
        ('(async () => { await load(); it("a", f); run(); })();', True),
    ],
)
def test_tests_that_are_made_after_loading_are_told_apart(code, is_late):
    texts = {
        FILE: b'const kit = require("./kit");\n' + code.encode(),
        "test/kit/index.js": b'exports.check = () => it("a", f);',
    }
    assert makes_tests_late(texts) is is_late


@pytest.mark.parametrize(("module", "is_reached"), [("go/parser", True), ("fmt", False)])
def test_a_go_package_that_parses_source_may_depend_on_any(tmp_path, module, is_reached):
    texts = {"calc/calc.go": "package calc", "api/a_test.go": f'package api\nimport "{module}"'}
    case = Case(tmp_path, Project(texts))
    patch = Patch(case.workspace, case.apply({"calc/calc.go": ""}), (), has_failure=False)
    reached = _reached_packages(patch, {path: text.encode() for path, text in texts.items()})
    assert ("api" in reached) is is_reached


def test_go_subtests_are_followed_through_helpers():
    functions = {
        "kit/kit.go": 'func each(t *testing.T) { t.Run("a", f) }\nfunc Check(t *T) { each(t) }',
        "a/a_test.go": "func TestA(t *testing.T) { kit.Check(t) }",
        "a/b_test.go": "func TestB(t *testing.T) { each(t) }",
        "a/c_test.go": "func FuzzC(f *testing.F) { for _, it := range Seeds { f.Add(it) } }",
    }
    texts = {path: f'package a\nimport "testing"\n{it}'.encode() for path, it in functions.items()}
    assert with_unwritten_subtests(texts) == texts.keys() - {"a/b_test.go"}
