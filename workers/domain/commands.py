"""Finds a `/drafthand` command in a comment, as people really type one."""

import difflib
import re
from dataclasses import dataclass
from enum import StrEnum

from markdown_it import MarkdownIt

from workers.domain.visible_text import without_invisible


class Verb(StrEnum):
    FIX = "fix"
    CONTINUE = "continue"
    DIAGNOSE = "diagnose"
    REVIEW = "review"
    VERIFY = "verify"
    ALLOW = "allow"
    DENY = "deny"
    STOP = "stop"
    STATUS = "status"
    FORGET = "forget"
    HELP = "help"


@dataclass(frozen=True)
class Command:
    verb: Verb
    # All that follows the verb, later lines included.
    text: str = ""
    # What was typed in place of a verb; the verb is then `help`.
    mistyped: str | None = None
    # The lines before the command's, but for quotes: those are somebody else's words.
    preamble: str = ""

    @property
    def nearest_verb(self) -> str | None:
        matches = difflib.get_close_matches((self.mistyped or "").lower(), list(Verb), n=1)
        return matches[0] if matches else None


_COMMAND = re.compile(r"[^\S\n]*/drafthand(?![\w/-])[:,]?[^\S\n]*(\w*)[.,:;!?]*", re.IGNORECASE)
_EMAIL_TAIL = re.compile(
    r"^(?:On .{5,200}(?:\n.{0,200})?wrote:[ \t]*$|-{2,} ?Original Message ?-{2,}|_{20,}[ \t]*$"
    r"|From: .{1,200}\n(?:Sent|Date): )",
    re.MULTILINE | re.IGNORECASE,
)
_markdown = MarkdownIt("commonmark").disable("inline")


def parse_command(body: str) -> Command | None:
    """The first command that begins a line of the writer's own prose: not a quote, not code."""
    text = without_invisible(body).replace("\r\n", "\n").replace("\r", "\n")
    if "/drafthand" not in text.lower():
        return None
    # Stray spaces before a comment's first word do not make it a code block.
    text = _EMAIL_TAIL.split(text, maxsplit=1)[0].lstrip()
    lines = text.split("\n")
    for number in _prose_lines(text):
        if match := _COMMAND.match(lines[number]):
            rest = "\n".join([lines[number][match.end() :], *lines[number + 1 :]]).strip()
            word = match[1].lower() or Verb.HELP
            if word in list(Verb):
                own = (line for line in lines[:number] if not line.lstrip().startswith(">"))
                return Command(Verb(word), rest, preamble="\n".join(own).strip())
            return Command(Verb.HELP, mistyped=word[:40])
    return None


def _prose_lines(text: str) -> list[int]:
    """Lines of top-level paragraphs that do not begin inside inline code or an HTML comment."""
    numbers = []
    for token in _markdown.parse(text):
        if token.type != "inline" or token.level != 1 or token.map is None:
            continue
        enclosed = re.sub(
            r"(`{1,3}).+?\1|<!--.*?(?:-->|\Z)", _blank_out, token.content, flags=re.DOTALL
        )
        for offset, line in enumerate(enclosed.split("\n")):
            if _COMMAND.match(line):
                numbers.append(token.map[0] + offset)
    return numbers


def _blank_out(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", "x", match[0])
