"""The parts of a HAR that are read. All else in the file is ignored."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from vance_inspect.recording.format import LATEST_TIME

EXTENSION = "_vanceInspect"
"""The key under which an export keeps what Chrome's dialect has no place for."""


def _encodable(text: str) -> str:
    """JavaScript writes half an emoji as a lone surrogate, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _in_milliseconds(time: float) -> float:
    # Playwright writes milliseconds, or -1 for none; the others write seconds. The year 5138 in
    # seconds is 1973 in milliseconds, so the two cannot be confused.
    return max(round(time if time > 1e11 else time * 1000, 3), 0)


Text = Annotated[str, AfterValidator(_encodable)]
Time = Annotated[float, Field(lt=LATEST_TIME), AfterValidator(_in_milliseconds)]
"""Unix milliseconds; 0 if unknown."""
Extension = Annotated[dict[str, Any] | None, Field(alias=EXTENSION)]


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False, defer_build=True)


class Header(Part):
    name: Text
    value: Text


class Content(Part):
    mime_type: Text | None = None
    text: Text | None = None
    encoding: str | None = None
    file: Text | None = Field(default=None, alias="_file")


class Request(Part):
    method: Text
    url: Text
    headers: list[Header] = []
    post_data: Content | None = None


class Response(Part):
    status: Annotated[int, Field(lt=1000)] | None = None
    headers: list[Header] = []
    content: Content | None = None
    error: Text | None = Field(default=None, alias="_error")
    failure_text: Text | None = Field(default=None, alias="_failureText")


class Message(Part):
    type: Literal["send", "receive", "error"]
    time: Time = 0
    opcode: int = 1
    data: Text
    extension: Extension = None


class Closing(Part):
    code: Annotated[int, Field(ge=0, lt=1 << 16)] | None = None
    reason: Text | None = None
    timestamp: Time = 0


class Entry(Part):
    started_date_time: datetime
    time: Annotated[float, Field(lt=1e11)] | None = None
    request: Request
    response: Response | None = None
    resource_type: str | None = Field(default=None, alias="_resourceType")
    messages: list[Message] | None = Field(default=None, alias="_webSocketMessages")
    closing: Closing | Literal["aborted"] | None = Field(default=None, alias="_webSocketClose")
    extension: Extension = None

    @field_validator("started_date_time")
    @classmethod
    def _in_range(cls, time: datetime) -> datetime:
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        if not 1970 <= time.year < 9000:
            raise ValueError("it should be a time since 1970")
        return time


class Log(Part):
    entries: list[Entry]
    extension: Extension = None


class Har(Part):
    log: Log
