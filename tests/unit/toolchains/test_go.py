import zipfile

import pytest

from tests.support.proofs import Project, prove
from workers.domain.results import Status
from workers.install.checkout import SetupFailed

CALC = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
FIXED = CALC.replace("a - b", "a + b")
TESTS = """package calc

import "testing"

func TestAdd(t *testing.T) {
\tt.Run("two and three", func(t *testing.T) {
\t\tif got := Add(2, 3); got != 5 {
\t\t\tt.Fatalf("got %d", got)
\t\t}
\t})
\tt.Run("zero", func(t *testing.T) {})
}

func TestLater(t *testing.T) { t.Skip() }
"""
MODULE = {
    "go.mod": "module example.test/shop\n\ngo 1.18\n",
    "calc/calc.go": CALC,
    "calc/calc_test.go": TESTS,
    "shop_test.go": 'package shop\n\nimport "testing"\n\nfunc TestOpen(t *testing.T) {}\n',
}
ADD = "calc/calc_test.go::TestAdd"
NO_VET = {"GOFLAGS": "-vet=off"}


def test_a_module_gets_tests_vet_and_gofmt(checks_of):
    assert checks_of(MODULE) == {
        "test": "go test ./...",
        "go-vet": "go vet ./...",
        "gofmt": "gofmt -l .",
    }


def test_the_workflows_tags_are_kept_and_its_reporting_is_not(plan_of):
    steps = (
        "gotestsum -- -v -tags db -coverprofile c.out -count 3 ./...\n          golangci-lint run"
    )
    workflow = f"on: push\njobs:\n  a:\n    steps:\n      - run: |\n          {steps}\n"
    plan = plan_of(MODULE | {".github/workflows/ci.yml": workflow})
    assert plan.checks[0].command == "go test -tags db ./..."
    assert plan.skipped == ("golangci-lint: is fetched from the network, and is not set up",)


def test_results_come_test_by_test_and_read_as_text(set_up):
    result = set_up(MODULE).check()
    assert result.tests == {
        "shop_test.go::TestOpen": Status.PASSED,
        ADD: Status.FAILED,
        f"{ADD}/two_and_three": Status.FAILED,
        f"{ADD}/zero": Status.PASSED,
        "calc/calc_test.go::TestLater": Status.SKIPPED,
    }
    assert "calc_test.go:8: got -1" in result.failures[f"{ADD}/two_and_three"]
    assert "got -1" in result.command.output
    assert '"Action"' not in result.command.output


def test_a_package_that_does_not_compile_is_unloadable_and_the_rest_run(set_up):
    result = set_up(MODULE).check({"calc/calc.go": "package calc\n"})
    assert result.tests == {
        "shop_test.go::TestOpen": Status.PASSED,
        "example.test/shop/calc": Status.UNLOADABLE,
    }
    assert "undefined: Add" in result.failures["example.test/shop/calc"]


def test_listed_ids_and_files_choose_tests(set_up):
    prepared = set_up(MODULE)
    assert ADD in prepared.list_tests()
    assert prepared.run("go", "test", f"{ADD}/zero").result.ok
    assert set(prepared.check(only=["shop_test.go"]).tests) == {"shop_test.go::TestOpen"}


def test_what_a_test_leaves_in_the_temporary_folder_is_noted(set_up):
    leaving = TESTS.replace('"testing"', '("os"; "testing")').replace(
        "t.Skip()", 't.TempDir(); os.Mkdir(os.TempDir()+"/mark", 0o700)'
    )
    prepared = set_up(MODULE)
    usual = prepared.check(listing=True).written
    assert prepared.check({"calc/calc_test.go": leaving}).written - usual == {"/tmp/mark"}


def test_vet_runs_as_a_check(set_up):
    assert set_up(MODULE).check(name="go-vet").command.ok


def test_gofmt_fails_as_a_check_and_mends_as_a_fixer(set_up):
    prepared = set_up(MODULE)
    untidy = {"calc/calc.go": CALC.replace("a - b", "a   -b")}
    assert prepared.check(name="gofmt").command.ok
    failed = prepared.check(untidy, name="gofmt").command
    assert (failed.exit_code, failed.output.split(":")[0]) == (1, "calc/calc.go")
    mended = prepared.run("gofmt", "-w", ".", changes=untidy, keep_changes=True)
    assert mended.tree == prepared.workspace.base_tree


def test_a_workspace_runs_each_module_against_the_tree(set_up, checks_of):
    files = {
        "svc/go.work": "go 1.18\n\nuse (\n\t./calc // shared\n\t./api\n)\n",
        "svc/calc/go.mod": "module example.test/calc\n\ngo 1.18\n",
        "svc/calc/calc.go": CALC,
        "svc/api/go.mod": "module example.test/api\n\ngo 1.18\n",
        "svc/api/api_test.go": TESTS.replace(
            '"testing"', '"testing"\nimport . "example.test/calc"'
        ),
    }
    # Vetting the standard library is most of a set-up, and the other tests have covered it.
    checks = {"test": f"cd svc && {checks_of(files)['test']}"}
    result = set_up(files, checks=checks, env=NO_VET).check({"svc/calc/calc.go": FIXED})
    assert result.tests["svc/api/api_test.go::TestAdd"] is Status.PASSED


def test_modules_come_from_the_operators_proxy_and_no_run_can_alter_them(
    set_up, own_worker, tmp_path, monkeypatch
):
    versions = tmp_path / "proxy/example.test/one/@v"
    versions.mkdir(parents=True)
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text("module example.test/one\n")
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.test/one@v1.0.0/one.go", "package one\n\nconst One = 1\n")
    monkeypatch.setenv("GOPROXY", (tmp_path / "proxy").as_uri())
    monkeypatch.setenv("GOSUMDB", "off")
    files = {
        "go.mod": "module example.test/shop\n\ngo 1.18\n\nrequire example.test/one v1.0.0\n",
        "shop.go": 'package shop\n\nimport "example.test/one"\n\nconst Two = 2 * one.One\n',
    }
    prepared = set_up(files, own_worker, checks={"format": "gofmt -l ."})
    tidied = prepared.run("go", "mod", "tidy", keep_changes=True)
    assert b"example.test/one v1.0.0 h1:" in prepared.workspace.mirror.read(tidied.tree, "go.sum")
    assert b"One = 1" in prepared.environment.read_dependency("example.test/one@v1.0.0/one.go")
    assert "Read-only" in prepared.run("sh", "-c", 'touch "$GOMODCACHE/x"').result.output


def test_a_go_that_is_too_old_is_named(set_up):
    with pytest.raises(SetupFailed, match=r"needs Go 1\.999 or later, and the worker has go1\."):
        set_up(MODULE | {"go.mod": "module example.test/shop\n\ngo 1.999\n"})


def test_a_fix_is_proven(tmp_path):
    proved = prove(
        tmp_path, Project(MODULE, {"checks": {"test": "go test ./calc"}}), {"calc/calc.go": FIXED}
    )
    assert proved.verdict == "proven"
    assert f"{ADD}/two_and_three" in proved.check.fixed
