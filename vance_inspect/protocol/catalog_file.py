"""Catalog files: JSON that adds message types or overrides built-in ones. See docs/catalog.md."""

import json
import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, get_args

from pydantic import Field

from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import (
    BUILT_IN,
    Catalog,
    MessageType,
    Model,
    Needs,
    Side,
    active,
)
from vance_inspect.protocol.payloads.base import Filled, FreeMap, Payload
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.schema.keywords import Schema, check
from vance_inspect.protocol.schema.reader import SchemaReader
from vance_inspect.protocol.schema.writer import SchemaWriter
from vance_inspect.protocol.text import clip, encoding_of, quote, visible
from vance_inspect.protocol.traits import Trait

MAX_BYTES = 16 << 20
MAX_TYPES = 2000
VARIABLE = "VANCE_INSPECT_CATALOG"

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Direction = Literal["client-to-brain", "brain-to-client", "both"]
Channels = dict[str, dict[str, MessageType]]

_SENDERS: dict[Direction, tuple[Side, ...]] = {
    "client-to-brain": ("client",),
    "brain-to-client": ("brain",),
    "both": ("client", "brain"),
}
_DIRECTIONS = {senders: direction for direction, senders in _SENDERS.items()}


class _File(Payload):
    types: list[Any]
    definitions: FreeMap | None = Field(None, alias="$defs")
    inherit: bool = False
    source: str | None = None
    description: str | None = None


class _TypeEntry(Payload):
    type: Filled
    channel: Filled = "session"
    direction: Direction = "both"
    needs: Needs = "any"
    reply: Filled | None = None
    traits: list[str] | None = None
    payload: FreeMap | None = None
    reply_payload: FreeMap | None = None
    description: str | None = None


def load_catalog(paths: Paths | None = None) -> Catalog:
    """The built-in catalog with these files laid over it in order. Raises InspectError.

    Without `paths`: the active catalog if it has files, or else the files in the environment.
    """
    if paths is None:
        if active().files:
            return active()
        try:
            return load_catalog(filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)))
        except InspectError as error:
            raise InspectError(f"{VARIABLE}: {error}") from None
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = (os.fspath(path) for path in several)
    return parse_catalog((visible(name), _read(name)) for name in names)


def parse_catalog(files: Iterable[Iterable[str]]) -> Catalog:
    """Load a catalog from the name and text of each file, as in `Catalog.files`."""
    return _load(tuple((name, text) for name, text in files))


def dump_catalog(catalog: Catalog) -> dict[str, Any]:
    """A catalog in the form of a file."""
    writer = SchemaWriter()

    def schema(model: Model) -> Schema | None:
        return writer.reference(model) if model else None

    types = [
        {
            "type": row.name,
            "channel": channel,
            **({"description": row.description} if row.description else {}),
            "direction": _DIRECTIONS[row.senders],
            "needs": row.needs,
            "reply": row.reply,
            "traits": sorted(row.traits),
            "payload": schema(row.model),
            "replyPayload": schema(row.reply_model),
        }
        for channel, rows in catalog.channels.items()
        for row in rows.values()
    ]
    return {"types": types, "$defs": writer.definitions}


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InspectError(visible(f"cannot read the catalog {path}: {cause(error)}")) from None
    if len(content) > MAX_BYTES:
        raise InspectError(visible(f"catalog {path}: it is over {MAX_BYTES >> 20} MiB"))
    try:
        return content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InspectError(visible(f"catalog {path}: line {line} is not UTF-8")) from None


@lru_cache(maxsize=16)
def _load(files: tuple[tuple[str, str], ...]) -> Catalog:
    channels = {channel: dict(rows) for channel, rows in BUILT_IN.channels.items()}
    for path, text in files:
        try:
            _apply(_parse(text), path, channels)
        except InspectError as error:
            raise InspectError(visible(f"catalog {path}: {error}")) from None
    return Catalog(channels, files) if files else BUILT_IN


def _parse(text: str) -> dict[str, Any]:
    try:
        json.loads(text, object_pairs_hook=_refuse_repeats)
        document = jsontext.loads(text)
    except RecursionError:
        raise InspectError(f"it is {jsontext.TooDeepError()}") from None
    except jsontext.TooDeepError as error:
        raise InspectError(f"it is {error}") from None
    except ValueError as error:
        raise InspectError(f"it is not JSON: {error}") from None
    if type(document) is not dict:
        raise InspectError(f'it holds {quote(document)}; expected {{"types": […]}}')
    check(_File, document, "")
    if len(document["types"]) > MAX_TYPES:
        raise InspectError(f"it has over {MAX_TYPES:,} types, the limit")
    return document


