"""Format version 1: an event as a JSON object, and back."""

from dataclasses import MISSING, fields
from functools import cache
from operator import itemgetter
from typing import Any, get_args

import orjson
from pydantic import TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from vance_inspect.protocol.text import quote
from vance_inspect.recording.events import Event, Frame

VERSION = 1
HEADER = orjson.dumps({"kind": "recording", "version": VERSION}) + b"\n"
LATEST_TIME = 2.5e14
"""Milliseconds; `datetime` ends with the year 9999."""

_CLASSES: dict[str, type[Event]] = {cls.kind: cls for cls in get_args(Event)}
_PLAIN_FRAME = itemgetter("kind", "at", "connection", "from", "text")
_ALWAYS_WRITTEN = {"from", "status", "reason", "durationMs", "requestHeaders", "responseHeaders"}


@cache
def _keys(kind: str) -> list[tuple[str, str, object]]:
    """Each field's attribute, its key on disk, and the value at which it is left out."""
    keys = []
    for field in fields(_CLASSES[kind]):
        key = "from" if field.name == "sender" else to_camel(field.name)
        keys.append((field.name, key, MISSING if key in _ALWAYS_WRITTEN else field.default))
    return keys


@cache
def _adapter(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(_CLASSES[kind])


def to_record(event: Event) -> dict[str, Any]:
    record: dict[str, Any] = {"kind": event.kind}
    for name, key, default in _keys(event.kind):
        if (value := getattr(event, name)) != default:
            record[key] = value
    return record


def to_line(event: Event) -> bytes:
    return orjson.dumps(to_record(event), option=orjson.OPT_APPEND_NEWLINE)


def from_record(record: object) -> Event | None:
    """The event, or None for a kind that this version does not know. ValueError if malformed."""
    # Nearly every event is a plain frame. This case is 3 to 5 times as fast as the general one,
    # which `check` needs for its target.
    if type(record) is dict and (len(record) == 5 or (len(record) == 6 and "annotation" in record)):
        try:
            kind, at, number, sender, text = _PLAIN_FRAME(record)
        except KeyError:
            kind = None
        if (
            kind == "frame"
            and type(text) is str
            and (type(at) is float or type(at) is int)
            and 0.0 <= at < LATEST_TIME
            and type(number) is int
            and (sender == "brain" or sender == "client")
        ):
            return Frame(at, number, sender, text)
    if type(record) is not dict or type(kind := record.get("kind")) is not str:
        raise ValueError('it is not an object with a "kind"')
    return _validate(kind, record) if kind in _CLASSES else None


def _validate(kind: str, record: dict[str, Any]) -> Event:
    keys = {name: key for name, key, _ in _keys(kind)}
    given = {name: record[key] for name, key in keys.items() if record.get(key) is not None}
    try:
        event = _adapter(kind).validate_python(given)
    except ValidationError as error:
        problem = error.errors()[0]
        key = keys[str(problem["loc"][0])]
        wrong = "missing" if problem["type"] == "missing" else quote(problem["input"])
        raise ValueError(f'the {kind}\'s "{key}" is {wrong}') from None
    if not 0 <= event.at < LATEST_TIME:
        raise ValueError(f'the {kind}\'s "at" is not a time in Unix milliseconds')
    if isinstance(event, Frame) and (event.text, event.base64, event.size) == (None, None, None):
        raise ValueError('the frame has none of "text", "base64" and "size"')
    return event
