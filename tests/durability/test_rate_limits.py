"""Each way in which GitHub tells of a limit, and who must then keep quiet."""

import pytest

from workers.github.api import RateLimitedError
from workers.github.app import GitHubApp
from workers.github.repository import GitHubRepository
from workers.settings import parse_settings
from workers.store.database import open_database


@pytest.fixture
def apps(fleet, tmp_path):
    """The clients of two workers."""
    settings = parse_settings({**fleet.github.settings(), "DRAFTHAND_HOME": str(tmp_path)})
    return [GitHubApp(settings, open_database(settings.database)) for _ in range(2)]


def client(app, repo):
    return GitHubRepository(app, repo.installation.id, repo.id, repo.full_name)


def wait_of(call):
    with pytest.raises(RateLimitedError) as limit:
        call()
    return limit.value.wait_seconds


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        ({"primary": True}, 900),
        ({"primary": False, "status": 429}, 900),
        ({"primary": False, "says_when": False}, 60),
    ],
)
def test_a_limit_that_one_worker_meets_keeps_the_other_from_asking(fleet, apps, limit, seconds):
    repo = fleet.repository()
    fleet.github.faults.rate_limit(seconds=900, **limit)

    assert wait_of(client(apps[0], repo).fetch_facts) == pytest.approx(seconds, abs=20)
    fleet.github.faults.clear()
    assert wait_of(client(apps[1], repo).fetch_facts) == pytest.approx(seconds, abs=20)


def test_a_limit_that_graphql_answers_with_200_is_obeyed(fleet, apps):
    repo = fleet.repository()
    fleet.github.faults.rate_limit("graphql", seconds=900)

    assert wait_of(lambda: client(apps[0], repo).graphql("{ viewer { login } }")) > 800
    fleet.github.faults.clear()
    assert wait_of(client(apps[1], repo).fetch_facts) > 800


def test_the_apps_own_limit_stops_its_calls_but_not_those_with_a_token(fleet, apps):
    repo = fleet.repository()
    client(apps[1], repo).token()
    fleet.github.faults.fail("apps/*", 403, message="You have exceeded a secondary rate limit.")

    assert wait_of(client(apps[0], repo).fetch_facts) == 60
    assert wait_of(lambda: apps[1].profile) > 0
    assert client(apps[1], repo).fetch_facts().id == repo.id
