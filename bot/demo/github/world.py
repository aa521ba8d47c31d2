"""All of the stand-in's state, behind one lock."""

import itertools
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

from bot.demo.github.accounts import (
    App,
    Grant,
    Installation,
    Site,
    Token,
    User,
    UserType,
    generate_key,
)
from bot.demo.github.faults import Exchange, Faults
from bot.demo.github.log_storage import LogStorage
from bot.demo.github.records import Json, Repository
from bot.demo.github.shapes.accounts import ids, repository_json, user_json
from bot.demo.github.webhooks import Delivery, Webhooks

_first_key = cache(generate_key)


class Fresh(TypedDict):
    id: int
    created_at: float


class World:
    def __init__(self, site: Site, folder: Path, owner: str, manifest: Mapping[str, Any]) -> None:
        self.site = site
        self.folder = folder
        self.lock = threading.RLock()
        self.seconds_ahead = 0.0
        self.faults = Faults()
        self.webhooks = Webhooks(self.now)
        self.logs = LogStorage(self.now)
        self.calls: list[Exchange] = []
        self.observers: list[Callable[[Exchange | Delivery], object]] = []
        self.after_action: dict[threading.Thread, Callable[[], object] | None] = {}
        self.users: dict[str, User] = {}
        self.repositories: dict[int, Repository] = {}
        self.names: dict[str, Repository] = {}
        """By lower-case full name, former names included."""
        self.installations: dict[int, Installation] = {}
        self.tokens: dict[str, Token] = {}
        self.manifest_codes: dict[str, tuple[App, float]] = {}
        self.sign_in_codes: dict[str, Grant] = {}
        self.user_tokens: dict[str, Grant] = {}
        self._ids = itertools.count(1001)
        self._other_apps: dict[str, App] = {}
        self.app = self.app_from(manifest, self.user(owner, "Organization"))
        self.key = _first_key()

    def now(self) -> float:
        return time.time() + self.seconds_ahead

    def next_id(self) -> int:
        return next(self._ids)

    def fresh(self) -> Fresh:
        return {"id": self.next_id(), "created_at": self.now()}

    def user(self, login: str, kind: UserType = "User") -> User:
        return self.users.setdefault(login.lower(), User(self.next_id(), login, kind))

    def app_from(self, manifest: Mapping[str, Any], owner: User) -> App:
        slug = re.sub("[^a-z0-9]+", "-", manifest["name"].lower()).strip("-")
        return App(
            id=self.next_id(),
            name=manifest["name"],
            slug=slug,
            owner=owner,
            bot=self.user(f"{slug}[bot]", "Bot"),
            permissions={"metadata": "read", **manifest.get("default_permissions", {})},
            events=list(manifest.get("default_events", ())),
            callback_urls=list(manifest.get("callback_urls", ())),
            setup_url=manifest.get("setup_url"),
        )

    def other_app(self, slug: str) -> App:
        if slug not in self._other_apps:
            self._other_apps[slug] = self.app_from({"name": slug}, self.user(slug, "Organization"))
        return self._other_apps[slug]

    def host(self, repository: Repository) -> None:
        """Make it reachable by its id and its present name."""
        self.repositories[repository.id] = self.names[repository.full_name.lower()] = repository

    def installation_on(self, account: User) -> Installation | None:
        return next((i for i in self.installations.values() if i.account == account), None)

    def installation_with(self, repository: Repository) -> Installation | None:
        installation = self.installation_on(repository.owner)
        return (
            installation if installation and repository.id in installation.repository_ids else None
        )

    @contextmanager
    def action(self) -> Iterator[None]:
        """Something that a person or a CI service does."""
        with self.lock:
            yield
        if callback := self.after_action.get(threading.current_thread()):
            callback()

    def emit(self, name: str, repository: Repository, sender: User, /, **fields: object) -> None:
        """Send `event.action` to the App, if it is installed there and listens for the event."""
        installation = self.installation_with(repository)
        event = name.partition(".")[0]
        listens = event in self.app.events or event == "check_suite"
        if installation and not installation.suspended_at and listens:
            about = {
                "repository": repository_json(repository),
                "installation": ids("MDIz", installation.id),
            }
            self.announce(name, sender, fields | about)

    def announce(self, name: str, sender: User, fields: Json) -> None:
        event, _, action = name.partition(".")
        payload = {"action": action} if action else {}
        delivery = Delivery(
            event,
            {**payload, **fields, "sender": user_json(self.site, sender)},
            self.app.webhook_secret,
        )
        self.observe(delivery)
        self.webhooks.send(delivery)

    def observe(self, seen: Exchange | Delivery) -> None:
        for observer in self.observers:
            observer(seen)
