"""Go's subtests, which no listing shows. Whatever is not understood is in doubt."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import chain, repeat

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
_TABLE_TYPES = ("slice_type", "map_type", "implicit_length_array_type")
_NUMBERING = re.compile(r'strconv\.Itoa\(|fmt\.Sprintf\("(?:[^"%\\]|%\d*d)*",')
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
    tables: dict[Node, list[Node]] = {}
    titled = []
    for node in (*between, function):
        if node.type in ("func_literal", "function_declaration", "for_statement"):
            body = descendants(node.children[-1], stop_at=("func_literal",))
            # In a loop, a later jump keeps the next rows from their turn.
            end = node.end_byte if node.type == "for_statement" else method.start_byte
            if any(it.start_byte < end and _may_leave(it, path, texts) for it in body):
                return False
        if node.type == "for_statement":
            rows = node.named_children[0].child_by_field_name("right")
            if node.named_children[0].type != "range_clause" or rows is None:
                return False
            tables[node] = _tables(rows, function, path, texts)
            if not tables[node]:
                return False
        elif node.type == "call_expression":
            callee = node.child_by_field_name("function")
            if callee is None or field_text(callee, "field") not in ("Run", "Add"):
                return False
            titled += [node] if field_text(callee, "field") == "Run" else []
        elif node.type not in (*_SEQUENCES, "func_literal", "function_declaration"):
            return False
    is_test = bool(_TEST.fullmatch(field_text(function, "name")))
    return is_test and all(_has_written_title(call, tables) for call in titled)


def _may_leave(node: Node, path: str, texts: Mapping[str, bytes]) -> bool:
    """By a jump, or by a panic that is recovered from, which lets the test pass."""
    if node.type != "defer_statement":
        return node.type in _JUMPS
    callee = code_in(node)[0].child_by_field_name("function")
    if callee is None or callee.type == "func_literal":
        return "recover()" in text_of(node)
    name = field_text(callee, "field") or text_of(callee)
    heading = f" {name}(".encode()
    return any(
        found.own_name == name and "recover()" in text_of(found.node)
        for other, text in texts.items()
        if b"recover()" in text
        and heading in text
        and (name[:1].isupper() or _is_beside(other, path))
        for found in definitions_in(other, text)
    )


def _is_beside(one: str, other: str) -> bool:
    return posixpath.dirname(one) == posixpath.dirname(other)


def _tables(rows: Node, function: Node, path: str, texts: Mapping[str, bytes]) -> list[Node]:
    """The literals that a loop goes over. A name must be given one, and only be looped over."""
    if rows.type != "identifier":
        return [rows] if _has_rows(rows) else []
    name, home = text_of(rows), posixpath.dirname(path)
    others = (it for p, it in texts.items() if p != path and posixpath.dirname(p) == home)
    for scope in (function, function.parent or function):
        uses = (it for it in descendants(scope) if it.type == "identifier" and text_of(it) == name)
        if rest := [it for it in uses if it.parent and it.parent.type != "range_clause"]:
            is_shared = scope != function and any(name.encode() in it for it in others)
            tables = list(map(_given_table, rest))
            return [] if is_shared or None in tables else list(filter(None, tables))
    return []


def _given_table(name: Node) -> Node | None:
    statement = next(it for it in ancestors(name) if it.type != "expression_list")
    if statement.type not in ("short_var_declaration", "var_spec"):
        return None
    given = statement.child_by_field_name("right") or statement.child_by_field_name("value")
    values = code_in(given)
    return values[0] if len(values) == 1 and _has_rows(values[0]) else None


def _has_rows(node: Node) -> bool:
    """The length of any other type may be set elsewhere, and so may that of one with named keys."""
    kind = node.child_by_field_name("type") if node.type == "composite_literal" else None
    is_open = kind is not None and kind.type in _TABLE_TYPES
    return is_open and all(_is_literal(key) for key, _ in _entries(node) if key)


def _entries(value: Node) -> list[tuple[Node | None, Node]]:
    """Each key, if there is one, and value between the value's first braces."""
    body = next((it for it in descendants(value) if it.type == "literal_value"), None)
    return [
        (code_in(it)[0], code_in(it)[-1]) if it.type == "keyed_element" else (None, it)
        for it in code_in(body)
    ]


def _is_literal(node: Node) -> bool:
    return not any(it.type.endswith("identifier") for it in descendants(node))


def _has_written_title(call: Node, tables: Mapping[Node, list[Node]]) -> bool:
    """`tables` are those of each loop."""
    title, *_ = code_in(call.child_by_field_name("arguments")) or [call]
    return all(_is_literal(it) or _is_from_row(it, call, tables) for it in _parts_of(title))


def _parts_of(title: Node) -> list[Node]:
    """Only numbers are followed into a format, since any other verb may call a `String` method."""
    parts = code_in(title) if title.type == "binary_expression" else []
    if _NUMBERING.match(text_of(title)) and title.type == "call_expression":
        parts = code_in(title.child_by_field_name("arguments"))
    return [inner for it in parts for inner in _parts_of(it)] or [title]


def _is_from_row(title: Node, call: Node, tables: Mapping[Node, list[Node]]) -> bool:
    variable = (
        title.child_by_field_name("operand") if title.type == "selector_expression" else title
    )
    name, field = text_of(variable), field_text(title, "field")
    for loop in filter(tables.__contains__, ancestors(call)):
        names = list(map(text_of, code_in(loop.named_children[0].child_by_field_name("left"))))
        if name in names:
            rows = ((it, row) for it in tables[loop] for _, row in _entries(it))
            is_written = name == names[0] or all(_has_literal(*it, field) for it in rows)
            return is_written and not _is_used_before(call, name, loop)
    return False


def _is_used_before(call: Node, name: str, loop: Node) -> bool:
    """Any use but the customary copy may change it."""
    earlier = (it for it in descendants(loop.children[-1]) if it.start_byte < call.start_byte)
    uses = (it for it in earlier if it.type == "identifier" and text_of(it) == name)
    return any(text_of(it.parent and it.parent.parent) != f"{name} := {name}" for it in uses)


def _has_literal(table: Node, row: Node, field: str) -> bool:
    if _is_literal(row):
        return True
    if not field or code_in(row)[0].type != "literal_value":
        return False
    # A row without keys follows the order of its struct's fields.
    kind = descendants(table, stop_at=("literal_value",))
    struct = next((it for it in kind if it.type == "field_declaration_list"), None)
    order = [text_of(name) for it in code_in(struct) for name in _field_names(it)]
    cells = zip(_entries(row), chain(order, repeat("")), strict=False)
    values = [value for (key, value), place in cells if (text_of(key) or place) == field]
    return bool(values) and all(map(_is_literal, values))


def _field_names(declaration: Node) -> list[Node]:
    """An embedded field has only its type."""
    return declaration.children_by_field_name("name") or [declaration]
