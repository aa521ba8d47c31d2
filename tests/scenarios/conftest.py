"""Scenarios run on the one-command set-up, and on PostgreSQL with Redis.

The main job's run on both. The others are dealt between the two, to keep the suite under ten
minutes; `SCENARIOS=all` runs each on both.
"""

import os
import zlib

import pytest

from tests.support import shop
from tests.support.servers import postgres_server, redis_server
from tests.support.world import start_world

SET_UPS = ("sqlite", "postgres")


def pytest_collection_modifyitems(items):
    def is_dealt(item):
        set_up = item.callspec.params.get("running_world") if hasattr(item, "callspec") else None
        if set_up is None or item.path.name == "test_main_job.py":
            return True
        return set_up == SET_UPS[zlib.crc32(item.originalname.encode()) % len(SET_UPS)]

    if os.environ.get("SCENARIOS") != "all":
        items[:] = filter(is_dealt, items)


@pytest.fixture(scope="package", params=SET_UPS)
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
