"""Searches a tree's text in a process of its own, which a slow pattern cannot outlast."""

import re
import tempfile
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from workers.attempt.workspace.content import for_display, is_binary, is_portable
from workers.attempt.workspace.errors import RefusalError
from workers.attempt.workspace.git import Git
from workers.attempt.workspace.limits import MAX_FILE_BYTES, SEARCH_SECONDS
from workers.attempt.workspace.mirror import Mirror
from workers.attempt.workspace.rules import Patterns
from workers.attempt.workspace.view import View
from workers.domain.errors import UserError

MAX_MATCHES = 200
_LONGEST_QUERY = 2_000
_WIDTH = 240
_MOST_GLOBS = 64
_MOST_WILDCARDS = 6
_CHOICES = re.compile(r"\{([^{}]*,[^{}]*)\}")

# The paths that hold each blob.
_Scope = Mapping[str, list[str]]


@dataclass(frozen=True, order=True)
class Match:
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Found:
    matches: tuple[Match, ...]
    # There are more matches than these.
    more: bool = False
    # Nothing matched as written, so these differ from the query in case.
    ignored_case: bool = False


class _Segment(NamedTuple):
    blob: str
    offset: int
    size: int
    lines: int


class _Corpus:
    """Many blobs in one file, since one long scan is far quicker than opening thousands."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.file: IO[bytes] = tempfile.NamedTemporaryFile(dir=folder, prefix="search-")  # noqa: SIM115
        self.segments: dict[str, _Segment] = {}
        self._blobs: list[str] = []
        self._first_lines = [0]

    def add(self, blob: str, text: bytes, lines: int) -> None:
        self.segments[blob] = _Segment(blob, self.file.seek(0, 2), len(text), lines)
        self.file.write(text)
        self._blobs.append(blob)
        self._first_lines.append(self._first_lines[-1] + lines)

    def copy_into(self, other: "_Corpus", blob: str) -> None:
        segment = self.segments[blob]
        self.file.seek(segment.offset)
        other.add(blob, self.file.read(segment.size), segment.lines)

    def place_of(self, line: int) -> tuple[str, int]:
        index = bisect_right(self._first_lines, line - 1) - 1
        return self._blobs[index], line - self._first_lines[index]


class Searcher:
    """Each blob is unpacked once, to disk and not to memory, when a search first covers it."""

    def __init__(self, mirror: Mirror, scratch: Path) -> None:
        self._mirror = mirror
        self._scratch = scratch.absolute()
        self._corpus: _Corpus | None = None
        self._whole: tuple[str, _Scope] = ("", {})
        self._lock = threading.Lock()

    def search(self, view: View, query: str, glob: str | None, regex: bool) -> Found:
        query = query.strip("\r\n")
        if not 0 < len(query) <= _LONGEST_QUERY or "\n" in query or not is_portable(query):
            raise _bad_query(f"A query is one line of 1 to {_LONGEST_QUERY:,} characters.")
        with self._lock:
            corpus = self._corpus = self._corpus or _Corpus(self._scratch)
            if not glob:
                if self._whole[0] != view.tree:
                    self._whole = (view.tree, self._unpack(corpus, view, view.files))
                return self._find(corpus, self._whole[1], query, regex)
            scope = self._unpack(corpus, view, _select(view.files, glob))
            part = _Corpus(self._scratch)
            with part.file:
                for blob in scope:
                    corpus.copy_into(part, blob)
                return self._find(part, scope, query, regex)

    def close(self) -> None:
        corpus, self._corpus, self._whole = self._corpus, None, ("", {})
        if corpus:
            corpus.file.close()

    def _unpack(self, corpus: _Corpus, view: View, paths: tuple[str, ...]) -> _Scope:
        scope = defaultdict(list)
        for path in paths:
            entry = view.entries[path]
            if entry.is_file and entry.size <= MAX_FILE_BYTES:
                scope[entry.blob].append(path)
        missing = [blob for blob in scope if blob not in corpus.segments]
        for blob, content in zip(missing, self._mirror.read_blobs(missing), strict=True):
            text = b"" if is_binary(content) else _whole_lines(content)
            corpus.add(blob, text, text.count(b"\n"))
        return scope

    def _find(self, corpus: _Corpus, scope: _Scope, query: str, regex: bool) -> Found:
        corpus.file.flush()
        # Decoding slows a scan, and only a query beyond ASCII needs it.
        locale = {} if query.isascii() else {"LC_ALL": "C.UTF-8"}
        git = replace(self._mirror.git, work_tree=self._scratch, variables=locale)
        pattern = ("--perl-regexp" if regex else "--fixed-strings", "-e", query)
        for casing in ("--no-ignore-case", "--ignore-case"):
            if matches := _grep(git, corpus, scope, (casing, *pattern)):
                shown = tuple(sorted(matches[:MAX_MATCHES]))
                return Found(shown, len(matches) > MAX_MATCHES, casing == "--ignore-case")
        return Found(())


def _bad_query(message: str) -> RefusalError:
    return RefusalError("bad_query", message)


def _whole_lines(content: bytes) -> bytes:
    text = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return text + b"\n" if text and not text.endswith(b"\n") else text


def _select(paths: tuple[str, ...], glob: str) -> tuple[str, ...]:
    globs = list(islice(_expand(glob[:_WIDTH]), _MOST_GLOBS))
    # Each wildcard multiplies the ways in which a pattern can fail to match.
    if len(re.findall(r"\*+", glob)) > _MOST_WILDCARDS:
        raise _bad_query("The glob has too many wildcards. Write it like `src/**/*.py`.")
    try:
        patterns = Patterns(["**", *globs] if glob.startswith("!") else globs)
    except UserError as error:
        raise _bad_query(str(error)) from error
    return tuple(filter(patterns.match, paths))


def _expand(glob: str) -> Iterator[str]:
    """`*.{js,ts}` is no gitignore pattern, but it is how globs are written elsewhere."""
    if choices := _CHOICES.search(glob):
        for choice in choices[1].split(","):
            yield from _expand(glob[: choices.start()] + choice.strip() + glob[choices.end() :])
    else:
        yield glob


def _grep(git: Git, corpus: _Corpus, scope: _Scope, options: tuple[str, ...]) -> list[Match]:
    name = Path(corpus.file.name).name
    fixed = ("grep", "--no-index", "--threads=1", "--text", "-h", "--line-number", "--column")
    with git.start(*fixed, *options, "--", name) as process:
        assert process.stdout
        assert process.stderr
        timer = threading.Timer(SEARCH_SECONDS, process.kill)
        timer.start()
        try:
            matches = list(islice(_read_matches(process.stdout, corpus, scope), MAX_MATCHES + 1))
            if len(matches) > MAX_MATCHES or process.wait() in (0, 1):
                return matches
            complaint = for_display(process.stderr.read()).strip().removeprefix("fatal: ")
        finally:
            timer.cancel()
            process.kill()
    cause = complaint or f"it took over {SEARCH_SECONDS} s"
    raise _bad_query(f"The search failed: {cause}. Simplify the pattern, or search for plain text.")


def _read_matches(rows: IO[bytes], corpus: _Corpus, scope: _Scope) -> Iterator[Match]:
    for row in rows:
        if not row.endswith(b"\n"):
            return
        number, column, text = row[:-1].split(b":", 2)
        blob, line = corpus.place_of(int(number))
        for path in scope.get(blob, ()):
            yield Match(path, line, _around(text, int(column)))


def _around(text: bytes, column: int) -> str:
    start = max(0, min(column - _WIDTH // 3, len(text) - _WIDTH))
    end = start + _WIDTH
    return "…" * (start > 0) + for_display(text[start:end]) + "…" * (end < len(text))
