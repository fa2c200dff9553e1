"""A valid example of every message and block, as a start for composing one."""

from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from vance_inspect.protocol.catalog import MessageType, Side
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.payloads.base import Kind, Payload

_BY_TYPE: dict[object, object] = {int: 0, float: 0.0, bool: False}
_BY_FIELD: dict[str, object] = {
    "processName": "chat",
    "content": "Hello",
    "bytes": "aGVsbG8=",
    "errorCode": 400,
    "path": "notes/plan.md",
    "prefix": "notes/",
    "protocolVersion": 1,
    "pingInterval": 30,
    "url": "http://localhost:8080/",
}
# Optional in the model, yet the request is of no use without them.
_EXTRAS: dict[str, dict[str, Any]] = {
    "client-tool-register": {"tools": [{"name": "client_echo", "description": "Echoes."}]},
    "client-tool-result": {"result": {}},
    "process-messages": {"name": "chat"},
}

_CARD = {
    "type": "card",
    "title": "Title",
    "subtitle": "Subtitle",
    "buttons": [{"title": "Choose", "payload": "CHOSEN"}],
}
BLOCK_TEMPLATES: dict[str, dict[str, Any]] = {
    "text": {"type": "text", "text": "Some text"},
    "buttons": {
        "type": "buttons",
        "text": "Go on?",
        "buttons": [
            {"title": "Yes", "payload": "YES"},
            {"title": "Read first", "url": "https://example.org/"},
        ],
    },
    "card": _CARD,
    "slider": {"type": "slider", "cards": [_CARD, _CARD]},
    "image": {"type": "image", "url": "https://example.org/chart.png", "alt": "A chart"},
    "file": {"type": "file", "url": "https://example.org/log.txt", "filename": "log.txt"},
    "translation": {
        "type": "translation",
        "original": "Thanks",
        "translated": "Danke",
        "locale": "de",
    },
}


def template(row: MessageType, sender: Side, now: float) -> dict[str, Any]:
    """The inner frame, without ids, as `sender` would send it at `now` (Unix ms)."""
    model = row.model_from(sender)
    if model is None:
        return {"type": row.name}
    extras = _EXTRAS.get(row.name, {}) if sender == "client" else {}
    return {"type": row.name, "data": _object(model, int(now)) | extras}


def _object(model: type[Payload], now: int) -> dict[str, Any]:
    fields = zip(fields_of(model).items(), model.model_fields.values(), strict=True)
    return {
        name: now if Kind.TIME in field.kinds else _value(name, info.annotation, now)
        for (name, field), info in fields
        if field.required or name.endswith("Timestamp")
    }


def _value(name: str, annotation: Any, now: int) -> object:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return arguments[0]
    if origin in (Annotated, Union, UnionType):
        return _value(name, arguments[0], now)
    if origin is not None:
        return origin()
    if issubclass(annotation, Payload):
        return _object(annotation, now)
    return _BY_FIELD.get(name, _BY_TYPE.get(annotation, name))
