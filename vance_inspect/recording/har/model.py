"""The parts of a HAR that are read. All else in the file is ignored."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    field_validator,
)
from pydantic.alias_generators import to_camel

from vance_inspect.protocol.text import encodable
from vance_inspect.recording.format import LATEST_TIME

EXTENSION = "_vanceInspect"
"""The key under which an export keeps what Chrome's dialect has no place for."""


def _in_milliseconds(time: float | datetime | None) -> float:
    if isinstance(time, datetime):
        return max(time.timestamp() * 1000, 0) if time.tzinfo and time.year < 9000 else 0
    # Playwright writes milliseconds, or -1 for none; most others write seconds. The year 5138 in
    # seconds is 1973 in milliseconds, so the units cannot be confused.
    time = time or 0
    time = time if time > 1e11 else time * 1000
    while time >= LATEST_TIME:
        time /= 1000
    return max(round(time, 3), 0)


def _headers(value: Any) -> Any:
    """Headers as pairs. Tools also write null, a map, a number or a list of values."""
    if isinstance(value, dict):
        value = [{"name": name, "value": text} for name, text in value.items()]
    if not isinstance(value, list):
        return []
    return [
        (header["name"], "" if each is None else str(each))
        for header in value
        if isinstance(header, dict) and isinstance(header.get("name"), str)
        for given in [header.get("value")]
        for each in (given if isinstance(given, list) else [given])
    ]


def _or_none(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


_LENIENT = WrapValidator(_or_none)
_MOMENT: TypeAdapter[float | datetime | None] = TypeAdapter(
    Annotated[FiniteFloat | datetime | None, Field(union_mode="left_to_right"), _LENIENT]
)

Text = Annotated[str, AfterValidator(encodable)]
"""JavaScript writes half an emoji as a lone surrogate."""
Time = Annotated[
    float, BeforeValidator(lambda time: _in_milliseconds(_MOMENT.validate_python(time)))
]
"""Unix milliseconds; 0 if unknown."""
HarHeaders = Annotated[list[tuple[Text, Text]], BeforeValidator(_headers)]
Extension = Annotated[dict[str, Any] | None, Field(alias=EXTENSION)]


class HarObject(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False, defer_build=True)


class Content(HarObject):
    mime_type: Text | None = None
    text: Text | None = None
    encoding: str | None = None
    file: Text | None = Field(default=None, alias="_file")
    sha1: Text | None = Field(default=None, alias="_sha1")

    @property
    def side_file(self) -> str | None:
        """The file in which Playwright has put the content. An older trace gives `sha1`."""
        return self.file or (self.sha1 and f"resources/{self.sha1}")


class HarRequest(HarObject):
    method: Text
    url: Text
    headers: HarHeaders = []
    post_data: Annotated[Content | None, _LENIENT] = None


class HarResponse(HarObject):
    status: Annotated[Annotated[int, Field(lt=1000)] | None, _LENIENT] = None
    headers: HarHeaders = []
    content: Annotated[Content | None, _LENIENT] = None
    error: Text | None = Field(default=None, alias="_error")
    failure_text: Text | None = Field(default=None, alias="_failureText")


class HarMessage(HarObject):
    type: Annotated[
        Literal["send", "receive", "error"], BeforeValidator(lambda text: str(text).strip().lower())
    ]
    time: Time = 0
    opcode: int = 1
    data: Text
    extension: Extension = None


class SocketClose(HarObject):
    code: Annotated[int, Field(ge=0, lt=1 << 16)] | None = None
    reason: Text | None = None
    timestamp: Time = 0


class HarEntry(HarObject):
    started_date_time: datetime
    time: Annotated[Annotated[float, Field(lt=1e11)] | None, _LENIENT] = None
    request: HarRequest
    response: HarResponse | None = None
    messages: list[Annotated[HarMessage | None, _LENIENT]] | None = Field(
        default=None, alias="_webSocketMessages"
    )
    """A malformed message is None."""
    closing: SocketClose | Literal["aborted"] | None = Field(default=None, alias="_webSocketClose")
    extension: Extension = None

    @field_validator("started_date_time")
    @classmethod
    def _in_range(cls, time: datetime) -> datetime:
        if not 1970 <= time.year < 9000:
            raise ValueError("it should be a time since 1970")
        return time


class Log(HarObject):
    entries: list[Any]
    extension: Extension = None


class Har(HarObject):
    log: Log
