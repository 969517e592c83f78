"""Converts validated dataclasses to JSON values and back, without pydantic's import time."""

from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, Union, get_args, get_origin, is_typeddict


def encode_value(value: Any) -> Any:
    """Return `value` as dicts and lists. Fields that are None by default and now are omitted."""
    if is_dataclass(value):
        return {
            field.name: encode_value(item)
            for field in fields(value)
            if (item := getattr(value, field.name)) is not None or field.default is not None
        }
    if isinstance(value, dict):
        return {key: encode_value(item) for key, item in value.items()}
    return list(map(encode_value, value)) if isinstance(value, list | tuple) else value


def decode_value(annotation: Any, value: Any) -> Any:
    """The inverse of `encode_value`, for a value of the type `annotation`. It validates nothing."""
    if not isinstance(value, dict | list):
        return value
    for member in _list_members(annotation):
        origin, arguments = get_origin(member), get_args(member)
        if isinstance(value, list):
            if origin in (list, tuple):
                return origin(decode_value(arguments[0], item) for item in value)
        elif origin is dict:
            return {key: decode_value(arguments[1], item) for key, item in value.items()}
        elif is_typeddict(member):
            return value
        elif isinstance(member, type) and is_dataclass(member):
            types = {field.name: field.type for field in fields(member)}
            if all(f.name in value for f in fields(member) if _get_default(f) is MISSING):
                return member(**{key: decode_value(types[key], v) for key, v in value.items()})
    return value


def list_explicit_fields(section: Any) -> list[tuple[str, Any]]:
    """The config keys of the dataclass `section` that differ from their defaults, with values."""
    return [
        (field.name, value)
        for field in fields(section)
        if not field.metadata.get("is_internal")
        and (value := getattr(section, field.name)) != _get_default(field)
    ]


def _get_default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


@cache
def _list_members(annotation: Any) -> list[Any]:
    """The members of a union, or else the one type, without `Annotated` metadata."""
    if get_origin(annotation) is Annotated:
        return _list_members(get_args(annotation)[0])
    if get_origin(annotation) is Union:
        return [member for option in get_args(annotation) for member in _list_members(option)]
    return [annotation]
