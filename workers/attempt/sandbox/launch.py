"""The shell script that becomes the command."""

import shlex
import shutil
from collections.abc import Mapping, Sequence

from workers.attempt.sandbox.protocol import Invocation
from workers.domain.errors import UserError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# As `env` and `docker run` use it: the command itself was never started.
NOT_STARTED = 125


def launch_script(
    invocation: Invocation,
    defaults: Mapping[str, str],
    wrapper: Sequence[str],
    steps: Sequence[str] = (),
) -> bytes:
    """Run the shell `steps`, then the command under `wrapper`.

    Only the command gets its variables: a repository chooses them, and `LD_PRELOAD` or `PATH`
    must not steer a program that still has privileges.
    """
    variables = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", **defaults, **invocation.env}
    assignments = [f"{name}={value}" for name, value in variables.items()]
    command = shlex.join(["env", "-i", "--", *assignments, *wrapper, *invocation.argv])
    steps = [*steps, f"cd -- {shlex.quote(invocation.cwd)}"]
    script = "\n".join(
        [
            f"export PATH={SYSTEM_PATH}",
            *(f"{step} || exit {NOT_STARTED}" for step in steps),
            f"exec {command} </dev/null",
        ]
    )
    if "\0" in script:
        raise UserError("A command or one of its variables holds a NUL character. Remove it.")
    return script.encode(errors="surrogateescape")


def util_linux(program: str) -> str:
    found = shutil.which(program, path=SYSTEM_PATH)
    if found is None:
        raise UserError(f"The sandbox needs `{program}`. Install the util-linux package.")
    return found
