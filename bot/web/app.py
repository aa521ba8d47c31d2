"""Puts the web application together."""

from functools import partial

from fastapi import FastAPI

from bot.web.health import health_routes
from bot.web.intake import GroupCommit, Intake
from workers.store.database import Database
from workers.store.deliveries import store_deliveries


def create_app(database: Database, webhook_secret: str | None) -> FastAPI:
    """With no secret there is no intake: a worker serves only its health."""
    app = FastAPI(openapi_url=None)
    if webhook_secret is not None:
        commits = GroupCommit(partial(store_deliveries, database))
        # A plain route skips FastAPI's dependency machinery, a quarter of a request's time.
        app.add_route("/webhook", Intake(webhook_secret, commits).receive, ["POST"])
    app.include_router(health_routes(database))
    return app
