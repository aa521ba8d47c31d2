"""Go's subtests, which no listing shows. Whatever is not understood is in doubt."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from tree_sitter import Node

from workers.syntax.definitions import definitions_in
from workers.syntax.parsing import (
    Language,
    ancestors,
    code_in,
    descendants,
    field_text,
    matches,
    parse,
    text_of,
)

_METHODS = '(selector_expression field: (_) @name (#match? @name "^(Run|Add)$")) @method'
_HANDLES = '(parameter_declaration name: (_) @name type: (_) @type (#match? @type "[.][TF]$"))'
_TEST = re.compile(r"(?:Test|Fuzz)(?!Main$)\w*")
_SEQUENCES = ("block", "statement_list", "expression_statement", "argument_list")
_JUMPS = ("continue_statement", "break_statement", "return_statement", "goto_statement")
_WORD = re.compile(rb"\w+")


def makes_subtests(source: bytes) -> bool:
    return any(_makers(parse(Language.GO, source)))


def with_unwritten_subtests(texts: Mapping[str, bytes]) -> set[str]:
    """The files in which more than the text of a test's own function may decide on its subtests."""
    testing = {path: text for path, text in texts.items() if b'"testing"' in text}
    found, helpers = set[str](), set[tuple[str, bytes]]()
    for path, text in testing.items():
        makers = _makers(parse(Language.GO, text))
        if doubts := [it for it in makers if not _is_written(it, path, texts)]:
            found.add(path)
            helpers.update(_helpers(path, text, [it.start_byte for it in doubts]))
    waiting = helpers
    while waiting:
        further = set[tuple[str, bytes]]()
        for path, text in texts.items():
            names = {name for home, name in waiting if home in ("*", posixpath.dirname(path))}
            if any(name in text for name in names):
                places = [it.start() for it in _WORD.finditer(text) if it[0] in names]
                found.update([path] if places else [])
                further.update(_helpers(path, text, places) if path in testing else ())
        waiting, helpers = further - helpers, further | helpers
    return found


def _makers(root: Node) -> Iterator[Node]:
    """Each `t.Run`, whatever holds the `t`, and each `f.Add` of a fuzz test."""
    handles = _handles(root)
    for found in matches(Language.GO, _METHODS, root):
        method, call = found["method"], found["method"].parent
        arguments = code_in(call and call.child_by_field_name("arguments"))
        is_run = text_of(found["name"]) == "Run" and len(arguments) == 2
        is_measure = any(field_text(it, "name").startswith("Benchmark") for it in ancestors(method))
        if (is_run or field_text(method, "operand") in handles) and not is_measure:
            yield method


def _handles(node: Node) -> set[str]:
    return {text_of(found["name"]) for found in matches(Language.GO, _HANDLES, node)}


def _helpers(path: str, text: bytes, places: list[int]) -> Iterator[tuple[str, bytes]]:
    """The names of what holds these places, each with the folder that can use it."""
    for found in definitions_in(path, text):
        name, node = found.own_name, found.node
        if not _TEST.fullmatch(name) or not path.endswith("_test.go"):
            is_public = name[:1].isupper() and not path.endswith("_test.go")
            if any(node.start_byte <= it < node.end_byte for it in places):
                yield "*" if is_public else posixpath.dirname(path), name.encode()


def _is_written(method: Node, path: str, texts: Mapping[str, bytes]) -> bool:
    """Whether only other subtests and loops over fixed tables stand between it and its test."""
    *between, function, _ = ancestors(method)
    if field_text(method, "operand") not in _handles(function):
        return False
    if function.type != "function_declaration" or not path.endswith("_test.go"):
        return False
    for node in (*between, function):
        if node.type in ("func_literal", "function_declaration", "for_statement"):
            body = descendants(node.children[-1], stop_at=("func_literal",))
            # In a loop, a later jump keeps the next rows from their turn.
            end = node.end_byte if node.type == "for_statement" else method.start_byte
            if any(it.type in _JUMPS and it.start_byte < end for it in body):
                return False
        if node.type == "for_statement":
            rows = node.named_children[0].child_by_field_name("right")
            if node.named_children[0].type != "range_clause" or rows is None:
                return False
            if not _has_rows(rows) and not _is_table(rows, function, path, texts):
                return False
        elif node.type == "call_expression":
            callee = node.child_by_field_name("function")
            if callee is None or field_text(callee, "field") not in ("Run", "Add"):
                return False
        elif node.type not in (*_SEQUENCES, "func_literal", "function_declaration"):
            return False
    return bool(_TEST.fullmatch(field_text(function, "name")))


def _is_table(rows: Node, function: Node, path: str, texts: Mapping[str, bytes]) -> bool:
    """Whether the name is given a literal, and is otherwise only looped over."""
    name, home = text_of(rows), posixpath.dirname(path)
    others = (it for p, it in texts.items() if p != path and posixpath.dirname(p) == home)
    for scope in (function, function.parent or function):
        uses = (it for it in descendants(scope) if it.type == "identifier" and text_of(it) == name)
        if rest := [it for it in uses if it.parent and it.parent.type != "range_clause"]:
            is_shared = scope != function and any(name.encode() in it for it in others)
            return all(map(_is_given_literal, rest)) and not is_shared
    return False


def _is_given_literal(name: Node) -> bool:
    statement = next(it for it in ancestors(name) if it.type != "expression_list")
    if statement.type not in ("short_var_declaration", "var_spec"):
        return False
    values = statement.child_by_field_name("right") or statement.child_by_field_name("value")
    return list(map(_has_rows, code_in(values))) == [True]


def _has_rows(node: Node) -> bool:
    """The length of any other type may be set elsewhere."""
    kind = node.child_by_field_name("type") if node.type == "composite_literal" else None
    return kind is not None and kind.type in (
        "slice_type",
        "map_type",
        "implicit_length_array_type",
    )
