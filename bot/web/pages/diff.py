"""The beginning of a patch of any size, as numbered lines for each file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from workers.domain.redaction import Redactor
from workers.domain.text import shortened

_MOST_FILES = 100
_MOST_LINES = 3000
_MOST_LINES_A_FILE = 600
_LONGEST_LINE = 400
_FILE_START = "diff --git "
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_NEW_NAME = re.compile(r"^rename to (.*)$", re.MULTILINE)
_KINDS = {"+": "added", "-": "removed", " ": "same"}
_HEADER_NOTES = ("new file", "deleted file", "rename from", "old mode", "new mode", "GIT binary")


@dataclass(frozen=True)
class Line:
    kind: str
    text: str
    old_number: int | None = None
    new_number: int | None = None


@dataclass(frozen=True)
class FileDiff:
    path: str
    notes: list[str]
    lines: list[Line]
    hidden_lines: int


@dataclass(frozen=True)
class Diff:
    files: list[FileDiff]
    hidden_files: int


def lay_out_diff(patch: str, redactor: Redactor) -> Diff:
    sections = f"\n{patch}".removesuffix("\n").split(f"\n{_FILE_START}")[1:]
    files: list[FileDiff] = []
    room = _MOST_LINES
    for section in sections[:_MOST_FILES]:
        files.append(_lay_out_file(section, min(room, _MOST_LINES_A_FILE), redactor))
        room -= len(files[-1].lines)
    return Diff(files, len(sections) - len(files))


def _lay_out_file(section: str, room: int, redactor: Redactor) -> FileDiff:
    header, hunk_start, hunks = section.partition("\n@@ ")
    header_lines = header.split("\n", 8)[:8]
    notes = [line for line in header_lines if line.startswith(_HEADER_NOTES)]
    total = hunks.count("\n") + 1 if hunk_start else 0
    rows = f"@@ {hunks}".split("\n", room)[: min(room, total)]
    # Redacted together, since a key spans lines.
    text = redactor.redact("\n".join(shortened(row, _LONGEST_LINE) for row in rows))
    lines = list(_numbered(text.split("\n"))) if rows else []
    return FileDiff(_path_in(header_lines), notes, lines, total - len(rows))


def _path_in(header_lines: list[str]) -> str:
    if renamed := _NEW_NAME.search("\n".join(header_lines)):
        return renamed[1]
    # The same name twice, which may hold spaces.
    names = header_lines[0]
    return names[len(names) // 2 + 1 :].replace("b/", "", 1)


def _numbered(rows: list[str]) -> Iterator[Line]:
    old, new = count(), count()
    for row in rows:
        if hunk := _HUNK.match(row):
            old, new = count(int(hunk[1])), count(int(hunk[2]))
        kind = _KINDS.get(row[:1], "note")
        yield Line(
            kind,
            row.removesuffix("\r"),
            next(old) if kind in ("removed", "same") else None,
            next(new) if kind in ("added", "same") else None,
        )
