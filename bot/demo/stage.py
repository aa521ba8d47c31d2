"""Starts all that the demo needs: the stand-in GitHub, a model, and the real server."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bot.demo.github.server import StandInGitHub
from bot.demo.model.server import ScriptedModel
from bot.demo.process import BotProcess
from workers.attempt.sandbox.choice import choose_sandbox
from workers.attempt.sandbox.folders import remove_tree
from workers.domain.errors import UserError
from workers.settings import Settings

# Long enough for a real model.
_SETTLE_SECONDS = 1800


@dataclass(frozen=True)
class Stage:
    github: StandInGitHub
    bot: BotProcess
    # None where the operator's own model plays.
    script: ScriptedModel | None
    sandbox: str


@contextmanager
def set_stage(settings: Settings) -> Iterator[Stage]:
    sandbox = _choose_sandbox(settings)
    with ExitStack() as stack:
        home = Path(tempfile.mkdtemp(prefix="drafthand-demo-"))
        stack.callback(remove_tree, home)
        github = stack.enter_context(StandInGitHub())
        script = None if settings.model else stack.enter_context(ScriptedModel())
        model = (
            script.environment("openai") if script else {"DRAFTHAND_MODEL": settings.model or ""}
        )
        own = {"DRAFTHAND_HOME": str(home), "DRAFTHAND_SANDBOX": sandbox}
        bot = stack.enter_context(BotProcess(github.settings() | model | own))
        github.webhook_url = f"{bot.url}/webhook"
        github.after_each_action(lambda: bot.settle(github.webhooks.wait, _SETTLE_SECONDS))
        yield Stage(github, bot, script, sandbox)


def _choose_sandbox(settings: Settings) -> str:
    try:
        return choose_sandbox(settings.sandbox).name
    except UserError:
        # A script runs only our own code. A real model's must stay in the sandbox.
        if settings.model:
            raise
        return "none"
