"""`drafthand demo`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import AsJson

if TYPE_CHECKING:
    from bot.demo.scenarios import Result

_SCRIPTED = "a script, not a real model (set DRAFTHAND_MODEL to use one)"


def demo(
    as_json: AsJson = False,
    keep_open: Annotated[
        bool, typer.Option("--open", help="Keep it all running, to be clicked through.")
    ] = False,
) -> None:
    """Watch the real bot work against a stand-in GitHub, from label to approval."""
    from dataclasses import asdict

    from bot.cli.terminal import show
    from bot.demo.scenarios import SCENARIOS, play
    from bot.demo.stage import set_stage
    from workers.settings import load_settings

    settings = load_settings()
    model = settings.model or _SCRIPTED
    with set_stage(settings) as stage:
        show(f"GitHub: a local stand-in. Sandbox: {stage.sandbox}. Model: {model}.", err=as_json)
        results = []
        for scenario in SCENARIOS:
            show(f"\n== {scenario.story}", err=as_json, bold=True, fg="cyan")
            results.append(play(stage, scenario))
            if not as_json:
                _show(results[-1])
        if as_json:
            scenarios = [asdict(result) for result in results]
            print(json.dumps({"sandbox": stage.sandbox, "model": model, "scenarios": scenarios}))
        if keep_open:
            show(f"\nThe stand-in GitHub is at {stage.github.url}. Ctrl-C ends it.", err=True)
            stage.bot.process.wait()
    raise typer.Exit(0 if all(result.pull_request for result in results) else 1)


def _show(result: "Result") -> None:
    from bot.cli.terminal import show, show_diff, show_handoff
    from workers.domain.wording import counted

    requests = counted(result.model_requests, "model request")
    pull, after = result.pull_request, result.after_approval
    if pull:
        show(f"drafthand opened draft pull request #{pull['number']}, after {requests}.\n")
        show_diff(result.patch)
    else:
        show(f"drafthand opened no pull request, after {requests}.")
    if result.handoff:
        show("")
        show_handoff(result.verdict or "", result.handoff)
    if after:
        state = "still a draft" if after["draft"] else "marked ready"
        show(f"\nA reviewer approves: {after['approvalStatus']}, {state}.", fg="green")
