"""Install what scripts/run or scripts/test needs. Safe to repeat, and to run twice at once.

This runs before anything is installed, on whichever Python 3 the machine has.
"""

from __future__ import annotations

import configparser
import fcntl
import importlib.util
import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from system_parts import PIP, ROOT, SANDBOX_PARTS, TEST_PARTS, TOOLS, ensure_parts, succeeds

VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
# Holds the checkout's path, which a virtual environment cannot outlive. scripts/run reads it.
STAMP = VENV / "installed-from"
OLDEST_PYTHON = (3, 11)
NPM_PACKAGES = {
    "github-schemas": {
        "@octokit/graphql-schema": "16.0.0",
        "@octokit/openapi": "24.0.0",
        "@octokit/openapi-webhooks": "12.1.0",
    },
    "mcp": {"@modelcontextprotocol/server-filesystem": "2026.8.31"},
}
# uv does not read pip's settings, which is where a machine's package mirror is usually named.
PIP_FILES = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")
UV_VARIABLES_BY_PIP_SETTING = {"index-url": "UV_INDEX_URL", "cert": "SSL_CERT_FILE"}


class InstallError(Exception):
    """The message names the mend."""


def install(for_tests: bool) -> None:
    adopt_machine_settings()
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "install.lock").open("w") as lock, ThreadPoolExecutor(1) as thread:
        fcntl.flock(lock, fcntl.LOCK_EX)
        discard_broken_venv()
        # First and alone, because getting uv may need the system's package manager too.
        uv = ensure_uv()
        packages = thread.submit(ensure_python_packages, uv, for_tests)
        if for_tests:
            ensure_test_tools()
        elif os.environ.get("DRAFTHAND_SANDBOX") != "none" and (
            mend := ensure_parts(SANDBOX_PARTS)
        ):
            print(f"drafthand: going on, but no repository's code can run: {mend}")
        packages.result()


def discard_broken_venv() -> None:
    has_moved = STAMP.exists() and STAMP.read_text() != f"{ROOT}\n"
    if (VENV / "pyvenv.cfg").exists() and (has_moved or not os.access(PYTHON, os.X_OK)):
        shutil.rmtree(VENV)


def ensure_uv() -> str:
    own = TOOLS / "uv/bin/uv"
    # A uv on PATH is passed over, as it may be too old for dependency groups.
    for uv in (VENV / "bin/uv", own):
        if uv.exists():
            return str(uv)
    pip = find_pip()
    if pip is None:
        if uv_on_path := shutil.which("uv"):
            return uv_on_path
        if mend := ensure_parts((PIP,)):
            raise InstallError(mend)
        pip = ["pip3"]
    run(
        [
            *pip,
            "install",
            "--quiet",
            "--no-user",
            "--upgrade",
            "--target",
            str(own.parents[1]),
            "uv",
        ]
    )
    return str(own)


def find_pip() -> list[str] | None:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    ensurepip = importlib.util.find_spec("ensurepip")
    if ensurepip and ensurepip.origin:
        for wheel in Path(ensurepip.origin).parent.glob("_bundled/pip-*.whl"):
            return [sys.executable, str(wheel / "pip")]
    return ["pip3"] if PIP.is_present() else None


def ensure_python_packages(uv: str, for_tests: bool) -> None:
    if not PYTHON.exists():
        is_recent = sys.version_info >= OLDEST_PYTHON
        python = sys.executable if is_recent else ">={}.{}".format(*OLDEST_PYTHON)
        run([uv, "venv", "--quiet", "--allow-existing", "--python", python, str(VENV)])
    wanted = [".[mcp]", "--group", "dev"] if for_tests else ["."]
    run([uv, "pip", "install", "-q", "--compile-bytecode", "--python", str(PYTHON), "-e", *wanted])
    # uv passes over an editable package, which PYTHONDONTWRITEBYTECODE would leave slow to start.
    run([str(PYTHON), "-m", "compileall", "-q", str(ROOT / "bot"), str(ROOT / "workers")])
    STAMP.write_text(f"{ROOT}\n")


def adopt_machine_settings() -> None:
    # Each has its own list of certificate authorities, which lacks a company's.
    os.environ.setdefault("UV_SYSTEM_CERTS", "1")
    os.environ.setdefault("NODE_USE_SYSTEM_CA", "1")
    pip = configparser.RawConfigParser(strict=False)
    pip.read([*(Path(name).expanduser() for name in PIP_FILES), os.getenv("PIP_CONFIG_FILE", "")])
    for setting, variable in UV_VARIABLES_BY_PIP_SETTING.items():
        in_environment = os.getenv(f"PIP_{setting.upper().replace('-', '_')}")
        if value := in_environment or pip.get("global", setting, fallback=None):
            os.environ.setdefault(variable, value)


def ensure_test_tools() -> None:
    if mend := ensure_parts(TEST_PARTS):
        raise InstallError(mend)
    for name, versions in NPM_PACKAGES.items():
        folder = TOOLS / name
        if any(npm_version(folder, package) != versions[package] for package in versions):
            pinned = [f"{package}@{version}" for package, version in versions.items()]
            quietly = ["--no-audit", "--no-fund", "--loglevel=error", "--ignore-scripts"]
            run(["npm", "install", "--prefix", str(folder), "--save-exact", *quietly, *pinned])


def npm_version(folder: Path, package: str) -> str | None:
    manifest = folder / "node_modules" / package / "package.json"
    return str(json.loads(manifest.read_bytes())["version"]) if manifest.exists() else None


def run(command: list[str]) -> None:
    if not succeeds(command):
        raise InstallError("the command above failed. Mend what it reports, then run this again.")


if __name__ == "__main__":
    try:
        install(for_tests=sys.argv[1] == "test")
    except InstallError as error:
        sys.exit(f"drafthand: {error}")
    except OSError as error:
        sys.exit(f"drafthand: cannot install into {ROOT}: {error}. Use a clone of your own.")
    except KeyboardInterrupt:
        sys.exit(130)
