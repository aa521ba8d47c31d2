"""The programs that drafthand needs from the machine, and the ways to install them.

This runs before anything is installed, on whichever Python 3 the machine has.
"""

from __future__ import annotations

import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
UNPACKED = TOOLS / "debian"

INSTALL_COMMANDS = {
    "apt-get": "apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300",
    "dnf": "dnf install -y",
    "apk": "apk add",
    "pacman": "pacman -S --needed --noconfirm",
    "zypper": "zypper --non-interactive install",
}


@dataclass(frozen=True)
class Part:
    # Any one of these shows that it is there: a name on PATH, or a pattern for a full path.
    programs: tuple[str, ...]
    package: str
    # Where a package manager, or `conda`, knows it by other names; empty if it lacks it.
    renamed: dict[str, str]
    # Its program in Debian's package, if that works when unpacked into another folder.
    portable: str | None = None

    def packages(self, manager: str) -> list[str]:
        return self.renamed.get(manager, self.package).split()

    def is_present(self) -> bool:
        return any(
            any(Path("/").glob(program[1:])) if program.startswith("/") else shutil.which(program)
            for program in self.programs
        )


BUBBLEWRAP = Part(("bwrap",), "bubblewrap", {}, "usr/bin/bwrap")
SANDBOX_PARTS = (
    BUBBLEWRAP,
    Part(("prlimit",), "util-linux", {"apk": "util-linux-misc setpriv", "conda": ""}),
)
PIP = Part(
    ("pip3",),
    "python3-pip",
    {"apk": "py3-pip", "pacman": "python-pip", "conda": "pip"},
    "usr/bin/pip3",
)
TEST_PARTS = (
    *SANDBOX_PARTS,
    Part(
        ("redis-server", "valkey-server"),
        "redis",
        {"apt-get": "redis-server", "pacman": "valkey", "conda": "redis-server"},
    ),
    Part(
        ("postgres", "/usr/lib*/postgresql*/**/postgres", "/usr/pgsql-*/bin/postgres"),
        "postgresql",
        {"dnf": "postgresql-server", "zypper": "postgresql-server"},
    ),
    Part(("chromium", "chromium-browser"), "chromium", {"conda": ""}, "usr/lib/chromium/chromium"),
    Part(("node",), "nodejs", {}),
    Part(("npm",), "npm", {"conda": "nodejs"}),
    Part(("go",), "go", {"apt-get": "golang-go", "dnf": "golang", "conda": "go-nocgo"}),
    Part(("cargo",), "cargo", {"pacman": "rust", "conda": "rust"}),
    Part(("make",), "make", {}),
    Part(
        ("cc",),
        "gcc",
        {"apt-get": "gcc libc6-dev", "apk": "gcc musl-dev", "conda": "c-compiler"},
    ),
)


def ensure_parts(parts: tuple[Part, ...]) -> str | None:
    """Install the missing ones. If some are still missing, say which and what to run."""
    missing = [part for part in parts if not part.is_present()]
    for install in (from_distribution, from_conda_forge, by_unpacking):
        if missing:
            install(missing)
            missing = [part for part in missing if not part.is_present()]
    if not missing:
        return None
    problem = f"could not install {', '.join(part.programs[0] for part in missing)}."
    manager = first_on_path(*INSTALL_COMMANDS)
    if manager is None:
        return f"{problem} Install these packages: {' '.join(part.package for part in missing)}"
    sudo = "" if os.geteuid() == 0 else "sudo "
    commands = (f"{sudo}{shlex.join(command)}" for command in root_commands(manager, missing))
    return f"{problem} Run:\n  {' && '.join(commands)}"


def from_distribution(parts: list[Part]) -> None:
    manager = first_on_path(*INSTALL_COMMANDS)
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if manager is None or (sudo and not (shutil.which("sudo") and succeeds([*sudo, "true"]))):
        return
    for command in root_commands(manager, parts):
        # One broken source fails the update, and the install may still work.
        succeeds([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *command])


def from_conda_forge(parts: list[Part]) -> None:
    conda = first_on_path("micromamba", "mamba", "conda")
    packages = packages_of(parts, "conda")
    if conda and packages:
        prefix = TOOLS / "conda"
        action = "install" if (prefix / "conda-meta").exists() else "create"
        channel = ["--override-channels", "--channel", "conda-forge"]
        succeeds([conda, action, "--yes", "--quiet", "--prefix", str(prefix), *channel, *packages])


def by_unpacking(parts: list[Part]) -> None:
    """An ordinary user cannot install Debian's packages, but can download and unpack them."""
    portable = [part for part in parts if part.portable]
    if not portable or not shutil.which("apt-get"):
        return
    with tempfile.TemporaryDirectory() as state:
        for folder in ("lists/partial", "archives/partial"):
            Path(state, folder).mkdir(parents=True)
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}"]
        download = ["-oDebug::NoLocking=1", "install", "--download-only", "--no-install-recommends"]
        succeeds([*apt, "update"])
        if not succeeds([*apt, *download, *packages_of(portable, "apt-get")]):
            return
        for archive in Path(state).glob("archives/*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, UNPACKED], check=False)
    for part in portable:
        write_launcher(TOOLS / "bin" / part.programs[0], str(part.portable))


def write_launcher(launcher: Path, program: str) -> None:
    if not (UNPACKED / program).exists():
        return
    libraries = UNPACKED.glob(f"**/lib/{platform.machine()}-linux-gnu*")
    folders = [folder for top in libraries for folder in (top, top / "pulseaudio")]
    search = ":".join(f"$unpacked/{folder.relative_to(UNPACKED)}" for folder in folders)
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(
        "#!/bin/sh\n"
        "unpacked=${0%/*}/../debian\n"
        f'export LD_LIBRARY_PATH="{search}" PYTHONPATH="$unpacked/usr/lib/python3/dist-packages"\n'
        # Chromium finds the unpacked fonts there.
        'export XDG_DATA_HOME="$unpacked/usr/share"\n'
        f'exec "$unpacked/{program}" "$@"\n'
    )
    launcher.chmod(0o755)


def root_commands(manager: str, parts: list[Part]) -> list[list[str]]:
    update = [["apt-get", "update", "-qq"]] if manager == "apt-get" else []
    return [*update, [*INSTALL_COMMANDS[manager].split(), *packages_of(parts, manager)]]


def packages_of(parts: list[Part], manager: str) -> list[str]:
    return sorted({package for part in parts for package in part.packages(manager)})


def first_on_path(*names: str) -> str | None:
    return next((name for name in names if shutil.which(name)), None)


def succeeds(command: list[str]) -> bool:
    print(f"+ {shlex.join(command)}", flush=True)
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0
