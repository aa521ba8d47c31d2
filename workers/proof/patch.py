"""The patch under proof, read once for all of its checks."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import PurePosixPath

from workers.checks.roles import Role
from workers.proof.diagnostics import Diagnostics
from workers.proof.edits import read_edits
from workers.proof.loading import Modules, unimported_names
from workers.proof.patched_tests import PatchedTests, own_name
from workers.proof.related_tests import RelatedTests, changed_definitions
from workers.syntax.errors import newly_broken
from workers.syntax.parsing import encode, language_of
from workers.workspace.workspace import Workspace


class Patch:
    """`named` holds the tests that the task names, as it spells them."""

    def __init__(
        self,
        workspace: Workspace,
        tree: str,
        named: Collection[str],
        *,
        has_failure: bool,
        is_final: bool = False,
    ) -> None:
        self.has_failure = has_failure
        self.is_final = is_final
        self.workspace = workspace
        self.tree = tree
        self.named = named
        self.edits = read_edits(workspace.mirror, workspace.base_tree, tree)
        self.paths = [edit.path for edit in self.edits]
        self.related = RelatedTests(workspace, tree, self.edits, set(map(own_name, named)))

    @cached_property
    def tests(self) -> PatchedTests:
        return PatchedTests(self.edits, {})

    @cached_property
    def source_names(self) -> set[str]:
        """Those of the modules and definitions that the patch changes in the source."""
        sources = [edit for edit in self.edits if edit.role is Role.SOURCE]
        stems = {PurePosixPath(edit.path).stem for edit in sources}
        return stems.union(*map(changed_definitions, sources))

    @cached_property
    def modules(self) -> Modules:
        sources = (edit for edit in self.edits if edit.role is Role.SOURCE)
        unimported = set[str]().union(*map(unimported_names, sources))
        return Modules(self.workspace.mirror, self.tree, self.source_names, unimported)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        mirror, base_tree = self.workspace.mirror, self.workspace.base_tree
        changes = mirror.changes(base_tree, self.tree)
        paths = {*mirror.entries(base_tree), *self.paths}
        return Diagnostics(paths, {c.old_path: c.path for c in changes if c.old_path})

    def syntax_errors(self) -> Iterator[tuple[str, str]]:
        """Those that it brings, by file. A test's data, or the docs, may be wrong on purpose."""
        changes = self.workspace.mirror.changes(self.workspace.base_tree, self.tree)
        old_paths = {change.path: change.old_path for change in changes if change.old_path}
        texts = {edit.path: edit.before for edit in self.edits}
        for edit in self.edits:
            is_data = edit.role in (Role.TEST, Role.DOCS) and language_of(edit.path) is None
            if edit.after is not None and not is_data:
                text = texts.get(old_paths.get(edit.path, edit.path))
                before = None if text is None else encode(text)
                if problem := newly_broken(edit.path, before, encode(edit.after)):
                    yield edit.path, problem.splitlines()[0]
