"""The base of every payload model, and the kinds of field that they are made of.

A field's kind decides what replay remaps, what `diff` compares and what scrubbing keeps. A plain
`str` is free text: it is never remapped, compared only on request, and always scrubbed.
"""

import binascii
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError, Url


class Payload(BaseModel):
    """Strict, and closed to unknown fields, so that one validation finds every mistake.

    The rules decide how much each mistake matters. A model's validator is built on first use,
    since most commands meet few of the types.
    """

    model_config = ConfigDict(
        strict=True, extra="forbid", alias_generator=to_camel, defer_build=True
    )

    shown: ClassVar[tuple[str, ...]] = ()
    """The parts of the one-line summary; see `protocol.summary`."""

    in_spec: ClassVar[tuple[str, ...]] = ()
    """The fields that the written spec defines. The others are the implementation's own."""

    closed: ClassVar[bool] = False
    """Whether an unknown field is a mistake, as under `additionalProperties: false`."""


class Kind(StrEnum):
    """Annotates a field's type. A field may be of several kinds."""

    ID = "id"
    """Generated anew in each run."""
    PERSON = "person"
    """The name of a user or a tenant."""
    NAME = "name"
    """The name of a project or a group, which also appears in URLs."""
    TIME = "time"
    """A moment or a duration."""
    CODE = "code"
    """Compared like an enum, although its values are not listed."""
    VOLATILE = "volatile"
    """Present or absent by chance: it depends on the model's words or the Brain's state."""
    USAGE = "usage"
    """Counts of tokens and the like, which are never compared."""
    KEY = "key"
    """Identifies its object among the items of a list."""
    PROCESS = "process"
    """The name of a think process in the session."""
    PROMPT = "prompt"
    """Text for the model to answer: sending it starts a turn."""

    # Scrubbing keeps the form of these.
    BASE64 = "base64"
    PATH = "path"
    PROFILE = "profile"
    SCHEMA = "schema"
    URL = "url"
    VERSION = "version"


class Words:
    """Annotates a field with values, or a map with keys, that are public. Scrubbing keeps them."""

    def __init__(self, *words: str) -> None:
        self.words = words


class ObjectReference:
    """Annotates `object` with a model that may be defined later, such as the field's own.

    Models from catalog files hold each other this way, so that each is built alone, however
    deeply they nest.
    """

    model: type[Payload]

    def validate(self, value: object) -> Payload:
        return self.model.model_validate(value)


def _in_milliseconds(value: int) -> int:
    # As milliseconds this range is 1970 to 1973; as seconds it is 2001 onwards.
    if 10**9 <= value < 10**11:
        raise PydanticCustomError("seconds", "Unix seconds")
    return value


def _instant(value: object) -> int | str:
    if type(value) is int:
        return _in_milliseconds(value)
    try:
        if isinstance(value, str) and datetime.fromisoformat(value):
            return value
    except ValueError:
        pass
    raise PydanticCustomError("instant_type", "not a time")


def _base64(value: str) -> str:
    if decode_base64(value) is None:
        raise PydanticCustomError("base64_type", "not base64")
    return value


def _url(value: str) -> str:
    if not is_url(value):
        raise PydanticCustomError("url_type", "not a URL")
    return value


def is_url(value: str) -> bool:
    try:
        Url(value)
    except ValueError:
        return False
    return True


def decode_base64(value: str) -> bytes | None:
    """Standard base64, with or without padding, as Java reads it."""
    try:
        return binascii.a2b_base64(value + "=" * (-len(value) % 4), strict_mode=True)
    except ValueError:
        return None


_CLIENT_TOOLS = (
    "client_echo",
    "client_javascript",
    *(f"client_exec_{verb}" for verb in ("kill", "run", "stat", "status", "tail")),
    *(f"client_file_{verb}" for verb in ("count", "delete", "edit", "find", "grep", "head_tail")),
    *(f"client_file_{verb}" for verb in ("list", "read", "write")),
)

Filled = Annotated[str, Field(min_length=1)]
Id = Annotated[str, Kind.ID]
Person = Annotated[str, Kind.PERSON]
Name = Annotated[str, Kind.NAME]
VolatileText = Annotated[str, Kind.VOLATILE]
Millis = Annotated[int, AfterValidator(_in_milliseconds), Kind.TIME]
Instant = Annotated[int | str, PlainValidator(_instant), Kind.TIME]
"""The spec has Unix milliseconds where the shipped Brain has ISO text; either will do."""
Duration = Annotated[int, Kind.TIME]
Base64 = Annotated[str, AfterValidator(_base64), Kind.BASE64]
Link = Annotated[str, AfterValidator(_url), Kind.URL]
Profile = Annotated[str, Kind.PROFILE]
Version = Annotated[str, Kind.VERSION]
ProcessName = Annotated[str, Kind.PROCESS, Words("chat")]
Prompt = Annotated[str, Kind.PROMPT]
Engine = Annotated[str, Words("arthur", "ford")]
ToolName = Annotated[str, Words(*_CLIENT_TOOLS)]
RunStatus = Annotated[str, Words("RUNNING", "COMPLETED", "FAILED", "KILLED")]
FreeMap = dict[str, Any]
