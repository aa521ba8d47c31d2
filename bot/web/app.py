"""Puts the web application together."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, FastAPI
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp

from bot.web.addresses import RUNS_PATH, WEBHOOK_PATH
from bot.web.health import alive, health_routes
from bot.web.intake import GroupCommit, Intake
from bot.web.metrics import metrics_routes
from workers.store.database import Database
from workers.store.deliveries import store_deliveries

_NOT_SET_UP = (
    "drafthand is not set up yet. Open the link that `drafthand serve` printed, or set "
    "DRAFTHAND_APP_ID, DRAFTHAND_PRIVATE_KEY_FILE and DRAFTHAND_WEBHOOK_SECRET."
)
_PAGES_OFF = (
    "The run pages are off. The operator turns them on with DRAFTHAND_PUBLIC_URL, "
    "DRAFTHAND_CLIENT_ID and DRAFTHAND_CLIENT_SECRET."
)


def create_app(
    database: Database, webhook_secret: str | None, pages: Sequence[APIRouter] = ()
) -> ASGIApp:
    """With no secret there is no intake: a worker serves only its health and metrics."""
    app = FastAPI(openapi_url=None)
    app.include_router(health_routes(database))
    app.include_router(metrics_routes(database))
    for router in pages:
        app.include_router(router)
    if webhook_secret is None:
        return app
    return Intake(webhook_secret, GroupCommit(partial(store_deliveries, database)), app)


def create_waiting_app(pages: Sequence[APIRouter]) -> FastAPI:
    """What answers until there is a GitHub App."""
    app = FastAPI(openapi_url=None)
    app.get("/healthz")(alive)
    for path, method in ((WEBHOOK_PATH, "POST"), ("/readyz", "GET")):
        app.add_route(path, lambda request: JSONResponse({"error": _NOT_SET_UP}, 503), [method])
    for router in pages:
        app.include_router(router)
    return app


def pages_off() -> APIRouter:
    router = APIRouter()
    for path in ("/", RUNS_PATH, RUNS_PATH + "/{run_id}"):
        router.add_route(path, lambda request: PlainTextResponse(_PAGES_OFF, 404))
    return router
