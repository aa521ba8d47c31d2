"""The App's log of the webhooks that GitHub has sent, or has tried to send."""

import json
from collections.abc import Iterator
from datetime import datetime

from workers.github.app import GitHubApp
from workers.github.models import Payload

# How long GitHub keeps an entry. Enterprise Server keeps it for longer.
LOG_DAYS = 3
_LOG = "/app/hook/deliveries"


class LogEntry(Payload):
    id: int
    # What X-GitHub-Delivery said. Each try has an entry of its own, with the same guid.
    guid: str
    delivered_at: datetime
    event: str
    action: str | None = None


def pages_since(app: GitHubApp, since: float) -> Iterator[list[LogEntry]]:
    """Newest first. GitHub's filter for failures would miss deliveries that nobody answered."""
    response = app.send("GET", _LOG, params={"per_page": 100})
    while True:
        entries = [LogEntry.model_validate(entry) for entry in response.json()]
        recent = [entry for entry in entries if entry.delivered_at.timestamp() >= since]
        yield recent
        if len(recent) < len(entries) or "next" not in response.links:
            return
        response = app.send("GET", response.links["next"]["url"])


def payload_of(app: GitHubApp, entry: LogEntry) -> bytes:
    return json.dumps(app.send("GET", f"{_LOG}/{entry.id}").json()["request"]["payload"]).encode()
