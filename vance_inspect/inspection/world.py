"""What the Inspector knows across connections. All of it is bounded."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from vance_inspect.inspection.deadlines import Deadlines
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.ledger import Ledger

if TYPE_CHECKING:
    from vance_inspect.inspection.connection import Connection, Step

WINDOW = 10_000
"""How many ids, open requests, tool calls or transfers of a connection are remembered."""
SHARED_WINDOW = 1000
"""How many sessions and reconnect loops are remembered."""

K = TypeVar("K")
V = TypeVar("V")


class Window(OrderedDict[K, V]):
    """A mapping that forgets its oldest key when it outgrows `size`."""

    def __init__(self, size: int = WINDOW) -> None:
        super().__init__()
        self._size = size

    def put(self, key: K, value: V) -> V:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)
        return value


@dataclass(slots=True)
class Session:
    profile: str | None = None
    """The profile that it was created with."""
    tools: set[str] = field(default_factory=set)
    holders: dict[str, "Connection"] = field(default_factory=dict)
    """By user, the open connection that bound it last."""
    logout: int | None = None
    last_pause: int = 0
    last_gap: int = 0
    calls: "Window[str, Step]" = field(default_factory=lambda: Window(20))
    """Its latest open tool calls, whose results may come on a later connection."""
    last_takeover: tuple[int, float] | None = None
    """The number and time of the latest request to take it over."""


@dataclass(slots=True)
class Loop:
    attempts: list[tuple[int, float]] = field(default_factory=list)
    finding: Finding | None = None


class World:
    def __init__(self) -> None:
        self.ledger = Ledger()
        self.deadlines = Deadlines()
        self.loops: Window[tuple[str | None, ...], Loop] = Window(SHARED_WINDOW)
        self._sessions: Window[str, Session] = Window(SHARED_WINDOW)

    def gap(self, session_id: str | None, after: int) -> None:
        """The missing events may have ended a loop, refused a logout or paused the session."""
        self.loops.clear()
        session = self.session(session_id)
        session.logout, session.last_gap = None, after

    def session(self, session_id: str | None) -> Session:
        """What is known of a session; for None, a blank that is not kept."""
        if session_id is None:
            return Session()
        if session_id not in self._sessions:
            return self._sessions.put(session_id, Session())
        self._sessions.move_to_end(session_id)
        return self._sessions[session_id]
