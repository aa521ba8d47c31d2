"""Which of the base's failing tests a patch should have mended too, as they share its fault."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from workers.attempt.environment.roles import Role
from workers.attempt.verify.edits import Edit
from workers.attempt.verify.runs import Run, Runner
from workers.attempt.verify.tripwires import has_tripped, tripwire_tree
from workers.attempt.workspace.history import before_last_change
from workers.attempt.workspace.workspace import Workspace
from workers.domain.results import CheckResult, Status

_LINE_NUMBER = re.compile(r"(?:(?<=\w:)|(?<=line ))\d+")


@dataclass(frozen=True)
class Remainder:
    """A check of which the patch mends some tests, or none, and leaves others failing."""

    runner: Runner
    workspace: Workspace
    edits: Sequence[Edit]
    final: Run
    mended: Sequence[str]
    failing: Sequence[str]

    async def unmended(
        self, before: Sequence[CheckResult], after: Sequence[CheckResult]
    ) -> tuple[str, ...]:
        tree = tripwire_tree(self.workspace.mirror, self.final.tree, self.edits)
        has_wires = tree != self.final.tree
        if has_wires:
            wired = await self.runner.result(replace(self.final, tree=tree))
            reaching = {test for test in self.failing if has_tripped(test, wired)}
        else:
            reaching = {test for test in self.failing if _fails_differently(test, before, after)}
        earlier = await self._before_the_fault() if reaching or not has_wires else {}
        return tuple(
            test
            for test in self.failing
            if earlier.get(test) is not Status.FAILED
            and (test in reaching or earlier.get(test) is Status.PASSED)
        )

    async def _before_the_fault(self) -> dict[str, Status]:
        """The results with the patched source's last change undone, if that brought the fault."""
        workspace = self.workspace
        paths = [edit.path for edit in self.edits if edit.role is Role.SOURCE]
        if not (self.mended and paths):
            return {}
        if not (commit := before_last_change(workspace.mirror, workspace.base, paths)):
            return {}
        tree = workspace.mirror.overlay(self.final.tree, commit, paths)
        # A patch that only undoes the change has had this run already.
        tests = dict((await self.runner.result(replace(self.final, tree=tree))).tests or {})
        return tests if all(tests.get(test) is Status.PASSED for test in self.mended) else {}


def _fails_differently(
    test: str, before: Sequence[CheckResult], after: Sequence[CheckResult]
) -> bool:
    """The sign that a test reaches a change where no wire can lie, as in a constant or in C.

    A message that varies by itself shows nothing, so each side must have given its own twice.
    """
    messages = [
        {_LINE_NUMBER.sub("", result.failures.get(test, "")) for result in results}
        for results in (before, after)
    ]
    is_steady = min(len(before), len(after)) > 1 and all(len(side) == 1 for side in messages)
    return is_steady and messages[0] != messages[1] and {""} not in messages
