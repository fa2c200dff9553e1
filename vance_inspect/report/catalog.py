"""The catalog's message types, listed and explained."""

import json
from collections.abc import Iterator

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import Catalog, MessageType, Model, Side, lookup
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.schema.keywords import FREE_TEXT, LIMITS, Schema, as_list
from vance_inspect.protocol.schema.writer import SchemaWriter
from vance_inspect.protocol.templates import template
from vance_inspect.protocol.text import quote, visible
from vance_inspect.report.paint import Paint

_ARROWS: dict[tuple[Side, ...], str] = {("client",): "client → Brain", ("brain",): "Brain → client"}
_NEEDS = {"any": "", "bound": "needs a session", "unbound": "needs no session bound"}


def select(catalog: Catalog, name: str) -> Catalog:
    """The types called TYPE on any channel, or CHANNEL/TYPE. Raises InspectError if none is."""
    names = [
        (label, channel, row)
        for channel, rows in catalog.channels.items()
        for row in rows.values()
        for label in (row.name, f"{channel}/{row.name}")
    ]
    found = [each for each in names if each[0] == name]
    found = found or [each for each in names if each[0].lower() == name.lower()]
    if not found:
        hint = did_you_mean(name, [label for label, _, _ in names]) or " `catalog` lists them."
        raise InspectError(f"there is no message type {quote(name)}.{hint}")
    return Catalog({channel: {row.name: row} for _, channel, row in found})


def listing(catalog: Catalog, paint: Paint) -> Iterator[str]:
    width = min(max(len(name) for rows in catalog.channels.values() for name in rows), 40)
    for channel, rows in catalog.channels.items():
        yield paint("strong", channel)
        for name, row in sorted(rows.items()):
            origin = paint("faint", f"  ({row.file})") if row.file else ""
            line = f"  {name:<{width}}  {_arrow(row):<14}  {', '.join(_facts(row))}"
            yield line.rstrip() + origin


def details(catalog: Catalog, paint: Paint, now: float) -> Iterator[str]:
    rows = [(name, row) for name, rows in catalog.channels.items() for row in rows.values()]
    for number, (channel, row) in enumerate(rows):
        if number:
            yield ""
        yield f"{paint('strong', row.name)} on {channel}: " + ", ".join([_arrow(row), *_facts(row)])
        if row.description:
            yield f"  {visible(row.description)}"
        if row.traits:
            yield f"  Traits: {', '.join(sorted(row.traits))}"
        if row.file:
            yield f"  From {row.file}"
        yield from _payload("Fields", channel, row, row.senders[0], paint, now)
        if reply := lookup(channel, row.reply):
            yield from _payload("Fields of the reply", channel, reply, "brain", paint, now)


def _arrow(row: MessageType) -> str:
    return _ARROWS.get(row.senders, "both ways")


def _facts(row: MessageType) -> list[str]:
    reply = "gets a reply" if row.reply == row.name else f"answered by {row.reply}"
    return [fact for fact in (row.reply and reply, _NEEDS[row.needs]) if fact]


def _payload(
    heading: str, channel: str, row: MessageType, sender: Side, paint: Paint, now: float
) -> Iterator[str]:
    yield f"\n{paint('strong', heading)}"
    yield from _table(row.model_from(sender))
    frame = template(row, sender, now)
    frame = frame if channel == "session" else {"channel": channel} | frame
    yield f"  {paint('faint', 'Example:')} {visible(json.dumps(frame, ensure_ascii=False))}"


def _table(model: Model) -> Iterator[str]:
    writer = SchemaWriter()
    rows = list(_fields(writer.reference(model), writer, "", {})) if model else []
    if not rows:
        yield "  None that are checked."
        return
    widths = [min(max(len(row[column]) for row in rows), 44) for column in range(3)]
    for *cells, remarks in rows:
        padded = (cell.ljust(width) for cell, width in zip(cells, widths, strict=True) if width)
        yield visible(f"  {'  '.join(padded)}  {remarks}".rstrip())


def _fields(
    schema: Schema, writer: SchemaWriter, path: str, shown: dict[str, str]
) -> Iterator[tuple[str, str, str, str]]:
    """Each field's path, type, "required" and remarks. An object's own fields are listed once."""
    shown[schema["$ref"]] = path.removesuffix(".") or "data"
    schema = writer.resolved(schema)
    for name, field in schema["properties"].items():
        type_, item, steps = _unwrap(field)
        reference = item.get("$ref")
        remarks = _remarks(field | item)
        if reference in shown:
            remarks.append(f"like {shown[reference]}")
        required = "required" if name in schema.get("required", ()) else ""
        yield path + name, type_, required, "; ".join(remarks)
        if reference and reference not in shown:
            yield from _fields(item, writer, f"{path}{name}{steps}.", shown)


def _unwrap(schema: Schema) -> tuple[str, Schema, str]:
    """The type in words, the schema inside any arrays and maps, and the path that leads there."""
    for keyword, word, step in (("items", "array", "[]"), ("additionalProperties", "map", ".*")):
        if keyword in schema:
            type_, item, steps = _unwrap(schema[keyword])
            return f"{word} of {type_}", item, step + steps
    if "anyOf" in schema:
        return _unwrap(schema["anyOf"][0])
    types = ["object"] if "$ref" in schema else as_list(schema.get("type"))
    return " or ".join(types) or "any", schema, ""


def _remarks(schema: Schema) -> list[str]:
    kinds = [kind for kind in as_list(schema.get("x-kind")) if kind != FREE_TEXT]
    remarks = [
        " | ".join(str(value) for value in schema.get("enum", ()) if value is not None),
        ", ".join(dict.fromkeys([*kinds, *as_list(schema.get("format"))])),
        *(f"{keyword} {schema[keyword]}" for keyword in LIMITS if keyword in schema),
        schema.get("description"),
    ]
    return [remark for remark in remarks if remark]
