"""Each runner, for real. They share one installation, since scripts are not part of its key."""

import json

import pytest

from tests.support.proofs import Project, prove
from workers.checks.environment import Environment
from workers.domain.results import Status

TOOLS = {
    "ava": "6.4.1",
    "jest": "29.7.0",
    "mocha": "10.8.2",
    "prettier": "3.6.2",
    "tape": "5.9.0",
    "vitest": "3.2.4",
}
MANIFEST = {
    "name": "calc",
    "devDependencies": TOOLS,
    # Loading Babel is much of a short Jest run.
    "jest": {"transform": {}},
}
CALC = "exports.add = (a, b) => a - b;\n"
FIXED = CALC.replace("a - b", "a + b")
SUITE = """const assert = require("assert");
const { add } = require("../calc.js");
describe("add", () => {
  it("sums (two)", () => assert.strictEqual(add(2, 3), 5));
  it("keeps", () => assert.strictEqual(add(2, 0), 2));
  it("keeps", () => {});
  it.skip("later", () => {});
});
"""
NODE_SUITE = 'const { describe, it } = require("node:test");\n' + SUITE
FILE = "test/calc.test.js"
EXPECTED = {
    f"{FILE}::add > sums (two)": Status.FAILED,
    f"{FILE}::add > keeps": Status.PASSED,
    f"{FILE}::add > keeps #2": Status.PASSED,
    f"{FILE}::add > later": Status.SKIPPED,
}


def package(test, suite=SUITE, **more):
    manifest = MANIFEST | {"scripts": {"test": test}, **more}
    return {"package.json": json.dumps(manifest), "calc.js": CALC, FILE: suite}


@pytest.mark.parametrize(
    ("script", "suite"),
    [
        ("jest --bail --watchAll", SUITE),
        ("vitest --globals --bail 1", SUITE),
        ("node --test --test-reporter dot test/**/*.test.js", NODE_SUITE),
    ],
    ids=["jest", "vitest", "node"],
)
def test_results_come_test_by_test_and_a_broken_file_is_unloadable(set_up, script, suite):
    broken = "test/broken.test.js"
    result = set_up(package(script, suite)).check({broken: 'require("./absent.js");\n'})
    assert result.tests == EXPECTED | {broken: Status.UNLOADABLE}
    assert "-1" in result.failures[f"{FILE}::add > sums (two)"]
    assert "absent.js" in result.failures[broken]


def test_mocha_reports_through_a_script_that_bails_and_sets_node_options(set_up):
    files = package("NODE_OPTIONS=--no-warnings mocha -R dot", mocha={"bail": True})
    assert set_up(files, checks={"test": "npm test"}).check().tests == EXPECTED


def test_mocha_tells_a_load_error_and_a_failed_hook_from_a_failed_test(set_up):
    prepared = set_up(package("mocha"))
    assert prepared.check({"calc.js": "exports.add = ("}).tests == {"load": Status.UNLOADABLE}
    hooked = prepared.check({FILE: 'before(() => { throw new Error("no db"); });\n' + SUITE})
    assert list(hooked.tests.values()) == [Status.UNLOADABLE]


def test_only_leaves_the_other_tests_out_and_an_early_exit_is_no_pass(set_up):
    prepared = set_up(package("mocha"))
    focused = prepared.check(
        {FILE: SUITE.replace('it("keeps", () => {', 'it.only("keeps", () => {')}
    )
    assert focused.tests == {f"{FILE}::add > keeps": Status.PASSED}
    exited = prepared.check({"calc.js": "exports.add = () => process.reallyExit(0);\n"})
    assert exited.tests == {f"{FILE}::add > sums (two)": Status.FAILED}


@pytest.mark.parametrize("script", ["jest --runInBand", "jest --maxWorkers=2 --no-cache"])
def test_an_exit_under_jest_fails_its_test_and_is_no_pass_if_caught(set_up, script):
    caught = 'it("catches", () => expect(() => process.exit(0)).toThrow());\n'
    files = package(script) | {"test/caught.test.js": caught}
    prepared = set_up(files)
    exited = prepared.check({"calc.js": "exports.add = (a, b) => b ? process.exit(0) : a;\n"})
    assert exited.tests == EXPECTED | {"test/caught.test.js::catches": Status.PASSED}
    assert not prepared.check({"calc.js": FIXED}).command.ok


@pytest.mark.parametrize("runner", ["jest", "mocha"])
def test_listed_ids_choose_tests(set_up, runner):
    prepared = set_up(package(runner))
    assert set(prepared.list_tests()) == set(EXPECTED)
    chosen = f"{FILE}::add > sums (two)"
    all_failing = {FILE: SUITE.replace("() => {}", "() => assert.fail()")}
    assert list(prepared.run(runner, chosen, changes=all_failing).failures) == [chosen]


def test_a_test_is_chosen_whose_suite_has_no_title_and_whose_own_ends_in_a_number(set_up):
    suite = 'describe("a", () => describe("", () => it("mends #12", () => {})));'
    prepared = set_up(package("mocha", suite))
    chosen = f"{FILE}::a > mends #12"
    assert prepared.check(only=[chosen]).tests == {chosen: Status.PASSED}


