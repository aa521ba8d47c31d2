"""Follows a test across a patch: its text, and its id through moves, renames and chance."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from workers.checks.roles import Role
from workers.domain.results import Status
from workers.proof.edits import FileEdit
from workers.proof.statuses import Statuses
from workers.syntax.definitions import Definition, DefinitionKind, definitions_in, tokens_after_name
from workers.syntax.parsing import encode
from workers.syntax.statements import load_time_statements

Body = tuple[str, ...]

_PARAMETERS = re.compile(r"(?<=\w)(?:\[.*\]| \(.*\))$", re.DOTALL)
_VARYING = re.compile(r"(?:0x)?\b[0-9a-f-]{0,40}\d[\w.-]*", re.IGNORECASE)
_BY_CHANCE = re.compile(r"0x[0-9a-f]+|[0-9a-f.:-]*\d[0-9a-f.:-]{4,}", re.IGNORECASE)
# Formatters add and drop these, and a function gains the last when it becomes a method.
_LAYOUT_TOKENS = (",", ";", "self")
# In a body's line, whose tokens have no space between them.
_GIVEN_A_NAME = re.compile(r"^\w+=(?![=>])")
_SEPARATOR = re.compile(r"::|\.| > ")
# Above this many pairs, a patch has not renamed tests by hand.
_MOST_RENAME_PAIRS = 40_000
# The closest likeness first. Equal statuses pair up before others, so no change is made up.
_LIKENESSES: tuple[Callable[[str, Status], object], ...] = (
    lambda test, status: (family(test), status),
    lambda test, _: family(test),
    lambda test, status: (own_name(test), status),
    lambda test, _: own_name(test),
)


def family(test: str) -> str:
    """The id without its parameters, addresses and line numbers, which may change at any run."""
    return _VARYING.sub("*", _PARAMETERS.sub("", test))


def own_name(test: str) -> str:
    """The id without its parameters, file, class or suite."""
    name = re.split(r"::| > | › ", family(test))[-1].strip()  # noqa: RUF001
    return name if " " in name else name.rpartition(".")[2]


class Definitions:
    """The tests and other functions in some files, by name or title."""

    def __init__(self, texts_by_path: Mapping[str, str | None]) -> None:
        self._bodies: dict[str, list[Body]] = defaultdict(list)
        for path, text in texts_by_path.items():
            for found in definitions_in(path, encode(text or "")):
                if _is_code(found):
                    self._bodies[found.own_name].append(_body(found))

    def of(self, test: str) -> list[Body]:
        bare = _PARAMETERS.sub("", test)
        # The longest ending of the id that is a title, and else its last word that is a name.
        endings = (test[word.start() :] for word in re.finditer(r"(?<![^\s:>])\S", test))
        for name in (*endings, *reversed(re.findall(r"\w+", bare))):
            if name in self._bodies:
                return self._bodies[name]
        return []


def _is_code(definition: Definition) -> bool:
    return definition.kind in (DefinitionKind.FUNCTION, DefinitionKind.TITLED_TEST)


def _body(definition: Definition) -> Body:
    lines: dict[int, str] = defaultdict(str)
    for line, token in tokens_after_name(definition):
        if token not in _LAYOUT_TOKENS:
            lines[line] += token
    return tuple(lines.values())


class PatchedTests:
    """What a patch does to the text of each test. `files` gives a test's file where known."""

    def __init__(self, edits: Sequence[FileEdit], files: Mapping[str, str]) -> None:
        self._files = files
        self._edits = {edit.path: edit for edit in edits}
        self._paths = self._edits.keys()
        self._before = Definitions({edit.path: edit.before for edit in edits})
        self._after = Definitions({edit.path: edit.after for edit in edits})

    def in_files(self, files: Mapping[str, str]) -> "PatchedTests":
        known = copy.copy(self)
        known._files = files
        return known

    def in_changed_file(self, test: str) -> bool:
        if test in self._files:
            return self._files[test] in self._paths
        return bool(self._before.of(test) or self._after.of(test))

    def may_have_become(self, old: str, new: str) -> bool:
        """A test leaves its file only if the patch changes that file."""
        file = self._files.get(old)
        return file is None or file in self._paths or file == self._files.get(new, file)

    def is_another_case(self, old: str, new: str) -> bool:
        """Whether the same code makes both, from data that differs by more than an address."""
        file = self._files.get(old)
        is_same = _BY_CHANCE.sub("", old) == _BY_CHANCE.sub("", new)
        return file is not None and file not in self._paths and not is_same

    @property
    def retools(self) -> bool:
        """Whether it may change a tool's version or settings."""
        return any(it.role in (Role.MANIFEST, Role.JUDGE_CONFIG) for it in self._edits.values())

    def touches(self, path: str) -> bool:
        return path in self._paths

    def mends_only_loading(self, path: str) -> bool:
        """Whether the file defines just what it did, and gains nothing that runs as it loads."""
        if (edit := self._edits.get(path)) is None:
            return False
        before, after = (encode(text or "") for text in (edit.before, edit.after))
        old, new = (
            {(it.name, _body(it)) for it in definitions_in(path, text) if _is_code(it)}
            for text in (before, after)
        )
        acting = set(load_time_statements(path, after)) - set(load_time_statements(path, before))
        names = [{it.name for it in definitions_in(path, text)} for text in (before, after)]
        return old == new and names[0] == names[1] and not acting

    def is_deleted(self, test: str) -> bool:
        return self.in_changed_file(test) and not self._after.of(test)

    def is_rewritten(self, test: str) -> bool:
        """Whether the patch adds the test or changes its text; moving it is neither."""
        if not self.in_changed_file(test):
            return False
        known = {"".join(body) for body in self._before.of(test)}
        return any("".join(body) not in known for body in self._after.of(test))

    def is_renamed(self, old: str, new: str) -> bool:
        """Whether `new` holds every line that `old` held, even if it now names a line's value."""
        before, after = self._before.of(old), self._after.of(new)
        if not before and not after:
            # Neither is written out, so the same code makes both, as with a random title.
            file = self._files.get(old)
            return file is not None and file not in self._paths and file == self._files.get(new)
        held = [{*now, *(_GIVEN_A_NAME.sub("", line) for line in now)} for now in after]
        return any(set(was[1:] or was) <= lines for was in before for lines in held)


