"""A valid example of every message and block, as a start for composing one."""

from math import ceil, floor, inf
from typing import Any

from vance_inspect.protocol.catalog import BUILT_IN, MessageType, Side
from vance_inspect.protocol.schema.keywords import SCALARS, Schema, as_list
from vance_inspect.protocol.schema.writer import SchemaWriter

_DEEPEST = 12
_MAX_VALUES = 1000
_BY_FORMAT = {"base64": "aGVsbG8=", "uri": "https://example.org/"}
_BY_FIELD: dict[str, object] = {
    "processName": "chat",
    "content": "Hello",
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

BLOCK_CARRIERS: dict[Side, str] = {"client": "process-steer", "brain": "chat-message-appended"}
"""The type in which each side would send a block."""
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
    examples = _Examples(int(now))
    schema = examples.writer.resolved(examples.writer.reference(model))
    if not any(row.name in rows for rows in BUILT_IN.channels.values()):
        schema.setdefault("required", schema["properties"])  # A learned type may require nothing.
    extras = _EXTRAS.get(row.name, {}) if sender == "client" else {}
    extras = {name: value for name, value in extras.items() if name in schema["properties"]}
    return {"type": row.name, "data": examples.of("", schema) | extras}


class _Examples:
    def __init__(self, now: int) -> None:
        self.writer = SchemaWriter()
        self._now = now
        self._left = _MAX_VALUES

    def of(self, name: str, schema: Schema, depth: int = 0) -> Any:
        """The least that a schema asks for."""
        schema = self.writer.resolved(schema)
        types = as_list(schema.get("type"))
        self._left -= 1
        if (given := _given_value(schema)) is not None:
            return given
        if "anyOf" in schema or depth > _DEEPEST or self._left < 0:
            return None
        if "properties" in schema:
            return {
                key: self.of(key, inner, depth + 1)
                for key, inner in schema["properties"].items()
                if key in schema.get("required", ())
                or (inner.get("format") and key.endswith("Timestamp"))
            }
        if "array" in types:
            count = min(schema.get("minItems", 0), self._left)
            return [self.of(name, schema["items"], depth + 1) for _ in range(count)]
        return plain_value(schema, self._now, _BY_FIELD.get(name), name)


def plain_value(schema: Schema, now: int, *wishes: object) -> Any:
    """A valid value for a schema without fields or items, near the first wish of its type."""
    types = as_list(schema.get("type"))
    if (given := _given_value(schema)) is not None:
        return given
    if "format" in schema:
        return _BY_FORMAT.get(schema["format"], now)
    plain = dict if not types or "object" in types else SCALARS[types[0]]
    value = next(each for each in (*wishes, plain()) if type(each) is plain)
    return value if plain is dict else _within_limits(value, schema)


def _given_value(schema: Schema) -> Any:
    given = (schema.get("examples"), [schema.get("default")], schema.get("enum"))
    return next((values[0] for values in given if values and values[0] is not None), None)


def _within_limits(value: Any, schema: Schema) -> Any:
    if type(value) is str:
        return value.ljust(min(schema.get("minLength", 0), 10_000), "x")[: schema.get("maxLength")]
    if type(value) is bool:
        return value
    above, below = schema.get("exclusiveMinimum", -inf), schema.get("exclusiveMaximum", inf)
    step = 1 if type(value) is int else min(1, (below - above) / 2)
    least, most = schema.get("minimum", above + step), schema.get("maximum", below - step)
    number = min(max(value, least), most)
    whole = ceil if number > value else floor
    return whole(number) if type(value) is int and abs(number) < 2**63 else number