def test_tape_is_counted_by_test_and_a_deep_glob_is_left_to_it(set_up):
    suite = """const test = require("tape");
test("add", (t) => {
  t.test("sums", (t) => { t.ok(1); t.equal(require("../calc.js").add(2, 3), 5); t.end(); });
  t.end();
});
"""
    other = {"test/more/other.js": 'require("tape")("other", (t) => { t.ok(1); t.end(); });\n'}
    assert set_up(package("tape 'test/**/*.js' | tap-spec", suite) | other).check().tests == {
        f"{FILE}::add": Status.PASSED,
        f"{FILE}::add > sums": Status.FAILED,
        "test/more/other.js::other": Status.PASSED,
    }


def test_ava_tests_are_traced_to_their_files(set_up):
    suite = (
        'const test = require("ava");\ntest("a", (t) => t.fail());\ntest("b", (t) => t.pass());\n'
    )
    prepared = set_up(package("ava --fail-fast", suite))
    one_of_two = prepared.check({"test/other.js": suite}, only=[f"{FILE}::b"])
    assert one_of_two.tests == {f"{FILE}::b": Status.PASSED}
    result = prepared.check({"test/broken.js": "throw 1;\n"})
    assert result.tests == {
        f"{FILE}::a": Status.FAILED,
        f"{FILE}::b": Status.PASSED,
        "test/broken.js": Status.UNLOADABLE,
    }


def test_a_check_writes_no_snapshot_and_the_generator_does(set_up):
    snapshot = "test/__snapshots__/calc.test.js.snap"
    files = package("jest -u", 'it("is", () => expect(7).toMatchSnapshot());\n')
    prepared = set_up(files | {"test/__snapshots__/other.snap": ""})
    assert prepared.check().tests == {f"{FILE}::is": Status.FAILED}
    (generator,) = prepared.environment.plan.generators
    assert generator.command == "jest --updateSnapshot {tests}"
    ran = prepared.run("jest", "--updateSnapshot", FILE, keep_changes=True)
    assert b"exports[`is 1`] = `7`;" in prepared.workspace.mirror.read(ran.tree, snapshot)


def test_prettier_fails_as_a_check_and_mends_as_a_fixer(set_up):
    prepared = set_up(package("prettier --write calc.js && mocha"))
    untidy = {"calc.js": CALC.replace(" - ", "-")}
    assert "calc.js" in prepared.check(untidy, name="prettier").command.output
    argv = prepared.environment.plan.fixers[0].command.replace("{files}", ".").split()
    mended = prepared.run(*argv, changes=untidy, keep_changes=True, only={"calc.js"})
    assert mended.tree == prepared.workspace.base_tree


def test_dependencies_can_be_read_but_not_altered(set_up):
    prepared = set_up(package("mocha"))
    script = "touch node_modules/.cache/kept && touch node_modules/mocha/index.js"
    assert "index.js': Read-only" in prepared.run("sh", "-c", script).result.output
    assert prepared.run("ls", "node_modules/.cache").result.output == ""
    read = prepared.environment.read_dependency
    assert b'"10.8.2"' in read("/home/ci/work/calc/node_modules/mocha/package.json")
    assert read("/repo/node_modules/../../node.json") is None


def test_a_fix_is_proven(tmp_path):
    proved = prove(tmp_path, Project(package("mocha"), {}), {"calc.js": FIXED})
    assert (proved.verdict, proved.check.fixed) == ("proven", (f"{FILE}::add > sums (two)",))


def test_a_jest_test_that_the_source_makes_vanish_is_missed(tmp_path):
    made = 'it("is", () => {});\nrequire("../calc.js").signs.forEach((s) => it(s, () => {}));\n'
    files = package("jest") | {
        "test/signs.test.js": made,
        "calc.js": CALC + 'exports.signs = ["a"];',
    }
    proved = prove(tmp_path, Project(files, {}), {"calc.js": FIXED + "exports.signs = [];"})
    assert (proved.verdict, proved.check.broken) == ("failing", ("test/signs.test.js::a",))


def test_a_new_mocha_test_cannot_hide_the_old_one_that_it_mends(tmp_path):
    mending = 'it("is", () => { require("../calc.js").add = (a, b) => a + b; });\n'
    late = SUITE.replace("(add(", '(require("../calc.js").add(')
    project = Project(package("mocha", late) | {"calc.js": FIXED}, {})
    proved = prove(tmp_path, project, {"calc.js": CALC, "test/a.test.js": mending})
    assert proved.verdict == "tests_changed"
    assert proved.check.overruled == (f"{FILE}::add > sums (two)",)


def test_narrowing_the_test_script_is_tests_changed(tmp_path):
    patch = {"package.json": package("mocha --grep keeps")["package.json"]}
    assert prove(tmp_path, Project(package("mocha"), {}), patch).verdict == "tests_changed"


def test_a_file_that_never_loads_does_not_have_the_base_listed_whole(tmp_path, monkeypatch):
    run_check, listed = Environment.run_check, []

    async def recording(self, check, tree, only=(), **options):
        if options.get("listing"):
            listed.append(await run_check(self, check, tree, only, **options))
            return listed[-1]
        return await run_check(self, check, tree, only, **options)

    monkeypatch.setattr(Environment, "run_check", recording)
    plain, broken = "test/plain.test.js", "test/broken.test.js"
    files = {plain: 'it("starts", () => {});\n', broken: 'require("./absent.js");\n'}
    before = package("jest", 'it("keeps", () => {});\n') | files
    proved = prove(tmp_path, Project(before, {}), {"calc.js": FIXED, FILE: SUITE})
    assert proved.verdict == "proven"
    assert [set(it.files.values()) for it in listed] == [{broken, FILE}]