def _refuse_repeats(members: list[tuple[str, Any]]) -> None:
    """A parser would silently keep the last value of a repeated key."""
    seen: set[str] = set()
    for (before, _), (key, _) in zip(members[:1] + members, members, strict=False):
        if key in seen:
            raise InspectError(f"{quote(key)} occurs twice in one object, after {quote(before)}")
        seen.add(key)


def _apply(document: dict[str, Any], path: str, channels: Channels) -> None:
    reader = SchemaReader(document)
    places: dict[tuple[str, str], str] = {}
    with_payload: set[tuple[str, str]] = set()
    for index, entry in enumerate(document["types"]):
        name = entry.get("type") if type(entry) is dict else None
        place = f"types[{index}]" + (f"({clip(name)})" if name and type(name) is str else "")
        check(_TypeEntry, entry, place)
        channel = entry.get("channel", "session")
        for key in ("type", "channel", "reply"):
            if (value := entry.get(key)) and (" " in value or not value.isprintable()):
                raise InspectError(f"{place}.{key} has a space or a control character in it")
        if (first := places.setdefault((channel, entry["type"]), place)) != place:
            raise InspectError(f"{place} repeats {first}")
        _refuse_other_case(f"{place}.channel", channel, channels)
        _refuse_other_case(f"{place}.type", entry["type"], channels.get(channel, ()))
        # The Brain reports an error on the channel of the frame that caused it.
        rows = channels.setdefault(channel, {"error": BUILT_IN.channels["session"]["error"]})
        rows[entry["type"]] = replace(
            _row(entry, rows.get(entry["type"]), reader, place), file=path
        )
        if "payload" in entry:
            with_payload.add((channel, entry["type"]))
    # A reply of another type is read by that type's row.
    for entry, (channel, name) in zip(document["types"], places, strict=True):
        rows = channels[channel]
        if not (reply := rows[name].reply) or reply == name:
            continue
        row = rows.get(reply, MessageType(reply, ("brain",), None))
        described = entry.get("replyPayload") and (channel, reply) not in with_payload
        if reply not in rows or (described and row.reply is None):
            row = rows[reply] = replace(row, model=rows[name].reply_model, file=path)
        rows[name] = replace(rows[name], reply_model=row.model_from("brain"))


def _refuse_other_case(place: str, name: str, known: Collection[str]) -> None:
    """A name in another letter case would add a type, where an override was meant."""
    for twin in () if name in known else known:
        if twin.lower() == name.lower():
            raise InspectError(f"{place} is {quote(name)}, but case counts. Did you mean {twin}?")


def _row(
    entry: dict[str, Any], old: MessageType | None, reader: SchemaReader, place: str
) -> MessageType:
    """What the entry leaves out stays as in `old`."""
    name = entry["type"]
    reply = entry.get("reply", (old and old.reply) or (name if entry.get("replyPayload") else None))
    row = old or MessageType(name, ("client",) if reply else _SENDERS["both"], None)
    senders = _SENDERS[entry["direction"]] if "direction" in entry else row.senders
    if reply and "client" not in senders:
        raise InspectError(f'{place} has a reply, but only a client asks: give it "reply": null')
    traits = row.traits if entry.get("traits") is None else frozenset(entry["traits"])
    for trait in sorted(traits - set(get_args(Trait))):
        hint = did_you_mean(trait, get_args(Trait))
        raise InspectError(f"{place}.traits has {quote(trait)}, which is no trait.{hint}")

    def model(key: str, overridden: Model) -> Model:
        if entry.get(key) is None:
            return None if key in entry else overridden
        title = "".join(part[:1].upper() + part[1:] for part in [*name.split("-"), key])
        return reader.model(entry[key], f"{place}.{key}", title, overridden)

    return replace(
        row,
        senders=senders,
        needs=entry.get("needs", row.needs),
        reply=reply,
        traits=traits,
        description=entry.get("description", row.description),
        model=model("payload", row.model),
        reply_model=model("replyPayload", row.reply_model),
    )
