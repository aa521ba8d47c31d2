"""The set-up page and the set-up by hand, against the real server."""

import html
import json
import os
import re
import subprocess
from contextlib import ExitStack

import httpx
import pytest
from dotenv import dotenv_values
from ruamel.yaml import YAML

from bot.demo.github.server import StandInGitHub
from bot.demo.model.server import ScriptedModel
from bot.demo.model.steps import call, http_error, raw
from bot.demo.process import BotProcess, command_line, environment_with
from bot.web.configuration import check_configuration
from bot.web.setup.env_file import EnvFile
from bot.web.setup.model_choice import ModelForm, keep_model
from bot.web.setup.progress import ProgressFile
from bot.web.setup.registration import AppForm, decide_addresses
from workers.bundled import APP_MANIFEST
from workers.domain.errors import UserError
from workers.github.addresses import web_url_of
from workers.github.manifest import registration_url
from workers.settings import parse_settings

pytestmark = pytest.mark.usefixtures("bare_environment")
KEY = "key-with-$HOME-#-'-\\"


def settings_with(home="/nowhere", **values):
    named = {f"DRAFTHAND_{name.upper()}": str(v) for name, v in {"home": home, **values}.items()}
    return parse_settings(named)


def field(response, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', response.text)[1])


def link_of(bot):
    return re.search(r"http://\S+/setup\?token=\S+", bot.log)[0]


def test_a_set_up_survives_a_restart_starts_a_waiting_worker_and_closes_for_good(tmp_path):
    env_file = tmp_path / ".env"
    env_file.write_text("# Mine\nDRAFTHAND_DAILY_USD=5")
    home = {"DRAFTHAND_HOME": str(tmp_path)}
    with ExitStack() as stack:
        github = stack.enter_context(StandInGitHub(enterprise=True))
        model = stack.enter_context(ScriptedModel())
        worker = stack.enter_context(BotProcess(home, "worker"))
        web = stack.enter_context(BotProcess(home, "web"))
        operator, stranger = (
            stack.enter_context(
                httpx.Client(base_url=web.url, follow_redirects=True, trust_env=False, timeout=90)
            )
            for _ in range(2)
        )
        github.create_repository("acme/shop", {"a": ""}).person("maintainer", "admin")
        assert stranger.get("/healthz").status_code == 200
        for waiting in (stranger.post("/webhook"), stranger.get(f"{worker.url}/readyz")):
            assert waiting.status_code == 503
            assert "DRAFTHAND_APP_ID" in waiting.json()["error"]

        state = field(operator.get(link_of(web)), "state")
        _assert_that_only_the_operator_gets_in(operator, stranger, link_of(web), state)
        code_url = _register(operator, github, state)
        web.stop()
        web.start()
        assert "Choose the model" in operator.get(code_url).text
        assert "Choose the model" in operator.get(code_url).text

        choice = {"state": state, "provider": "anthropic", "name": "scripted", "key": KEY}
        choice["base_url"] = model.url
        model.will(http_error(401, f"{KEY} is wrong"), call("ping"))
        refused = operator.post("/setup/model", data=choice)
        assert "refused the key" in refused.text
        assert "key-with" not in refused.text + env_file.read_text()
        done = operator.post("/setup/model", data=choice)
        assert f"{github.url}/apps/drafthand/installations/new" in done.text

        saved = dotenv_values(env_file, interpolate=False)
        assert env_file.read_text().startswith("# Mine\nDRAFTHAND_DAILY_USD=5\n")
        assert saved["ANTHROPIC_API_KEY"] == KEY
        assert saved["DRAFTHAND_WEBHOOK_SECRET"] == github.app.webhook_secret
        assert {(tmp_path / name).stat().st_mode & 0o777 for name in (".env", "app.pem")} == {0o600}
        assert stranger.post("/webhook").status_code == 401
        assert stranger.get(link_of(web)).status_code == 404
        assert operator.post("/setup/model", data=choice).status_code == 404
        assert not ProgressFile(tmp_path).open_if_needed(parse_settings(saved | home))
        worker.wait_for(lambda: stranger.get(f"{worker.url}/readyz").status_code == 200, 90)
        for secret in (KEY, github.app.webhook_secret, github.app.client_secret):
            assert secret not in web.log + worker.log


def _assert_that_only_the_operator_gets_in(operator, stranger, spent_link, state):
    for refused in (
        stranger.get(spent_link),
        stranger.get("/setup?token="),
        stranger.post("/setup/app", data={"state": state, "public_url": "bot.example.com"}),
        operator.post("/setup/app", data={"public_url": "bot.example.com"}),
        operator.get("/setup/registered?code=1&state=ü"),
    ):
        assert refused.status_code == 403


def _register(operator, github, state):
    form = {"state": state, "public_url": "http://localhost:3000", "github_url": github.url}
    assert "GitHub cannot reach" in operator.post("/setup/app", data=form).text
    offer = operator.post("/setup/app", data=form | {"public_url": " Bot.example.com/ "})
    manifest = json.loads(field(offer, "manifest"))
    assert manifest.items() >= YAML(typ="safe").load(APP_MANIFEST).items()
    assert manifest["hook_attributes"] == {"url": "https://bot.example.com/webhook"}
    expired = operator.get("/setup/registered", params={"code": "unknown", "state": state})
    assert "register it again" in expired.text
    action = re.search(r'action="([^"]*)"', offer.text)[1]
    sent = {"manifest": json.dumps(manifest), "name": "drafthand", "login": "maintainer"}
    return operator.post(action, data=sent, follow_redirects=False).headers["location"]


def test_the_web_role_needs_only_the_secret_and_loads_nothing_that_does_the_work(tmp_path):
    variables = {"DRAFTHAND_WEBHOOK_SECRET": "secret", "PYTHONPROFILEIMPORTTIME": "1"}
    with BotProcess({"DRAFTHAND_HOME": str(tmp_path), **variables}, "web") as bot:
        with httpx.Client(base_url=bot.url, trust_env=False) as client:
            assert client.get("/readyz").status_code == 200
            assert client.get("/setup").status_code == 404
            assert "DRAFTHAND_CLIENT_ID" in client.get("/runs").text
        imported = set(re.findall(r"\| +([\w.]+)$", bot.log, re.MULTILINE))
    assert "bot.web.intake" in imported
    assert not imported & {"pydantic_ai", "workers.jobs", "githubkit", "jinja2"}


def test_a_partial_app_is_refused_at_the_start(tmp_path):
    variables = environment_with({"DRAFTHAND_HOME": str(tmp_path), "DRAFTHAND_APP_ID": "1"})
    ran = subprocess.run(
        command_line("serve", "--port", "0"), env=variables, capture_output=True, text=True
    )
    assert ran.returncode == 2
    assert re.findall(r"DRAFTHAND_(\w+)", ran.stderr) == ["PRIVATE_KEY_FILE", "WEBHOOK_SECRET"]


@pytest.mark.parametrize(
    ("role", "given", "missing"),
    [
        ("web", {"app_id": 1}, ["WEBHOOK_SECRET"]),
        ("worker", {"webhook_secret": "s", "private_key_file": "k"}, ["APP_ID"]),
        ("web", {"webhook_secret": "s", "client_id": "i"}, ["PUBLIC_URL", "CLIENT_SECRET"]),
    ],
)
def test_each_missing_variable_is_named(role, given, missing):
    with pytest.raises(UserError) as refusal:
        check_configuration(settings_with(**given), role)
    assert re.findall(r"DRAFTHAND_(\w+)", str(refusal.value)) == missing


def test_an_app_given_by_hand_closes_a_set_up_that_was_begun(tmp_path):
    progress = ProgressFile(tmp_path)
    assert progress.open_if_needed(settings_with(tmp_path, public_url="https://bot.example.com"))
    token = progress.ensure_link_token()
    assert not progress.open_if_needed(settings_with(tmp_path, webhook_secret="s"))
    assert progress.redeem(token) is None


@pytest.mark.parametrize(
    "address",
    [
        *("", "localhost:3000", "http://127.0.0.1", "https://10.0.0.5", "http://[::1]:80", "bot"),
        *("a.localhost", "ftp://example.com", "example.com/bot", "a b.com", "a.com\nX=1"),
        *("https://user:word@example.com", "http://[::::]"),
    ],
)
def test_an_address_that_github_would_refuse_is_refused_here(address):
    with pytest.raises(UserError, match="Give"):
        decide_addresses(AppForm(public_url=address), settings_with())


@pytest.mark.parametrize(
    ("typed", "api_url", "web_url"),
    [
        ("GitHub.com/", "https://api.github.com", "https://github.com"),
        ("acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.corp.example", "https://api.corp.example/api/v3", "https://api.corp.example"),
    ],
)
def test_each_kind_of_github_gets_its_api(typed, api_url, web_url):
    form = AppForm(public_url="https://bot.example.com/webhook", github_url=typed)
    saved = parse_settings({"DRAFTHAND_HOME": "/"} | decide_addresses(form, settings_with()))
    assert (saved.github_api_url, web_url_of(saved)) == (api_url, web_url)
    assert saved.public_url == "https://bot.example.com"


def test_an_enterprise_server_may_reach_a_private_address():
    form = AppForm(public_url="http://10.0.0.5:3000", github_url="git.corp.example")
    assert decide_addresses(form, settings_with())["DRAFTHAND_PUBLIC_URL"] == form.public_url


def test_an_organization_registers_under_its_own_settings():
    name = AppForm(organization=" @acme ").checked_organization()
    url = registration_url("https://github.com", name, "s")
    assert url == "https://github.com/organizations/acme/settings/apps/new?state=s"
    with pytest.raises(UserError, match="organization's name"):
        AppForm(organization="Acme Inc.").checked_organization()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"name": " "}, "model's name"),
        ({"key": ""}, "needs a key"),
        ({"key": "k\u200bey"}, "Copy it again"),
        ({"base_url": "localhost:8000"}, "not an address"),
        ({"provider": "", "name": "nobody:x", "key": "", "base_url": ""}, "provider:name"),
        ({}, "no usable reply"),
    ],
)
def test_a_model_that_does_not_answer_is_not_kept(tmp_path, change, complaint):
    os.environ["DRAFTHAND_HOME"] = str(tmp_path)
    with ScriptedModel() as model:
        model.will(raw("<html>Not a model</html>"))
        form = {"provider": "anthropic", "name": "scripted", "key": "key", "base_url": model.url}
        with pytest.raises(UserError, match=complaint):
            keep_model(ModelForm(**form | change), EnvFile(tmp_path))
    assert not (tmp_path / ".env").exists()
    assert not {"DRAFTHAND_MODEL", "ANTHROPIC_API_KEY"} & os.environ.keys()
