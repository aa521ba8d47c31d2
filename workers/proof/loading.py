"""What a Python file does as it loads. Only what is known to touch nothing else is left out."""

import ast
import builtins
import re
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from workers.proof.changed_tests import parsed_python
from workers.proof.edits import FileEdit, read_text
from workers.workspace.mirror import Mirror

# These only mark or wrap what they decorate.
_DECORATORS = (
    r"builtins\.(?:property|staticmethod|classmethod)|pytest\.(?:mark\.\w+|fixture)"
    r"|unittest\.(?:skip\w*|expectedFailure)|(?:unittest\.)?mock\.patch(?:\.(?:object|dict))?"
    r"|django\.test\.(?:utils\.)?(?:\w+_settings|skip\w+|ignore_warnings|isolate_apps)"
    r"|hypothesis\.(?:given|example|settings)|dataclasses\.dataclass|contextlib\.\w*contextmanager"
)
# Calling one of these, or deriving from it, makes a value and does no more.
_VALUES = (
    r"builtins\.(?:int|float|complex|bool|str|bytes|bytearray|list|tuple|set|frozenset|dict|range"
    r"|slice|object|len|zip|enumerate|sorted|reversed|repr|chr|ord|hasattr|isinstance"
    r"|Exception|\w+Error|\w+Warning)|pytest\.(?:param|raises|warns|approx)"
    r"|(?:unittest|django\.test)\.\w*TestCase|(?:unittest\.)?mock\.(?:\w*Mock|call)"
    r"|hypothesis\.strategies\.\w+|(?:datetime|fractions|platform|os\.path)\.\w+"
    r"|(?:typing|enum)\.[A-Z]\w+|dataclasses\.field|decimal\.Decimal|pathlib\.\w*Path"
    r"|re\.(?:compile|escape)|textwrap\.dedent|itertools\.(?:product|chain|permutations)"
    r"|collections\.(?:OrderedDict|namedtuple)|contextlib\.nullcontext|functools\.partial"
    r"|sys\.platform\.startswith"
)
_INERT = f"{_DECORATORS}|{_VALUES}"
# Given more arguments than this, these call one of them.
_MOST_ARGUMENTS = {"raises": 1, "warns": 1, "parametrize": 2}
# Python and its runners call or read these unasked.
_HOOK = re.compile(r"pytest_\w+|load_tests|__(?:getattr|init_subclass|set_name|class_getitem)__")
# What is given under these names is called at once.
_CALLED_ARGUMENTS = ("ids", "key")
_NEVER_AS_IT_LOADS = re.compile(r"__name__ == '__main__'|(?:\w+\.)?TYPE_CHECKING")
_SPECIAL_METHOD = re.compile(r"__(?!init__|main__)\w+__")
_FOREIGN = tuple(f"{name}." for name in (*sys.stdlib_module_names, "pytest", "mock"))
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Loading:
    """`patched` holds the names of the source's changed modules and definitions."""

    def __init__(self, module: ast.Module, patched: Collection[str]) -> None:
        self._patched = patched
        self._imports: list[ast.Import | ast.ImportFrom] = []
        self._origins: dict[str, str] = {}
        self._definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        for node in _outside_functions(module.body):
            self._bind(node)
        self._statements: list[ast.AST] = []
        self._headings: list[ast.AST] = []
        self._read(module.body)
        self._body = module.body
        # Those that stand outside every condition.
        self.certain_imports = {
            name
            for node in module.body
            if isinstance(node, ast.Import | ast.ImportFrom)
            for _, name in _imported(node)
        }

    @property
    def effects(self) -> tuple[list[str], set[str]]:
        """The statements in their order, and the decorators and the like with all that they use."""
        used: dict[str, list[str]] = {}
        waiting = [*self._statements, *self._headings]
        while waiting:
            for node in ast.walk(waiting.pop()):
                if isinstance(node, ast.Name) and node.id not in used:
                    definitions = self._definitions.get(node.id, [])
                    used[node.id] = [self._origins.get(node.id, ""), *map(ast.dump, definitions)]
                    waiting += definitions
        others = {*map(ast.dump, self._headings), *map(str, used.items())}
        return list(map(ast.dump, self._statements)), others

    @property
    def imports(self) -> set[str]:
        """Each dotted name that may be a module, a relative one with its leading dots."""
        return {name for node in self._imports for _, name in _imported(node)}

    @property
    def classes(self) -> set[tuple[str, str]]:
        """Each one's name, with all of it but its methods."""
        return {
            (name, str([ast.dump(it) for it in parts if not isinstance(it, _Function)]))
            for name in self._definitions
            for node in self.classes_named(name)
            if (parts := [*node.bases, *node.body])
        }

    def classes_named(self, name: str) -> list[ast.ClassDef]:
        return [it for it in self._definitions.get(name, ()) if isinstance(it, ast.ClassDef)]

    def imported_as(self, name: str) -> list[str]:
        """The dotted names that it may stand for, if it comes from another module."""
        first, dot, rest = name.partition(".")
        if first in self._origins:
            return [self._origins[first] + dot + rest]
        return [it.removesuffix("*") + name for it in self.imports if it.endswith("*")]

    def moved_imports(self, other: "Loading") -> set[str]:
        """Those that load after something in one of the two, and before it in the other."""
        ours, theirs = ({step: n for n, step in enumerate(it._steps())} for it in (self, other))
        shared = [step for step in ours if step in theirs]
        pairs = zip(shared, sorted(shared, key=theirs.__getitem__), strict=True)
        return {step for pair in pairs if pair[0] != pair[1] for step in pair} & self.imports

    def _steps(self) -> Iterable[str]:
        steps: list[str] = []
        for node in self._body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                steps += sorted(name for _, name in _imported(node))
            elif node in self._statements:
                steps.append(ast.dump(node))
        return dict.fromkeys(steps)

    def _bind(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self._imports.append(node)
            for bound, name in _imported(node):
                origin = name if bound else name.partition(".")[0]
                if self._origins.setdefault(bound or origin, origin) != origin:
                    # Which of the two holds depends on the place.
                    self._definitions[bound or origin].append(node)
        elif isinstance(node, _Function | ast.ClassDef):
            self._definitions[node.name].append(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for name in _assigned(node) or ():
                self._definitions[name].append(node)

    def _read(self, body: list[ast.stmt]) -> None:
        for node in body:
            if isinstance(node, _Function | ast.ClassDef):
                self._read_definition(node)
            elif isinstance(node, ast.If) and _is_never_run(node):
                self._read(node.orelse)
            elif not self._is_plain(node):
                self._statements.append(node)

    def _read_definition(self, node: _Function | ast.ClassDef) -> None:
        self._headings += [it for it in node.decorator_list if not self._may_apply(it)]
        if isinstance(node, ast.ClassDef):
            self._headings += [
                *node.keywords,
                *(it for it in node.bases if not self._may_derive(it)),
            ]
            self._read(node.body)
        elif _HOOK.fullmatch(node.name):
            self._statements.append(node)
        else:
            parts = (*ast.iter_child_nodes(node.args), node.returns)
            self._headings += [it for it in parts if it and not self._is_inert(it)]

    def _is_plain(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            names = _assigned(node)
            return bool(names and not any(map(_HOOK.fullmatch, names)) and self._is_inert(node))
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return is_text or isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)

    def _is_inert(self, node: ast.AST) -> bool:
        """Whether working it out runs nothing but what is known."""
        if isinstance(node, ast.Lambda):
            return self._is_inert(node.args)
        if self._binds_a_known_name(node) or self._may_run_patched_code(node):
            return False
        if isinstance(node, ast.Call):
            most = _MOST_ARGUMENTS.get(self._origin_of(node.func).rpartition(".")[2])
            is_spread = any(isinstance(it, ast.Starred) for it in node.args)
            if not self._may_call(node.func) or (most and (is_spread or len(node.args) > most)):
                return False
        if isinstance(node, ast.keyword) and node.arg in (*_CALLED_ARGUMENTS, None):
            is_listed = isinstance(node.value, ast.List | ast.Tuple | ast.ListComp)
            if not (is_listed or self._may_call(node.value)):
                return False
        return all(map(self._is_inert, ast.iter_child_nodes(node)))

    def _may_run_patched_code(self, node: ast.AST) -> bool:
        """Merely using a value can run a property, an operator or a module's `__getattr__`."""
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Attribute | ast.Name):
            return node.attr in self._patched and not ast.unparse(node).startswith(_FOREIGN)
        origin = self._origins.get(node.id) if isinstance(node, ast.Name) else None
        is_foreign = not origin or f"{origin}.".startswith(_FOREIGN)
        return not is_foreign and any(map(_SPECIAL_METHOD.fullmatch, self._patched))

    def _binds_a_known_name(self, node: ast.AST) -> bool:
        """Or sets anything else than a name, from within an expression."""
        if isinstance(node, ast.comprehension) and _are_names([node.target]):
            names = (it.id for it in ast.walk(node.target) if isinstance(it, ast.Name))
            return any(self._origin_of(ast.Name(name)) != name for name in names)
        return isinstance(node, ast.comprehension | ast.NamedExpr)

    def _may_call(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Lambda):
            names = (it.arg for it in ast.walk(node.args) if isinstance(it, ast.arg))
            is_own = all(self._origin_of(ast.Name(name)) == name for name in names)
            return is_own and self._is_inert(node.body)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Constant):
            return True
        return bool(re.fullmatch(_INERT, self._origin_of(node)))

    def _origin_of(self, node: ast.expr) -> str:
        """The dotted name that it stands for. Empty if the file or the patch may define that."""
        first, dot, rest = ast.unparse(node).partition(".")
        origin = self._origins.get(first, "builtins." * hasattr(builtins, first) + first)
        is_replaced = first in self._patched or origin.partition(".")[0] in self._patched
        return "" if is_replaced or first in self._definitions else origin + dot + rest

    def _may_apply(self, decorator: ast.expr) -> bool:
        """A mark may have been given a name."""
        own = self._definitions.get(ast.unparse(decorator), [])
        if len(own) == 1 and isinstance(own[0], ast.Assign) and isinstance(own[0].value, ast.Call):
            decorator = own[0].value
        name = self._origin_of(decorator.func if isinstance(decorator, ast.Call) else decorator)
        # Called with a function, these give one that runs it.
        wraps = isinstance(decorator, ast.Call) and name.startswith(("builtins.", "contextlib."))
        return bool(re.fullmatch(_DECORATORS, name)) and not wraps and self._is_inert(decorator)

    def _may_derive(self, base: ast.expr) -> bool:
        text = ast.unparse(base)
        if own := self._definitions.get(text):
            return all(isinstance(it, ast.ClassDef) for it in own)
        name = self._origins.get(text, text).rpartition(".")[2]
        is_for_tests = name.isidentifier() and "Test" in name and name not in self._patched
        return self._may_call(base) or (is_for_tests and self._is_inert(base))


