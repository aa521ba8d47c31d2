"""The App's identity, and the installation tokens that it mints."""

import time
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from workers.domain.errors import RefusedError, TransientError, UserError
from workers.github.api import Api
from workers.github.models import App, Payload
from workers.settings import Settings

_JWT_SECONDS = 540
_CLOCK_DRIFT_SECONDS = 60
# A token is replaced while it has enough life left for a long clone.
_TOKEN_MARGIN_SECONDS = 600


class AccessLostError(Exception):
    """The installation is suspended or removed, or no longer covers the repository."""


class _Token(Payload):
    token: str
    expires_at: datetime


class GitHubApp:
    def __init__(self, settings: Settings) -> None:
        if settings.app_id is None or settings.private_key_file is None:
            raise UserError(
                "No GitHub App is set up. Start `drafthand serve` and open the link that it "
                "prints, or set DRAFTHAND_APP_ID and DRAFTHAND_PRIVATE_KEY_FILE."
            )
        self.api = Api(settings.github_api_url)
        self.id = settings.app_id
        self._key = _read_key(settings.private_key_file)
        self._tokens: dict[tuple[int, int], _Token] = {}
        self._paused_until: dict[int, float] = {}

    @cached_property
    def profile(self) -> App:
        return App.model_validate_json(self.send("GET", "/app").content)

    def send(self, method: str, url: str, **options: Any) -> httpx.Response:
        """A request as the App itself."""
        now = int(time.time())
        claims = {"iss": str(self.id), "iat": now - _CLOCK_DRIFT_SECONDS, "exp": now + _JWT_SECONDS}
        try:
            return self.api.send(method, url, jwt.encode(claims, self._key, "RS256"), **options)
        except RefusedError as refusal:
            if refusal.status != 401:
                raise
            # Nothing is given up for this: the work goes on once the operator has mended it.
            raise TransientError(
                f"GitHub refuses the App's key ({refusal}). Check DRAFTHAND_APP_ID, "
                "DRAFTHAND_PRIVATE_KEY_FILE and this machine's clock"
            ) from refusal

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
            response = self.send(
                "POST",
                f"/app/installations/{installation_id}/access_tokens",
                json={"repository_ids": [repository_id]},
            )
        except RefusedError as refusal:
            raise AccessLostError(str(refusal)) from refusal
        return _Token.model_validate_json(response.content)

    def pause(self, installation_id: int, seconds: float) -> None:
        self._paused_until[installation_id] = time.monotonic() + seconds

    def raise_if_paused(self, installation_id: int) -> None:
        remaining = self._paused_until.get(installation_id, 0) - time.monotonic()
        if remaining > 0:
            raise TransientError("GitHub's rate limit is reached", remaining)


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
