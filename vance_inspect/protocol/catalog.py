"""The catalog in use: the built-in message types, and those of any catalog files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

from vance_inspect.protocol.built_in import ANNOUNCED as ANNOUNCED
from vance_inspect.protocol.built_in import ROWS
from vance_inspect.protocol.message_type import OTHER as OTHER
from vance_inspect.protocol.message_type import MessageType as MessageType
from vance_inspect.protocol.message_type import Model as Model
from vance_inspect.protocol.message_type import Needs as Needs
from vance_inspect.protocol.message_type import Side as Side
from vance_inspect.protocol.traits import Trait

_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclass(frozen=True, eq=False, slots=True)
class Catalog:
    channels: Mapping[str, Mapping[str, MessageType]]
    """By channel, then by type: the same name means different things on different channels."""
    files: tuple[tuple[str, str], ...] = ()
    """The name and text of each file laid over the built-in catalog, for a child process."""


BUILT_IN = Catalog({channel: {row.name: row for row in rows} for channel, rows in ROWS.items()})

_installed = BUILT_IN
_in_context: ContextVar[Catalog] = ContextVar("catalog")


def active() -> Catalog:
    """The catalog by which frames are read here and now."""
    return _in_context.get(_installed)


def install(catalog: Catalog) -> None:
    """Make a catalog the active one for the whole process."""
    global _installed
    _installed = catalog


@contextmanager
def using(catalog: Catalog) -> Iterator[None]:
    """Make a catalog the active one for this thread or task, and for the tasks that it starts."""
    token = _in_context.set(catalog)
    try:
        yield
    finally:
        _in_context.reset(token)


def per_catalog(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Like `functools.cache`, for a function whose result depends on the active catalog."""
    cached = lru_cache(1024)(lambda _, *args, **kwargs: function(*args, **kwargs))
    return wraps(function)(lambda *args, **kwargs: cached(active(), *args, **kwargs))


class _ActiveChannels(Mapping[str, Mapping[str, MessageType]]):
    def __getitem__(self, channel: str) -> Mapping[str, MessageType]:
        return active().channels[channel]

    def __iter__(self) -> Iterator[str]:
        return iter(active().channels)

    def __len__(self) -> int:
        return len(active().channels)


CATALOG = _ActiveChannels()
"""The channels of the active catalog. Keep nothing derived from it, except `per_catalog`."""


def lookup(channel: str | None, name: str | None) -> MessageType | None:
    rows = active().channels.get(channel or "")
    return rows.get(name or "") if rows else None


def traits_of(channel: str | None, name: str | None) -> frozenset[Trait]:
    row = lookup(channel, name)
    return row.traits if row else frozenset()


def types_with(trait: Trait) -> list[str]:
    return [row.name for rows in CATALOG.values() for row in rows.values() if trait in row.traits]


def row_of(channel: str | None, name: str | None, sender: Side, reply: bool) -> MessageType | None:
    """The row of a type that `sender` may send. The Brain may acknowledge any under its name."""
    row = lookup(channel, name)
    if row is None or sender in row.senders:
        return row
    return row if row.reply == name or (reply and sender == "brain") else None
