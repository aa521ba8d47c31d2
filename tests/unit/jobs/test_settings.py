import json

import pytest

from workers.domain.errors import UserError
from workers.settings import parse_settings


@pytest.mark.parametrize(
    ("name", "value"), [("DAILY_USD", "inf"), ("MODEL_PRICE", "nan,1"), ("MODEL_PRICE", "1, -1")]
)
def test_a_number_that_would_bound_no_spending_is_refused(name, value):
    with pytest.raises(UserError, match=f"DRAFTHAND_{name} is not valid"):
        parse_settings({"DRAFTHAND_HOME": "/", f"DRAFTHAND_{name}": value})


def test_the_secrets_of_mcp_servers_are_masked(tmp_path):
    servers = {
        "local": {"tools": [], "env": {"DOCS_TOKEN": "first-secret-1", "MODE": "version-12"}},
        "remote": {"tools": [], "headers": {"Authorization": "Bearer second-secret-2"}},
    }
    (tmp_path / "mcp.json").write_text(json.dumps(servers))

    redactor = parse_settings({"DRAFTHAND_HOME": str(tmp_path)}).redactor()

    masked = redactor.redact("first-secret-1 second-secret-2 version-12")
    assert masked == "[redacted] [redacted] version-12"
