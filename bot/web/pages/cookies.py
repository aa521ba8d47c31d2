"""Cookies that are signed and encrypted, so that any web process can trust what they hold."""

import hmac
import json
from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken
from starlette.requests import Request
from starlette.responses import Response


class SealedCookie:
    def __init__(self, name: str, secret: str, lifetime_seconds: int, *, secure: bool) -> None:
        # Browsers let no sibling domain set a cookie with this prefix.
        self._name = f"__Host-{name}" if secure else name
        self._lifetime_seconds = lifetime_seconds
        self._secure = secure
        # A key for each name, so that one cookie cannot stand in for another.
        key = hmac.digest(secret.encode(), name.encode(), "sha256")
        self._seal = Fernet(urlsafe_b64encode(key))

    def read(self, request: Request) -> dict[str, str] | None:
        sealed = request.cookies.get(self._name, "").encode()
        try:
            return dict(json.loads(self._seal.decrypt(sealed, self._lifetime_seconds)))
        except InvalidToken:
            return None

    def write(self, response: Response, **values: str) -> None:
        sealed = self._seal.encrypt(json.dumps(values).encode()).decode()
        response.set_cookie(
            self._name, sealed, self._lifetime_seconds, secure=self._secure, httponly=True
        )

    def clear(self, response: Response) -> None:
        response.delete_cookie(self._name, secure=self._secure, httponly=True)
