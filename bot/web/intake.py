"""`POST /webhook`: check the signature, store the delivery, answer. Nothing else is waited for."""

import asyncio
import hmac
import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import SQLAlchemyError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from workers.github.events import is_used
from workers.store.deliveries import Arrival

# GitHub sends no larger payload.
MAX_BODY_BYTES = 25 * 1024 * 1024
_DELIVERY_ID = re.compile(r"[!-~]{1,200}")
_FORM_PREFIX = b"payload="

log = logging.getLogger(__name__)


class _Envelope(BaseModel):
    action: str | None = None


class _RejectedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.response = JSONResponse({"error": message}, status)


class GroupCommit:
    """Stores all that arrived during the last commit with the next one, so they share its fsync."""

    def __init__(self, store: Callable[[Sequence[Arrival]], None]) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "intake")
        self._waiting: list[Arrival] = []
        self._next: asyncio.Task[bool] | None = None
        self._turn = asyncio.Lock()

    async def add(self, arrival: Arrival) -> bool:
        """Whether it is on disk."""
        self._waiting.append(arrival)
        self._next = self._next or asyncio.create_task(self._commit())
        return await asyncio.shield(self._next)

    async def _commit(self) -> bool:
        async with self._turn:
            batch, self._waiting, self._next = self._waiting, [], None
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, self._store, batch)
            except SQLAlchemyError as error:
                log.error("cannot store deliveries: %s", getattr(error, "orig", error))
                return False
            return True


class Intake:
    def __init__(self, secret: str, commits: GroupCommit) -> None:
        self._secret = secret.encode()
        self._commits = commits

    async def receive(self, request: Request) -> Response:
        try:
            arrival = self._check(request, await _read_body(request))
        except _RejectedError as rejection:
            return rejection.response
        if arrival is None:
            return Response(b'{"status":"ignored"}', 202, media_type="application/json")
        if await self._commits.add(arrival):
            return Response(b'{"status":"stored"}', 202, media_type="application/json")
        message = "The database cannot be written. The delivery is fetched again once it can."
        return JSONResponse({"error": message}, 503)

    def _check(self, request: Request, body: bytes) -> Arrival | None:
        headers = request.headers
        expected = b"sha256=" + hmac.digest(self._secret, body, "sha256").hex().encode()
        if not hmac.compare_digest(expected, headers.get("x-hub-signature-256", "").encode()):
            raise _RejectedError(
                401,
                "X-Hub-Signature-256 is missing or does not match. "
                "DRAFTHAND_WEBHOOK_SECRET must be the App's webhook secret.",
            )
        event, identifier = headers.get("x-github-event"), headers.get("x-github-delivery", "")
        if not event or not _DELIVERY_ID.fullmatch(identifier):
            raise _RejectedError(400, "Send X-GitHub-Event and X-GitHub-Delivery, as GitHub does.")
        if body.startswith(_FORM_PREFIX):
            body = unquote_to_bytes(body.removeprefix(_FORM_PREFIX).replace(b"+", b" "))
        try:
            action = _Envelope.model_validate_json(body).action
        except ValidationError:
            message = "The body is not a webhook's JSON object. Send GitHub's payload unchanged."
            raise _RejectedError(400, message) from None
        return Arrival(identifier, event, body) if is_used(event, action) else None


async def _read_body(request: Request) -> bytes:
    chunks: list[bytes] = []
    size = 0
    try:
        if int(request.headers.get("content-length", 0)) <= MAX_BODY_BYTES:
            async for chunk in request.stream():
                chunks.append(chunk)
                if (size := size + len(chunk)) > MAX_BODY_BYTES:
                    break
            else:
                return b"".join(chunks)
    except ClientDisconnect:
        raise _RejectedError(400, "The body broke off. Send it again.") from None
    raise _RejectedError(413, "The body is over 25 MB, which GitHub never sends. Send less.")
