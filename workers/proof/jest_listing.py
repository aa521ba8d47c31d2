"""Lists the base's tests for Jest and Vitest, which need as long to load a file as to run it.

A file that the patch leaves alone, and whose own text settles what tests it has, has the same on
the base. So the runner lists a copy of the base without those, and itself finds all other files.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from workers.checks.roles import is_test_file
from workers.domain.results import Check, CheckResult, Status
from workers.proof.patch import Patch
from workers.proof.runs import CheckPair, CheckRunner
from workers.proof.statuses import is_listing
from workers.proof.unlisted_tests import base_texts
from workers.syntax.imports import exports_something
from workers.syntax.parsing import SCRIPT_LANGUAGES, decode, language_of
from workers.syntax.script_tests import makes_tests, module_of, written_tests

_LOADS_SLOWLY = re.compile(r"\b(?:jest|vitest)\b")
_SETTINGS = re.compile(r"(?:package|jest[^/]*|vitest[^/]*)\.json$")
_QUOTED_PATH = re.compile(rb"""["'`]([^"'`\s]*/[^"'`\s]+|[\w.-]+\.[cm]?[jt]sx?)["'`]""")


def loads_slowly(check: Check) -> bool:
    return bool(_LOADS_SLOWLY.search(check.command))


def can_read_listing(patch: Patch, pair: CheckPair) -> bool:
    """Whether the runner is one of those, and is set up alike on both sides."""
    return loads_slowly(pair.base.check) and not patch.tests.retools


async def read_listing(
    runner: CheckRunner, patch: Patch, pair: CheckPair, final: CheckResult
) -> CheckResult | None:
    """None where the base must be listed whole."""
    statuses = final.tests or {}
    unloaded = {final.files.get(test) for test, it in statuses.items() if it is Status.UNLOADABLE}
    if not statuses or None in unloaded or final.failed_steps or final.cut_short:
        return None
    texts = base_texts(patch, lambda it: _is_script(it) or bool(_SETTINGS.search(it)))
    counts = Counter(final.files.values())
    plain = plain_files(texts, counts, {*patch.paths, *filter(None, unloaded)})
    if plain and plain.issuperset(counts.keys() & texts.keys()):
        # A runner that finds no file fails.
        plain.remove(min(plain, key=lambda path: (len(texts[path]), path)))
    if not plain:
        return None
    tree = patch.workspace.mirror.with_files(pair.base.tree, dict.fromkeys(plain))
    loaded = await runner.result(replace(pair.base, tree=tree, listing=True))
    red = {test for test, it in (loaded.tests or {}).items() if it is Status.UNLOADABLE}
    if not is_listing(loaded) or loaded.failed_steps or not red <= statuses.keys():
        return None
    files = {test: path for test, path in final.files.items() if path in plain}
    tests = dict.fromkeys(files, Status.SKIPPED) | dict(loaded.tests or {})
    return replace(loaded, tests=tests, files=files | dict(loaded.files))


def plain_files(
    texts: Mapping[str, bytes], counts: Mapping[str, int], in_doubt: Collection[str]
) -> set[str]:
    """`counts` are the final tree's tests by file. None is plain if files can share their tests."""
    quoted, endings = _quoted_modules(texts)
    plain = set()
    for path in filter(_is_script, texts):
        text, module = texts[path], module_of(path)
        is_maker = path in counts or makes_tests(path, text)
        if is_maker and module in quoted:
            return set()
        if is_maker and (written := written_tests(path, text, _is_source)) is None:
            signs = exports_something(path, text), f"/{module}".endswith(endings)
            # Tests share their names with much else, and may export to no one.
            if (all if path in counts else any)(signs):
                return set()
        elif path in counts and written == counts[path]:
            plain.add(path)
    return plain.difference(in_doubt)


def _quoted_modules(texts: Mapping[str, bytes]) -> tuple[set[str], tuple[str, ...]]:
    """A path may start at its file, at the root or at an alias, which leaves only its ending."""
    found, endings = set[str](), set[str]()
    for path, text in texts.items():
        # A manifest's scripts are command lines.
        words = text if _is_script(path) else re.sub(rb"[ =]", b'""', text)
        for name in map(decode, _QUOTED_PATH.findall(words)):
            found.update(module_of(it, name) for it in (posixpath.dirname(path), ""))
            if not name.startswith("."):
                endings.add(f"/{module_of(name).split('/', 1)[-1]}")
    return found, tuple(endings)


def _is_source(module: str) -> bool:
    return not is_test_file(f"{module}.js") and not is_test_file(f"{module}/index.js")


def _is_script(path: str) -> bool:
    return language_of(path) in SCRIPT_LANGUAGES
