"""What may stay of a JSON value, place by place. Most of it follows from the payload models."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, get_args, get_origin

from vance_inspect.protocol.blocks import BLOCKS, CARRIERS, Button
from vance_inspect.protocol.catalog import ANNOUNCED, CATALOG, Side, lookup
from vance_inspect.protocol.envelope import CHANNELS, RESERVED_CHANNELS, Message
from vance_inspect.protocol.payloads.base import Payload
from vance_inspect.protocol.payloads.enums import Criticality
from vance_inspect.protocol.problems import fields_of, near_miss
from vance_inspect.recording.scrubbing.aliases import Aliases


@dataclass(eq=False, slots=True)
class Shape:
    """The items of a list have the list's shape."""

    fields: dict[str, "Shape"] = field(default_factory=dict)
    """The keys that stay, also when slightly misspelt."""
    others: "Shape | None" = None
    """For the value of any other key; free content if None."""
    words: frozenset[str] = frozenset()
    """The strings that stay, also when slightly misspelt."""
    strings: Callable[[Aliases, str], str] = Aliases.text
    """What becomes of any other string."""
    numbers: bool = False
    """Numbers stay."""


def _words(*words: str | Iterable[str]) -> Shape:
    lists = (each.split() if isinstance(each, str) else each for each in words)
    return Shape(words=frozenset(word for each in lists for word in each))


def _figure(aliases: Aliases, value: str) -> str:
    """A number sent as a string is a mistake that should stay one that the Brain can read."""
    return (
        value if len(value) <= 13 and value.isascii() and value.isdigit() else aliases.text(value)
    )


FREE = Shape()
_ID = Shape(strings=Aliases.id, numbers=True)
_NAME = Shape(strings=Aliases.name)
_NUMBER = Shape(strings=_figure, numbers=True)
_TIME = Shape(strings=Aliases.instant, numbers=True)
_LINK = Shape(strings=Aliases.link)
_VERSION = Shape(strings=Aliases.version)
_PROFILE = Shape(strings=Aliases.profile)
_PROCESS = _words("chat")
_ENGINE = _words("arthur ford")
_TOOL = _words(
    "chat client_echo client_javascript",
    (f"client_exec_{verb}" for verb in ("kill", "run", "stat", "status", "tail")),
    (f"client_file_{verb}" for verb in ("count", "delete", "edit", "find", "grep", "head_tail")),
    (f"client_file_{verb}" for verb in ("list", "read", "write")),
)

_SCHEMA = Shape(words=_words("object array string integer number boolean null").words)
_SCHEMA.others = _SCHEMA
_SCHEMA.fields = dict.fromkeys(
    ("type", "properties", "required", "items", "description", "enum", "additionalProperties"),
    _SCHEMA,
)

_BY_NAME: dict[str, Shape] = {
    **dict.fromkeys(("processName", "chatProcessName", "steeredProcessName"), _PROCESS),
    **dict.fromkeys(("sourceProcessName", "targetProcessName"), _PROCESS),
    **dict.fromkeys(("stoppedProcessNames", "pausedProcessNames"), _PROCESS),
    **dict.fromkeys(("engine", "chatEngine", "thinkEngine", "recipe", "chatRecipe"), _ENGINE),
    **dict.fromkeys(("version", "thinkEngineVersion"), _VERSION),
    **dict.fromkeys(("profile", "allowedProfiles"), _PROFILE),
    "name": _TOOL,
    "command": _words("echo"),
    "reason": _words("session_bound_elsewhere"),
    "status": _words("RUNNING COMPLETED FAILED KILLED"),
    "kind": _words("STARTED TICK ENDED"),
    "stream": _words("stdout stderr"),
    "hashCheck": _words("ok mismatch"),
    "bytes": Shape(strings=Aliases.base64),
    "prefix": Shape(strings=Aliases.path),
    "mtime": _TIME,
    "paramsSchema": _SCHEMA,
    "byCriticality": Shape(dict.fromkeys(get_args(Criticality), _NUMBER)),
}
_NAMED_BY_PEOPLE = ("userid", "tenantid", "projectid", "groupid")


def _leaves(annotation: Any) -> Iterator[Any]:
    """The types and literal values that an annotation is made of."""
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif arguments := get_args(annotation):
        for argument in arguments:
            yield from _leaves(argument)
    else:
        yield annotation


def _of_field(name: str, annotation: Any) -> Shape:
    leaves = list(_leaves(annotation))
    if words := [leaf for leaf in leaves if isinstance(leaf, str)]:
        return _words(words)
    if name in _BY_NAME:
        return _BY_NAME[name]
    if int in leaves or float in leaves:
        return _TIME if str in leaves else _NUMBER
    if name.lower().endswith(_NAMED_BY_PEOPLE):
        return _NAME
    return _ID if name == "id" or name.endswith("Id") else FREE


_MODELS: dict[type[Payload], Shape] = {}


def _of_model(model: type[Payload]) -> Shape:
    if model not in _MODELS:
        shape = _MODELS[model] = Shape()  # Before its fields, as a plan's nodes hold nodes.
        nested = fields_of(model)
        for attribute, info in model.model_fields.items():
            name = info.alias or attribute
            inner = nested[name][1]
            shape.fields[name] = _of_model(inner) if inner else _of_field(name, info.annotation)
    return _MODELS[model]


@cache
def _blocks() -> dict[str, Shape]:
    """One shape serves every block, card and button, since a wrong one may be any of them."""
    block = Shape(dict(_of_model(Button).fields))
    for model in BLOCKS.values():
        block.fields |= _of_model(model).fields
    block.fields |= {"type": _words(BLOCKS), "url": _LINK, "image_url": _LINK}
    block.fields |= {"cards": block, "buttons": block}
    holder = Shape({"blocks": block})
    return {"blocks": block, "message": holder, "meta": holder}


@cache
def _envelope(channel: str | None, name: str | None, sender: Side) -> Shape:
    """It has the inner frame's fields too, for one that comes without its envelope."""
    row = lookup(channel, name)
    model = row and (row.model_from(sender) or row.model)
    data = _of_model(model) if model else FREE
    if name in CARRIERS:
        data = replace(data, fields=data.fields | _blocks())
    types = _words(ANNOUNCED, *CATALOG.values())
    inner = Shape({"id": _ID, "replyTo": _ID, "type": types, "data": data})
    channels = _words(CHANNELS, RESERVED_CHANNELS)
    return Shape(inner.fields | {"channel": channels, "sessionId": _ID, "payload": inner})


def frame_shape(message: Message, sender: Side) -> Shape:
    homes = (channel for channel in (message.channel, *CHANNELS) if lookup(channel, message.type))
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


CLIENT_CONTEXT = Shape(
    dict.fromkeys(("shell", "cwd", "sandboxEnabled", "timezone"), FREE)
    | {"os": _words("linux macos windows"), "arch": _words("amd64 x86_64 aarch64 arm64")}
)


def scrub_json(value: Any, shape: Shape, aliases: Aliases) -> Any:
    if isinstance(value, str):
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
