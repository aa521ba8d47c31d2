"""One Python environment: its key, and how commands run in it."""

import re
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from workers.attempt.environment.bench import (
    ROOT,
    Bench,
    Kit,
    path_inside,
    read_inside,
    regular_files,
)
from workers.attempt.environment.cache import digest, ensure_built
from workers.attempt.environment.commands import Command, with_folder
from workers.attempt.environment.ecosystem import Launch, Request
from workers.attempt.environment.python.builds import build_key, tagged_version
from workers.attempt.environment.python.install import (
    PROBE,
    ROOT_VARIABLE,
    Installed,
    builders,
    install,
)
from workers.attempt.environment.python.interpreters import own_interpreter
from workers.attempt.environment.python.launchers import as_tool, launched
from workers.attempt.environment.python.recipe import Recipe
from workers.attempt.environment.python.results import read_events, with_probe
from workers.attempt.environment.python.runners import recognise_runner
from workers.attempt.environment.python.venvs import Venv
from workers.attempt.environment.python.wrappers import HOOK, unwrap
from workers.attempt.environment.reports import Report
from workers.attempt.sandbox.protocol import Mount
from workers.domain.results import CommandResult

_NO_MODULE = re.compile(r"\S*python\S*: No module named (\S+)\s*")
_USES_GIT = re.compile(r"""git\W{1,4}(ls-files|rev-parse|describe|grep|diff)|import versioneer""")
_SHOWN_REQUIREMENTS = 12


@cache
def _probe_digest() -> str:
    return digest([path.read_text() for path in sorted(PROBE.glob("*.py"))])


@dataclass(frozen=True)
class PythonProject:
    folder: str
    recipe: Recipe

    @property
    def manifests(self) -> frozenset[str]:
        return self.recipe.manifests

    @cached_property
    def key(self) -> str:
        recipe, files = self.recipe, self.recipe.packages[0].files
        # What the policy's own commands read cannot be told, so every manifest counts.
        named = [word for command in recipe.commands or () for word in command.argv]
        read = [
            path for path in (*recipe.manifests, *named) if not path.endswith((".toml", ".cfg"))
        ]
        groups = [package.groups for package in recipe.packages]
        return digest(
            [package.identity for package in recipe.packages],
            [recipe.required, recipe.wanted, recipe.secondary, recipe.extras, recipe.pins],
            [recipe.commands, dict(files.blobs(read)), groups]
            if recipe.commands
            else recipe.commands,
            [recipe.test_roots, recipe.python_hints, own_interpreter(), _probe_digest()],
        )

    @property
    def setup(self) -> tuple[str, ...]:
        recipe = self.recipe
        if recipe.commands is not None:
            return tuple(with_folder(command.folder, command.line) for command in recipe.commands)
        words = [
            w
            for p in recipe.packages
            if p.is_buildable
            for w in ("-e", f"./{p.folder}".removesuffix("/."))
        ]
        others = list(dict.fromkeys([*recipe.required, *recipe.wanted, *recipe.secondary]))
        line = Command(("uv", "pip", "install", *words, *others[:_SHOWN_REQUIREMENTS])).line
        more = len(others) - _SHOWN_REQUIREMENTS
        return (line + (f" (and {more} more)" if more > 0 else ""),) if words or others else ()

    async def install(self, bench: Bench, home: Path) -> None:
        await install(self.recipe, bench, home)

    async def equip(self, bench: Bench, home: Path) -> Kit:
        installed = Installed.load(home)
        venv = Venv(home / "venv", installed.interpreter)
        kit = venv.kit + Kit(env={ROOT_VARIABLE: ROOT}, path=(str(home / "shims"),))
        key = build_key(bench.files, self.recipe.packages, installed.copied_sources)
        if installed.built and key != installed.build_key:
            rebuilt = home.with_name(f"{home.name}-{key}")
            await ensure_built(rebuilt, partial(self._rebuild, bench, home, installed, rebuilt))
            bench.restore_created(rebuilt / "created")
            kit += Kit(mounts=_replacements(rebuilt / "wheels", venv))
        bench.restore_created(home / "created")
        if self._uses_git:
            await bench.ensure_git(f"v{tagged_version(bench.files)}")
        return kit

    def launch(self, request: Request, bench: Bench) -> Launch:
        command = request.command
        if steps := unwrap(bench.files, command):
            # The wrapper would make environments of its own, which needs the network.
            kept = [
                s for s in steps if s.argv[:2] != HOOK and as_tool(s).argv[:2] != ("pip", "install")
            ]
            lines = [f"({with_folder(step.folder, launched(step).line)}) || s=$?" for step in kept]
            command = Command(
                ("sh", "-c", "\n".join(["s=0", *lines, "exit $s"]) if kept else "exit 127")
            )
        command = launched(command)
        return Launch(with_probe(command, request, bench) if request.tests else command)

    def report(
        self, request: Request, bench: Bench, result: CommandResult, output: str
    ) -> Report | None:
        if missing := _NO_MODULE.fullmatch(result.output):
            mend = "Add it to the project's dependencies, or to `setup` in the policy."
            return Report(unavailable=f"The module {missing[1]} is not installed. {mend}")
        report = read_events(bench)
        runner = recognise_runner(bench.files, request.command)
        if report is None and runner and runner.selector and request.tests:
            return Report()
        return report

    def read_dependency(self, home: Path, path: str) -> bytes | None:
        interpreter = Installed.load(home).interpreter
        venv = Venv(home / "venv", interpreter)
        _, inside_packages, name = path.partition("site-packages/")
        if inside_packages:
            return read_inside(home, f"venv/{venv.site_packages}/{name}")
        library = interpreter.prefix / "lib" / f"python{interpreter.minor}"
        return read_inside(library, path) if path.startswith("/") and path.endswith(".py") else None

    @cached_property
    def _uses_git(self) -> bool:
        main = self.recipe.packages[0]
        scripts = ("setup.py", "conftest.py", "tests/conftest.py", "Makefile")
        return any(_USES_GIT.search(main.files.text(main.path(name))) for name in scripts)

    async def _rebuild(self, bench: Bench, home: Path, installed: Installed, folder: Path) -> None:
        for builder in builders(self.recipe, home, installed.interpreter, installed.built):
            wheel = await builder.build(bench)
            for name, content in wheel.members.items():
                if "-info/" not in name and not name.endswith(".pth"):
                    path_inside(folder, f"wheels/{name}").write_bytes(content)
        bench.save_created(folder / "created")


def _replacements(rebuilt: Path, venv: Venv) -> tuple[Mount, ...]:
    """Some backends put compiled modules in the wheel, and so in the shared environment."""
    packages = venv.folder / venv.site_packages
    names = [name for name in regular_files(rebuilt) if (packages / name).is_file()]
    return tuple(Mount(rebuilt / name, str(packages / name)) for name in names)
