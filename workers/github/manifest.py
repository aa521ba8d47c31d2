"""Registering the App by GitHub's manifest flow."""

from contextlib import closing
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import Field
from ruamel.yaml import YAML

from workers.bundled import APP_MANIFEST
from workers.github.api import Api
from workers.github.models import App


class NewApp(App):
    """GitHub tells these secrets once."""

    client_id: str
    client_secret: str = Field(repr=False)
    webhook_secret: str | None = Field(default=None, repr=False)
    pem: str = Field(repr=False)


def read_manifest() -> dict[str, Any]:
    return dict(YAML(typ="safe").load(APP_MANIFEST))


def registration_url(web_url: str, organization: str, state: str) -> str:
    """Where a browser posts the manifest. With no organization, the App is the person's own."""
    account = f"/organizations/{quote(organization, safe='')}" if organization else ""
    return f"{web_url}{account}/settings/apps/new?{urlencode({'state': state})}"


def fetch_new_app(api_url: str, code: str) -> NewApp:
    with closing(Api(api_url)) as api:
        response = api.send("POST", f"/app-manifests/{quote(code, safe='')}/conversions", None)
    return NewApp.model_validate_json(response.content)
