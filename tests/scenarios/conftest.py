"""Every scenario runs twice: on the one-command set-up, and on PostgreSQL with Redis."""

import pytest

from tests.support import shop
from tests.support.servers import postgres_server, redis_server
from tests.support.world import start_world


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def running_world(request, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    if request.param == "sqlite":
        with start_world(home) as world:
            yield world
        return
    with postgres_server() as postgres, redis_server() as redis:
        settings = {
            "DRAFTHAND_DATABASE_URL": postgres.fresh_database(),
            "DRAFTHAND_BROKER_URL": redis.url,
        }
        with start_world(home, settings, enterprise=True) as world:
            yield world


@pytest.fixture
def world(running_world):
    with running_world.scenario() as world:
        yield world


@pytest.fixture
def github(world):
    return world.github


@pytest.fixture
def model(world):
    return world.model


@pytest.fixture
def repo(world):
    return world.repository()


@pytest.fixture
def maintainer(repo):
    return repo.person("maintainer", "write")


@pytest.fixture
def reviewer(repo):
    return repo.person("reviewer", "maintain")


@pytest.fixture
def outsider(repo):
    return repo.person("outsider", "read")


@pytest.fixture
def issue(maintainer):
    return maintainer.opens_issue(shop.TITLE, "Ten percent off 1000 should be 900.")


@pytest.fixture
def pull(model, repo, maintainer, issue):
    """The bot's proven draft for the issue."""
    model.will(*shop.PROVEN_FIX)
    maintainer.labels(issue)
    return repo.only_pull()
