"""A session, its processes and their turns. They outlive any one connection."""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import SHARED_WINDOW, Window

if TYPE_CHECKING:
    from vance_inspect.conversation.connection import ConnectionState


@dataclass(slots=True, eq=False)
class Operation:
    """A tool's run as the Brain reports it, from TOOL_START to TOOL_END."""

    began: int
    began_at: float
    text: str
    invoke: int = 0
    """The frame that had a client run the tool; 0 for a tool that runs on the Brain."""
    result: tuple[int, int | None, float] | None = None
    """The number, connection and time of the client's result."""
    ended: int = 0
    failed: bool = False


@dataclass(slots=True, eq=False)
class Turn:
    first: int
    """Its steer, or the first frame of a turn that nobody asked for."""
    began_at: float
    asked_on: "ConnectionState | None" = None
    process: "Process | None" = None
    started: int = 0
    """The Brain's first frame of it. Until then it waits in the process's queue."""
    started_at: float = 0
    open_ended: bool = False
    """Nothing announced it, so its message is all that will end it."""
    first_chunk_ms: float | None = None
    chunks: int = 0
    dropped_chunks: int = 0
    """Those that a fault kept from the client."""
    stored: bool = False
    """Its message came, or may have come unseen."""
    paused: bool = False
    out_of_sight: bool = False
    """It has given no sign since a connection that showed it ended, or left the session."""
    end_unseen: bool = False
    """It is known to be over, and ended while out of sight."""
    ended: int = 0
    ended_at: float | None = None
    """None also where only the start of the next turn shows that it has ended."""
    operations: Window[str, Operation] = field(default_factory=lambda: Window(100))
    """Those still running, by id."""
    seen_on: deque[int | None] = field(default_factory=lambda: deque(maxlen=100))
    counted_on: "ConnectionState | None" = None
    """The one connection whose frames count. Other participants get copies."""


@dataclass(slots=True, eq=False)
class Process:
    name: str
    id: str | None = None
    parent_id: str | None = None
    running: Turn | None = None
    queued: Window[int, Turn] = field(default_factory=lambda: Window(SHARED_WINDOW))
    recent: deque[Turn] = field(default_factory=lambda: deque(maxlen=8))
    last_sign: int = 0
    """The latest frame by which it showed that it is at work."""
    last_sign_at: float = 0
    last_output: int = 0
    """Its latest chunk or message."""
    last_answered: int = 0
    """The latest steer that has its reply."""


@dataclass(slots=True, eq=False)
class Session:
    id: str | None
    """None for the placeholder of a connection whose session is absent or unknown."""
    profile: str | None = None
    """The profile that it was created with."""
    connections: list["ConnectionState"] = field(default_factory=list)
    """Those that are open and bound to it, in the order of their binds."""
    participants: int = 0
    """By the latest roster, which also counts those that are not in the recording."""
    last_client_frame: tuple[int, float] = (0, 0)
    """The number and time of the latest session frame from any participant."""
    last_takeover: tuple[int, float] | None = None
    """The number and time of the latest request to take it over."""
    last_gap: int = 0
    """Any kind of event may be missing before this number, on one of its connections."""
    tools: set[str] = field(default_factory=set)
    calls: Window[str, LinkedEvent] = field(default_factory=lambda: Window(20))
    """Its latest open tool calls, whose results may come on a later connection."""
    cancels: deque[LinkedEvent] = field(default_factory=lambda: deque(maxlen=5))
    processes: Window[str, Process] = field(default_factory=lambda: Window(SHARED_WINDOW))
    """By name."""
    names: Window[str, str] = field(default_factory=lambda: Window(SHARED_WINDOW))
    """The names of its processes, by id."""
    busy: Window[Process, None] = field(default_factory=lambda: Window(SHARED_WINDOW))
    """The processes with a turn that is running or queued; the latest to start one is last."""
    last_sign: int = 0
    """The latest frame of any of its processes."""
    last_sign_at: float = 0

    def process(self, name: str | None, id: str | None = None) -> Process:
        key = name or self.names.get(id or "") or id or ""
        process = self.processes.get(key) or self.processes.put(key, Process(key))
        if id and process.id != id:
            process.id = id
            self.names.put(id, key)
        return process


class RecentSessions:
    """The sessions that were in use most recently."""

    def __init__(self) -> None:
        self._by_id: Window[str, Session] = Window(SHARED_WINDOW)
        self.last_active: Session | None = None
        """The session of the latest turn frame. A daemon's tool calls name no session."""

    def __getitem__(self, id: str) -> Session:
        return self._by_id.ensure(id, lambda: Session(id))
