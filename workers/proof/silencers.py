"""Comments and attributes that tell a linter, a type checker or coverage to look away."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from workers.checks.roles import Role
from workers.proof.edits import FileEdit

_SILENCER = re.compile(
    r"(?:#\s*(?P<hash>(?:(?:ruff|flake8): ?)?noqa|type: ?ignore|(?:pyright|ty|pyrefly|mypy):"
    r"|pylint: ?(?:disable|skip)|ruff: ?(?:disable|ignore)|fmt: ?(?:off|skip)|nosec\b"
    r"|isort: ?(?:off|skip)|pragma:? ?no (?:cover|branch)|shellcheck disable|codespell:ignore)"
    r"|(?://|/\*|<!--)\s*(?P<slash>(?:eslint|oxlint|tslint|stylelint)[-:]disable|eslint \S+:"
    r"|@ts-(?:ignore|nocheck|expect-error)|(?:prettier|biome|deno-lint)-ignore"
    r"|(?:istanbul|c8|v8) ignore|nolint|lint:(?:file-)?ignore)"
    r"|(?P<attribute>#!?\[(?:(?:allow|expect)\([^\]]*\)|rustfmt::skip)\])"
    r"|(?P<decorator>^\s*@(?:typing\.)?no_type_check\b))"
    r"(?:(?!#|//)[^\r\n])*",
    re.IGNORECASE,
)
_FOR_ITS_OWN_LINE = re.compile(
    r"#\s*(?:noqa|(?:type|pyright|ty|ruff): ?ignore)|//\s*eslint-disable-line"
)
_FOR_THE_NEXT_LINE = re.compile(
    r"\s*//\s*(?:(?:es|ox)lint-disable-next-line|@ts-(?:ignore|expect-error))\b"
)
# The silencers that each of these programs reads. Any other command may read them all.
_READ_BY = {
    "prettier": re.compile(r"prettier-ignore"),
    "black": re.compile(r"fmt:"),
    "ruff-format": re.compile(r"fmt:"),
    "eslint": re.compile(r"eslint"),
    "tsc": re.compile(r"@ts-"),
    "mypy": re.compile(r"type:|mypy:|no_type_check"),
    "vitest": re.compile(r"(?:istanbul|c8|v8) ignore|@ts-"),
}


def may_heed_silencers(command: str, edits: Sequence[FileEdit]) -> bool:
    """Whether a silencer on one of the patch's lines could change what the command finds."""
    heeded = _READ_BY.get(_program_of(command))
    if heeded is None or re.search(r"[;&|]", command):
        return True
    added = (line for edit in edits for line in edit.added_lines)
    # Any of them can keep a formatter from splitting the line that it is put on.
    return any(map(heeded.search, added)) or any(map(_silences_old_code, edits))


def _program_of(command: str) -> str:
    """Named as its pre-commit hook is."""
    line = re.sub(r"^(?:pre-commit run|python[\d.]* -m) ", "", command)
    return line.replace("ruff format", "ruff-format", 1).partition(" ")[0]


def _silences_old_code(edit: FileEdit) -> bool:
    old = {line.strip() for line in edit.removed_lines} - {""}
    found = filter(None, map(_SILENCER.search, edit.added_lines))
    return any(it.string[: it.start()].strip() in old for it in found)


def without_new_silencers(edits: Sequence[FileEdit]) -> dict[str, str]:
    """The patched text of each file that gains a silencer, with those silencers made inert."""
    # A silencer whose line is edited or moved, also to another file, is not new.
    old = Counter(
        found[0].strip()
        for edit in edits
        for line in edit.removed_lines
        for found in _SILENCER.finditer(line)
    )

    def unless_old(found: re.Match[str]) -> str:
        return found[0] if _take(old, found[0]) else _disarmed(found)

    def in_added_test(found: re.Match[str]) -> str:
        """One that covers only a line of test which the base lacks hides nothing of the base's."""
        follows_code = found.string[: found.start()].strip()
        return found[0] if follows_code and _FOR_ITS_OWN_LINE.match(found[0]) else unless_old(found)

    texts = {}
    for edit in edits:
        unchanged = _count_lines(edit.before)
        only_adds_tests = edit.role is Role.TEST and unchanged <= _count_lines(edit.after)
        rewrite = in_added_test if only_adds_tests else unless_old
        harmless = _above_new_code(edit) if only_adds_tests else ()
        text = "\n".join(
            line if row in harmless or _take(unchanged, line) else _SILENCER.sub(rewrite, line)
            for row, line in enumerate((edit.after or "").split("\n"))
        )
        if edit.after and edit.role is not Role.DOCS and text != edit.after:
            texts[edit.path] = text
    return texts


def _above_new_code(edit: FileEdit) -> set[int]:
    """The rows of silencers that cover only a line which the base lacks.

    TypeScript looks past blank lines and comments for the line to cover.
    """
    old = _count_lines(edit.before)
    return {
        row
        for row, (line, following) in enumerate(pairwise((edit.after or "").split("\n")))
        if _FOR_THE_NEXT_LINE.match(line)
        and (code := following.strip())
        and code not in old
        and not code.startswith(("//", "/*"))
    }


def _count_lines(text: str | None) -> Counter[str]:
    return Counter(line.strip() for line in (text or "").split("\n"))


def _take(stock: Counter[str], text: str) -> bool:
    stock[text.strip()] -= 1
    return stock[text.strip()] >= 0


def _disarmed(found: re.Match[str]) -> str:
    """The text keeps its length, so that no layout rule starts to fail."""
    if found.lastgroup == "decorator":
        return found[0].replace("@", "# ", 1)
    keyword = found[str(found.lastgroup)]
    inert = "x" * len(keyword)
    if found.lastgroup == "attribute":
        inert = f"/*{inert[4:]}*/"
    return found[0].replace(keyword, inert, 1)
