import pytest

from tests.support.repos import open_workspace


@pytest.fixture(scope="session")
def empty_workspace(tmp_path_factory):
    return open_workspace(tmp_path_factory.mktemp("empty"), {})


@pytest.fixture(scope="session")
def holding(empty_workspace):
    """Resets one shared workspace to the given files, which is quicker than a new repository."""

    def reset(files):
        contents = {
            path: content.encode() if isinstance(content, str) else content
            for path, content in files.items()
        }
        mirror = empty_workspace.mirror
        empty_workspace.reset_to(mirror.with_files(empty_workspace.base_tree, contents))
        return empty_workspace

    return reset
