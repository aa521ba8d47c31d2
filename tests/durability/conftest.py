import pytest

from tests.support.fleet import mend_the_answer, start_fleet


@pytest.fixture(scope="package")
def shared_fleet(tmp_path_factory):
    with start_fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        yield fleet


@pytest.fixture
def fleet(shared_fleet):
    """A web process on SQLite. Each test starts the workers that it needs."""
    fleet = shared_fleet
    fleet.model.requests.clear()
    yield fleet
    fleet.github.faults.clear()
    fleet.github.webhook_url = f"{fleet.web.url}/webhook"
    fleet.model.always(mend_the_answer)
    logs = fleet.tracebacks
    fleet.kill(*fleet.bots[1:])
    del fleet.bots[1:]
    assert logs == []
