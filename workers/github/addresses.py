"""How a GitHub's web address and its API's follow from each other."""

from urllib.parse import urlsplit

from workers.settings import Settings

_SERVER_API_PATH = "/api/v3"


def web_url_of(settings: Settings) -> str:
    api_url = settings.github_api_url
    if api_url.endswith(_SERVER_API_PATH):
        return settings.github_web_url or api_url.removesuffix(_SERVER_API_PATH)
    return settings.github_web_url or api_url.replace("://api.", "://", 1)


def api_url_for(web_url: str) -> str:
    """GitHub's own clouds have a host for the API; an Enterprise Server has a path."""
    host = urlsplit(web_url).hostname or ""
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return web_url + _SERVER_API_PATH
