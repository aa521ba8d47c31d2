"""Reduces Markdown to what a person reading the page would have seen."""

import html
import re
import unicodedata

from markdown_it import MarkdownIt

_INVISIBLE_CATEGORIES = frozenset({"Cc", "Cf", "Co", "Cs"})
# Letters and marks that draw nothing: variation selectors and fillers.
_BLANK_GLYPHS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]"
)
_UNUSUAL = re.compile(r"[^\t\n\r -~]")
_NUMERIC_ENTITY = re.compile(r"&#(?:\d{1,7}|[xX][0-9a-fA-F]{1,6});")

# Code spans come first, since markup inside them is shown. An unclosed comment hides all the rest.
_INLINE = re.compile(
    r"(?P<code>(?<![`\\])(?P<ticks>`{1,8})(?!`)[^\n]{1,2000}?(?<!`)(?P=ticks)(?!`))"
    r"|<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<![A-Za-z][^>]*(?:>|\Z)"
    r"|(?P<image>!\[(?:[^\[\]]|\[[^\[\]]*\])*\](?:\((?:[^()]|\([^()]*\))*\))?)"
    r"|\[\s*\]\([^()]*\)"
    r"|(?P<link>\]\([^\s()]*)\s+(?:\"[^\"]*\"|'[^']*'|\([^()]*\))\s*\)"
    r"|(?P<tag><[A-Za-z][A-Za-z0-9-]*+)"
    r"(?>(?:\s++[A-Za-z_:][\w.:-]*+"
    r"(?>(?:\s*+=\s*+(?:\"[^\"]*+\"|'[^']*+'|[^\s\"'=<>`]++))?))+)\s*+/?>",
    re.DOTALL,
)
# A footnote's definition, with its further lines and indented paragraphs.
_FOOTNOTE = re.compile(r"^[ >]*(\[\^[^\]\s]{1,200}\]):.*(?:\n.+|\n+[ \t].*)*", re.MULTILINE)
_FOOTNOTE_MARK = re.compile(r"\[\^[^\]\s]{1,200}\](?!:)")
_CELL = re.compile(r"[ >]*\|?(?:\\.|[^|])*\|?")
# Stands for a backtick that begins no code span. Text has lost its own private-use characters.
_PLAIN_TICK = "\ue000"
_KINDS = {"fence": "code", "code_block": "code", "html_block": "html"}
_markdown = MarkdownIt("commonmark").enable("table").disable("inline")


def without_invisible(text: str) -> str:
    def keep(match: re.Match[str]) -> str:
        return "" if unicodedata.category(match[0]) in _INVISIBLE_CATEGORIES else match[0]

    return _UNUSUAL.sub(keep, _BLANK_GLYPHS.sub("", text))


def visible_text(markdown: str | None) -> str:
    """Drops comments, image descriptions, titles, attributes, link definitions and blank glyphs."""
    text = _NUMERIC_ENTITY.sub(_drop_if_invisible, markdown or "")
    text = without_invisible(text).replace("\r\n", "\n").replace("\r", "\n")
    cited = set(_FOOTNOTE_MARK.findall(_without_markup([_FOOTNOTE.sub("", text)])))
    text = _FOOTNOTE.sub(lambda note: note[0] if note[1] in cited else "", text)
    lines = text.split("\n")
    pieces: list[str] = []
    prose: list[str] = []
    for line, kind in zip(lines, _classify(text, lines), strict=True):
        if kind == "code":
            pieces += [_without_markup(prose), line] if prose else [line]
            prose = []
        elif kind != "hidden":
            prose.append(line.replace("`", _PLAIN_TICK) if kind == "html" else line)
    return "\n".join([*pieces, _without_markup(prose)]).strip()


def _drop_if_invisible(entity: re.Match[str]) -> str:
    return entity[0] if without_invisible(html.unescape(entity[0])) else ""


def _classify(text: str, lines: list[str]) -> list[str]:
    """Each line as `code`, `html`, `prose` or `hidden`. Link definitions belong to no block."""
    kinds = ["hidden" if line.strip(" \t>") else "prose" for line in lines]
    columns = 0
    for token in _markdown.parse(text):
        columns = 0 if token.type == "table_open" else columns + (token.type == "th_open")
        if token.type == "table_open" and token.map:
            kinds[token.map[0] + 1] = "prose"
        if token.type == "tr_open" and token.map and columns:
            # Cells beyond the header's are not shown.
            lines[token.map[0]] = "".join(_CELL.findall(lines[token.map[0]])[:columns])
        if token.map is None or token.nesting:
            continue
        start, end = token.map
        kinds[start:end] = [_KINDS.get(token.type, "prose")] * (end - start)
        if token.type == "html_block" and token.content.rfind("<!--") > token.content.rfind("-->"):
            # The browser's comment outlasts the block, and swallows later code blocks too.
            return kinds[:end] + ["hidden"] * (len(lines) - end)
        if token.type == "fence" and len(token.info.split()) > 1:
            # Only the language is used of what follows the opening fence, and none is shown.
            lines[start] = token.markup
    return kinds


def _without_markup(prose: list[str]) -> str:
    def shown(match: re.Match[str]) -> str:
        if match["tag"]:
            return f"{match['tag']}>"
        if match["link"]:
            return f"{match['link']})"
        return "[image]" if match["image"] else match["code"] or ""

    return _INLINE.sub(shown, "\n".join(prose)).replace(_PLAIN_TICK, "`")