class IdAlignment:
    """Gives each test of a run the id that it has on the final tree."""

    def __init__(self, final: Statuses, whole: str, patched: PatchedTests) -> None:
        self._final = final
        self._whole = whole
        self._patched = patched

    def apply(self, statuses: Statuses, others: Collection[str] = ()) -> Statuses:
        renames = self.renames(statuses, others)
        aligned = {renames.get(test, test): status for test, status in statuses.items()}
        failed = [t for t in self._unmatched(aligned, self._final) if aligned[t] is Status.FAILED]
        if failed:
            # A class whose fixture fails is reported in the place of its tests, which never ran.
            groups = {t[: cut.start()] for t in self._final for cut in _SEPARATOR.finditer(t)}
            aligned |= {test: Status.UNLOADABLE for test in failed if test in groups}
        return aligned

    def renames(self, statuses: Statuses, others: Collection[str] = ()) -> dict[str, str]:
        """`others` are tests that this side has too, which the run left out."""
        if not (gone := self._unmatched(statuses, self._final)):
            return {}
        new = [test for test in self._unmatched(self._final, statuses) if test not in others]
        renames: dict[str, str] = {}

        def may_pair(old: str, new: str) -> bool:
            # A case that fails is not mended by putting one that passes in its place.
            is_mended = statuses[old] is Status.FAILED and self._final[new] is Status.PASSED
            is_swapped = is_mended and self._patched.is_another_case(old, new)
            return self._patched.may_have_become(old, new) and not is_swapped

        for likeness in _LIKENESSES:
            waiting = defaultdict(list)
            for test in reversed(new):
                waiting[likeness(test, self._final[test])].append(test)
            for test in gone:
                candidates = waiting[likeness(test, statuses[test])]
                if candidates and may_pair(test, candidates[-1]):
                    renames[test] = candidates.pop()
            taken = set(renames.values())
            gone = [test for test in gone if test not in renames]
            new = [test for test in new if test not in taken]
        for test in gone if len(gone) * len(new) <= _MOST_RENAME_PAIRS else ():
            alike = (it for it in new if self._patched.is_renamed(test, it) and may_pair(test, it))
            if match := next(alike, None):
                new.remove(match)
                renames[test] = match
        return renames

    def _unmatched(self, ours: Statuses, theirs: Statuses) -> list[str]:
        return [
            test
            for test, status in ours.items()
            if test not in theirs and test != self._whole and status is not Status.UNLOADABLE
        ]
