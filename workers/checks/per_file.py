"""Keeps a linter that looks at one file at a time to some files."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from workers.checks.hooks import on_files
from workers.domain.results import Check, CheckKind
from workers.install.commands import parse_line
from workers.install.files import Files, is_within, join

_PYTHON = (".py", ".pyi")
_WEB = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".css", ".scss")
_TEXT = (".json", ".md", ".yml", ".yaml", ".html")
# pylint and eslint follow imports, so a change to one file can fail another.
_ENDINGS = {
    **dict.fromkeys(("ruff", "black"), (*_PYTHON, ".ipynb")),
    **dict.fromkeys(("isort", "flake8", "pyflakes", "pycodestyle", "pydocstyle"), _PYTHON),
    "prettier": (*_WEB, *_TEXT),
    "gofmt": (".go",),
    "codespell": ("",),
}
_SWITCHES = ("--check", "--check-only", "--quiet", "-q", "-l", "-s")
_MOST_FILES = 200
_SORT_IMPORTS = ("ruff", "isort")


def heeds_which_modules_exist(check: Check) -> bool:
    """A sorter of imports looks whether a name is one of the project's own modules."""
    return any(name in check.command for name in _SORT_IMPORTS)


def on_changed_files(files: Files, check: Check, changed: Sequence[str]) -> Check | None:
    """None where only the whole check is sure to see all that a change can cause.

    A linter may judge a file that it is given by name although its settings leave it out. So the
    result can be trusted where it passes, and where it fails the whole check has the last word.
    """
    command = parse_line(check.command, check.folder)
    if hook := on_files(files, command, changed):
        return replace(check, command=hook.line)
    endings = _ENDINGS.get(command.program)
    if check.kind is not CheckKind.LINT or endings is None:
        return None
    words, roots = [command.argv[0]], []
    for before, word in pairwise(command.argv):
        is_value = before.startswith("-") and "=" not in before and before not in _SWITCHES
        if not is_value and files.exists(join(check.folder, word)):
            roots.append(join(check.folder, word))
        elif "*" in word:
            return None
        else:
            words.append(word)
    judged = [
        path
        for path in changed
        if path in files.paths and any(is_within(path, root) for root in roots or [check.folder])
    ]
    chosen = [path for path in judged if path.endswith(endings) or path in roots]
    if any("." not in posixpath.basename(path) and path not in chosen for path in judged):
        # Some linters know a script by its first line.
        return None
    # Prettier's plugins can teach it any language.
    if not 0 < len(chosen) <= _MOST_FILES or (command.program == "prettier" and chosen != judged):
        return None
    paths = (posixpath.relpath(path, check.folder) for path in chosen)
    arguments = (f"./{path}" if path.startswith("-") else path for path in paths)
    return replace(check, command=command.running(*words, *arguments).line)
