"""The real `drafthand serve` in a process of its own, for the demo, tests and benchmarks."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

from sqlalchemy import select

from workers.domain.errors import UserError
from workers.settings import PREFIX, parse_settings
from workers.store.database import Database, open_database
from workers.store.jobs import IS_PENDING
from workers.store.records import Job

_LISTENING = re.compile(r"listening on (http://[\w.:]+)")
_POLL_SECONDS = 0.02
_A_PENDING_JOB = select(Job.id).where(IS_PENDING).limit(1)


def command_line(*arguments: str) -> list[str]:
    """`-P` keeps the working directory, which may be someone's checkout, off Python's path."""
    return [sys.executable, "-P", "-m", "bot.cli", *arguments]


def environment_with(settings: Mapping[str, str]) -> dict[str, str]:
    """This process's variables, with these settings in place of the operator's own."""
    return {name: v for name, v in os.environ.items() if not name.startswith(PREFIX)} | {**settings}


class BotProcess:
    def __init__(self, settings: Mapping[str, str], role: str = "all", port: int = 0) -> None:
        self.settings = dict(settings)
        self.role = role
        self.port = port
        self.url = ""
        home = Path(settings[f"{PREFIX}HOME"])
        home.mkdir(parents=True, exist_ok=True)
        self.log_file = home / f"{role}-{id(self):x}.log"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def launch(self) -> None:
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                command_line("serve", "--role", self.role, "--port", str(self.port)),
                env=environment_with(self.settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def start(self) -> None:
        """A restart keeps the port, so that webhooks find it again."""
        self.launch()
        self.wait_until_listening()

    def wait_until_listening(self) -> None:
        self.wait_for(lambda: _LISTENING.search(self.log) is not None, 60)
        self.url = _LISTENING.findall(self.log)[0]
        self.port = int(self.url.rpartition(":")[2])

    def stop(self, number: int = signal.SIGTERM) -> None:
        self.process.send_signal(number)
        self.process.wait()

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    @cached_property
    def database(self) -> Database:
        return open_database(parse_settings(self.settings).database)

    def is_idle(self) -> bool:
        """Nothing is left to do but to wait for people."""
        with self.database.engine.connect() as connection:
            return connection.scalar(_A_PENDING_JOB) is None

    def wait_for(self, condition: Callable[[], object], timeout_seconds: float) -> None:
        deadline = time.monotonic() + timeout_seconds
        while not condition():
            if self.process.poll() is not None:
                raise UserError(f"The server has ended. Its log:\n{self.log}")
            if time.monotonic() > deadline:
                raise UserError(f"The server took over {timeout_seconds:g} s. Its log:\n{self.log}")
            time.sleep(_POLL_SECONDS)

    def settle(self, wait_for_webhooks: Callable[[], object], timeout_seconds: float) -> None:
        """Wait until the bot has dealt with every event, the echoes of its own acts included."""

        def is_quiet() -> bool:
            was_idle = self.is_idle()
            wait_for_webhooks()
            return was_idle and self.is_idle()

        wait_for_webhooks()
        self.wait_for(is_quiet, timeout_seconds)
