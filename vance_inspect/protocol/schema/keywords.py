"""The keywords of JSON Schema that a catalog may use."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt

from vance_inspect.errors import InspectError
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.payloads.base import Base64, FreeMap, Instant, Link, Millis, Payload
from vance_inspect.protocol.problems import did_you_mean, find_problems
from vance_inspect.protocol.text import clip, quote

Schema = dict[str, Any]
JsonType = Literal["string", "integer", "number", "boolean", "object", "array", "null"]
SomeItems = Annotated[list[Any], Field(min_length=1)]

SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}
FORMATS = {"date-time": Instant, "unix-ms": Millis, "base64": Base64, "uri": Link}
FORMAT_TYPES = {
    "date-time": ["integer", "number", "string"],
    "unix-ms": ["integer", "number"],
    "base64": ["string"],
    "uri": ["string"],
}
"""By format: the JSON types that it applies to."""
LIMITS = {
    "minimum": ("ge", "number"),
    "maximum": ("le", "number"),
    "exclusiveMinimum": ("gt", "number"),
    "exclusiveMaximum": ("lt", "number"),
    "minLength": ("min_length", "string"),
    "maxLength": ("max_length", "string"),
    "pattern": ("pattern", "string"),
    "minItems": ("min_length", "array"),
    "maxItems": ("max_length", "array"),
}
"""By keyword: pydantic's name for it, and the JSON type that it applies to."""
_JSON_TYPES = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}
FREE_TEXT = "text"
"""The kind of a field that is of no other."""


class Verbatim:
    """Annotates a field with the keywords that are written back as they were read."""

    NAMES = ("description", "examples", "default", *LIMITS)

    def __init__(self, schema: Schema) -> None:
        self.keywords = {name: schema[name] for name in self.NAMES if name in schema}


class Keywords(Payload):
    type: list[JsonType] | None = None
    nullable: bool | None = None
    enum: SomeItems | None = None
    const: Any = None
    format: str | None = None
    properties: FreeMap | None = None
    required: list[str] | None = None
    additional_properties: Any = None
    items: Any = None
    ref: str | None = Field(None, alias="$ref")
    all_of: SomeItems | None = None
    any_of: SomeItems | None = None
    one_of: SomeItems | None = None
    minimum: float | None = None
    maximum: float | None = None
    exclusive_minimum: float | None = None
    exclusive_maximum: float | None = None
    min_length: NonNegativeInt | None = None
    max_length: NonNegativeInt | None = None
    min_items: NonNegativeInt | None = None
    max_items: NonNegativeInt | None = None
    pattern: str | None = None
    title: str | None = None
    description: str | None = None
    examples: list[Any] | None = None
    default: Any = None
    definitions: FreeMap | None = None
    kind: list[str] | None = Field(None, alias="x-kind")
    words: list[str] | None = Field(None, alias="x-words")
    summary: list[str] | None = Field(None, alias="x-summary")
    spec: list[str] | None = Field(None, alias="x-in-spec")


_REMARKS = ("$comment", "$schema", "$id", "$defs", "deprecated", "readOnly", "writeOnly", "x-")


def check(model: type[Payload], value: object, place: str) -> None:
    """Raise InspectError at the first thing in a catalog's object that its model does not allow."""
    if type(value) is not dict:
        raise InspectError(f"{place} is {quote(value)}; expected an object")
    for problem in find_problems(model, value):
        where, phrase = within(place, problem.path), problem.phrase.removesuffix(".")
        if problem.kind in ("unknown", "misspelt"):
            if problem.kind == "unknown" and problem.path.startswith(_REMARKS):
                continue
            hint = did_you_mean(problem.path, fields_of(model))
            phrase = f"is not understood.{hint or ' Put remarks in description.'}"
        raise InspectError(f"{where} {phrase}")


def within(place: str, key: str) -> str:
    return f"{place}.{clip(key)}" if place else clip(key)


def as_list(value: Any) -> list[Any]:
    """For the keywords that take one value or several."""
    return value if type(value) is list else [] if value is None else [value]


def json_type(value: object) -> str:
    """The JSON type of a parsed value. An integer is a "number" too."""
    return _JSON_TYPES.get(type(value), "null")


def identity_of(value: object) -> tuple[str, object]:
    """Equal for values that JSON Schema takes as equal: 1 and 1.0, but not 1 and true."""
    return json_type(value), repr(value) if isinstance(value, list | dict) else value
