"""Where a script can make tests. Each rule names what is understood, and doubts all else."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping

from tree_sitter import Node

from workers.syntax.definitions import called_names
from workers.syntax.imports import exports_something
from workers.syntax.parsing import (
    Language,
    ancestors,
    code_in,
    descendants,
    field_text,
    language_of,
    matches,
    parse,
    text_of,
)
from workers.syntax.statements import FUNCTIONS

_TESTS = ("it", "test", "specify", "xit", "fit", "xtest")
_SUITES = ("describe", "suite", "xdescribe", "fdescribe")
_MARKS = ("skip", "only", "todo", "concurrent", "sequential", "fails", "failing", "skipIf", "runIf")
_TABLES = ("each", "for")
_SET_UP = ("vi", "jest", "expect", "beforeEach", "afterEach", "beforeAll", "afterAll")
_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_TEST_NAME = f'"^({"|".join(_TESTS)})$"'
_USES = f"""
    ([({") (".join(_NAMES)})] @use (#match? @use {_TEST_NAME}))
    (member_expression object: (_) @owner property: (_) @name
      (#match? @owner "global|window|self|jest|vitest|[mM]ocha") (#match? @name {_TEST_NAME})) @use
    (call_expression
      function: (member_expression property: (_) @name (#match? @name "^(it|addTest)$")) @use)
    (pair_pattern key: (_) @name value: (_) @use (#match? @name {_TEST_NAME}))
    (subscript_expression object: (identifier) @owner (#match? @owner "^global(This)?$")
      index: (string (_) @name (#match? @name {_TEST_NAME}))) @use
"""
_LOADS = """
    (import_statement source: (_) @module) (export_statement source: (_) @module)
    (call_expression function: [(import) (identifier)] @callee arguments: (_ . (_) @module)
      (#match? @callee "^(import|require)$"))
"""
_RUNNERS = ("vitest", "vitest/suite", "@jest/globals", "jest-each", "jest-circus")
# This only spares the parsing of files.
_SIGN = re.compile(rb"(?:it|test|specify|addTest)\b|jest")
_FROM_OUTSIDE = re.compile(r"global|window|self|import\.meta|require\(|await import\(")
# Calls that run the function which they are given at once.
_AT_ONCE = re.compile(r"describe|context|suite|^(?:forEach|each|map|flatMap)$", re.IGNORECASE)


def module_of(*parts: str) -> str:
    """A path without the ending that an import may leave out."""
    path = posixpath.normpath(posixpath.join(*parts))
    return re.sub(r"(?:/index)?(?:\.[cm]?[jt]sx?)?$", "", path)


def makes_tests(path: str, source: bytes) -> bool:
    return bool(_uses(path, source))


def written_tests(path: str, source: bytes, is_harmless: Callable[[str], bool]) -> int | None:
    """How many tests the file has, or None unless its own text settles that.

    `is_harmless` tells the repository's modules that it may call as it loads.
    """
    language, callees = _language(path), set[Node]()
    root = parse(language, source)
    loaded = [found["module"] for found in matches(language, _LOADS, root)]
    harmless = {*_SET_UP}
    for module in loaded:
        written, statement = text_of(module)[1:-1], module.parent
        is_own = written.startswith(".") and statement and statement.type == "import_statement"
        if is_own and statement and is_harmless(module_of(posixpath.dirname(path), written)):
            harmless.update(_names_in(statement) - {*_TESTS, *_SUITES})

    def count(statement: Node) -> int | None:
        if statement.type == "statement_block" or statement == root:
            counts = list(map(count, code_in(statement)))
            return None if None in counts else sum(filter(None, counts))
        if statement.type == "expression_statement":
            return count(code_in(statement)[0])
        if statement.type != "call_expression":
            return 0 if _declares(statement) else None
        name, *marks = called_names(statement) or [""]
        if name in harmless:
            return 0
        arguments = code_in(statement.child_by_field_name("arguments"))
        rows = _rows(statement) if set(marks).intersection(_TABLES) else 1
        is_known = name in (*_TESTS, *_SUITES) and set(marks) <= {*_MARKS, *_TABLES}
        if not (is_known and rows and arguments and _is_literal(arguments[0])):
            return None
        callees.add(next(it for it in descendants(statement) if it.type == "identifier"))
        if name in _TESTS:
            return rows
        body = next((it for it in arguments if it.type in FUNCTIONS), None)
        inside = count(body.children[-1]) if body else None
        return None if inside is None else rows * inside

    total = None if root.has_error else count(root)
    is_closed = all(map(_is_literal, loaded)) and b"import.meta.glob" not in source
    return total if is_closed and callees.issuperset(_uses(path, source)) else None


def makes_tests_late(texts: Mapping[str, bytes]) -> bool:
    """Whether any of these scripts may make a test after it has loaded, as in a hook."""
    makers: set[str] = set()
    waiting = dict(texts)
    while waiting:
        found = set[str]()
        for path, source in waiting.items():
            uses = [*_uses(path, source), *_loads_of(makers, path, source)]
            if uses and not _all_at_load(uses, parse(_language(path), source)):
                return True
            if uses and exports_something(path, source):
                found.add(module_of(path))
        stems = [posixpath.basename(it).encode() for it in found - makers]
        waiting = {path: it for path, it in texts.items() if any(stem in it for stem in stems)}
        makers |= found
    return False


def _uses(path: str, source: bytes) -> list[Node]:
    """Each place where the script lays hands on a function of the runner's that makes tests."""
    if not _SIGN.search(source):
        return []
    language = _language(path)
    root = parse(language, source)
    named = [found["use"] for found in matches(language, _USES, root)]
    scopes = {(text_of(it), _scope_of(it)) for it in named if _is_bound_here(it)}
    uses = [
        it
        for it in named
        if not any((text_of(it), outer) in scopes for outer in ancestors(it))
        if not _is_only_a_name(it)
    ]
    modules = (found["module"] for found in matches(language, _LOADS, root))
    return uses + [it for it in modules if text_of(it)[1:-1] in _RUNNERS and not _takes_names(it)]


def _is_only_a_name(name: Node) -> bool:
    """An import that keeps the name, or the name under which something is exported."""
    outer = name.parent or name
    is_import = outer.type == "import_specifier" and outer.child_count == 1
    return is_import or name == outer.child_by_field_name("alias")


def _is_bound_here(name: Node) -> bool:
    """Whether it declares a parameter, variable or function that only has such a name."""
    node = name
    while (outer := node.parent) and outer.type.endswith(("_pattern", "_parameter")):
        if node in map(outer.child_by_field_name, ("right", "value")) and "pair" not in outer.type:
            return False
        node = outer
    if outer is None or outer.type == "import_specifier":
        return False
    if _FROM_OUTSIDE.match(field_text(outer, "value")):
        return False
    fields = ("name", "parameter", "left" if outer.type == "for_in_statement" else "name")
    return outer.type == "formal_parameters" or node in map(outer.child_by_field_name, fields)


def _scope_of(name: Node) -> Node:
    *inner, root = ancestors(name)
    outside = inner[1:] if inner and inner[0].type == "function_declaration" else inner
    return next((it for it in outside if it.type in FUNCTIONS), root)


def _takes_names(module: Node) -> bool:
    """Whether an import takes single names, whose uses can then be found."""
    statement = module.parent
    if statement is None or statement.type != "import_statement":
        return False
    clauses = (it for it in code_in(statement) if it.type == "import_clause")
    return all(part.type == "named_imports" for it in clauses for part in code_in(it))


def _declares(statement: Node) -> bool:
    return statement.type.endswith("_declaration") or statement.type in (
        *("import_statement", "export_statement", "empty_statement", "hash_bang_line", "string"),
    )


def _rows(call: Node) -> int | None:
    """Those of `it.each([…])(…)`."""
    maker = call.child_by_field_name("function")
    tables = code_in(maker and maker.child_by_field_name("arguments"))
    is_written = len(tables) == 1 and tables[0].type == "array" and _is_literal(tables[0])
    return len(code_in(tables[0])) if is_written else None


def _is_literal(node: Node) -> bool:
    return not any(it.type in (*_NAMES, "spread_element", "this") for it in descendants(node))


def _loads_of(modules: Collection[str], path: str, source: bytes) -> Iterator[Node]:
    language = _language(path)
    for found in matches(language, _LOADS, parse(language, source)) if modules else ():
        written = text_of(found["module"])[1:-1]
        meant = module_of(posixpath.dirname(path), written)
        # An alias may stand for any folder.
        ending = f"/{meant if written.startswith('.') else posixpath.basename(meant)}"
        if any(f"/{it}".endswith(ending) for it in modules):
            yield found["module"]


def _all_at_load(uses: list[Node], root: Node) -> bool:
    """Whatever is given a name is followed to the uses of that name."""
    followed: set[str] = set()
    while uses:
        names = set[str]()
        for outer in (it for use in uses for it in ancestors(use)):
            if _defers(outer):
                return False
            if outer.type == "import_statement" or outer.child_by_field_name("name"):
                bound = outer.child_by_field_name("name") or outer
                names.update(_names_in(bound))
        names -= followed
        followed |= names
        words = (it for it in descendants(root) if it.type in _NAMES) if names else ()
        uses = [it for it in words if text_of(it) in names]
    return True


def _defers(node: Node) -> bool:
    if node.type == "arguments" and node.parent:
        callee = node.parent.child_by_field_name("function")
        last = callee and (callee.child_by_field_name("property") or callee)
        is_suite = not set(called_names(node.parent)[:1]).isdisjoint(
            ("require", "context", *_SUITES)
        )
        return not (is_suite or _AT_ONCE.search(text_of(last)))
    if node.type == "assignment_expression":
        return not field_text(node, "left").startswith(("exports", "module.exports"))
    return node.type in FUNCTIONS and node.children[0].type == "async"


def _names_in(node: Node) -> set[str]:
    return {text_of(it) for it in descendants(node) if it.type in _NAMES}


def _language(path: str) -> Language:
    return language_of(path) or Language.JAVASCRIPT
