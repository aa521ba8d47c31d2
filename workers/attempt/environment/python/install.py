"""Fills a Python environment's folder in the cache."""

import compileall
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from workers.attempt.environment.bench import OUT, ROOT, Bench, Kit, path_inside
from workers.attempt.environment.commands import split_script
from workers.attempt.environment.plain import run_stated_setup
from workers.attempt.environment.python.builds import (
    Builder,
    build_key,
    copied_sources,
    version_kit,
)
from workers.attempt.environment.python.indexes import registry_kit
from workers.attempt.environment.python.interpreters import Interpreter, ensure_interpreter
from workers.attempt.environment.python.launchers import MANAGERS, as_tool
from workers.attempt.environment.python.probe.recorder import REQUEST_VARIABLE
from workers.attempt.environment.python.recipe import Recipe
from workers.attempt.environment.python.requirements import (
    DEVELOPING,
    TESTING,
    name_of,
    parse_requirement,
)
from workers.attempt.environment.python.results import PROBE_PACKAGE
from workers.attempt.environment.python.uv import uv_program
from workers.attempt.environment.python.venvs import DOWNLOADS, Venv
from workers.attempt.environment.python.wheels import Wheel, describe
from workers.attempt.sandbox.folders import remove_tree

PROBE = Path(__file__).with_name("probe")
ROOT_VARIABLE = "DRAFTHAND_ROOT"
# Python runs these lines as it starts, before the checkout is on its path to shadow the probe.
_START_UP = (
    "import os, sys; sys.path += map(os.path.normpath, map("
    "(os.environ.get({root_variable!r}, {root!r}) + '/{{}}').format, {roots!r}))\n"
    "import os, sys; {request!r} in os.environ and (sys.path.insert(0, {probe!r}), "
    "__import__({module!r}), sys.path.pop(0))\n"
)
# Scripts start tools through a manager, but the environment is whole and on the path already.
_MANAGER_SHIM = """#!/bin/sh
[ "$1" = run ] || exit 0
shift
while case "$1" in --with|--extra|--group|--python) shift;; -*) ;; *) false;; esac; do shift; done
exec "$@"
"""


@dataclass(frozen=True)
class Installed:
    """What later runs need to know of an install."""

    python: str
    version: str
    # Indexes into the recipe's packages.
    built: list[int]
    copied_sources: list[str]
    build_key: str

    @classmethod
    def load(cls, home: Path) -> "Installed":
        return cls(**json.loads(_record(home).read_text()))

    @property
    def interpreter(self) -> Interpreter:
        return Interpreter(Path(self.python), Version(self.version))


def _record(home: Path) -> Path:
    # Beside the folder, where no code that set-up runs can write.
    return home.with_name(f"{home.name}.json")


def builders(
    recipe: Recipe, home: Path, interpreter: Interpreter, built: list[int]
) -> list[Builder]:
    return [Builder(recipe.packages[i], Venv(home / f"build-{i}", interpreter)) for i in built]


async def install(recipe: Recipe, bench: Bench, home: Path) -> None:
    main = recipe.packages[0]
    interpreter = await ensure_interpreter(main.requires_python, recipe.python_hints)
    venv = Venv(home / "venv", interpreter)
    _add_own_files(home)
    await venv.create(bench)
    if recipe.commands:
        await _run_stated(recipe, bench, venv)
    built = [index for index, _ in enumerate(recipe.packages) if _needs_build(recipe, index)]
    wheels = {i: describe(p) for i, p in enumerate(recipe.packages) if p.name and i not in built}
    for index, builder in zip(built, builders(recipe, home, interpreter, built), strict=True):
        await builder.install(bench)
        wheels[index] = await builder.build(bench)
    await _install_requirements(recipe, bench, venv, wheels)
    await _install_own(recipe, bench, venv, wheels)
    copied = copied_sources(bench.files, bench.created(), wheels.values())
    bench.save_created(path_inside(home, "created"))
    remove_tree(home / DOWNLOADS)
    key = build_key(bench.files, recipe.packages, copied)
    record = Installed(str(interpreter.executable), str(interpreter.version), built, copied, key)
    _record(home).write_text(json.dumps(asdict(record)))


