"""The other host to which GitHub redirects for a job's log."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from bot.demo.github.shapes.accounts import stamp
from bot.demo.serving import LoopbackServer

_LINK_SECONDS = 60


class LogStorage(ExitStack):
    def __init__(self, now: Callable[[], float]) -> None:
        super().__init__()
        self._now = now
        self._links: dict[str, tuple[str | bytes | Path, float]] = {}

    def offer(self, log: str | bytes | Path) -> str:
        signature = secrets.token_hex()
        self._links[signature] = log, self._now() + _LINK_SECONDS
        return f"{self._url}/logs?sig={signature}"

    @cached_property
    def _url(self) -> str:
        """The server starts when the first log is asked for."""
        app = Starlette(routes=[Route("/logs", self._serve)])
        return self.enter_context(LoopbackServer(app)).url

    def _serve(self, request: Request) -> Response:
        log, expires_at = self._links.get(request.query_params.get("sig", ""), ("", 0))
        if "authorization" in request.headers:
            return PlainTextResponse("InvalidAuthenticationInfo", 401)
        if expires_at <= self._now():
            return PlainTextResponse("AuthenticationFailed", 403)
        if isinstance(log, Path):
            return FileResponse(log, media_type="text/plain")
        if isinstance(log, str) and log:
            time = str(stamp(self._now())).replace("Z", ".0000000Z ")
            log = "\ufeff" + "".join(time + line for line in log.splitlines(keepends=True))
        return PlainTextResponse(log)
