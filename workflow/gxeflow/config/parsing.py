"""Validates users' values against the config's types with pydantic, and words the errors."""

import dataclasses
import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from numbers import Integral, Real
from typing import Any, is_typeddict, overload

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticCustomError, core_schema

from gxeflow.config.files import InMemoryTable
from gxeflow.config.rules import Rule
from gxeflow.errors import GxeflowError, suggest_choice

BOUND_PHRASES = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
TYPE_PHRASES = {"int": "a whole number", "float": "a number", "bool": "true or false"}
BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
STRICT_TYPES = ("int", "float", "str", "bool", "list")  # coerced here, and not by pydantic
WORDED_ERRORS = ("invalid_value", "unknown_key", "missing")


class _Blank:
    """Replaces a key's explicit None, which pydantic would take for an omitted optional key."""

    def __repr__(self) -> str:
        return "None"


@overload
def parse_value[T](annotation: type[T], value: object, key_path: str) -> T: ...
@overload
def parse_value(annotation: object, value: object, key_path: str) -> Any: ...
def parse_value(annotation: Any, value: object, key_path: str) -> Any:
    """Return `value` as the type `annotation`, with its defaults, or raise `GxeflowError`.

    `key_path` is the dotted path of `value` in the config, for the error message.
    """
    try:
        return get_type_adapter(annotation).validate_python(_normalise_value(value, key_path))
    except ValidationError as error:
        raise GxeflowError(_format_error(error.errors()[0], key_path)) from None


@cache
def get_type_adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def join_key_path(key_path: str, *keys: str) -> str:
    return ".".join(filter(None, [key_path, *keys]))


def apply_rule(rule: Rule, source: Any, schema: Any) -> core_schema.CoreSchema:
    """Wrap pydantic's `schema` of the type `source` in the coercions and checks of `rule`."""
    is_section = dataclasses.is_dataclass(source) or is_typeddict(source)
    kind, schema = "dict" if is_section else schema["type"], schema | rule.constraints
    # Every field of a dataclass's type shares one definition, which must include this wrapper.
    reference = schema.pop("ref", None) if dataclasses.is_dataclass(source) else None
    if rule.select:
        schema = core_schema.tagged_union_schema(dict(enumerate(schema["choices"])), rule.select)
    elif kind == "union":
        schema["mode"] = "left_to_right"
    elif kind in STRICT_TYPES:
        schema["strict"] = True
    description = rule.description or _describe_schema(schema)
    context = {"description": description}

    def validate(raw_value: Any, handler: Callable[[Any], Any]) -> Any:
        value = rule.coerce(raw_value) if rule.coerce else raw_value
        value = _coerce_section(value, source) if is_section else _coerce_value(value, kind, schema)
        if rule.defaults and isinstance(value, dict):
            value = {**rule.defaults, **value}
        try:
            result = handler(value)
        except ValidationError as error:
            if _is_more_specific(error.errors()[0], rule, schema["type"]):
                raise
            raise PydanticCustomError("invalid_value", "", context) from None
        is_other_type = kind == "literal" and type(result) is not type(value)  # 1 is not `true`
        if is_other_type or (rule.unique and len(set(result)) < len(result)):
            raise PydanticCustomError("invalid_value", "", context)
        return int(result) if isinstance(result, float) and result.is_integer() else result

    metadata = {"pydantic_js_updates": context}
    return core_schema.no_info_wrap_validator_function(
        validate, schema, ref=reference, metadata=metadata
    )


def list_config_keys(section: Any) -> list[str]:
    """The keys that a user may give for a dataclass or TypedDict."""
    if is_typeddict(section):
        return list(section.__annotations__)
    return [f.name for f in dataclasses.fields(section) if not f.metadata.get("is_internal")]


def _is_more_specific(error: Any, rule: Rule, kind: str) -> bool:
    """Whether a nested type's `error` says more than the description of the enclosing `rule`."""
    if kind == "union" or error["type"] not in WORDED_ERRORS:
        return False
    names_key = error["type"] == "unknown_key" or any(isinstance(key, str) for key in error["loc"])
    return names_key or kind in ("list", "tuple") or not rule.description


