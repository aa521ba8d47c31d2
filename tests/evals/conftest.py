import os

import pytest

from bot.demo.model.server import ScriptedModel


@pytest.fixture(scope="module")
def model_server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def model(model_server, home, monkeypatch):
    """A scripted model, set as the operator's."""
    for name in [name for name in os.environ if name.startswith("DRAFTHAND_")]:
        monkeypatch.delenv(name)
    for name, value in {**model_server.environment(), "DRAFTHAND_HOME": str(home)}.items():
        monkeypatch.setenv(name, value)
    for record in (model_server.requests, model_server.errors, model_server.script):
        record.clear()
    yield model_server
    assert model_server.errors == []
    assert not model_server.script, "the run ended before its script did"
