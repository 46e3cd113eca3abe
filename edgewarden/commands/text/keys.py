"""The keys of a pydantic model in words, for the help and for the reference pages."""

import json
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_TYPE_WORDS = {
    "boolean": "true or false",
    "integer": "whole number",
    "number": "number",
    "string": "text",
    "array": "list",
    "object": "table",
}
_LIMIT_WORDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}


class Key(NamedTuple):
    """One key of `--set` or of device.toml."""

    name: str
    description: str
    values: str  # its type and limits, such as "whole number, 1 to 64"
    choices: list[str]  # empty unless it is one of a few words
    default: str | None  # as TOML; None if there is no fixed one
    is_required: bool

    @property
    def bare_default(self) -> str:
        """As it is typed after `--set KEY=`."""
        return (self.default or "").strip('"')


def keys_of(model: type[BaseModel]) -> list[Key]:
    schema = model.model_json_schema()
    keys = []
    for name, field in model.model_fields.items():
        value_schema = _without_null(schema["properties"][name], schema.get("$defs", {}))
        is_from_data = field.json_schema_extra == {"is_default_from_data": True}
        has_default = not (field.is_required() or is_from_data) and field.default is not None
        keys.append(
            Key(
                name=name,
                description=_description(model, name),
                values=_describe_values(value_schema),
                choices=[str(choice) for choice in value_schema.get("enum", [])],
                default=_as_toml(field.get_default(call_default_factory=True)) if has_default else None,
                is_required=field.is_required(),
            )
        )
    return keys


def _description(model: type[BaseModel], name: str) -> str:
    """A field that a subclass only gives another default keeps the description of its base."""
    for base in model.__mro__:
        field = base.model_fields.get(name) if issubclass(base, BaseModel) and base is not BaseModel else None
        if field and field.description:
            return field.description
    return ""


def _without_null(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    chosen = next((each for each in schema.get("anyOf", []) if each.get("type") != "null"), schema)
    return definitions[chosen["$ref"].rpartition("/")[2]] if "$ref" in chosen else chosen


def _describe_values(schema: dict[str, Any]) -> str:
    if schema.get("format") == "path":
        return "path"
    kind = _TYPE_WORDS.get(schema.get("type", ""), "any")
    if "minimum" in schema and "maximum" in schema:
        return f"{kind}, {_as_toml(schema['minimum'])} to {_as_toml(schema['maximum'])}"
    limits = [f"{word} {_as_toml(schema[limit])}" for limit, word in _LIMIT_WORDS.items() if limit in schema]
    return f"{kind}, {' and '.join(limits)}" if limits else kind


def _as_toml(value: object) -> str:
    """JSON and TOML agree on all that a default is here."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(to_jsonable_python(value))
