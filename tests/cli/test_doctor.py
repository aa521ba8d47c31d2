import pytest

from bot.demo import project
from bot.demo.github.server import StandInGitHub
from bot.demo.model.steps import call, http_error
from bot.demo.serving import LoopbackServer, free_port
from bot.web.app import create_app
from tests.support import shop
from tests.support.repos import commit
from tests.support.servers import redis_server
from workers.checks.plan import infer_plan
from workers.jobs.local_source import open_local
from workers.proof.durations import Durations
from workers.proof.old_failures import OldFailures
from workers.settings import load_settings
from workers.store.database import open_database


@pytest.fixture
def github(environment):
    with StandInGitHub() as github:
        environment.update(github.settings())
        yield github


def findings(ended):
    return {check["name"]: (check["status"], check["message"]) for check in ended.json["checks"]}


def test_a_whole_set_up_is_ready(drafthand, github, model, environment):
    github.create_repository("acme/shop", shop.FILES)
    model.will(call("ping"))

    with redis_server() as redis:
        environment["DRAFTHAND_BROKER_URL"] = redis.url
        ended = drafthand("doctor", "--json")

    assert (ended.code, ended.json["ready"]) == (0, True)
    assert {status for status, _ in findings(ended).values()} == {"ok"}
    assert findings(ended)["installations"][1] == "1 account: acme."


def test_every_fault_is_reported_with_its_mend(drafthand, github, model, environment, tmp_path):
    server = create_app(open_database(f"sqlite:///{tmp_path}/other.db"), "another secret")
    with LoopbackServer(server) as bot:
        github.webhook_url = f"{bot.url}/webhook"
        github.create_repository("acme/shop", shop.FILES).suspend_app(True)
        github.webhooks.wait()
    github.app.permissions["contents"] = "read"
    github.app.events.remove("issues")
    model.will(http_error(401, "Incorrect API key"))
    environment.update(
        DRAFTHAND_WEBHOOK_SECRET="",
        DRAFTHAND_DATABASE_URL=f"sqlite:///{tmp_path}/absent/drafthand.db",
        DRAFTHAND_BROKER_URL=f"redis://:hunter22@127.0.0.1:{free_port()}/0",
        DRAFTHAND_SANDBOX="none",
        DRAFTHAND_OWNER="acme",
    )

    ended = drafthand("doctor", "--json")

    assert (ended.code, ended.json["ready"]) == (1, False)
    assert "hunter22" not in ended.out
    for name, (status, mend) in {
        "settings": ("failed", "Did you mean DRAFTHAND_OWNERS?"),
        "permissions": ("failed", "lacks contents: write"),
        "events": ("failed", "not told of issues"),
        "installations": ("failed", "Unsuspend it at"),
        "webhook_secret": ("failed", "Set DRAFTHAND_WEBHOOK_SECRET"),
        "deliveries": ("failed", "refused for its signature"),
        "model": ("failed", "Check the provider's API key"),
        "database": ("failed", "Check DRAFTHAND_DATABASE_URL"),
        "broker": ("failed", "Start Redis"),
        "sandbox": ("warning", "no isolation"),
    }.items():
        assert findings(ended)[name][0] == status
        assert mend in findings(ended)[name][1]


def test_with_nothing_set_up_it_says_where_to_begin(drafthand):
    ended = drafthand("doctor")

    assert ended.code == 1
    assert "failed   app             No GitHub App is set up" in ended.out
    assert "skipped  permissions     Mend `app` first." in ended.out
    assert "ok       sandbox" in ended.out


def test_a_repository_with_failing_tests_is_ready_and_needs_no_model(drafthand, repo):
    commit(repo, {"shop/receipt.py": project.BROKEN_RECEIPT})

    ended = drafthand("doctor", "--repo", repo, "--json")

    check = {"name": "test", "command": project.TEST_COMMAND, "passed": 1, "failed": 1}
    assert (ended.code, ended.json["ready"]) == (0, True)
    assert ended.json["checks"] == [{**check, "skipped": 0}]
    assert [line.partition(":")[0] for line in ended.json["skipped"]] == [
        "python tools/format.py --check"
    ]
    assert "1 passed, 1 failed, 0 skipped" in drafthand("doctor", "--repo", repo).out


def test_a_first_job_knows_the_durations_and_failures_that_doctor_saw(drafthand, repo):
    commit(repo, {"shop/receipt.py": project.BROKEN_RECEIPT})
    failing = "tests.test_receipt.ReceiptTest.test_cents_have_two_digits"
    drafthand("doctor", "--repo", repo)

    with open_local(load_settings(), repo) as source:
        (check,) = infer_plan(source.workspace, source.policy).checks
        took = Durations(source.cache).recall(check)
        failed = OldFailures(source.cache).failed_among([failing, "other"], check)
    assert (bool(took.by_file), failed) == (True, [failing])


@pytest.mark.parametrize(
    ("checks", "doubt"),
    [
        ("{lint: 'true'}", "No test check was found"),
        ("{test: 'false'}", "No test passes"),
        (r"""{test: 'printf "1..3\nok 1 a\nnot ok 2 b\nnot ok 3 c\n"'}""", "Most tests fail"),
    ],
)
def test_a_repository_in_which_few_tests_pass_is_ready_with_a_doubt(drafthand, repo, checks, doubt):
    commit(repo, {".github/drafthand.yml": f"setup: []\nchecks: {checks}\n"})
    ended = drafthand("doctor", "--repo", repo)
    assert (ended.code, doubt in ended.out) == (0, True)


@pytest.mark.parametrize(
    ("files", "in_log"),
    [
        (shop.policy("setup: [python -m no_such_installer]"), "no_such_installer"),
        ({"shop/__init__.py": "import no_such_dependency\n"}, "no_such_dependency"),
    ],
)
def test_a_repository_whose_tests_cannot_run_gives_the_logs_end(drafthand, repo, files, in_log):
    commit(repo, files)

    ended = drafthand("doctor", "--repo", repo, "--json")

    assert (ended.code, ended.json["ready"]) == (1, False)
    assert in_log in ended.json["log"]
    assert "`setup`" in ended.json["error"]


def test_a_folder_that_is_no_repository_is_bad_input(drafthand, tmp_path):
    ended = drafthand("doctor", "--repo", tmp_path, "--json")

    assert (ended.code, ended.json["ready"], ended.json["checks"]) == (2, False, [])
