"""`python -m benchmarks.proof_cost REPO:COMMIT…`: a whole run's time against one run of the checks.

A scripted model applies each commit's diff to its parent, so this measures only the harness.
"""

import argparse
import asyncio
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.commands import run_command
from bot.demo.model.requests import ModelRequest
from bot.demo.model.server import ScriptedModel
from bot.demo.model.steps import Step, call, finish
from bot.demo.process import command_line, environment_with
from workers.checks.environments import Environments, SetupObstacle
from workers.jobs.local_source import open_local
from workers.proof.durations import Durations
from workers.proof.old_failures import OldFailures
from workers.sandbox.folders import remove_tree
from workers.settings import load_settings

_MOST_RUNS, _SPARE_SECONDS, _FIRST_REQUEST_SECONDS = 1.3, 10, 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fixes", nargs="+", metavar="REPO:COMMIT", help="a local repository's fix")
    parser.add_argument("--work", type=Path, help="a folder to keep the clones and environments in")
    parser.add_argument("--prepare", action="store_true", help="only fill that folder")
    parser.add_argument(
        "--later-job",
        action="store_true",
        help="run `doctor --repo` on the commit before the base first, as an earlier job",
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).absolute()
        os.environ["DRAFTHAND_HOME"] = str(work / "home")
        for fix in options.fixes:
            repository, _, commit = fix.rpartition(":")
            clone, commit = _check_out_parent(Path(repository).absolute(), commit, work)
            if options.prepare:
                asyncio.run(_time_checks(clone, only_set_up=True))
            else:
                print(json.dumps(measure(clone, commit, options.later_job)), flush=True)


def _check_out_parent(repository: Path, commit: str, work: Path) -> tuple[Path, str]:
    clone = work / "clones" / "+".join(repository.parts[-2:])
    if not clone.exists():
        _git(repository, "clone", "--quiet", "--no-checkout", ".", str(clone))
    commit = _git(repository, "rev-parse", commit).strip()
    # A worker that knows the repository has indexed an earlier commit.
    _git(clone, "checkout", "--quiet", "--detach", f"{commit}~2")
    run_command(_home(), "locate", "--repo", str(clone), "--task", "Warm the index.")
    _git(clone, "checkout", "--quiet", "--detach", f"{commit}^")
    return clone, commit


def measure(clone: Path, commit: str, is_later_job: bool) -> dict[str, Any]:
    checks_seconds = asyncio.run(_time_checks(clone))
    if is_later_job:
        _git(clone, "checkout", "--quiet", "--detach", f"{commit}~2")
        run_command(_home(), "doctor", "--repo", str(clone))
        _git(clone, "checkout", "--quiet", "--detach", f"{commit}^")
    patch, subject = (
        _git(clone, "diff", "HEAD", commit),
        _git(clone, "log", "-1", "--format=%s", commit),
    )
    answer, first_request_seconds, run_seconds = _fix(clone, subject.strip(), patch)
    return {
        "fix": f"{clone.name}:{commit[:10]}",
        "job": "later" if is_later_job else "first",
        "checks_s": round(checks_seconds, 1),
        "run_s": round(run_seconds, 1),
        "runs_of_the_checks": round(run_seconds / checks_seconds, 2),
        "first_request_s": first_request_seconds and round(first_request_seconds, 1),
        "within_target": run_seconds <= _MOST_RUNS * checks_seconds + _SPARE_SECONDS
        and first_request_seconds is not None
        and first_request_seconds <= _FIRST_REQUEST_SECONDS,
        "state": answer["handoff"]["currentState"][0],
        "risks": answer["handoff"]["knownRisks"],
    }


async def _time_checks(clone: Path, *, only_set_up: bool = False) -> float:
    """One after another. This warms the environment, and forgets what earlier runs have learnt."""
    with open_local(load_settings(), clone) as source:
        environments = Environments(source.workspace, source.policy, source.worker())
        environment = await environments.start() or await environments.base()
        if isinstance(environment, SetupObstacle):
            raise SystemExit(f"{environment.log}\n{environment.reason}")
        tree, checks = source.workspace.base_tree, () if only_set_up else environment.plan.checks
        results = [await environment.run_check(check, tree) for check in checks]
        for memory in (Durations(source.cache), OldFailures(source.cache)):
            remove_tree(memory.folder)
        return sum(result.command.seconds for result in results)


def _fix(clone: Path, task: str, patch: str) -> tuple[dict[str, Any], float | None, float]:
    """The command's answer, and the seconds until its first request and until its end."""
    asked: list[float] = []

    def next_step(request: ModelRequest) -> Step:
        asked.append(time.perf_counter() - started)
        done = finish("Applied the commit.")
        return done if request.turn else [call("apply_patch", mode="apply", patch=patch), done]

    with ScriptedModel() as model:
        model.always(next_step)
        settings = model.environment() | _home()
        argv = command_line("fix", "--repo", str(clone), "--task", task, "--json")
        started = time.perf_counter()
        ran = subprocess.run(argv, env=environment_with(settings), capture_output=True, check=False)
        seconds = time.perf_counter() - started
    answer = json.loads(ran.stdout or "{}")
    if "handoff" not in answer:
        raise SystemExit(ran.stderr.decode(errors="replace"))
    return answer, next(iter(asked), None), seconds


def _home() -> dict[str, str]:
    return {"DRAFTHAND_HOME": os.environ["DRAFTHAND_HOME"]}


def _git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", str(folder), *arguments]).decode()


if __name__ == "__main__":
    main()
