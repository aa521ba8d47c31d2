"""Whether a patch only adds to a Python test file, so that the final tree has run all it held."""

import ast
import builtins
import doctest
import re
from collections.abc import Collection, Iterator

from workers.proof.changed_tests import (
    is_test_function,
    parsed_python,
    take_known_imports,
    words_in,
)
from workers.proof.edits import FileEdit
from workers.syntax.parsing import encode

_Function = ast.FunctionDef | ast.AsyncFunctionDef
# These reach the old tests without being named by them.
_UNASKED = re.compile(r"set_?up|tear_?down|autouse|pytest(?:mark|_)|^__", re.IGNORECASE)
_GIVES_CASES = re.compile(r"paramet|fixture")
_ASSERTION = re.compile(r"assert |self\.assert\w*\(|with (?:pytest\.raises|self\.assert\w*)\(")


def only_extends(edit: FileEdit, helpers: Collection[bytes] = ()) -> bool:
    """It may add tests, fresh names, rows of tables, assertions, and anything at a test's end.

    `helpers` are the texts of the files that serve tests.
    """
    old, new = (parsed_python(edit.path, text) for text in (edit.before, edit.after))
    if old is None or new is None:
        return False
    words = words_in(edit.before or "")
    was, now = (take_known_imports(module, words) for module in (old, new))
    used = words_in(ast.unparse(old))
    # An import may go with the last use of its name.
    kept = [it for it in was if it in now or it[0].partition(".")[0] in used]
    if kept != now or _may_override(new, words, helpers):
        return False
    return _extends(old, new, words, _tables_in(new))


def only_extends_doctests(edit: FileEdit) -> bool:
    """It may add examples that expect some output, and any at a docstring's end."""
    try:
        old, new = (dict(_doctests(edit.path, text)) for text in (edit.before, edit.after))
    except ValueError:
        return False
    for name, examples in old.items():
        waiting = examples[::-1]
        for example in new.get(name, ()):
            if waiting and example == waiting[-1]:
                waiting.pop()
            elif waiting and not example.want:
                return False
        if waiting:
            return False
    return True


def _doctests(path: str, text: str | None) -> Iterator[tuple[str, list[doctest.Example]]]:
    if (module := parsed_python(path, text)) is None:
        raise ValueError(f"{path} does not parse")
    waiting: list[tuple[str, ast.AST]] = [("", module)]
    while waiting:
        name, node = waiting.pop()
        if isinstance(node, ast.Module | ast.ClassDef | _Function):
            name += f".{getattr(node, 'name', '')}"
            if examples := doctest.DocTestParser().get_examples(ast.get_docstring(node) or ""):
                # Their lines shift as others are added.
                yield (
                    name,
                    [doctest.Example(it.source, it.want, options=it.options) for it in examples],
                )
        waiting += ((name, it) for it in ast.iter_child_nodes(node))


def _may_override(module: ast.Module, words: set[str], helpers: Collection[bytes]) -> bool:
    """A fresh method or fixture takes another's place if a helper defines its name too, or if
    nothing in the file asks for it.
    """
    nodes = list(ast.walk(module))
    classes = (it for it in nodes if isinstance(it, ast.ClassDef) and it.name in words)
    fixtures = (it for it in module.body if isinstance(it, _Function) and it.decorator_list)
    members = (*fixtures, *(it for owner in classes for it in owner.body))
    fresh = {it.name for it in members if isinstance(it, _Function) and not is_test_function(it)}
    asked = {getattr(it, field, None) for it in nodes for field in ("id", "attr", "arg")}
    return any(
        name not in asked or any(encode(f"def {name}(") in text for text in helpers)
        for name in fresh - words
    )


def _tables_in(module: ast.Module) -> set[ast.AST]:
    """What only gives cases. Any other list may be a test's input, or the answers that it takes."""
    nodes = list(ast.walk(module))
    tables: set[ast.AST] = set()
    for node in nodes:
        if isinstance(node, ast.For):
            # As in `cases.items()`.
            tables.add(getattr(getattr(node.iter, "func", None), "value", node.iter))
        elif isinstance(node, _Function | ast.ClassDef):
            for call in node.decorator_list:
                if isinstance(call, ast.Call) and _GIVES_CASES.search(ast.unparse(call.func)):
                    tables.update(call.args, (it.value for it in call.keywords))
    names = (it for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Load))
    otherwise_used = {it.id for it in names if it not in tables}
    return tables | {
        node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        and all(isinstance(it, ast.Name) and it.id not in otherwise_used for it in node.targets)
    }


def _extends(old: object, new: object, words: set[str], tables: set[ast.AST]) -> bool:
    if not isinstance(old, ast.AST) or not isinstance(new, type(old)):
        return old == new
    for field, was in ast.iter_fields(old):
        now = getattr(new, field)
        if not isinstance(was, list):
            if not _extends(was, now, words, tables):
                return False
            continue
        waiting = was[::-1]
        for item in now:
            if waiting and _extends(waiting[-1], item, words, tables):
                waiting.pop()
            elif new in tables and isinstance(new, ast.List | ast.Tuple | ast.Set | ast.Dict):
                continue
            elif not _may_add(item, new, words, is_at_end=not waiting):
                return False
        if waiting:
            return False
    return True


def _only_asserts(statement: ast.stmt, words: set[str]) -> bool:
    """A call that the file did not make before may prepare for the old assertions after it."""
    calls = (it.func for it in ast.walk(statement) if isinstance(it, ast.Call))
    fresh = {ast.unparse(it).rpartition(".")[2] for it in calls} - words - vars(builtins).keys()
    is_idle = all(name.startswith(("assert", "raises", "approx")) for name in fresh)
    return is_idle and bool(_ASSERTION.match(ast.unparse(statement)))


def _may_add(item: object, owner: ast.AST, words: set[str], *, is_at_end: bool) -> bool:
    if not isinstance(item, ast.stmt):
        return False
    if not isinstance(owner, ast.Module | ast.ClassDef):
        return (is_at_end and is_test_function(owner)) or _only_asserts(item, words)
    if isinstance(item, _Function | ast.ClassDef):
        heading = (item.name, *map(ast.unparse, item.decorator_list))
        is_fresh = item.name not in words or is_test_function(item)
        return is_fresh and not any(map(_UNASKED.search, heading))
    if isinstance(item, ast.Assign) and isinstance(owner, ast.Module):
        names = [ast.unparse(target) for target in item.targets]
        return all(it.isidentifier() and not (it in words or _UNASKED.search(it)) for it in names)
    return False
