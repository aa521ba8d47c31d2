"""Running one process tree to its end, its timeout or one of its limits."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from workers.attempt.sandbox.limits import Limits, describe_size
from workers.attempt.sandbox.output import Output, with_note
from workers.attempt.sandbox.protocol import Invocation
from workers.attempt.sandbox.usage import Meter, threads_by_process
from workers.domain.results import CommandResult

_METER_SECONDS = 0.1
# Without a sandbox, a process that left its group can hold the output open for ever.
_LAST_OUTPUT_SECONDS = 0.5
_SIGNALLED = 128


class _Reader(asyncio.Protocol):
    def __init__(self, output: Output) -> None:
        self._output = output
        self.closed = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        self._output.add(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)


async def supervise(
    argv: Sequence[str], invocation: Invocation, limits: Limits, stdin: int = subprocess.DEVNULL
) -> CommandResult:
    """Run `argv`, which starts `invocation`. Nothing of it is left when this ends."""
    started = time.monotonic()
    meter = Meter(limits, invocation.writable_sources)
    output = Output(limits.kept_bytes)
    reader = _Reader(output)
    # With a pipe of its own making, asyncio would wait for every child that holds it.
    read_end, write_end = os.pipe()
    with os.fdopen(write_end, "wb") as printed, os.fdopen(read_end, "rb") as pipe:
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: reader, pipe)
        try:
            # The environment is empty because the sandbox can read that of its first process.
            process = await asyncio.create_subprocess_exec(
                *argv, stdin=stdin, stdout=printed, stderr=printed, env={}, start_new_session=True
            )
            printed.close()
            try:
                async with asyncio.timeout(invocation.timeout_seconds):
                    excess, timed_out = await _watch(process, meter, output, limits), False
            except TimeoutError:
                excess, timed_out = f"it ran for {invocation.timeout_seconds:g} seconds", True
            finally:
                _kill(process)
                code = await process.wait()
                await asyncio.wait([reader.closed], timeout=_LAST_OUTPUT_SECONDS)
        finally:
            transport.close()
    if excess:
        text, code = with_note(output.text(), f"stopped because {excess}"), -signal.SIGKILL
    else:
        text = output.text()
    exit_code = code if code >= 0 else _SIGNALLED - code
    return CommandResult(exit_code, text, time.monotonic() - started, timed_out)


async def _watch(
    process: asyncio.subprocess.Process, meter: Meter, output: Output, limits: Limits
) -> str | None:
    """Wait until the process ends, or passes a limit, which is then named."""
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(_METER_SECONDS):
                await process.wait()
                return None
        if output.total_bytes > limits.printed_bytes:
            return f"it printed more than {describe_size(limits.printed_bytes)}"
        if excess := await asyncio.to_thread(meter.excess, process.pid):
            return excess


def _kill(process: asyncio.subprocess.Process) -> None:
    descendants = threads_by_process(process.pid) if process.returncode is None else {}
    for target in (-process.pid, *descendants):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)
