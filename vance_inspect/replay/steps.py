"""The parts of a transcript: steps, and the connections on which they happened."""

from dataclasses import dataclass, field
from typing import Literal

from vance_inspect.protocol.catalog import BINDS, CHUNKS, TRANSFERS
from vance_inspect.protocol.envelope import Message
from vance_inspect.protocol.handshake import Hello, read_hello
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Close, Frame, Handshake, Http

Role = Literal["handshake", "request", "notice", "reaction", "reply", "push", "close", "write"]
"""A `request` awaits a reply and a `notice` does not. A `reaction` is the client's part in a tool
call or transfer. A `write` is a REST call that changes something."""

INVOKE, RESULT = "client-tool-invoke", "client-tool-result"
EXECUTED = TRANSFERS | {INVOKE}
"""What makes a real foot run a command or touch a file."""
REPEATED = CHUNKS | {
    "process-progress",
    "process-counts",
    "session-roster",
    "todos-updated",
    "script-execution-log",
    "presence",
    "pointer",
}
"""Pushes whose number varies from run to run of the same work."""

_DETAIL = {INVOKE: "name", "chat-message-appended": "role", "error": "errorCode"}
_NOTHING = Message(None, {}, {})


@dataclass(eq=False, slots=True)
class Step:
    role: Role
    number: int
    """Of the event in its recording."""
    event: Handshake | Frame | Close | Http
    line: "Line"
    message: Message = field(default_factory=lambda: _NOTHING)
    position: int = 0
    """Within the transcript."""
    cause: "Step | None" = None
    """The client's step that brought this one about."""
    answer: "Step | None" = None
    """The reply to a request; the result of an invoke."""
    opener: "Step | None" = None
    """The Brain's frame that began this one's tool call or transfer."""

    @property
    def at(self) -> float:
        """When it began."""
        return self.event.at - (self.event.duration_ms if isinstance(self.event, Http) else 0)

    @property
    def type(self) -> str | None:
        return self.message.type

    @property
    def by_client(self) -> bool:
        return not isinstance(self.event, Frame | Close) or self.event.sender == "client"

    @property
    def unrecorded(self) -> bool:
        """A frame of which only the size is known."""
        event = self.event
        return isinstance(event, Frame) and event.text is None and event.base64 is None

    @property
    def failed(self) -> bool:
        return self.answer is not None and self.answer.type == "error"

    @property
    def binds(self) -> bool:
        return self.role == "request" and self.type in BINDS and not self.failed

    @property
    def within_request(self) -> bool:
        """It came between its cause and the reply to that, on the same connection."""
        answer = self.cause.answer if self.cause else None
        return answer is not None and answer.line is self.line and self.position < answer.position

    @property
    def repeats(self) -> bool:
        more_to_come = self.type == "transfer-chunk" and self.message.data.get("last") is not True
        return more_to_come or self.type in REPEATED

    @property
    def label(self) -> str:
        """What kind of step this is, the same in every run. Safe to print."""
        if isinstance(self.event, Http):
            path = self.event.url.partition("?")[0].partition("/brain/")[2].partition("/")[2]
            return clip(f"{self.event.method} {path}", 100)
        if not isinstance(self.event, Frame):
            return self.role
        message = self.message
        if message.type is None:
            return "malformed frame"
        channel = None if message.channel == "session" else message.channel
        detail = message.data.get(_DETAIL[message.type]) if message.type in _DETAIL else None
        if message.type == "transfer-chunk" and not self.repeats:
            detail = "last"
        name = f"{channel}/{message.type}" if channel else message.type
        return clip(name if detail is None else f"{name} {detail}", 100)


@dataclass(eq=False, slots=True)
class Line:
    """One connection. Number 0 holds the REST writes."""

    number: int
    steps: list[Step] = field(default_factory=list)
    opening: Step | None = None
    welcome: Step | None = None
    close: Step | None = None
    gaps: bool = False
    """Some of its events are missing."""
    until: float = 0
    """The last moment at which it is known to have been open."""

    @property
    def handshake(self) -> Handshake | None:
        event = self.opening.event if self.opening else None
        return event if isinstance(event, Handshake) else None

    @property
    def hello(self) -> Hello:
        handshake = self.handshake
        return (
            read_hello(handshake.url, handshake.request_headers)
            if handshake
            else read_hello("", [])
        )

    @property
    def status(self) -> int | None:
        return self.handshake.status if self.handshake else 101

    @property
    def user(self) -> str | None:
        return (self.welcome and self.welcome.message.text("userId")) or self.hello.user

    @property
    def end_unknown(self) -> bool:
        """It may have been closed without the recording showing it."""
        return self.close is None and (self.gaps or bool(self.handshake and self.handshake.partial))
