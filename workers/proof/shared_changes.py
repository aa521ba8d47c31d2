"""Decides whether a patch's changes to the judge can touch tests outside the changed files."""

import posixpath
import re
from bisect import bisect
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from workers.checks.roles import Role, holds_tests
from workers.domain.results import CheckKind
from workers.proof.changed_tests import owner_of, parsed_python
from workers.proof.edits import FileEdit
from workers.proof.judge import CHANGES_INNER_TESTS, SILENCES, PatchSplit
from workers.proof.judge_by_use import JudgeByUse
from workers.proof.loading import Loading
from workers.proof.patch import Patch
from workers.proof.runs import RunSpec
from workers.syntax.definitions import DefinitionKind, definitions_in
from workers.syntax.imports import exports_something
from workers.syntax.parsing import SCRIPT_LANGUAGES, encode, language_of

_LISTS_FOLDERS = re.compile(rb"glob(?!al)|(?:read|list|iter|scan)_?dir|walk", re.IGNORECASE)


def reaches_every_test(
    patch: Patch, split: PatchSplit, run: RunSpec, test_files: Collection[str]
) -> bool:
    """`test_files` are those in which the runner of the run's check finds tests."""
    edits = {edit.path: edit for edit in patch.edits}
    by_use = JudgeByUse(patch.workspace, run.check)

    def stays_in_its_file(edit: FileEdit, action: str) -> bool:
        if action == SILENCES:
            # Of Python's silencers, only those for coverage mean anything to a test run.
            return edit.path.endswith(".py") and "pragma" not in "".join(edit.added_lines)
        if action == CHANGES_INNER_TESTS:
            return edit.path in test_files
        path = owner_of(edit.path)
        # A script may run a file unseen.
        is_anothers = not split.runs_scripts and _is_of_another_check(path, run, test_files)
        is_anothers = is_anothers and (path != edit.path or _defines_tests(edit))
        if edit.role is not Role.TEST or not (path in test_files or is_anothers):
            return False
        if by_use.is_loaded_by_runner(path) or _serves_others(edit, patch):
            return False
        is_run_as_test = path in test_files and _defines_tests(edit)
        if (
            path == edit.path
            and not is_run_as_test
            and _is_found_by_folder(path, patch, test_files)
        ):
            return False
        # Other languages' tests either have a process of their own, or are all run again anyway.
        return not edit.path.endswith(".py") or not (
            _imports_what_acts(edit, patch, test_files)
            or _derives_from_what_acts(edit, patch)
            or acts_as_it_loads(edit, patch.source_names)
        )

    return not all(stays_in_its_file(edits[it.path], it.action) for it in split.changes)


def _serves_others(edit: FileEdit, patch: Patch) -> bool:
    """A script that exports something, or has no tests, may be used in ways that are no import."""
    others = (text for path, text in patch.related.texts.items() if path != edit.path)
    is_bare = language_of(edit.path) in SCRIPT_LANGUAGES and not _defines_tests(edit)
    return (
        exports_something(edit.path, encode(edit.before or ""))
        or (is_bare and any(encode(edit.name) in text for text in others))
        or patch.related.is_imported(owner_of(edit.path))
    )


def _is_found_by_folder(path: str, patch: Patch, test_files: Collection[str]) -> bool:
    """Whether a helper or this check's test lists folders, and quotes one that holds the file."""
    folders = set(PurePosixPath(path).parent.parts)
    return any(
        re.search(rb"""["'`/]%b["'`/]""" % re.escape(encode(folder)), text)
        for other, text in patch.related.texts.items()
        if (other in test_files or not holds_tests(other)) and _LISTS_FOLDERS.search(text)
        for folder in folders.difference(PurePosixPath(other).parts)
    )


def _is_of_another_check(path: str, run: RunSpec, test_files: Collection[str]) -> bool:
    """A file that lies among this check's tests, and is not collected, may be their data."""
    plan = run.environment.plan
    others = sum(check.kind is CheckKind.TEST for check in plan.checks) > 1 or plan.skipped_tests
    folders = {
        posixpath.dirname(it) or "." for it in test_files if language_of(it) is language_of(path)
    }
    is_among = not folders.isdisjoint(map(str, PurePosixPath(path).parents))
    return bool(others) and holds_tests(path) and not is_among


def _defines_tests(edit: FileEdit) -> bool:
    """A file that defines none, such as `test/setup.js`, may be one that the runner loads."""
    return edit.path.endswith((".go", ".rs")) or any(
        found.kind is DefinitionKind.TITLED_TEST
        or (edit.path.endswith(".py") and found.own_name.startswith("test"))
        for found in definitions_in(edit.path, encode(edit.before or edit.after or ""))
    )


def acts_as_it_loads(edit: FileEdit, patched: Collection[str]) -> bool:
    """Whether a Python test file may gain, lose or change code that runs before any test does.

    `patched` holds the names of the source's changed modules and definitions.
    """
    old, new = _loadings(edit, patched)
    return old is None or new is None or old.effects != new.effects


def _imports_what_acts(edit: FileEdit, patch: Patch, test_files: Collection[str]) -> bool:
    """A module that this file is the first to load is as good as a part of it."""
    old, new = _loadings(edit, patch.source_names)
    if old is None or new is None:
        return True
    if "__getattr__" in patch.source_names and old.imports != new.imports:
        # Merely importing a name can run that.
        return True
    above = (str(folder / "conftest.py") for folder in PurePosixPath(edit.path).parents)
    unchanged = sorted(set(test_files).difference(patch.paths))
    place = bisect(unchanged, edit.path)
    earlier = [*(path for path in above if path not in patch.paths), *unchanged[:place]]
    if patch.modules.may_act(edit.path, old.moved_imports(new), (), earlier):
        return True
    # What only a later file loads would now act on the files in between too.
    kept, others = old.certain_imports & new.certain_imports, earlier + unchanged[place : place + 1]
    return patch.modules.may_act(edit.path, old.imports ^ new.imports, kept, others)


def _derives_from_what_acts(edit: FileEdit, patch: Patch) -> bool:
    old, new = _loadings(edit, patch.source_names)
    changed = (new.classes - old.classes) if old and new else ()
    return any(patch.modules.hooks_subclasses(edit.path, name) for name, _ in changed)


def _loadings(edit: FileEdit, patched: Collection[str]) -> Iterator[Loading | None]:
    modules = (parsed_python(edit.path, text) for text in (edit.before, edit.after))
    return (Loading(module, patched) if module else None for module in modules)
