"""Finds the test files that have to do with a patch, by their names and their text."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from workers.checks.roles import Role, holds_tests, is_test_file, without_test_affix
from workers.proof.edits import FileEdit, changed_ranges
from workers.syntax.definitions import definitions_in
from workers.syntax.imports import Import, imports_in
from workers.syntax.parsing import encode, language_of
from workers.workspace.workspace import Workspace

_GENERIC_STEMS = frozenset({"__init__", "index", "mod", "lib", "main", "tests", "test"})
# A file with this score is named after changed source, or holds a test that the task names.
CLOSE = 3.0
# So much gets the only file that mentions a changed definition.
ONLY_USER = 2.0
# Related tests get a share of the whole check's time, and never less than these seconds.
SEARCH_SHARE, _SEARCH_SECONDS = 0.25, 5


class RelatedTests:
    """`names` are those of the tests that the task speaks of."""

    def __init__(
        self, workspace: Workspace, tree: str, edits: Sequence[FileEdit], names: Collection[str]
    ) -> None:
        self._workspace = workspace
        self._tree = tree
        self._sources = [edit for edit in edits if edit.role not in (Role.TEST, Role.DOCS)]
        self._names = names

    def ranked(self, files: Iterable[str] | None = None) -> dict[str, float]:
        """Each file's score, best first. By default, of the files that seem to hold tests."""
        paths = filter(holds_tests, self.texts) if files is None else files
        scores = {path: self._score(path) for path in sorted(paths)}
        return dict(sorted(scores.items(), key=lambda item: -item[1]))

    def is_imported(self, path: str) -> bool:
        """Whether another test file or helper imports this one or quotes its name."""
        file = PurePosixPath(path)
        own = _module_of(file).name
        name = encode(own)
        stem = re.escape(name)
        # This only spares the parsing of files. An import may go on after a bracket or a backslash.
        sign = re.compile(
            rb"(?:import\w*|from|require|mod)\b(?:\\\n|.)*?(?:\([^()]*?)?\b%b\b" % stem
        )
        # As with `sys.modules[…]` or `mock.patch(…)`.
        quoted = re.compile(rb"""["'](?:\w+[./])*%b[."']""" % stem)
        is_telling = file.suffix == ".py" and own not in _GENERIC_STEMS
        others = {
            other: text for other, text in self.texts.items() if other != path and name in text
        }
        return (is_telling and any(map(quoted.search, others.values()))) or any(
            _may_name(found, PurePosixPath(other), file)
            for other, text in others.items()
            if sign.search(text)
            for found in imports_in(other, text)
        )

    @cached_property
    def texts(self) -> dict[str, bytes]:
        """The code of every test file and helper."""
        mirror, rules = self._workspace.mirror, self._workspace.rules
        entries = mirror.entries(self._tree)
        paths = [
            path
            for path, entry in entries.items()
            if language_of(path)
            and entry.is_file
            and is_test_file(path)
            and rules.checked_out(path)
        ]
        return dict(zip(paths, mirror.read_blobs(entries[p].blob for p in paths), strict=True))

    @cached_property
    def _mentions(self) -> dict[str, float]:
        """A word counts for less the more files hold it."""
        defined = {name for edit in self._sources for name in changed_definitions(edit)}
        weights = (
            {_stem(edit.path): 1.0 for edit in self._sources}
            | dict.fromkeys(defined, ONLY_USER)
            | dict.fromkeys(self._names, CLOSE)
        )
        scores: dict[str, float] = {}
        for word, weight in weights.items():
            spelled = encode(word)
            whole = re.compile(rb"%b\b(?<!\w%b)" % (re.escape(spelled), re.escape(spelled)))
            holders = [path for path, text in self.texts.items() if word and whole.search(text)]
            for path in holders:
                scores[path] = scores.get(path, 0) + weight / len(holders) ** 0.5
        return scores

    def _score(self, path: str) -> float:
        is_close = any(
            path == edit.path
            or _stem(path) == _stem(edit.path)
            or (path.endswith(".go") and path.rpartition("/")[0] == edit.path.rpartition("/")[0])
            for edit in self._sources
        )
        return CLOSE * is_close + self._mentions.get(path, 0)


def search_seconds(check_seconds: float) -> float:
    return max(_SEARCH_SECONDS, SEARCH_SHARE * check_seconds)


def within_seconds(paths: Iterable[str], by_file: Mapping[str, float], seconds: float) -> list[str]:
    """Those that fit, taken in order."""
    chosen = []
    for path in paths:
        if (needed := by_file.get(path, 0)) <= seconds:
            seconds -= needed
            chosen.append(path)
    return chosen


def changed_definitions(edit: FileEdit) -> set[str]:
    ranges = [after for _, after in changed_ranges(edit)]
    return {
        found.own_name
        for found in definitions_in(edit.path, encode(edit.after or ""))
        if any(rows.start < found.last_line and rows.stop >= found.first_line for rows in ranges)
    }


def _may_name(found: Import, importer: PurePosixPath, file: PurePosixPath) -> bool:
    if file.suffix != ".py" and found.module.startswith("."):
        # A test is often named just as the source that other tests import.
        meant = PurePosixPath(posixpath.normpath(importer.parent / found.module))
        return meant.parent == file.parent and file.stem in _stems(found.module)
    if file.suffix != ".py":
        return file.stem in (found.module.rpartition("::")[2], *_stems(found.module))
    depth = len(found.module) - len(found.module.lstrip("."))
    start = importer.parts[:-depth] if depth else ()
    module = (*start, *filter(None, found.module.split(".")))
    own = _module_of(file).parts
    named = (module, *((*module, name) for name in found.names))
    return any(parts and own[-len(parts) :] == parts for parts in named)


def _module_of(file: PurePosixPath) -> PurePosixPath:
    return file.parent if file.stem == "__init__" else file.with_suffix("")


def _stems(module: str) -> tuple[str, str]:
    return PurePosixPath(module).name, PurePosixPath(module).stem


def _stem(path: str) -> str:
    file = PurePosixPath(path)
    stem = without_test_affix(file.name.partition(".")[0])
    return file.parent.name if stem in _GENERIC_STEMS else stem.strip("_")
