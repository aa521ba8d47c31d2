"""The set-up page's steps. Only the browser that opened the printed link gets to them."""

import json
import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request
from starlette.responses import RedirectResponse, Response

from bot.web.addresses import SETUP_PATH
from bot.web.rendering import PRIVATE, PageError, Renderer, serve_static
from bot.web.setup.env_file import EnvFile
from bot.web.setup.model_choice import PROVIDERS, ModelForm, keep_model, present_choice
from bot.web.setup.progress import ProgressFile, is_same
from bot.web.setup.registration import AppForm, build_manifest, decide_addresses, keep_new_app
from workers.domain.errors import UserError
from workers.domain.redaction import Redactor
from workers.github.addresses import web_url_of
from workers.github.manifest import registration_url
from workers.settings import Settings

_RETURN_PATH = "/setup/registered"
_COOKIE = "drafthand_setup"
_NOT_ADMITTED = PageError(
    403,
    "Use the link that the server printed",
    "`drafthand serve` prints a link to this page, which works once and in one browser. "
    "Start the server again for a new link; what you have set up so far is kept.",
)

log = logging.getLogger(__name__)


def setup_routes(
    env_file: EnvFile, progress: ProgressFile, finish: Callable[[Settings], None]
) -> APIRouter:
    """`finish` closes the set-up and starts the bot, or raises why it cannot start."""
    steps, router = _Steps(env_file, progress, finish), APIRouter()
    router.get("/")(lambda: RedirectResponse(SETUP_PATH, 303))
    router.get(SETUP_PATH)(steps.show)
    router.post("/setup/app")(steps.offer_manifest)
    router.get(_RETURN_PATH)(steps.receive_app)
    router.post("/setup/model")(steps.choose_model)
    serve_static(router)
    return router


class _Steps:
    def __init__(
        self, env_file: EnvFile, progress: ProgressFile, finish: Callable[[Settings], None]
    ) -> None:
        self._env_file = env_file
        self._progress = progress
        self._finish = finish
        self._renderer = Renderer(Redactor(), env_file=env_file.path)
        # Each step reads and changes the process's environment.
        self._one_at_a_time = threading.Lock()

    def show(self, request: Request, token: str = "") -> Response:
        with self._one_at_a_time:
            progress = self._progress.redeem(token)
        if progress is None:
            return self._step(request, None, partial(self._present_step, request))
        response = RedirectResponse(SETUP_PATH, 303, PRIVATE)
        is_secure = request.url.scheme == "https"
        response.set_cookie(
            _COOKIE, progress.browser_key, path=SETUP_PATH, secure=is_secure, httponly=True
        )
        return response

    def offer_manifest(self, request: Request, form: Annotated[AppForm, Form()]) -> Response:
        # Behind a proxy, only the browser knows the address by which it came.
        origin = request.headers.get("origin") or str(request.base_url).rstrip("/")

        def offer(settings: Settings) -> Response:
            if settings.app_id is not None:
                return RedirectResponse(SETUP_PATH, 303)
            try:
                organization = form.checked_organization()
                settings = self._env_file.save(decide_addresses(form, settings))
            except UserError as error:
                return self._form("setup_app", form, error, port=request.url.port)
            manifest = build_manifest(settings.public_url or "", origin + _RETURN_PATH)
            web_url = web_url_of(settings)
            values = {
                "manifest": manifest,
                "manifest_json": json.dumps(manifest),
                "organization": organization,
                "action": registration_url(web_url, organization, form.state),
            }
            # The rule holds for redirects too, and GitHub may lead on to a single sign-on.
            return self._renderer.page("setup_manifest", values, posts_to=f"{web_url} https:")

        return self._step(request, form.state, offer)

    def receive_app(self, request: Request, code: str = "", state: str = "") -> Response:
        def receive(settings: Settings) -> Response:
            if settings.app_id is None:
                keep_new_app(code, self._env_file, self._progress)
            return RedirectResponse(SETUP_PATH, 303)

        return self._step(request, state, receive)

    def choose_model(self, request: Request, form: Annotated[ModelForm, Form()]) -> Response:
        def choose(settings: Settings) -> Response:
            if settings.app_id is None:
                return RedirectResponse(SETUP_PATH, 303)
            install_url = self._progress.read().install_url
            try:
                settings = keep_model(form, self._env_file)
                self._finish(settings)
            except UserError as error:
                return self._form("setup_model", form, error, providers=PROVIDERS)
            log.info("the set-up is closed; install the App at %s", install_url)
            values = {"install_url": install_url, "model": settings.model}
            response = self._renderer.page("setup_done", values)
            response.delete_cookie(_COOKIE, SETUP_PATH)
            return response

        return self._step(request, form.state, choose)

    def _present_step(self, request: Request, settings: Settings) -> Response:
        if settings.app_id is not None:
            return self._form("setup_model", present_choice(settings), providers=PROVIDERS)
        form = AppForm(public_url=settings.public_url or "", github_url=web_url_of(settings))
        return self._form("setup_app", form, port=request.url.port)

    def _form(
        self, name: str, form: AppForm | ModelForm, error: UserError | None = None, **values: object
    ) -> Response:
        values |= {"form": form, "state": self._progress.read().state, "error": error}
        return self._renderer.page(name, values, 400 if error else 200)

    def _step(
        self, request: Request, state: str | None, act: Callable[[Settings], Response]
    ) -> Response:
        """`state` is None only for a request that changes nothing."""
        progress = self._progress.read()
        is_admitted = is_same(request.cookies.get(_COOKIE, ""), progress.browser_key)
        if not is_admitted or (state is not None and not is_same(state, progress.state)):
            return self._renderer.error(_NOT_ADMITTED)
        try:
            with self._one_at_a_time:
                return act(self._env_file.reload())
        except UserError as error:
            problem = PageError(400, "The set-up cannot go on", str(error))
            return self._renderer.error(problem, back=SETUP_PATH)
