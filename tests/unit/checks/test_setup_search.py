"""Experiments, and what is asked of an adviser's proposals."""

import asyncio
import json
from dataclasses import replace

import pytest

from tests.support import repos
from tests.support.conda import make_channel, program
from tests.support.registries import npm_registry
from tests.support.workers import make_worker
from tests.unit.checks.test_preparation import POSTGRES, workflow
from workers.checks.environment import Environment
from workers.checks.environments import Environments
from workers.checks.plan import infer_plan
from workers.checks.policy_text import describe_plan
from workers.checks.readiness import find_readiness
from workers.checks.remedies import SetupProposal
from workers.checks.setup_search import is_reported
from workers.domain.policy import Policy
from workers.domain.policy_file import parse_policy
from workers.domain.results import Status
from workers.domain.task import Failure, Task, TaskKind
from workers.install import services
from workers.install.checkout import SetupFailed

ERROR = "version two dropped the old interface"
USES_DEPENDENCY = {
    "package.json": json.dumps({"scripts": {"test": "node test.js"}, "dependencies": {"dep": "*"}}),
    "test.js": f"if (require('dep/package.json').version[0] > 1) throw new Error('{ERROR}')",
}
RELEASES = {
    day: json.dumps({"name": "dep", "version": version})
    for day, version in (("2000-01-01", "1.0.0"), ("2026-06-01", "2.0.0"))
}


def test_dependencies_are_resolved_as_of_the_commit_unless_that_hides_the_task(
    workspace_of, tmp_path, monkeypatch
):
    monkeypatch.setitem(repos._ENVIRONMENT, "GIT_COMMITTER_DATE", "2020-02-03T12:00:00Z")
    workspace, worker = workspace_of(USES_DEPENDENCY), make_worker(tmp_path, cache=tmp_path / "c")

    def risks(title="A typo", failure=None):
        task = Task(TaskKind.FIX, title, failure=failure)
        environments = Environments(workspace, Policy(), worker, task=task)
        assert asyncio.run(environments.start()) is None
        return " ".join(environments.risks)

    with npm_registry(tmp_path, RELEASES):
        assert risks(f"Error: {ERROR}") == ""
        assert "as of 2020-02-03, because newer ones break" in risks()
        assert risks(f"Error: {ERROR}") == risks(failure=Failure("lint", "", "")) == ""
    assert "as of 2020-02-03" in risks()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It says  cannot import name\n'url_quote'", True),
        ("Broken by the latest Werkzeug", True),
        ("`werkzeug` 3 upgrade", True),
        ("The login form fails. Werkzeug version: 2.2", False),
    ],
)
def test_a_task_reports_a_failure_by_its_message_or_by_an_upgrade(text, expected):
    symptoms = ("cannot import name 'url_quote'", "package:werkzeug")
    assert is_reported(Task(TaskKind.FIX, text), symptoms) is expected


def cases(count, body):
    methods = "".join(f"    def test_{number}(self): {body}\n" for number in range(count))
    return f"import os, unittest\nclass A(unittest.TestCase):\n{methods}"


def advised(workspace, tmp_path, *proposals):
    outcomes = []

    async def adviser(problem):
        outcomes.extend([await problem.try_out(SetupProposal(**keys)) for keys in proposals])

    worker = make_worker(tmp_path, cache=tmp_path / "cache")
    environments = Environments(workspace, Policy(), worker, adviser=adviser)
    return asyncio.run(find_readiness(environments)), environments.plan, outcomes


def test_many_failures_beyond_the_sample_start_the_search_again_and_init_writes_the_result(
    workspace_of, tmp_path
):
    files = {f"test_{name}.py": cases(1, "pass") for name in "bcdefghi"}
    files |= {"test_a.py": cases(6, "os.environ['MODE']")} | workflow("python -m unittest")
    workspace = workspace_of(files)
    readiness, plan, outcomes = advised(workspace, tmp_path, {"env": {"MODE": "a"}})
    assert [works for works, _ in outcomes] == [True]
    assert set(readiness.results[0].tests.values()) == {Status.PASSED}
    written = describe_plan(plan)
    assert "A model proposed" in written
    assert infer_plan(workspace, parse_policy("a.yml", written.encode())).env == {"MODE": "a"}


