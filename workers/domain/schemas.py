"""JSON Schemas, generated from the models, for editors and for scripts that read a handoff."""

from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from workers.domain.handoff import Handoff
from workers.domain.policy import Policy

Schema = dict[str, Any]

_DIALECT = {"$schema": GenerateJsonSchema.schema_dialect}
_NULL = {"type": "null"}
_TRUTH_WORDS = ("true", "false", "yes", "no", "on", "off")


def handoff_schema() -> Schema:
    return _DIALECT | Handoff.model_json_schema(mode="serialization")


def policy_schema() -> Schema:
    """The model gives the clean form. The reader takes more, and an editor must not flag that."""
    clean = Policy.model_json_schema()
    sections = clean.pop("$defs")
    definitions = {name: _section(each, f"#/$defs/{name}") for name, each in sections.items()}
    about = {"description": "What .github/drafthand.yml may say. Every key is optional."}
    return _DIALECT | _section(clean, "#") | about | {"$defs": definitions}


def _section(section: Schema, address: str) -> Schema:
    fields = section["properties"]
    return section | {
        "type": ["object", "null"],
        "properties": {name: _field(field) for name, field in fields.items()},
        "patternProperties": {
            _any_spelling([name]): {"$ref": f"{address}/properties/{name}"} for name in fields
        },
    }


def _field(field: Schema) -> Schema:
    """A key with no value counts as left out."""
    if "$ref" in field:
        return {"$ref": field["$ref"]}
    notes = {name: field[name] for name in ("description", "default") if name in field}
    rules = {name: rule for name, rule in field.items() if name not in (*notes, "title")}
    return notes | {"anyOf": [*_forms(rules.get("anyOf", [rules])[0]), _NULL]}


def _forms(value: Schema) -> list[Schema]:
    """Every way in which a value may be written."""
    if "enum" in value:
        return [value, {"type": "string", "pattern": _any_spelling(value["enum"])}]
    match value["type"]:
        case "array":
            item = _forms(value["items"])
            return [value | {"items": {"anyOf": item}}, {"type": "string", "anyOf": item}]
        case "object":
            return [value | {"additionalProperties": _forms(value["additionalProperties"])[0]}]
        case "string":
            return [value | {"type": ["string", "number", "boolean"]}]
        case "boolean":
            return [value, {"type": "string", "pattern": _any_spelling(_TRUTH_WORDS)}]
        case _:
            return [value | {"type": [value["type"], "string"], "pattern": r"^ *[\d_.]+ *$"}]


def _any_spelling(words: Iterable[str]) -> str:
    """JSON Schema's patterns have no flag for letter case."""
    spelt = ("".join("[-_]" if c == "_" else f"[{c}{c.upper()}]" for c in word) for word in words)
    return f"^ *({'|'.join(spelt)}) *$"
