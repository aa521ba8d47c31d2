"""Other people's and models' words, made safe for Markdown, JSON in a comment and commits."""

import json
import re

from workers.domain.text import one_line

# GitHub takes 65,536 characters in a comment, and counts bytes in a check run.
MAX_BODY_BYTES = 60_000

_BREAK = "\u200b"
_MENTION = re.compile(r"@(?=[\w/])")
_CLOSING = re.compile(
    r"\b((?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?):?\s*)"
    r"(?=(?:[\w.-]{1,100}/[\w.-]{1,100})?#\d|gh-\d|https?://\S{1,300}/(?:issues|pull)/\d)",
    re.IGNORECASE,
)
_SKIP_CI = re.compile(
    r"\[(?=(?:skip[ -](?:ci|actions)|(?:ci|actions)[ -]skip|no[ -]ci)\])|skip-(?=checks:)",
    re.IGNORECASE,
)
_SLASH_COMMAND = re.compile(r"^([ \t]*/)(?=\w+(?:\s|$))", re.MULTILINE)
# GitHub links a bare address up to the next blank, so a backtick in one begins no code span.
_ADDRESS_OR_CODE = re.compile(r"(?i:://|www\.)[^ \t\n]*|(?P<code>(?<!`)`[^`\n]+`(?!`))")
# A heading or a rule can also follow an indent or a list's marker, so a row's start is not enough.
# The row `:-:` would begin a table, whose cells end at a `|` even inside a code span.
_PUNCTUATION = re.compile(r"[\\`*\[\]|~$]|(?<!\w)_|_(?!\w)|(?<!\S)#(?=#*(?:\s|$))|[=-](?=:?\s*$)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_JSON_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "@#<>`"}


def defused(text: str) -> str:
    """Text that pings nobody, closes nothing, skips no CI and commands no other bot."""
    text = _SKIP_CI.sub(rf"\g<0>{_BREAK}", _MENTION.sub(f"@{_BREAK}", text))
    text = _CLOSING.sub(lambda keyword: f"{keyword[1].rstrip()} issue ", text)
    return _SLASH_COMMAND.sub(rf"\1{_BREAK}", text)


def plain(text: str) -> str:
    """Markdown that shows the text as it is. Only its inline code keeps its meaning."""
    text, pieces, done = defused(text), [], 0
    for match in _ADDRESS_OR_CODE.finditer(text):
        if match["code"]:
            pieces += [_escaped(text[done : match.start()]), match["code"]]
            done = match.end()
    return "".join([*pieces, _escaped(text[done:])])


def line(text: str) -> str:
    return plain(one_line(text))


def quoted(text: str) -> str:
    return "\n".join(f"> {plain(row)}" for row in text.strip().splitlines())


def code(text: str) -> str:
    text = defused(one_line(text))
    ticks = "`" * (_longest_ticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fenced(text: str, language: str = "") -> str:
    """Exactly this text, for a diff or a command that someone will copy or judge."""
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def fenced_json(value: object) -> str:
    """Parses to the same value, yet holds no character that GitHub or a bot acts on."""
    return fenced(json.dumps(value, indent=1, ensure_ascii=False).translate(_JSON_ESCAPES), "json")


def folded(summary: str, markdown: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>"


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def fits(markdown: str) -> bool:
    return len(markdown.encode(errors="replace")) <= MAX_BODY_BYTES


def _escaped(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
