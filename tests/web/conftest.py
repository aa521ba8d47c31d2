import os

import pytest

from tests.support.site import start_site


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with start_site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def member(request):
    """A person of this test's own, who so sees no other test's repositories."""
    return "member-" + "".join(filter(str.isalnum, request.node.name)).lower()[-30:]


@pytest.fixture
def bare_environment():
    """Without the settings and model keys of whoever runs the tests, and restored afterwards."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("DRAFTHAND_", "OPENAI_", "ANTHROPIC_")):
            del os.environ[name]
    yield
    os.environ.clear()
    os.environ.update(before)
