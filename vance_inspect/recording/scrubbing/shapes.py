"""What may stay of a JSON value, place by place. Most of it follows from the payload models."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from vance_inspect.protocol.blocks import BLOCKS, Button
from vance_inspect.protocol.catalog import ANNOUNCED, CATALOG, Side, lookup, per_catalog
from vance_inspect.protocol.envelope import RESERVED_CHANNELS, Message
from vance_inspect.protocol.fields import Field, fields_of
from vance_inspect.protocol.payloads.base import Kind, Payload
from vance_inspect.protocol.problems import near_miss
from vance_inspect.protocol.stand_in import CLOCK_FIELD
from vance_inspect.recording.scrubbing.aliases import Aliases


@dataclass(eq=False, slots=True)
class Shape:
    """What stays of the JSON value at one place. The items of a list have the list's shape."""

    fields: dict[str, "Shape"] = field(default_factory=dict)
    """The keys that stay, also when slightly misspelt."""
    others: "Shape | None" = None
    """For the value of any other key; free content if None."""
    words: Collection[str] = ()
    """The strings that stay, also when slightly misspelt."""
    strings: Callable[[Aliases, str], str] = Aliases.text
    """What becomes of any other string."""
    numbers: bool = False
    """Numbers stay."""


FREE = Shape()
_ID = Shape(strings=Aliases.id, numbers=True)
_NAME = Shape(strings=Aliases.name)
_NUMBER = Shape(strings=Aliases.digits, numbers=True)

_SCHEMA = Shape(words={"object", "array", "string", "integer", "number", "boolean", "null"})
_SCHEMA.others = _SCHEMA
_SCHEMA.fields = dict.fromkeys(
    ("type", "properties", "required", "items", "description", "enum", "additionalProperties"),
    _SCHEMA,
)

_BY_KIND = {
    Kind.PERSON: _NAME,
    Kind.NAME: _NAME,
    Kind.ID: _ID,
    Kind.TIME: Shape(strings=Aliases.time, numbers=True),
    Kind.BASE64: Shape(strings=Aliases.base64),
    Kind.PATH: Shape(strings=Aliases.file),
    Kind.PROFILE: Shape(strings=Aliases.profile),
    Kind.SCHEMA: _SCHEMA,
    Kind.URL: Shape(strings=Aliases.link),
    Kind.VERSION: Shape(strings=Aliases.version),
}
_MODELS: dict[type[Payload], Shape] = {}


def _of_model(model: type[Payload]) -> Shape:
    if model not in _MODELS:
        shape = _MODELS[model] = Shape()  # Before its fields, as a plan's nodes hold nodes.
        shape.fields.update({name: _of_field(each) for name, each in fields_of(model).items()})
    return _MODELS[model]


def _of_field(field: Field) -> Shape:
    by_kind = (shape for kind, shape in _BY_KIND.items() if kind in field.kinds)
    by_type = _NUMBER if field.numeric else FREE
    shape = _of_model(field.model) if field.model else next(by_kind, by_type)
    if field.untyped:
        return shape
    if field.map_depth and field.words and not field.enum:
        return Shape(dict.fromkeys(field.words, shape))
    shape = replace(shape, words=field.words) if field.words else shape
    for _ in range(field.map_depth):
        shape = Shape(others=shape)
    return shape


@cache
def _blocks() -> dict[str, Shape]:
    """One shape serves every block, card and button, since a wrong one may be any of them."""
    block = Shape(dict(_of_model(Button).fields))
    for model in BLOCKS.values():
        block.fields |= _of_model(model).fields
    block.fields |= {"type": Shape(words=BLOCKS), "cards": block, "buttons": block}
    holder = Shape({"blocks": block})
    return {"blocks": block, "message": holder, "meta": holder}


@per_catalog
def _envelope(channel: str | None, name: str | None, sender: Side) -> Shape:
    """It has the inner frame's fields too, for one that comes without its envelope."""
    row = lookup(channel, name)
    model = row and (row.model_from(sender) or row.model)
    data = _of_model(model) if model else FREE
    if row and "carries-blocks" in row.traits:
        data = replace(data, fields=data.fields | _blocks())
    if row and "greets" in row.traits and (server := data.fields.get("server")):
        server = replace(server, fields=server.fields | {CLOCK_FIELD: _NUMBER})
        data = replace(data, fields=data.fields | {"server": server})
    types = Shape(words=ANNOUNCED.union(*CATALOG.values()))
    inner = Shape({"id": _ID, "replyTo": _ID, "type": types, "data": data})
    channels = Shape(words=(*CATALOG, *RESERVED_CHANNELS))
    return Shape(inner.fields | {"channel": channels, "sessionId": _ID, "payload": inner})


def frame_shape(message: Message, sender: Side) -> Shape:
    homes = (channel for channel in (message.channel, *CATALOG) if lookup(channel, message.type))
    channel = next(homes, None)
    return _envelope(channel, message.type if channel else None, sender)


@cache
def body_shape() -> Shape:
    """For REST, whose bodies have no models: ids, and what a message of blocks is judged by."""
    ids = dict.fromkeys(("id", "sessionId", "documentId", "messageId", "noteId"), _ID)
    free = dict.fromkeys(("body", "token", "password", "path", "name", "title", "text"), FREE)
    body = Shape(ids | free | _blocks() | {"projectId": _NAME, "expiresAtTimestamp": _NUMBER})
    body.fields["data"] = body
    return body


@cache
def webhook_shape() -> Shape:
    """Its blocks may stand anywhere."""
    body = Shape({"blocks": _blocks()["blocks"]})
    body.others = body
    return body


CLIENT_CONTEXT = Shape(
    dict.fromkeys(("shell", "cwd", "sandboxEnabled", "timezone"), FREE)
    | {"os": Shape(words=("linux", "macos", "windows"))}
    | {"arch": Shape(words=("amd64", "x86_64", "aarch64", "arm64"))}
)


def scrub_json(value: Any, shape: Shape, aliases: Aliases) -> Any:
    if isinstance(value, str):
        if shape.words:  # It names a process, a tool or the like.
            aliases.note(value)
        listed = value in shape.words or (shape.words and near_miss(value, shape.words, ()))
        return value if listed else shape.strings(aliases, value)
    if isinstance(value, list):
        return [scrub_json(item, shape, aliases) for item in value]
    if isinstance(value, dict):
        members = {}
        for key, item in value.items():
            meant = key if key in shape.fields else near_miss(key, shape.fields, ())
            inner = shape.fields[meant] if meant else shape.others or FREE
            members[key if meant else aliases.text(key)] = scrub_json(item, inner, aliases)
        return members
    if value is None or isinstance(value, bool) or shape.numbers:
        return value
    return aliases.number(value)
