import re
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from bot.cli.main import app
from workers.domain.commands import Verb

MANUAL = (Path(__file__).parents[2] / "docs/commands.md").read_text()


def test_alone_it_prints_help(drafthand):
    ended = drafthand()

    assert ended.code == 0
    assert ended.out.startswith("Usage: drafthand")
    assert drafthand("--version").out == f"drafthand {version('drafthand')}\n"


@pytest.mark.parametrize(
    "arguments", [["fxi"], ["fix", "--tsk", "x"], ["show"], ["runs", "--limit", "0"], []]
)
def test_a_usage_error_is_json_too(drafthand, arguments):
    ended = drafthand(*arguments, "--json")

    assert ended.code == 2
    assert ended.json["error"] in ended.err
    assert "--help" in ended.err


def test_help_loads_none_of_the_large_libraries():
    script = "import sys; from bot.cli.main import run; run(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    large = {"asyncio", "pydantic", "sqlalchemy", "httpx", "fastapi", "celery", "rich"}
    assert large.isdisjoint(loaded)


def test_bash_completes_commands_options_and_choices(environment):
    environment["PATH"] = f"{sysconfig.get_path('scripts')}:{environment['PATH']}"
    script = """
        eval "$(drafthand --show-completion)"
        for line in "drafthand doc" "drafthand fix --read" "drafthand serve --role wo"; do
            COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _drafthand_completion drafthand; echo "${COMPREPLY[@]}"
        done
    """

    completed = subprocess.check_output(["bash", "-c", script], text=True)

    assert completed.split() == ["doctor", "--read-only", "worker"]


def test_the_manual_names_every_command_and_only_real_options():
    commands = typer.main.get_command(app).commands
    usages = dict(re.findall(r"^\| `drafthand (\w+)(.*?)` \|", MANUAL, re.MULTILINE))

    assert set(usages) == set(commands)
    for name, usage in usages.items():
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", usage)) <= options
    assert [verb for verb in Verb if f"`/drafthand {verb}" not in MANUAL] == []
