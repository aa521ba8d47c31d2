"""Running without a sandbox, where the operator has chosen to."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from workers.attempt.sandbox.folders import remove_tree
from workers.attempt.sandbox.launch import launch_script
from workers.attempt.sandbox.limits import Limits
from workers.attempt.sandbox.process import supervise
from workers.attempt.sandbox.protocol import Invocation, Mount
from workers.domain.errors import UserError
from workers.domain.results import CommandResult


class Unconfined:
    """Keeps the limits and the empty environment, but hides no file and blocks no network."""

    name = "none"

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    async def run(self, invocation: Invocation) -> CommandResult:
        if invocation.services:
            # On the machine's own loopback, the tests could meet the operator's real databases.
            raise UserError(
                f"The services {', '.join(invocation.services)} need the sandbox's own network. "
                "Install bubblewrap and unset DRAFTHAND_SANDBOX, or set `services: []`."
            )
        private = Path(tempfile.mkdtemp(prefix="drafthand-"))
        try:
            defaults = {"HOME": str(private / "home"), "TMPDIR": str(private / "tmp")}
            for folder in defaults.values():
                Path(folder).mkdir()
            script = private / "launch"
            script.write_bytes(launch_script(_at_sources(invocation), defaults, ()))
            return await supervise(("/bin/sh", str(script)), invocation, self._limits)
        finally:
            remove_tree(private)


def _at_sources(invocation: Invocation) -> Invocation:
    if not invocation.mounts:
        return invocation
    translate = _translator(invocation.mounts)
    return replace(
        invocation,
        argv=tuple(map(translate, invocation.argv)),
        cwd=translate(invocation.cwd),
        env={name: translate(value) for name, value in invocation.env.items()},
    )


def _translator(mounts: Sequence[Mount]) -> Callable[[str], str]:
    sources = {mount.target: os.fspath(mount.source.absolute()) for mount in mounts}
    targets = "|".join(map(re.escape, sorted(sources, key=len, reverse=True)))
    # A whole path or its start, also inside `--out=/repo/x` or a list of folders.
    pattern = re.compile(rf"(?<![\w./-])(?:{targets})(?![\w.-])")
    return lambda text: pattern.sub(lambda target: sources[target[0]], text)
