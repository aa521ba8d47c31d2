"""Reads a policy file, and says what is wrong with it by line."""

import difflib
import shlex
from collections.abc import Callable, Iterator, Sequence

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from workers.domain.errors import UserError
from workers.domain.policy import Limits, Paths, Policy

POLICY_PATHS = (".github/drafthand.yml", ".github/drafthand.yaml")
MAX_POLICY_BYTES = 64 * 1024

Place = Sequence[str | int]


class _BadEntryError(Exception):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place = place


def read_policy(read: Callable[[str], bytes | None], ceilings: Limits) -> Policy:
    """The policy of a tree whose files `read` gives; the defaults if it has none."""
    found = {path: content for path in POLICY_PATHS if (content := read(path)) is not None}
    if len(found) > 1:
        raise UserError(f"Both {' and '.join(found)} exist. Keep one of them.")
    policy = parse_policy(*found.popitem()) if found else Policy()
    return policy.model_copy(update={"limits": policy.limits.under(ceilings)})


def parse_policy(path: str, content: bytes) -> Policy:
    document = _load(path, content)
    if document is None:
        return Policy()
    try:
        return _validate(document)
    except _BadEntryError as error:
        raise UserError(f"{path}, line {_line_of(document, error.place)}: {error}") from error


def _validate(document: object) -> Policy:
    try:
        policy = Policy.model_validate(_tidy(document, Policy))
    except ValidationError as error:
        first = error.errors()[0]
        raise _BadEntryError(first["loc"], _explain(first)) from error
    for place, command in _commands(policy):
        try:
            shlex.split(command)
        except ValueError as error:
            problem = f"`{command}` is not a command ({error}). Mend its quotes."
            raise _BadEntryError(place, problem) from error
    return policy


def _load(path: str, content: bytes) -> object:
    if len(content) > MAX_POLICY_BYTES:
        raise UserError(f"{path} is over {MAX_POLICY_BYTES // 1024} KiB. Shorten it.")
    try:
        return YAML().load(content)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise UserError(
            f"{path}, line {line}: this is not valid YAML ({error.problem}). Indent with spaces, "
            "give each key once, and quote values that start with * or hold a colon."
        ) from error
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        raise UserError(f"{path} is not valid YAML. Save it as UTF-8 text.") from error


def _key(name: object) -> str:
    return str(name).strip().lower().replace("-", "_")


def _section(parent: type[BaseModel], key: str | int) -> type[BaseModel] | None:
    field = parent.model_fields.get(str(key))
    return type(field.default) if field and isinstance(field.default, BaseModel) else None


def _tidy(value: object, section: type[BaseModel] | None, place: Place = ()) -> object:
    """Keys in any letter case, and a section with nothing in it as if it were left out."""
    if section is None or not isinstance(value, dict):
        return value
    tidied: dict[str, object] = {}
    for name, item in value.items():
        key = _key(name)
        here = (*place, key)
        if key in tidied:
            raise _BadEntryError(here, f"`{key}` is given twice. Keep one.")
        # An empty `write:` may mean "nothing", and the default means "everything".
        if item is None and section is Paths and key in ("read", "write"):
            raise _BadEntryError(here, f"`paths.{key}` has no value. List paths, or remove it.")
        if item is not None or key not in section.model_fields:
            tidied[key] = _tidy(item, _section(section, key), here)
    return tidied


def _line_of(node: object, place: Place) -> int:
    line = 0
    for step in place:
        if isinstance(node, CommentedMap):
            name = next((name for name in node if _key(name) == _key(step)), None)
            if name is None or name not in (node.lc.data or ()):
                break
            line, node = node.lc.key(name)[0], node[name]
        elif isinstance(node, CommentedSeq) and isinstance(step, int):
            line, node = node.lc.item(step)[0], node[step]
    return line + 1


def _explain(error: ErrorDetails) -> str:
    names = [step for step in error["loc"] if isinstance(step, str)]
    name = ".".join(names)
    if error["type"] == "extra_forbidden":
        return f"`{name}` is not a known key. Did you mean `{_nearest_key(names)}`?"
    if error["type"] in ("model_type", "dict_type"):
        return f"{f'`{name}`' if name else 'The file'} must hold lines of the form `key: value`."
    wanted = error["msg"].replace("Input should", "it should").replace("valid tuple", "list")
    return f"`{name}` has a value that cannot be used: {wanted}."


def _nearest_key(names: Sequence[str]) -> str:
    known = list(Policy.model_fields)
    for parent in Policy.model_fields:
        if section := _section(Policy, parent):
            known += [f"{parent}.{name}" for name in section.model_fields]

    def likeness(candidate: str) -> float:
        *parents, last = candidate.split(".")
        ratio = difflib.SequenceMatcher(None, names[-1], last).ratio()
        return ratio + (0.2 if parents == list(names[:-1]) else 0)

    return max(known, key=likeness)


def _commands(policy: Policy) -> Iterator[tuple[Place, str]]:
    for name, command in (policy.checks or {}).items():
        yield ("checks", name), command
    for key in ("setup", "commands", "fixers", "generators"):
        for index, command in enumerate(getattr(policy, key) or ()):
            yield (key, index), command
