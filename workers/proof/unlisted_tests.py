"""The files that must run on the base, since a listing does not tell all about their tests."""

import re
from collections.abc import Collection

from workers.checks.roles import holds_tests
from workers.domain.results import CheckResult
from workers.proof.durations import duration_of
from workers.proof.patch import Patch
from workers.proof.related_tests import SEARCH_SHARE, search_seconds, within_seconds
from workers.proof.runs import Selection
from workers.proof.side_runs import SideRuns
from workers.proof.sides import Side
from workers.syntax.parsing import SCRIPT_LANGUAGES, language_of
from workers.syntax.subtests import works_out_subtests

_CALLS_SKIP = re.compile(rb"(?<!\bit\.)(?<!\btest\.)(?<!\bdescribe\.)\bskip\(")


def with_unlisted_tests(patch: Patch, sides: SideRuns) -> Selection:
    """The files that make tests as they run. No listing shows that the source takes one away."""
    listed = sides.table().columns[Side.BASE].statuses
    unlisted = (sides.final.tests or {}).keys() - listed.keys()
    late = {path for test, path in sides.final.files.items() if test in unlisted}
    return tuple(sorted(late.difference(patch.paths).union(_with_subtests(patch, sides))))


def _with_subtests(patch: Patch, sides: SideRuns) -> Selection:
    """Go's files that work theirs out or leave that to a helper, and the related ones that fit."""
    texts, took = patch.related.texts, duration_of(sides.final)
    # The call may be in a helper that the package's files share.
    calling = tuple(it for it, text in texts.items() if it.endswith(".go") and b".Run(" in text)
    sure = [path for path in calling if path in took.by_file and works_out_subtests(texts[path])]
    nesting = (it for test, it in sides.final.files.items() if "/" in test.partition(".go::")[2])
    sure += set(nesting).difference(calling)
    paths = go_siblings(calling, took.by_file)
    related = (path for path, score in patch.related.ranked(paths).items() if score)
    seconds = search_seconds(took.seconds)
    return (*sure, *within_seconds(related, took.by_file, seconds))


def isolates_files(result: CheckResult) -> bool:
    languages = set(map(language_of, result.files.values()))
    return result.kept_order and languages <= set(SCRIPT_LANGUAGES)


def may_skip_themselves(patch: Patch, paths: Selection) -> Selection:
    """Vitest reports a test that calls `skip` as it does one that is marked."""
    texts = patch.related.texts
    helpers = (text for path, text in texts.items() if not holds_tests(path))
    if not paths or any(map(_CALLS_SKIP.search, helpers)):
        return paths
    return tuple(path for path in paths if _CALLS_SKIP.search(texts.get(path, b"")))


async def run_go_packages(sides: SideRuns, files: Selection) -> bool:
    """Each has a process of its own. A whole run is remembered, and so wins if they are slow."""
    took = duration_of(sides.final)
    siblings = go_siblings(files, set(sides.files.values()))
    is_quick = sum(took.by_file.get(it, 0) for it in siblings) <= SEARCH_SHARE * took.seconds
    if suffices := is_quick and set(files) <= set(siblings):
        await sides.run_only(Side.BASE, tuple(siblings))
    return suffices


def go_siblings(changed: Selection, files: Collection[str]) -> list[str]:
    """A Go package's tests share a process, in an order that cannot be chosen."""
    packages = {name.rpartition("/")[0] for name in changed if name.endswith(".go")}
    sources = (path for path in sorted(files) if path.endswith(".go"))
    return [path for path in sources if path.rpartition("/")[0] in packages]
