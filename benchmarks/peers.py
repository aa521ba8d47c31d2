"""Runs the peers' own measuring scripts, which are not part of this repository."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.intake import SECRET, write_payload
from benchmarks.latency import RUNS
from benchmarks.projects import LARGE, SMALL, commit_locally, generate_files


def measure_agent(scripts: Path) -> dict[str, float]:
    """mini-swe-agent, on the same two repositories."""
    results: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, count in (("small", SMALL), ("large", LARGE)):
            repository = commit_locally(Path(folder, name), generate_files(count))
            argv = [
                sys.executable,
                f"{scripts}/mini_swe_agent.py",
                str(repository),
                f"--runs={RUNS}",
            ]
            figures = json.loads(subprocess.check_output(argv))
            results |= {f"{name}_{key}": value for key, value in figures.items()}
    return results


def measure_intake(scripts: Path) -> dict[str, float]:
    """Probot, on the same payload: with a commit for each delivery, and with group commit."""
    with tempfile.TemporaryDirectory() as folder:
        payload = write_payload(Path(folder, "payload.json"))
        argv = ["bash", f"{scripts}/probot_intake.sh", str(payload), SECRET]
        return {
            mode: float(subprocess.check_output(argv, env=os.environ | {"MODE": mode}).split()[-1])
            for mode in ("durable", "group")
        }
