"""Annotations for the keywords that check one value: its type, enum, format and limits.

JSON Schema differs from pydantic's strict mode here: 1.0 is an integer, true is not 1, and a limit
applies to every value of its own JSON type and to no other.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, TypeAdapter, WrapValidator
from pydantic_core import PydanticCustomError, PydanticKnownError, SchemaError

from vance_inspect.errors import InspectError
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.schema.keywords import (
    FORMAT_TYPES,
    FORMATS,
    LIMITS,
    SCALARS,
    identity_of,
    json_type,
)
from vance_inspect.protocol.schema.nodes import Node

# Types are made at run time here, which a type checker cannot follow.
_Annotated: Any = Annotated
_Literal: Any = Literal

_LIMITED = {"number": Any, "string": str, "array": list[Any]}
"""By JSON type: the type that carries its limits. `Any` keeps large integers exact."""


def scalar(node: Node) -> Any:
    """The annotation of an enum, or of any schema that is no array or object."""
    if node.keywords.get("type") and not node.types:
        raise InspectError(f"{node.place} allows only null; give it another type as well")
    if format_ := _checked_format(node):
        return FORMATS[format_]
    if "enum" in node.keywords:
        return _enum(node)
    if not node.types:
        return Any
    if not SCALARS.keys() >= set(node.types):
        raise InspectError(f"{node.place} mixes an object or array with another type; use {{}}")
    if len(node.types) == 1:
        return SCALARS[node.types[0]]

    def check(value: object) -> object:
        if not _has_type(value, node.types):
            raise PydanticCustomError("types", f"It should be of type {' or '.join(node.types)}")
        return value

    return _Annotated[reduce(or_, [SCALARS[name] for name in node.types]), PlainValidator(check)]


def limited(annotation: Any, node: Node) -> Any:
    """The annotation with the node's limits, and with whole floats accepted as integers."""
    adapters = {name: adapter for name in _LIMITED if (adapter := _limits_of(name, node))}
    numeric = "enum" not in node.keywords and bool({"integer", "number"} & {*node.types})
    if not (adapters or numeric):
        return annotation

    def check(value: Any, check_type: Callable[[Any], object]) -> object:
        check_type(int(value) if numeric and _is_whole_float(value) else value)
        adapter = adapters.get(json_type(value))
        return adapter.validate_python(value) if adapter else value

    return _Annotated[annotation, WrapValidator(check)]


def _checked_format(node: Node) -> str | None:
    """Any other format is only a remark, as in JSON Schema itself."""
    format_: str = node.keywords.get("format", "")
    types = set(FORMAT_TYPES.get(format_, ()))
    if not types or (node.types and not types & {*node.types}):
        return None
    if "enum" in node.keywords or not types >= {*node.types}:
        raise InspectError(f"{node.place}.format cannot be checked beside an enum or other types")
    return format_


def _enum(node: Node) -> Any:
    listed = [value for value in node.keywords["enum"] if value is not None]
    if not listed or any(type(value) in (dict, list) for value in listed):
        raise InspectError(f"{node.place}.enum must list strings, numbers or booleans")
    values = [value for value in listed if not node.types or _has_type(value, node.types)]
    if not values:
        raise InspectError(f"{node.place}.enum has no value of type {' or '.join(node.types)}")
    allowed = {identity_of(value) for value in values}
    *others, last = (value if type(value) is str else jsontext.dumps(value) for value in values)
    expected = f"{', '.join(others)} or {last}" if others else last

    def check(value: object) -> object:
        if identity_of(value) not in allowed:
            raise PydanticKnownError("literal_error", {"expected": expected})
        return value

    return _Annotated[_Literal[tuple(values)], PlainValidator(check)]


def _limits_of(type_name: str, node: Node) -> TypeAdapter[Any] | None:
    limits = {
        name: node.keywords[keyword]
        for keyword, (name, applies_to) in LIMITS.items()
        if keyword in node.keywords and applies_to == type_name
    }
    try:
        return TypeAdapter(_Annotated[_LIMITED[type_name], Field(**limits)]) if limits else None
    except SchemaError as error:
        reason = str(error).splitlines()[-1].strip()
        raise InspectError(f"{node.place} has a limit that cannot be used: {reason}") from None


def _has_type(value: object, types: list[str]) -> bool:
    is_integer = type(value) is int or _is_whole_float(value)
    return json_type(value) in types or (is_integer and "integer" in types)


def _is_whole_float(value: object) -> bool:
    return type(value) is float and value.is_integer()
