"""`drafthand serve` forked from a parent that has done the imports, which take seconds."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Mapping
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from bot.cli.serve import serve
from bot.demo.process import BotProcess, environment_with

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


class _Child:
    """The part of `subprocess.Popen` that `BotProcess` uses."""

    def __init__(self, process: BaseProcess) -> None:
        process.start()
        assert process.pid is not None
        self.pid = process.pid
        self.wait = process.join
        self._process = process

    def poll(self) -> int | None:
        return self._process.exitcode

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)


class ForkedBot(BotProcess):
    """`prepare` is pickled, and called in the child before it starts to serve."""

    process: Any

    def __init__(
        self, settings: Mapping[str, str], role: str, prepare: Callable[[], None] | None = None
    ) -> None:
        super().__init__(settings, role)
        self._prepare = prepare

    def launch(self) -> None:
        self.log_file.write_text("")
        environment = environment_with(self.settings)
        arguments = (environment, self.log_file, self.role, self.port, self._prepare)
        self.process = _Child(_FORKS.Process(target=_serve, args=arguments, daemon=True))


def _serve(
    environment: dict[str, str], log: Path, role: Any, port: int, prepare: Callable[[], None] | None
) -> None:
    os.environ.clear()
    os.environ.update(environment)
    with log.open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    if prepare:
        prepare()
    serve(port=port, role=role)
