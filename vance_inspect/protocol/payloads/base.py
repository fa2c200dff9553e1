"""The base of every payload model, and the field types that they share."""

import binascii
from datetime import datetime
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainValidator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError


class Payload(BaseModel):
    """Strict, and closed to unknown fields, so that one validation reveals every departure.

    How much each departure matters is for the rules to say.
    """

    model_config = ConfigDict(
        strict=True, extra="forbid", alias_generator=to_camel, defer_build=True
    )

    shown: ClassVar[tuple[str, ...]] = ()
    """The parts of the one-line summary; see `protocol.summary`."""

    in_spec: ClassVar[tuple[str, ...]] = ()
    """The fields that the written spec defines. The others are the implementation's own."""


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


def decode_base64(value: str) -> bytes | None:
    """Standard base64, with or without padding, as Java reads it."""
    try:
        return binascii.a2b_base64(value + "=" * (-len(value) % 4), strict_mode=True)
    except ValueError:
        return None


Millis = Annotated[int, AfterValidator(_in_milliseconds)]
Instant = Annotated[int | str, PlainValidator(_instant)]
"""The spec has Unix milliseconds where the shipped Brain has ISO text; either will do."""
Base64 = Annotated[str, AfterValidator(_base64)]
FreeMap = dict[str, Any]
