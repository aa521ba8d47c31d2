"""Generated repositories of any size, whose one check is instant."""

import random
import subprocess
from collections.abc import Callable
from pathlib import Path

from bot.demo import project
from bot.demo.model.requests import ModelRequest
from bot.demo.model.steps import Step, call, finish

SMALL, LARGE = 21, 5000
TASK = "A discount takes off cents, not percent, in the total of an order."
_VOCABULARY = """account address basket batch cache carrier catalog channel coupon currency customer
export invoice ledger locale order parcel payment refund region report route session stock tariff"""
_WORDS = _VOCABULARY.split()
_FUNCTIONS_IN_A_FILE = 12


def generate_files(count: int) -> dict[str, str]:
    """The demo's shop, padded with modules of about 3 KB."""
    choose = random.Random(count)
    files = dict(project.FILES)
    files[".github/drafthand.yml"] = f"checks:\n  test: {project.TEST_COMMAND} tests.test_prices\n"
    while len(files) < count:
        area, part, name = choose.sample(_WORDS, 3)
        functions = (_function(choose) for _ in range(_FUNCTIONS_IN_A_FILE))
        files[f"shop/{area}/{part}/{name}_{len(files)}.py"] = "\n\n".join(functions)
    return files


def _function(choose: random.Random) -> str:
    first, second, third, fourth = choose.sample(_WORDS, 4)
    return (
        f"def {first}_for_{second}({second}, {third}=None):\n"
        f'    """Look up the {first} of a {second}, by way of its {fourth}."""\n'
        f"    {fourth} = {second}.get('{fourth}_{choose.randrange(1000)}', {third})\n"
        f"    return [item.{first} for item in {fourth} if item.{third}]\n"
    )


def commit_locally(folder: Path, files: dict[str, str]) -> Path:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    identity = ["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)
    return folder


def look_around(files: dict[str, str], turns: int) -> Callable[[ModelRequest], Step]:
    """A script that reads and searches in turn, never twice alike, and then changes nothing."""
    paths = sorted(path for path in files if path.startswith("shop/") and files[path])

    def next_step(request: ModelRequest) -> Step:
        if request.turn >= turns:
            return finish("Nothing needs to change.")
        if request.turn % 2:
            return call("search_files", query=f"def {_WORDS[request.turn % len(_WORDS)]}_for")
        return call("read_file", path=paths[request.turn % len(paths)])

    return next_step
