"""The App's identity, and the installation tokens that it mints."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from workers.domain.errors import RefusedError, TransientError, UserError
from workers.github.api import Api, RateLimitedError
from workers.github.models import App, Payload
from workers.settings import Settings
from workers.store.database import Database
from workers.store.pauses import pause, seconds_paused

_JWT_SECONDS = 540
_CLOCK_DRIFT_SECONDS = 60
# A token is replaced while it has enough life left for a long clone.
_TOKEN_MARGIN_SECONDS = 600
# The App has a rate limit of its own, beside each installation's.
_THE_APP = 0


class AccessLostError(Exception):
    """The installation is removed, or no longer covers the repository."""


class SuspendedError(TransientError):
    def __init__(self, installation_id: int) -> None:
        super().__init__(f"The installation {installation_id} is suspended")
        self.installation_id = installation_id


class _Token(Payload):
    token: str
    expires_at: datetime


class GitHubApp:
    """With a database, a rate limit that any process meets is obeyed by all."""

    def __init__(self, settings: Settings, database: Database | None = None) -> None:
        if settings.app_id is None or settings.private_key_file is None:
            raise UserError(
                "No GitHub App is set up. Start `drafthand serve` and open the link that it "
                "prints, or set DRAFTHAND_APP_ID and DRAFTHAND_PRIVATE_KEY_FILE."
            )
        self.api = Api(settings.github_api_url)
        self.id = settings.app_id
        self._key = _read_key(settings.private_key_file)
        self._tokens: dict[tuple[int, int], _Token] = {}
        self._database = database
        self._owners = settings.owners

    @cached_property
    def profile(self) -> App:
        return App.model_validate_json(self.send("GET", "/app").content)

    def serves(self, owner: str) -> bool:
        if self._owners:
            return owner.casefold() in self._owners
        app_owner = self.profile.owner
        return app_owner is not None and owner.casefold() == app_owner.login.casefold()

    def send(self, method: str, url: str, **options: Any) -> httpx.Response:
        """A request as the App itself."""
        now = int(time.time())
        claims = {"iss": str(self.id), "iat": now - _CLOCK_DRIFT_SECONDS, "exp": now + _JWT_SECONDS}
        try:
            with self._within_rate_limit(_THE_APP):
                return self.api.send(method, url, jwt.encode(claims, self._key, "RS256"), **options)
        except RefusedError as refusal:
            if refusal.status != 401:
                raise
            # Nothing is given up for this: the work goes on once the operator has mended it.
            raise TransientError(
                f"GitHub refuses the App's key ({refusal}). Check DRAFTHAND_APP_ID, "
                "DRAFTHAND_PRIVATE_KEY_FILE and this machine's clock"
            ) from refusal

    def send_for(
        self, installation_id: int, repository_id: int, method: str, url: str, **options: Any
    ) -> httpx.Response:
        """A request with a token for this one repository."""

        def send_with(token: str) -> httpx.Response:
            with self._within_rate_limit(installation_id), _noting_suspension(installation_id):
                return self.api.send(method, url, token, **options)

        try:
            return send_with(self.token(installation_id, repository_id))
        except RefusedError as refusal:
            if refusal.status != 401:
                raise
            return send_with(self.token(installation_id, repository_id, fresh=True))

    def name_in(self, installation_id: int, repository_id: int) -> str | None:
        """The repository's full name now, if the installation covers it."""
        try:
            self.token(installation_id, repository_id, fresh=True)
        except AccessLostError:
            return None
        listing = self.send_for(installation_id, repository_id, "GET", "/installation/repositories")
        names = {repo["id"]: repo["full_name"] for repo in listing.json()["repositories"]}
        return names.get(repository_id)

    def installation_on(self, full_name: str) -> int | None:
        """GitHub leads from a repository's former name to where it is now."""
        try:
            return int(self.send("GET", f"/repos/{full_name}/installation").json()["id"])
        except RefusedError:
            return None

    def token(self, installation_id: int, repository_id: int, *, fresh: bool = False) -> str:
        """A token that reaches this one repository."""
        key = installation_id, repository_id
        token = self._tokens.get(key)
        deadline = time.time() + _TOKEN_MARGIN_SECONDS
        if fresh or token is None or token.expires_at.timestamp() < deadline:
            self._tokens.pop(key, None)
            token = self._tokens[key] = self._mint(installation_id, repository_id)
        return token.token

    def _mint(self, installation_id: int, repository_id: int) -> _Token:
        try:
            with _noting_suspension(installation_id):
                response = self.send(
                    "POST",
                    f"/app/installations/{installation_id}/access_tokens",
                    json={"repository_ids": [repository_id]},
                )
        except RefusedError as refusal:
            if refusal.status in (404, 422):
                raise AccessLostError(str(refusal)) from refusal
            # Such as an organisation's list of allowed addresses, for which no memory is deleted.
            raise TransientError(f"GitHub gives the App no token ({refusal})") from refusal
        return _Token.model_validate_json(response.content)

    @contextmanager
    def _within_rate_limit(self, installation_id: int) -> Iterator[None]:
        if self._database and (remaining := seconds_paused(self._database, installation_id)):
            raise RateLimitedError(remaining)
        try:
            yield
        except RateLimitedError as limit:
            if self._database:
                pause(self._database, installation_id, limit.wait_seconds or 0)
            raise


@contextmanager
def _noting_suspension(installation_id: int) -> Iterator[None]:
    try:
        yield
    except RefusedError as refusal:
        if refusal.status == 403 and "installation has been suspended" in str(refusal):
            raise SuspendedError(installation_id) from refusal
        raise


def _read_key(file: Path) -> RSAPrivateKey:
    mend = "Set DRAFTHAND_PRIVATE_KEY_FILE to the .pem file from the App's settings page."
    try:
        # Validating the primes takes longer than all the rest of a start, and GitHub made them.
        key = load_pem_private_key(file.read_bytes(), None, unsafe_skip_rsa_key_validation=True)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}. {mend}") from error
    except (ValueError, TypeError) as error:
        raise UserError(f"{file} is not a private key. {mend}") from error
    if not isinstance(key, RSAPrivateKey):
        raise UserError(f"{file} is not an RSA key. {mend}")
    return key
