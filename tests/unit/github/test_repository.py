from types import SimpleNamespace

import httpx
import pytest

from workers.domain.errors import RefusedError, TransientError
from workers.github.repository import GitHubRepository


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ("Something went wrong while executing your query.", TransientError),
        ("Resource not accessible by integration", RefusedError),
    ],
)
def test_a_graphql_fault_is_tried_again_and_a_refusal_is_not(message, error):
    reply = httpx.Response(200, json={"data": None, "errors": [{"message": message}]})
    app = SimpleNamespace(
        api=SimpleNamespace(graphql_url="/graphql"), send_for=lambda *_, **__: reply
    )

    with pytest.raises(error):
        GitHubRepository(app, 1, 2, "acme/shop").graphql("mutation {}")