def _normalise_value(value: Any, key_path: str) -> Any:
    """Convert paths, mappings, sequences and data frames, without importing numpy or pandas."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {
            str(key): _normalise_value(item, join_key_path(key_path, str(key)))
            for key, item in value.items()
        }
    if isinstance(value, list | tuple | range):
        return [_normalise_value(item, key_path) for item in value]
    if hasattr(value, "iloc"):  # a Series is a list or a mapping, depending on the key
        return InMemoryTable(value.copy(deep=False), key_path) if value.ndim == 2 else value
    return value.tolist() if getattr(value, "ndim", 2) < 2 else value


def _coerce_section(value: Any, section: Any) -> Any:
    shorthand_key = getattr(section, "SHORTHAND_KEY", "")
    if shorthand_key and (isinstance(value, str | InMemoryTable) or hasattr(value, "iloc")):
        return {shorthand_key: value}
    if not isinstance(value := _coerce_mapping(value), dict):
        return value
    choices = list_config_keys(section)
    for key in (key for key in value if key not in choices):
        raise PydanticCustomError("unknown_key", "", {"key": key, "choices": choices})
    if is_typeddict(section):
        return value
    return {key: _Blank() if item is None else item for key, item in value.items()}


def _coerce_mapping(value: Any) -> Any:
    if hasattr(value, "iloc") and value.index.is_unique:
        return _normalise_value(value.to_dict(), "")
    return {} if value is None or isinstance(value, _Blank) else value


def _coerce_value(value: Any, kind: str, schema: Any) -> Any:
    """Convert `value` to the core schema's type `kind`, where that is possible."""
    if kind == "dict":
        return _coerce_mapping(value)
    if kind in ("list", "tuple"):
        items = value.tolist() if hasattr(value, "iloc") and kind == "list" else value
        return items if isinstance(items, list) else [items]
    if not isinstance(value, str | Real):
        return value
    if kind == "str":
        return str(value).lower() if isinstance(value, bool) else str(value)
    choice_types = set(map(type, schema.get("expected", ())))
    if (kind == "bool" or bool in choice_types) and str(value).lower() in BOOLEAN_WORDS:
        return BOOLEAN_WORDS[str(value).lower()]
    if (kind in ("int", "float") or int in choice_types) and not isinstance(value, bool):
        with suppress(ValueError):
            if isinstance(value, Integral) or str(value).isdecimal():
                return int(value)  # type: ignore[arg-type]
            number = float(value)
            if not math.isfinite(number):
                return str(value)
            return int(number) if number.is_integer() and kind != "float" else number
    return value


def _describe_schema(schema: Any) -> str:
    """Return the phrase that completes "it must be ..." for a core schema."""
    if schema["type"] == "literal":
        return "one of " + ", ".join(map(repr, schema["expected"]))
    bounds = " and ".join(
        f"{phrase} {schema[key]}" for key, phrase in BOUND_PHRASES.items() if key in schema
    )
    return ", ".join(filter(None, [TYPE_PHRASES.get(schema["type"], "a mapping of keys"), bounds]))


def _format_error(error: Any, key_path: str) -> str:
    # The integers in `loc` are indices into lists and unions.
    key_path = join_key_path(key_path, *(key for key in error["loc"] if isinstance(key, str)))
    context, value = error.get("ctx", {}), error["input"]
    if error["type"] == "unknown_key":
        suggestion = suggest_choice(context["key"], context["choices"])
        return f"unknown key {join_key_path(key_path, context['key'])!r}. {suggestion}"
    if error["type"] == "missing":
        return f"{key_path!r} is missing. Add it."
    value = value.frame if isinstance(value, InMemoryTable) else value
    shown_value = f"a {type(value).__name__}" if hasattr(value, "iloc") else f"{value!r:.200}"
    return f"{key_path!r} is {shown_value}, but it must be {context['description']}."