class Modules:
    """The Python files of one tree, and which of them load when others do.

    `unimported` are the names of the modules that the source may use without importing them.
    """

    def __init__(
        self, mirror: Mirror, tree: str, patched: Collection[str], unimported: Collection[str]
    ) -> None:
        self._unimported = unimported
        self._mirror = mirror
        self._tree = tree
        self._patched = patched
        self._read: dict[str, Loading | None] = {}

    def may_act(
        self, importer: str, changed: Collection[str], kept: Collection[str], others: Iterable[str]
    ) -> bool:
        """Whether the `changed` imports bring in code that acts, and that would not load anyway.

        It would, through the `kept` imports or the `others` among the test files.
        """
        anyway = self._loaded_by([*self._resolve(importer, kept), *others])
        known = set(self._resolve(importer, kept))
        waiting, seen = list(self._resolve(importer, changed)), {importer}
        while waiting:
            if (name := waiting.pop()) in seen or name in sys.stdlib_module_names:
                continue
            seen.add(name)
            while name not in known and (found := next(anyway, None)):
                known.add(found)
            if name in known or name in ("pytest", "mock"):
                continue
            loading = self._loading(name)
            # Loading a module also makes it an attribute of its package.
            own = PurePosixPath(name.removesuffix("/__init__.py")).stem
            if loading is None or any(loading.effects) or own in self._unimported:
                return True
            waiting += self._resolve(name, loading.imports)
        return False

    def hooks_subclasses(self, path: str, name: str) -> bool:
        """Whether making this class runs a metaclass, or a hook of one of its bases."""
        waiting, seen = [(path, name)], set()
        while waiting:
            if (step := waiting.pop()) in seen or not (loading := self._loading(step[0])):
                continue
            seen.add(step)
            for node in loading.classes_named(step[1]):
                methods = (it.name for it in node.body if isinstance(it, _Function))
                if node.keywords or "__init_subclass__" in methods:
                    return True
                waiting += ((step[0], ast.unparse(base)) for base in node.bases)
            for origin in loading.imported_as(step[1]):
                own = origin.rpartition(".")[2]
                waiting += ((it, own) for it in self._resolve(step[0], [origin]))
        return False

    def _loaded_by(self, paths: Iterable[str]) -> Iterator[str]:
        """The nearest first, so that few files are read to find a common module."""
        waiting, seen = deque(paths), set()
        while waiting:
            if (path := waiting.popleft()) not in seen:
                seen.add(path)
                yield path
                if loading := self._loading(path):
                    waiting.extendleft(self._resolve(path, loading.certain_imports))

    def _loading(self, path: str) -> Loading | None:
        if path not in self._read:
            text = read_text(self._mirror, self._tree, path) if path.endswith(".py") else None
            module = None if text is None else parsed_python(path, text)
            self._read[path] = Loading(module, self._patched) if module else None
        return self._read[path]

    def _resolve(self, importer: str, names: Iterable[str]) -> Iterator[str]:
        """The files of each module and its packages; for another project's, its package's name."""
        for name in sorted(names):
            depth = len(name) - len(name.lstrip("."))
            start = PurePosixPath(importer).parts[:-depth] if depth else ()
            parts = (*start, *name.lstrip(".").split("."))
            paths = [p for n in range(len(parts)) for p in self._files.get(parts[: n + 1], ())]
            yield from paths or parts[:1]
            inner = (parts[: n + 1] for n, it in enumerate(parts) if n and it in self._unimported)
            yield from map(".".join, filter(_is_standard_module, inner))

    @cached_property
    def _files(self) -> dict[tuple[str, ...], list[str]]:
        """By each name that it may have, whichever folder that is no package is searched."""
        entries, files = self._mirror.entries(self._tree), defaultdict(list)
        for path in entries:
            if path.endswith(".py"):
                parts = tuple(path.removesuffix(".py").removesuffix("/__init__").split("/"))
                for n in range(len(parts)):
                    if not n or "/".join((*parts[:n], "__init__.py")) not in entries:
                        files[parts[n:]].append(path)
        return files