def test_a_proposal_counts_only_if_own_tests_run_and_what_it_leaves_out_is_skipped(
    workspace_of, tmp_path
):
    files = {"checks/kept.py": cases(1, "pass"), "tests/left.spec.js": ""}
    readiness, plan, outcomes = advised(
        workspace_of(files | {"setup.cfg": "[metadata]\nname = a\n"}),
        tmp_path,
        {"checks": {"test": "echo TAP version 13; echo ok 1; echo 1..1"}},
        {"checks": {"test": "python -m unittest checks.kept"}},
    )
    assert [works for works, _ in outcomes] == [False, True]
    assert readiness.obstacle is None
    assert plan.skipped_tests == (
        "tests/left.spec.js: not run under the set-up that a model proposed",
    )


def test_tests_go_on_without_a_server_that_cannot_be_had(workspace_of, tmp_path, monkeypatch):
    monkeypatch.setattr(services, "own_server", lambda service: None)
    files = {"test_a.py": cases(1, "pass")} | workflow("python -m unittest", job=POSTGRES)
    worker = replace(make_worker(tmp_path, cache=tmp_path / "cache"), conda_channel=None)
    environments = Environments(workspace_of(files), Policy(), worker)
    assert asyncio.run(environments.start()) is None
    assert "need postgres" in environments.plan.skipped_tests[0]


@pytest.mark.parametrize(
    ("log", "installs", "is_advised"),
    [("no such version", [3, 1], True), ("error sending request for url", [1, 1], False)],
)
def test_a_failed_experiment_is_not_repeated_and_an_outage_starts_none(
    workspace_of, tmp_path, monkeypatch, log, installs, is_advised
):
    counts, problems = [], []

    async def fail(environment):
        counts[-1] += 1
        raise SetupFailed("It failed.", log)

    async def adviser(problem):
        problems.append(problem)

    monkeypatch.setattr(Environment, "ensure_installed", fail)
    monkeypatch.setitem(repos._ENVIRONMENT, "GIT_COMMITTER_DATE", "2020-02-03T12:00:00Z")
    workspace, worker = workspace_of(USES_DEPENDENCY), make_worker(tmp_path, cache=tmp_path / "c")
    for _ in range(2):
        counts.append(0)
        environments = Environments(workspace, Policy(), worker, adviser=adviser)
        assert asyncio.run(environments.start()).log == log
    assert (counts, bool(problems)) == (installs, is_advised)


def test_a_host_that_set_up_may_not_reach_is_named_in_the_reason():
    note = "may not reach git.example.com. To allow it, add it to DRAFTHAND_SETUP_HOSTS"
    failure = SetupFailed("It failed.", f"npm error code 128\n[drafthand: set-up {note}]\n")
    assert failure.reason == f"It failed. Set-up {note}."


def test_example_settings_are_copied_for_tests_that_need_them(workspace_of, tmp_path):
    files = {"test_a.py": cases(1, "open('conf/local.ini').close()"), "conf/local.example.ini": ""}
    readiness, plan, _ = advised(workspace_of(files), tmp_path)
    assert set(readiness.results[0].tests.values()) == {Status.PASSED}
    assert plan.copies == {"conf/local.example.ini": "conf/local.ini"}
    assert "after `cp conf/local.example.ini conf/local.ini`" in plan.remedy.notes[0]


def test_a_worker_that_cannot_reach_conda_forge_goes_on_with_its_own_and_says_so(
    workspace_of, tmp_path
):
    workspace = workspace_of({"test_a.py": cases(1, "pass"), ".python-version": "3.19"})
    worker = make_worker(tmp_path, cache=tmp_path / "cache")
    worker = replace(worker, conda_channel=(tmp_path / "absent").as_uri())
    environments = Environments(workspace, Policy(), worker)
    assert asyncio.run(environments.start()) is None
    assert "conda-forge could not be reached" in environments.risks[0]
    obstacle = asyncio.run(Environments(workspace, Policy(tools=["python=3.19"]), worker).start())
    assert "could not be fetched from conda-forge" in obstacle.reason


