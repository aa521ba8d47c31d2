import pytest

from tests.support.sandboxes import Shell, make_sandbox


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "a checkout"
    folder.mkdir()
    return folder


@pytest.fixture
def confined(repo):
    return Shell(make_sandbox(), repo)


@pytest.fixture(params=["bubblewrap", "none"])
def shell(request, repo):
    return Shell(make_sandbox(request.param), repo)
