"""Statements: those that run as a file loads, and the one that holds a line."""

from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from workers.syntax.definitions import TEST_CALLS, called_names
from workers.syntax.parsing import (
    SCRIPT_LANGUAGES,
    Language,
    ancestors,
    code_in,
    descendants,
    field_text,
    language_of,
    parse,
    text_of,
)

FUNCTIONS = (
    *("function_definition", "lambda", "function_declaration", "generator_function_declaration"),
    *("method_definition", "arrow_function", "function_expression", "generator_function"),
    "func_literal",
)
_DECLARATIONS = (
    *("import_statement", "import_from_statement", "future_import_statement", "pass_statement"),
    *("import_declaration", "package_clause", "type_declaration", "method_declaration"),
    *("interface_declaration", "type_alias_declaration", "type_alias_statement", "hash_bang_line"),
    *("empty_statement", *FUNCTIONS),
)
_BLOCKS = ("block", "statement_block", "switch_case", "switch_default")
_SUITE_CALLS = ("describe", "context", "suite")
# Inside a suite these serve its own tests. Outside one, Mocha runs them for every file's.
_HOOK_CALLS = ("before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll")
_GO_HOOKS = ("init", "TestMain")


def load_time_statements(path: str, source: bytes) -> list[str]:
    """The text of what runs as the file loads, beyond imports, definitions and plain constants.

    Any of it may change how the tests of other files go.
    """
    language = language_of(path)
    if language is None or language is Language.RUST:
        return []
    statements = _acting(language, code_in(parse(language, source)))
    return [" ".join(text_of(node).split()) for node in statements]


def first_step(language: Language, source: bytes) -> Node | None:
    """The first statement at the top of a file that does more than import and define."""
    return next((it for it in code_in(parse(language, source)) if _acts(language, it)), None)


def statements_around(root: Node, row: int, column: int) -> Iterator[Node]:
    """The statements of a function's body that hold this place, innermost first."""
    start = root.descendant_for_point_range((row, column), (row, column + 1))
    chain = [start, *ancestors(start)] if start else []
    outermost = max((n for n, node in enumerate(chain) if node.type in FUNCTIONS), default=0)
    for node, parent in pairwise(chain[: outermost + 1]):
        is_definition = node.type.endswith("_definition")
        is_label = node == parent.child_by_field_name("value")
        if parent.type in _BLOCKS and node in code_in(parent) and not (is_definition or is_label):
            yield node


def _acting(language: Language, statements: list[Node]) -> Iterator[Node]:
    waiting = [(node, False) for node in reversed(statements)]
    while waiting:
        node, in_suite = waiting.pop()
        if node.type == "decorated_definition":
            *decorators, node = code_in(node)
            # Such a fixture runs for tests that never name it.
            yield from (it for it in decorators if "autouse" in text_of(it))
        if node.type == "class_definition":
            waiting += [(it, False) for it in reversed(code_in(node.child_by_field_name("body")))]
        elif language in SCRIPT_LANGUAGES and (call := _call_in(node)):
            names = set(called_names(call)[:2])
            if names.intersection((*_SUITE_CALLS, *TEST_CALLS)):
                # A title is worked out at once, and so is a call that wraps the function.
                arguments = code_in(call.child_by_field_name("arguments"))
                yield from (it for it in arguments if _acts(language, it))
            if names.intersection(_SUITE_CALLS):
                if (inside := _callback_statements(call)) is None:
                    yield node
                waiting += [(it, True) for it in reversed(inside or [])]
            elif not names.intersection((*TEST_CALLS, *(_HOOK_CALLS if in_suite else ()))):
                yield node
        elif _acts(language, node):
            yield node


def _call_in(statement: Node) -> Node | None:
    inner = code_in(statement) if statement.type == "expression_statement" else []
    return inner[0] if inner and inner[0].type == "call_expression" else None


def _callback_statements(call: Node) -> list[Node] | None:
    """None if the function is written elsewhere."""
    arguments = code_in(call.child_by_field_name("arguments"))
    body = arguments[-1].child_by_field_name("body") if arguments else None
    if body is None:
        return None if arguments[1:] else []
    return code_in(body) if body.type == "statement_block" else [body]


def _acts(language: Language, statement: Node) -> bool:
    if statement.type == "function_definition":
        # Python works out default values as it defines the function.
        statement = statement.child_by_field_name("parameters") or statement
    elif statement.type in _DECLARATIONS:
        return language is Language.GO and field_text(statement, "name") in _GO_HOOKS
    return any(map(_has_effect, descendants(statement, stop_at=FUNCTIONS)))


def _has_effect(node: Node) -> bool:
    """Whether it calls something, or changes anything but a name of the file's own."""
    if node.type == "assignment":
        target = node.child_by_field_name("left")
        return target is None or target.type != "identifier"
    if node.type in ("call", "call_expression"):
        return field_text(node, "function") != "require"
    return node.type in (
        *("augmented_assignment", "delete_statement", "raise_statement", "with_statement"),
        *("for_statement", "assignment_expression", "augmented_assignment_expression"),
        *("update_expression", "new_expression", "throw_statement", "delete", "ERROR"),
    )
