"""What a filter can ask of an entry."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, get_args

from vance_inspect.inspection.describe import label
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import LEVELS
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.protocol.blocks import BLOCKS
from vance_inspect.protocol.catalog import CATALOG, Side, per_catalog
from vance_inspect.protocol.envelope import RESERVED_CHANNELS
from vance_inspect.protocol.fields import data_models, fields_of, with_nested
from vance_inspect.recording.events import Frame, Numbered


@dataclass(frozen=True, slots=True)
class Field:
    values: Callable[[Entry], Iterable[Any]]
    units: dict[str, int] | None = None
    """For a number: the suffixes that its value may have."""
    choices: Collection[str] = ()
    closed: bool = True
    """The traffic can hold nothing but the choices."""


@dataclass(frozen=True)
class _FromCatalog(Collection[str]):
    """Choices that depend on the active catalog."""

    names: Callable[[], list[str]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def __contains__(self, name: object) -> bool:
        return name in self.names()

    def __len__(self) -> int:
        return len(self.names())


def _attribute(name: str) -> Callable[[Entry], Iterable[Any]]:
    return lambda entry: (getattr(entry.event, name, None),)


def _size(entry: Entry) -> Iterable[int]:
    return (entry.event.byte_count,) if isinstance(entry.event, Frame) else ()


def _latency(entry: Entry) -> Iterable[float | None]:
    return (getattr(entry.event, "duration_ms", None) or entry.latency_ms,)


_KINDS = [kind.kind for kind in get_args(Numbered)]
_TYPES = _FromCatalog(lambda: sorted({*_KINDS, "binary"}.union(*CATALOG.values())))
_CHANNELS = _FromCatalog(lambda: list(dict.fromkeys([*CATALOG, *RESERVED_CHANNELS])))
_PLAIN = {"": 1}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: 1 << shift
    for prefix, shift in (("k", 10), ("m", 20), ("g", 30))
    for suffix in ("", "b", "ib")
}

FIELDS: dict[str, Field] = {
    "type": Field(
        lambda entry: (entry.type or entry.event.kind, label(entry)), choices=_TYPES, closed=False
    ),
    "from": Field(_attribute("sender"), choices=get_args(Side)),
    "channel": Field(lambda entry: (entry.channel,), choices=_CHANNELS),
    "connection": Field(_attribute("connection"), _PLAIN),
    "session": Field(lambda entry: (entry.session,)),
    "rule": Field(lambda entry: (found.rule for found in entry.findings), choices=RULES),
    "level": Field(lambda entry: (found.level for found in entry.findings), choices=LEVELS),
    "blame": Field(lambda entry: (found.blame for found in entry.findings), choices=get_args(Side)),
    "latency": Field(_latency, {"": 1, "ms": 1, "s": 1000, "min": 60_000}),
    "size": Field(_size, _BYTES),
    "kind": Field(_attribute("kind"), choices=_KINDS),
    "event": Field(lambda entry: (entry.number,), _PLAIN),
    "group": Field(lambda entry: (entry.group,), _PLAIN),
    "id": Field(lambda entry: (entry.message.id,)),
    "replyTo": Field(lambda entry: (entry.message.reply_to,)),
    "sessionId": Field(lambda entry: (entry.message.session_id,)),
    "status": Field(_attribute("status"), _PLAIN),
    "code": Field(_attribute("code"), _PLAIN),
    "method": Field(_attribute("method")),
    "url": Field(_attribute("url")),
}

STATES: dict[str, Callable[[Entry], bool]] = {
    "unanswered": lambda entry: entry.unanswered,
    "request": lambda entry: entry.awaits,
    "reply": lambda entry: entry.request is not None or entry.message.reply_to is not None,
    "keepalive": lambda entry: entry.is_keep_alive,
    "chunk": lambda entry: "streams" in entry.traits,
    "flagged": lambda entry: bool(entry.findings),
    "held": lambda entry: bool(getattr(entry.event, "held_ms", None)),
    "altered": lambda entry: bool(entry.action or entry.fault),
    "fault": lambda entry: entry.fault is not None,
    "injected": lambda entry: entry.action == "injected",
    "edited": lambda entry: entry.action == "edited",
    "dropped": lambda entry: entry.action == "dropped",
    "withheld": lambda entry: entry.action == "withheld",
}


def json_field(root: str, path: list[str]) -> Field:
    """A place under `data` or `payload`."""

    def values(entry: Entry) -> Iterator[Any]:
        if entry.message.payload:
            yield from _descend(getattr(entry.message, root), path)

    return Field(values)


def _descend(value: Any, path: list[str]) -> Iterator[Any]:
    """An array stands for each of its items, unless the path picks one by index."""
    if isinstance(value, list):
        if path and path[0].isdecimal():
            index = int(path[0])
            value, path = value[index : index + 1], path[1:]
        elif path and path[0] == "*":
            path = path[1:]
        for item in value:
            yield from _descend(item, path)
    elif not path:
        yield value
    elif isinstance(value, dict):
        for key in value if path[0] == "*" else value.keys() & path[:1]:
            yield from _descend(value[key], path[1:])


@per_catalog
def data_fields() -> frozenset[str]:
    """Every name that the catalog has directly under `data`."""
    return frozenset({"blocks", *(name for model in data_models() for name in fields_of(model))})


@per_catalog
def all_fields() -> frozenset[str]:
    """Those, and the names at any depth below them."""
    return data_fields().union(*map(fields_of, with_nested([*data_models(), *BLOCKS.values()])))
