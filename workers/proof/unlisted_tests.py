"""The files that must run on the base, since a listing does not tell all about their tests."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from workers.domain.results import CheckResult
from workers.install.files import Files, join
from workers.install.go.modules import GoModules
from workers.proof.durations import duration_of
from workers.proof.patch import Patch
from workers.proof.related_tests import SEARCH_SHARE
from workers.proof.runs import Selection
from workers.proof.side_runs import SideRuns
from workers.proof.sides import Side
from workers.syntax.imports import imports_in
from workers.syntax.parsing import SCRIPT_LANGUAGES, language_of
from workers.syntax.script_tests import makes_tests_late
from workers.syntax.subtests import makes_subtests, with_unwritten_subtests

# Larger files are bundles or tables that a program wrote.
_LARGEST_FILE = 1_000_000
# With these, a Go test reads source that it does not import.
_READERS = ("go/", "golang.org/x/tools/go/")


def with_unlisted_tests(patch: Patch, sides: SideRuns) -> Selection | None:
    """The files that may make tests as they run, or None if only a whole run can show those.

    No listing shows that the source takes one away.
    """
    final, listed = sides.final, sides.table().columns[Side.BASE].statuses
    unlisted = (final.tests or {}).keys() - listed.keys()
    late = {path for test, path in final.files.items() if test in unlisted}.difference(patch.paths)
    languages = set(map(language_of, final.files.values()))
    if not final.kept_order and not languages.isdisjoint(SCRIPT_LANGUAGES):
        # Mocha puts such a test down to the file that it loaded last.
        scripts = base_texts(patch, lambda path: language_of(path) in SCRIPT_LANGUAGES)
        if makes_tests_late(scripts):
            return None
    return tuple(sorted(late.union(_with_subtests(patch, sides))))


def base_texts(patch: Patch, is_wanted: Callable[[str], bool]) -> dict[str, bytes]:
    workspace = patch.workspace
    blobs = {
        path: entry.blob
        for path, entry in workspace.mirror.entries(workspace.base_tree).items()
        if is_wanted(path) and entry.is_file and workspace.rules.checked_out(path)
        if entry.size <= _LARGEST_FILE
    }
    return dict(zip(blobs, workspace.mirror.read_blobs(blobs.values()), strict=True))


def _with_subtests(patch: Patch, sides: SideRuns) -> set[str]:
    """Go's files whose subtests are not written out, if the patch can reach them."""
    files = {path for path in sides.files.values() if path.endswith(".go")}
    if not files:
        return files
    texts = base_texts(patch, lambda path: path.endswith(".go"))
    reached = _reached_packages(patch, texts)
    files = {path for path in files & texts.keys() if posixpath.dirname(path) in reached}
    nesting = {it for test, it in sides.final.files.items() if "/" in test.partition(".go::")[2]}
    by_libraries = {path for path in files & nesting if not makes_subtests(texts[path])}
    unwritten = with_unwritten_subtests(texts)
    # A suite's methods, and a table's `init`, are called by no name.
    homes = {posixpath.dirname(path) for path in unwritten - set(sides.files.values())}
    beside = {path for path in files & nesting if posixpath.dirname(path) in homes}
    return by_libraries | beside | (files & unwritten)


def _reached_packages(patch: Patch, texts: Mapping[str, bytes]) -> set[str]:
    """The folders of those that change, start programs or read source, and of their importers."""
    if any(not edit.path.endswith(".go") or edit.after is None for edit in patch.edits):
        # Any test may read a file of data, or a folder's names.
        return set(map(posixpath.dirname, texts))
    files = Files(patch.workspace, patch.workspace.base_tree)
    modules = [GoModules(files, folder) for folder in files.folders_with("go.mod")]
    importers: dict[str, set[str]] = defaultdict(set)
    for path, text in texts.items():
        for found in imports_in(path, text.partition(b"\nfunc ")[0]):
            for folder in {found.module, *(it.folder_of(found.module) for it in modules)}:
                importers[folder].add(posixpath.dirname(path))
    reached = set[str]()
    reading = (path for path, text in texts.items() if b'.go"' in text)
    waiting = {*map(posixpath.dirname, (*patch.paths, *reading)), *importers["os/exec"]}
    waiting.update(it for name in importers if name.startswith(_READERS) for it in importers[name])
    while waiting:
        reached |= waiting
        waiting = {it for folder in waiting for it in importers[join(folder or ".")]} - reached
    return reached


def isolates_files(result: CheckResult) -> bool:
    languages = set(map(language_of, result.files.values()))
    return result.kept_order and languages <= set(SCRIPT_LANGUAGES)


async def run_own_processes(sides: SideRuns, files: Selection) -> bool:
    """A Go package or an isolated file has one. A whole run is remembered, and so wins if they are
    slow.
    """
    took = duration_of(sides.final)
    siblings = go_siblings(files, set(sides.files.values()))
    is_quick = sum(took.by_file.get(it, 0) for it in siblings) <= SEARCH_SHARE * took.seconds
    together = files if isolates_files(sides.final) else tuple(siblings)
    if suffices := is_quick and set(files) <= set(together):
        await sides.run_only(Side.BASE, together)
    return suffices


def go_siblings(changed: Selection, files: Collection[str]) -> list[str]:
    """A Go package's tests share a process, in an order that cannot be chosen."""
    packages = {name.rpartition("/")[0] for name in changed if name.endswith(".go")}
    sources = (path for path in sorted(files) if path.endswith(".go"))
    return [path for path in sources if path.rpartition("/")[0] in packages]