def test_a_search_that_found_nothing_is_not_made_again(workspace_of, tmp_path, monkeypatch):
    files = {"test_a.py": "open('absent')", ".env.example": ""} | workflow(
        "touch a", "python -m unittest"
    )
    workspace, worker = workspace_of(files), make_worker(tmp_path, cache=tmp_path / "cache")
    counts, obstacles, run_check = [], [], Environment.run_check

    def counted(*arguments, **options):
        counts[-1] += 1
        return run_check(*arguments, **options)

    monkeypatch.setattr(Environment, "run_check", counted)
    for _ in range(2):
        counts.append(0)
        obstacles.append(asyncio.run(Environments(workspace, Policy(), worker).start()).reason)
    assert counts[0] > counts[1] == 1
    assert obstacles[0] == obstacles[1]


def test_a_step_that_only_leads_to_the_next_error_is_built_on(workspace_of, tmp_path):
    needs = "import socket\nopen('.env').close()\nport = 6379\n"
    needs += (
        "if socket.socket().connect_ex(('127.0.0.1', port)): raise OSError(f'refused :{port}')\n"
    )
    workspace = workspace_of({"test_a.py": needs + cases(1, "pass"), ".env.example": ""})
    readiness, plan, _ = advised(workspace, tmp_path)
    assert (readiness.obstacle, plan.services) == (None, ("redis",))


def test_tests_that_outwait_the_smoke_test_and_never_start_get_a_search(
    workspace_of, tmp_path, monkeypatch
):
    monkeypatch.setattr("workers.checks.smoke._SECONDS", 0.01)
    files = {"test_a.py": "import os; os.environ['MODE']\n" + cases(1, "pass")}
    readiness, _, outcomes = advised(workspace_of(files), tmp_path, {"env": {"MODE": "a"}})
    assert (readiness.obstacle, [works for works, _ in outcomes]) == (None, [True])


def test_a_linters_old_findings_start_no_search(workspace_of, tmp_path):
    policy = Policy(checks={"test": "python -m unittest", "lint": "false"})
    workspace, tried = workspace_of({"test_a.py": cases(1, "pass")}), []
    worker = make_worker(tmp_path, cache=tmp_path / "cache")
    environments = Environments(workspace, policy, worker, progress=tried.append)
    _, lint = asyncio.run(find_readiness(environments)).results
    tried.clear()
    assert (asyncio.run(environments.reconsider([lint])), tried) == (False, [])


def test_a_program_that_only_one_test_misses_is_fetched(workspace_of, tmp_path):
    files = {f"test_{name}.py": cases(2, "pass") for name in "bcdefghi"}
    files["test_a.py"] = cases(1, "__import__('subprocess').run(['gnuplot'])")
    channel = make_channel(tmp_path / "channel", {"gnuplot=1": {"bin/gnuplot": program(1)}})
    worker = replace(make_worker(tmp_path, cache=tmp_path / "cache"), conda_channel=channel)
    workspace = workspace_of(files | workflow("python -m unittest"))
    (result,) = asyncio.run(find_readiness(Environments(workspace, Policy(), worker))).results
    assert list(result.tests.values()) == [Status.PASSED] * 17


NEEDS_MORE_ALONE = "import os\nassert 'PLUGIN' in os.environ or open('.env')\n"


@pytest.mark.parametrize("header", ["", NEEDS_MORE_ALONE], ids=["starts alone", "needs more alone"])
def test_failures_that_no_sample_shows_may_come_from_another_job(workspace_of, tmp_path, header):
    poison = "import os, sys\n" + cases(1, "sys.poisoned = 'PLUGIN' in os.environ")
    victim = "import sys\n" + cases(2, "assert not getattr(sys, 'poisoned', False)")
    files = {f"test_{name}.py": victim for name in "bcdefghi"} | {"test_a.py": poison}
    files = {path: header + text for path, text in files.items()} | {".env.example": "A=1\n"}
    files |= {"web/package.json": "{}", "web/a.test.js": "require('node:test')('a', () => {})"}
    other = "cd web && PLUGIN=1 node --test"
    workspace = workspace_of(files | workflow("python -m unittest", other))
    worker = make_worker(tmp_path, cache=tmp_path / "cache")
    environments = Environments(workspace, Policy(), worker)
    (result,) = asyncio.run(find_readiness(environments)).results
    assert (result.failures, len(environments.plan.skipped_tests)) == ({}, 1)
