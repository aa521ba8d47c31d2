"""The running bot: the web server, the workers, or both, until a signal ends it."""

import logging
import socket
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

import uvicorn

from bot.web.app import create_app
from workers.domain.errors import UserError
from workers.settings import Settings
from workers.store.database import open_database

Role = Literal["all", "web", "worker"]

log = logging.getLogger(__name__)


def run_service(settings: Settings, role: Role, host: str, port: int) -> None:
    if role != "worker" and settings.webhook_secret is None:
        raise UserError("Set DRAFTHAND_WEBHOOK_SECRET to the App's webhook secret.")
    if role != "web":
        _check_worker(settings)
    database = open_database(settings.database)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        # With no broker, a web process has nobody to wake: the workers' sweep finds its jobs.
        if role != "web" or settings.broker_url is not None:
            from workers.tasks import Announcer, start_worker

            database = replace(database, announce=Announcer(settings.broker_url))
            if role != "web":
                stack.enter_context(start_worker(settings, database))
        secret = None if role == "worker" else settings.webhook_secret
        app = create_app(database, secret)
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
        log.info("role %s is listening on http://%s:%d", role, host, listener.getsockname()[1])
        uvicorn.Server(config).run([listener])


def _check_worker(settings: Settings) -> None:
    """What no run could do without is refused at the start, not run by run."""
    from workers.attempt.agent.models import build_model
    from workers.attempt.sandbox.choice import choose_sandbox

    build_model(settings.required_model())
    settings.mcp_servers()
    choose_sandbox(settings.sandbox)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
