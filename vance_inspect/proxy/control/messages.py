"""The results that the control socket returns."""

from dataclasses import dataclass, field

from vance_inspect.protocol.catalog import Side
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.recording.events import MAX_MESSAGE_BYTES

MAX_MESSAGE = 8 * MAX_MESSAGE_BYTES
"""Room for the largest frame, escaped."""


@dataclass(frozen=True, slots=True)
class OpenConnection:
    number: int
    user: str | None
    profile: str | None
    session: str | None


@dataclass(frozen=True, slots=True)
class HeldFrame:
    """It is not in the journal until it is released or dropped."""

    id: int
    connection: int | None
    """None for an upgrade or a REST call."""
    sender: Side
    label: str
    summary: str
    since: float
    behind: int
    """How many frames wait behind it."""


@dataclass(frozen=True, slots=True)
class FaultWait:
    """What a delay, a freeze, an outage or the drop of a REST call keeps waiting."""

    connection: int | None
    subject: str
    fault: str
    since: float
    until: float | None
    """None for a dropped request, which waits until its client gives up."""
    behind: int = 0
    """How many frames wait with it."""


@dataclass(frozen=True, slots=True)
class ActiveFault:
    id: int
    fault: Fault
    hits: int
    warning: str | None
    """A likely mistake in it."""


@dataclass(frozen=True, slots=True)
class Status:
    recording: str | None
    journal_stopped: bool
    """The journal is full or failed, so nothing more will be shown."""
    connections: list[OpenConnection]
    held: list[HeldFrame]
    """The first hundred of each direction."""
    faults: list[ActiveFault]
    waits: list[FaultWait] = field(default_factory=list)
    """The longest waiting first; for each direction, only the frame at its head."""


@dataclass(frozen=True, slots=True)
class Injected:
    connection: int
    text: str
    """As it was sent."""
    event: int | None
    """None if a message under way has kept it waiting so far."""
    expects_reply: bool
    reply: str | None
    reply_event: int | None
    closed: bool
    """The connection ended before a reply came."""
