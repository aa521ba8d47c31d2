"""scripts/run and scripts/test in a copy whose PATH holds only stand-ins for the installers."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[3] / "scripts"


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.checkout = folder / "my clone"
        self.bin = folder / "bin"
        self.bin.mkdir()
        for name in ("readlink", "env", "true", "prlimit"):
            (self.bin / name).symlink_to(shutil.which(name))
        (self.bin / "python3").symlink_to(Path(sys.executable).resolve())
        self.program(self.bin / "sudo", 'shift; exec "$@"')
        shutil.copytree(SCRIPTS, self.checkout / "scripts")
        (self.checkout / "pyproject.toml").touch()
        venv = self.checkout / ".venv/bin"
        self.program(venv / "python", "")
        self.program(venv / "uv", "echo uv was here")
        self.program(venv / "drafthand", 'printf "%s\\n" "$PWD" "$@"; exit 7')

    def program(self, path, script):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def run(self, script, *arguments):
        return subprocess.run(
            (self.checkout / "scripts" / script, *arguments),
            cwd=self.folder,
            env={"PATH": str(self.bin)},
            capture_output=True,
            text=True,
            check=False,
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_run_installs_once_and_leaves_standard_output_to_drafthand(machine):
    machine.program(machine.bin / "bwrap", "")
    first, second = (machine.run("run", "fix", "two words") for _ in range(2))
    assert (first.returncode, first.stdout) == (7, f"{machine.folder}\nfix\ntwo words\n")
    assert "uv was here" in first.stderr
    assert (second.returncode, second.stdout, second.stderr) == (7, first.stdout, "")
    os.utime(machine.checkout / ".venv/installed-from", (0, 0))
    assert "uv was here" in machine.run("run").stderr


def test_first_runs_side_by_side_install_bubblewrap_once(machine):
    install = f'echo "$@" >>{machine.folder}/log; {shutil.which("cp")} $0 {machine.bin}/bwrap'
    machine.program(machine.bin / "dnf", install)
    with ThreadPoolExecutor() as threads:
        assert [run.returncode for run in threads.map(machine.run, ["run"] * 2)] == [7, 7]
    assert (machine.folder / "log").read_text() == "install -y bubblewrap\n"


def test_without_bubblewrap_run_goes_on_and_test_stops_with_the_command(machine):
    machine.program(machine.bin / "apk", "exit 1")
    run, test = machine.run("run"), machine.run("test")
    assert run.returncode == 7
    assert "going on" in run.stderr
    assert test.returncode == 1
    assert "apk add bubblewrap cargo chromium" in test.stderr.splitlines()[-1]
