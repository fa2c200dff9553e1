"""The events that every source yields. docs/recording-format.md gives their form on disk.

`at` is Unix milliseconds. All but the markers at the end of this file are numbered from 1.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeVar

from vance_inspect.protocol.catalog import Side

Headers = list[tuple[str, str]]
Action = Literal["injected", "edited", "dropped", "withheld"]

LOST = 1006
"""The code of a connection that ended without a close frame."""
OWN_ERROR = "vance-inspect "
"""An `Http.error` that begins so says what the proxy would not do for its client."""
ENDED = "vance_ended"
"""The key of a TCP flow's metadata under which the addon notes who ended it, and when."""
MAX_MESSAGE_BYTES = 64 << 20
"""A larger message passes uninspected, and is recorded by its size alone."""
MAX_BODY_BYTES = 4 << 20
"""A larger HTTP body is not recorded."""
MAX_REFUSAL_BYTES = 64 << 10
"""Of the body with which an upgrade is refused, no more is recorded."""


@dataclass(slots=True)
class Handshake:
    kind: ClassVar[str] = "handshake"
    at: float
    connection: int
    url: str
    request_headers: Headers = field(default_factory=list)
    response_headers: Headers = field(default_factory=list)
    status: int | None = None
    client: str | None = None
    body: str | None = None
    error: str | None = None
    partial: bool = False
    signature_valid: bool | None = None
    """The verdict of `--jwt-key`, reached before the signature was redacted."""
    deadlines: dict[str, float] | None = None
    """Those that `--deadline` changed, in seconds. They apply whenever it is inspected again."""
    fault: str | None = None
    """Here and below: the planted faults that struck it, such as `fail 503` or `edit, cut`."""


@dataclass(slots=True)
class Frame:
    """A whole WebSocket message: `text`, or `base64` with `opcode`, or only `size`."""

    kind: ClassVar[str] = "frame"
    at: float
    connection: int
    sender: Side
    text: str | None = None
    base64: str | None = None
    opcode: int | None = None
    size: int | None = None
    held_ms: float | None = None
    action: Action | None = None
    original: str | None = None
    fault: str | None = None
    deliberate: bool = False
    """The client sent it to test the Brain: the client is not blamed for what is wrong with it."""

    @property
    def byte_count(self) -> int:
        if self.text is not None:
            return len(self.text) if self.text.isascii() else len(self.text.encode())
        if self.base64 is not None:
            return len(self.base64.rstrip("=")) * 3 // 4
        return self.size or 0


@dataclass(slots=True)
class Framing:
    kind: ClassVar[str] = "framing"
    at: float
    connection: int
    sender: Side
    error: str


@dataclass(slots=True)
class Control:
    kind: ClassVar[str] = "control"
    at: float
    connection: int
    sender: Side
    op: Literal["ping", "pong"]


@dataclass(slots=True)
class Close:
    kind: ClassVar[str] = "close"
    at: float
    connection: int
    sender: Side
    code: int
    reason: str = ""
    action: Literal["injected"] | None = None
    fault: str | None = None


@dataclass(slots=True)
class Http:
    kind: ClassVar[str] = "http"
    connection: ClassVar[None] = None
    at: float
    method: str
    url: str
    status: int | None = None
    duration_ms: float = 0
    request_headers: Headers = field(default_factory=list)
    response_headers: Headers = field(default_factory=list)
    request_body: str | None = None
    response_body: str | None = None
    error: str | None = None
    keep_bodies: bool = False
    """The user named its route with `--keep-body`."""
    webhook: bool = False
    """The user named its path with `--webhook`."""
    fault: str | None = None


@dataclass(slots=True)
class Comment:
    kind: ClassVar[str] = "comment"
    connection: ClassVar[None] = None
    at: float
    text: str
    event: int | None = None


@dataclass(slots=True)
class Tick:
    """The recorder was still running at this time."""

    kind: ClassVar[str] = "tick"
    connection: ClassVar[None] = None
    at: float


@dataclass(slots=True)
class Gap:
    """Events of this connection were left out here."""

    kind: ClassVar[str] = "gap"
    connection: int
    at: float = 0
    hides: list[str] | None = None
    """What those events were about; None if that is not known."""
    silent: list[int] | None = None
    """The requests, by event number, of whose process no sign of life was left out here."""


@dataclass(slots=True)
class Hold:
    """The proxy began, or ceased, to hold frames of this connection at the user's wish."""

    kind: ClassVar[str] = "hold"
    at: float
    connection: int
    holding: bool


@dataclass(slots=True)
class FaultStart:
    """A planted fault began to keep an event waiting. That event is recorded when its wait ends."""

    kind: ClassVar[str] = "fault"
    at: float
    fault: str
    subject: str
    """What waits: `handshake`, `login`, `http`, a type from the catalog, or else `frame`."""
    connection: int | None = None
    """Only of a frame."""
    sender: Side = "client"


@dataclass(slots=True)
class Damage:
    """A line of the file could not be read."""

    kind: ClassVar[str] = "damage"
    connection: ClassVar[None] = None
    line: int
    reason: str
    at: float = 0


Numbered = Handshake | Frame | Framing | Control | Close | Http | Comment
Marker = Tick | Gap | Hold | FaultStart | Damage
Event = Numbered | Marker
HttpEvent = TypeVar("HttpEvent", Handshake, Http)


def faults_of(event: Event) -> set[str]:
    """The planted faults that struck it, each by its first word."""
    label: str | None = getattr(event, "fault", None)
    return {part.partition(" ")[0] for part in label.split(", ")} if label else set()


def outcome_is_planted(event: Handshake | Http) -> bool:
    """Whether its status, or its lack of one, comes from a fault and not from the Brain."""
    return bool(faults_of(event) - {"hold", "delay", "freeze", "edit"})