def unimported_names(edit: FileEdit) -> set[str]:
    """What a source file no longer imports, or newly spells after a dot and does not import."""
    old, new = (parsed_python(edit.path, text) for text in (edit.before, edit.after))
    if old is None or new is None:
        return set()
    (imported_before, used_before), (imported, used) = map(_imported_and_used, (old, new))
    return (imported_before | (used - used_before)) - imported


def _imported_and_used(module: ast.Module) -> tuple[set[str], set[str]]:
    nodes = list(ast.walk(module))
    imports = (it for it in nodes if isinstance(it, ast.Import | ast.ImportFrom))
    parts = {part for it in imports for _, name in _imported(it) for part in name.split(".")}
    return parts, {it.attr for it in nodes if isinstance(it, ast.Attribute)}


def _is_standard_module(parts: tuple[str, ...]) -> bool:
    path = Path(sysconfig.get_path("stdlib"), *parts)
    return parts[0] in sys.stdlib_module_names and (path.is_dir() or Path(f"{path}.py").is_file())


def _outside_functions(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if isinstance(node, ast.If) and _is_never_run(node):
            yield from _outside_functions(node.orelse)
        elif not isinstance(node, _Function | ast.expr):
            yield from _outside_functions(ast.iter_child_nodes(node))


def _is_never_run(node: ast.If) -> bool:
    return bool(_NEVER_AS_IT_LOADS.fullmatch(ast.unparse(node.test)))


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str | None, str]]:
    """The name that each part binds, unless it is its package's, and its dotted name."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield alias.asname, alias.name
        else:
            module = "." * node.level + (f"{node.module}." if node.module else "")
            yield alias.asname or alias.name, module + alias.name


def _assigned(node: ast.Assign | ast.AnnAssign) -> list[str] | None:
    """None if it sets anything but names."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    names = [it.id for target in targets for it in ast.walk(target) if isinstance(it, ast.Name)]
    return names if _are_names(targets) else None


def _are_names(targets: Iterable[ast.expr]) -> bool:
    return all(
        _are_names(it.elts) if isinstance(it, ast.Tuple) else isinstance(it, ast.Name)
        for it in targets
    )
