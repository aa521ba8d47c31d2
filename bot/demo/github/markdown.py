"""Comments as GitHub shows them: Markdown with tables, and a safe subset of HTML."""

import re
from functools import cache
from html import escape
from html.parser import HTMLParser
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_TAG_NAMES = """
    a b blockquote br code del details div em h1 h2 h3 h4 h5 h6 hr i kbd li ol p pre s strong sub
    summary sup table tbody td th thead tr ul
"""
_TAGS = frozenset(_TAG_NAMES.split())
_VOID_TAGS = ("br", "hr")
_SAFE_ATTRIBUTES = {
    "href": re.compile(r"(https?://|#).*"),
    "class": re.compile(r"language-\w+"),
    "style": re.compile(r"text-align:\w+"),
    "start": re.compile(r"\d+"),
    "open": re.compile(r"\w*"),
}
_REFERENCE = re.compile(r"(?<!\w)#(\d+)\b")
_MENTION = re.compile(r"(?<![\w`/])@([a-z0-9][a-z0-9-]*(?:/[\w-]+)?)", re.IGNORECASE | re.ASCII)


def render(text: str, repository_url: str) -> str:
    return "".join(_sanitised(text, repository_url).html)


def prose_of(text: str) -> str:
    """The words in which GitHub looks for mentions and references: those outside code and links."""
    return "".join(_sanitised(text).prose)


def mentions_in(text: str) -> set[str]:
    return set(_MENTION.findall(prose_of(text)))


class _Sanitiser(HTMLParser):
    def __init__(self, repository_url: str) -> None:
        super().__init__()
        self._reference_link = rf'<a href="{repository_url}/issues/\1">#\1</a>'
        self.html: list[str] = []
        self.prose: list[str] = []
        self._open: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.prose.append(" ")
        if tag == "img":
            self.html.append("[image]")
        elif tag in _TAGS:
            kept = "".join(
                f' {name}="{escape(value or "")}"'
                for name, value in attrs
                if name in _SAFE_ATTRIBUTES and _SAFE_ATTRIBUTES[name].fullmatch(value or "")
            )
            self.html.append(f"<{tag}{kept}>")
            if tag not in _VOID_TAGS:
                self._open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in self._open:
            while (innermost := self._open.pop()) != tag:
                self.html.append(f"</{innermost}>")
            self.html.append(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        text = escape(data, quote=False)
        is_prose = {"a", "code", "pre"}.isdisjoint(self._open)
        self.html.append(_REFERENCE.sub(self._reference_link, text) if is_prose else text)
        self.prose.append(data if is_prose else "\N{OBJECT REPLACEMENT CHARACTER}")

    def close(self) -> None:
        super().close()
        self.html += (f"</{tag}>" for tag in reversed(self._open))


def _sanitised(text: str, repository_url: str = "") -> _Sanitiser:
    sanitiser = _Sanitiser(repository_url)
    sanitiser.feed(_parser().render(text))
    sanitiser.close()
    return sanitiser


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])