def _add_own_files(home: Path) -> None:
    probe = home / "probe" / PROBE_PACKAGE
    shutil.copytree(PROBE, probe, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(probe, quiet=1)
    for manager in MANAGERS:
        shim = path_inside(home, f"shims/{manager}")
        shim.write_text(_MANAGER_SHIM)
        shim.chmod(0o755)
    path_inside(home, "installers/uv").symlink_to(uv_program())


def _needs_build(recipe: Recipe, index: int) -> bool:
    """A build costs a download of its backend, which a project with no other is spared."""
    package = recipe.packages[index]
    if recipe.commands == () or not package.is_buildable:
        return False
    return bool(recipe.required or recipe.wanted or not package.is_plain)


async def _run_stated(recipe: Recipe, bench: Bench, venv: Venv) -> None:
    """Run the policy's set-up, with each installer that it names pointed at our environment."""
    home, commands = venv.folder.parent, recipe.commands or ()
    parts = [
        part for c in commands for part in split_script(c.argv[-1] if c.program == "sh" else c.line)
    ]
    programs = {name for part in parts for name in (part.program, as_tool(part).program)}
    managers = Venv(home / "managers", venv.interpreter)
    if needed := sorted(programs & (MANAGERS - {"uv"})):
        await managers.create(bench)
        await managers.install(bench, needed)
    await venv.install(bench, ["pip"] if programs - MANAGERS else [])
    env = {
        "UV_PROJECT_ENVIRONMENT": str(venv.folder),
        "UV_PYTHON": str(venv.folder / "bin/python"),
        "UV_COMPILE_BYTECODE": "1",
    }
    tools = Kit(env=env, path=(str(home / "installers"), str(managers.folder / "bin")))
    kit = venv.writing_kit + tools + await registry_kit()
    kit += await version_kit(bench, recipe.packages[0])
    await run_stated_setup(bench, commands, kit)


async def _install_requirements(
    recipe: Recipe, bench: Bench, venv: Venv, wheels: dict[int, Wheel]
) -> None:
    own = {wheel.name: wheel for wheel in wheels.values()}
    excluded = sorted(own)
    required, wanted = list(recipe.required), list(recipe.wanted)
    if recipe.commands is None:
        required += own
        wanted += [f"{w.name}[{','.join(_extras(recipe, i, w))}]" for i, w in wheels.items()]
    required, wanted, secondary = (
        list(dict.fromkeys(_third_party(texts, own, venv.interpreter, set())))
        for texts in (required, wanted, recipe.secondary)
    )
    if recipe.commands:
        present = {name_of(pin) for pin in venv.installed()}
        required, secondary = (
            [t for t in ts if name_of(t) not in present] for ts in (required, secondary)
        )
    pins = [pin for pin in recipe.pins if name_of(pin) not in own]
    if not await venv.try_install(bench, required + wanted, pins, excluded):
        if not (pins and await venv.try_install(bench, required, pins, excluded)):
            pins = []
            await venv.install(bench, required, pins, excluded)
        await _install_what_fits(bench, venv, required, wanted, pins, excluded)
    held = venv.installed()
    names = {name_of(pin) for pin in held}
    secondary = [text for text in secondary if name_of(text) not in names]
    stated = {name_of(text) for text in secondary if "==" in text} | names
    pins = [*held, *(pin for pin in pins if name_of(pin) not in stated)]
    await _install_what_fits(bench, venv, [], secondary, pins, excluded)


async def _install_what_fits(
    bench: Bench, venv: Venv, kept: list[str], more: list[str], pins: list[str], excluded: list[str]
) -> list[str]:
    """Halve the list until what cannot be installed stands alone. Gives all that is installed."""
    if not more or await venv.try_install(bench, kept + more, pins, excluded):
        return kept + more
    if len(more) == 1:
        # A version that this Python cannot have is better replaced than done without.
        unpinned = [name_of(more[0])]
        fits = unpinned != more and await venv.try_install(bench, kept + unpinned, pins, excluded)
        return kept + unpinned if fits else kept
    middle = len(more) // 2
    kept = await _install_what_fits(bench, venv, kept, more[:middle], pins, excluded)
    return await _install_what_fits(bench, venv, kept, more[middle:], pins, excluded)


def _extras(recipe: Recipe, index: int, wheel: Wheel) -> list[str]:
    stated = recipe.extras if index == 0 else ()
    chosen = [e for e in wheel.extras if "*" in stated or e in map(canonicalize_name, stated)]
    chosen += filter(TESTING.fullmatch, wheel.extras)
    return chosen or [e for e in wheel.extras if DEVELOPING.fullmatch(e) and not recipe.wanted]


def _third_party(
    texts: Sequence[str], own: dict[str, Wheel], interpreter: Interpreter, seen: set[str]
) -> Iterator[str]:
    """The requirements, with each of our own packages replaced by what it needs."""
    markers = {"python_version": interpreter.minor, "python_full_version": str(interpreter.version)}
    for text in texts:
        wheel, requirement = own.get(name_of(text)), parse_requirement(text)
        if wheel is None or requirement is None:
            yield text
        elif text not in seen:
            seen.add(text)
            needed = list(wheel.requirements(requirement.extras, markers))
            yield from _third_party(needed, own, interpreter, seen)


async def _install_own(recipe: Recipe, bench: Bench, venv: Venv, wheels: dict[int, Wheel]) -> None:
    """Install metadata and entry points that lead to the checkout, in place of any copy."""
    for wheel in wheels.values():
        path_inside(bench.out, wheel.file_name).write_bytes(wheel.content)
    if wheels:
        await venv.install_wheels(bench, [f"{OUT}/{wheel.file_name}" for wheel in wheels.values()])
    roots: list[str] = []
    for index, package in enumerate(recipe.packages):
        told = wheels[index].import_roots((ROOT, str(bench.checkout))) if index in wheels else ()
        roots += list(told) or package.import_roots
    start_up = _START_UP.format(
        root_variable=ROOT_VARIABLE,
        root=ROOT,
        roots=[*roots, *recipe.test_roots],
        request=REQUEST_VARIABLE,
        probe=str(venv.folder.parent / "probe"),
        module=f"{PROBE_PACKAGE}.unittest_hook",
    )
    path_inside(venv.folder.parent, f"venv/{venv.site_packages}/drafthand.pth").write_text(start_up)
