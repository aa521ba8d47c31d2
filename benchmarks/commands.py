"""Whole-process times of the commands that read no store, on a small and a large repository."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchmarks.projects import LARGE, SMALL, TASK, commit_locally, generate_files
from bot.demo.process import command_line, environment_with

RUNS = 5
_POLICY = ".github/drafthand.yml"


def run_command(settings: Mapping[str, str], *arguments: str) -> None:
    environment = environment_with(settings)
    subprocess.run(command_line(*arguments), env=environment, capture_output=True, check=True)


def best_seconds(work: Callable[[], object], runs: int = RUNS) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def measure(repository: Path | None = None) -> dict[str, float]:
    """`repository` is a real project, such as Django, to time `locate` on as well."""
    with tempfile.TemporaryDirectory() as home:

        def seconds(*arguments: str, runs: int = RUNS) -> float:
            return best_seconds(partial(run_command, {"DRAFTHAND_HOME": home}, *arguments), runs)

        results = {
            "help_s": seconds("--help"),
            "schema_s": seconds("schema", "policy"),
            "eval_list_s": seconds("eval", "--list"),
            "demo_s": seconds("demo", runs=2),
        }
        folders = {
            name: commit_locally(Path(home, name), generate_files(count))
            for name, count in (("small", SMALL), ("large", LARGE))
        }
        for name, folder in folders.items():
            results[f"doctor_{name}_s"] = seconds("doctor", "--repo", str(folder), runs=2)
            (folder / _POLICY).unlink()
            results[f"init_{name}_s"] = seconds("init", "--repo", str(folder), runs=1)
        for name, folder in (folders | ({"real": repository} if repository else {})).items():
            locate = ("locate", "--repo", str(folder), "--task", TASK)
            results[f"locate_{name}_cold_s"] = seconds(*locate, runs=1)
            results[f"locate_{name}_warm_s"] = seconds(*locate)
        return results


if __name__ == "__main__":
    print(json.dumps(measure(), indent=1))
