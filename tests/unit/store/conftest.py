import pytest

from tests.support.servers import postgres_server
from workers.domain.task import Task, TaskKind
from workers.domain.threads import ThreadKind
from workers.store.database import open_database
from workers.store.runs import create_run
from workers.store.threads import ensure_repository, ensure_thread


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'drafthand.db'}"
    postgres = request.getfixturevalue("postgres")
    with postgres.connect() as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return postgres.url()


@pytest.fixture
def database(url):
    database = open_database(url)
    yield database
    database.engine.dispose()


@pytest.fixture
def repository(database):
    with database.write() as session:
        return ensure_repository(session, 7, 70, "acme/shop")


@pytest.fixture
def start_run(database):
    def start(number, repository_id=7):
        with database.write() as session:
            ensure_repository(session, repository_id, 70, "acme/shop")
            thread = ensure_thread(session, repository_id, ThreadKind.ISSUE, str(number), number)
            return create_run(session, thread, Task(TaskKind.FIX, "A task"), "maintainer", number)

    return start
