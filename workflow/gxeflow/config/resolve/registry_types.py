"""Builds types from the JSON Schemas of the settings in `models.yaml` and `schemes.yaml`."""

import json
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, Literal, TypedDict, Union, cast

from gxeflow.config.files import TablePath
from gxeflow.config.parsing import parse_value
from gxeflow.config.registry import JsonSchema
from gxeflow.config.rules import Rule

SCALAR_TYPES = {"integer": int, "number": float, "string": str, "boolean": bool}
CONSTRAINT_NAMES = {
    "minimum": "ge",
    "exclusiveMinimum": "gt",
    "maximum": "le",
    "exclusiveMaximum": "lt",
    "minLength": "min_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
}


def parse_settings(properties: dict[str, JsonSchema], keys: object, key_path: str) -> Any:
    """Return `keys` as a dict, validated by the schemas in `properties` and with their defaults."""
    schema = {"type": "object", "properties": properties}
    return parse_value(_build_cached_type(json.dumps(schema)), keys, key_path)


@cache
def _build_cached_type(schema_text: str) -> Any:
    return _build_type(json.loads(schema_text))


def _build_type(schema: JsonSchema) -> Any:
    if schema.get("table"):
        return TablePath
    constraints: Any = {name: schema.get(k) for k, name in CONSTRAINT_NAMES.items() if k in schema}
    properties = schema.get("properties", {})
    defaults = {key: value["default"] for key, value in properties.items() if "default" in value}
    base: Any
    if "anyOf" in schema:
        base = Union[*map(_build_type, schema["anyOf"])]
    elif "enum" in schema or "const" in schema:
        base = Literal[*schema.get("enum", [schema.get("const")])]
    elif "items" in schema:
        base = GenericAlias(list, _build_type(schema["items"]))
    elif "properties" in schema:
        types = {key: _build_type(value) for key, value in properties.items()}
        base = cast(Any, TypedDict)("Keys", types, total=False)
    else:
        base = SCALAR_TYPES[schema["type"]]
    description, is_unique = schema.get("description", ""), schema.get("uniqueItems", False)
    return Annotated[base, Rule(description, unique=is_unique, defaults=defaults, **constraints)]
