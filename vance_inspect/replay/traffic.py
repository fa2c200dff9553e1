"""The parts of a transcript: what was sent, and on which connection."""

from dataclasses import dataclass, field
from typing import Literal, cast

from vance_inspect.conversation import model
from vance_inspect.conversation.linked import NO_MESSAGE
from vance_inspect.protocol.catalog import lookup, row_of
from vance_inspect.protocol.envelope import Message
from vance_inspect.protocol.handshake import Hello, read_hello
from vance_inspect.protocol.problems import find_problems
from vance_inspect.protocol.text import clip
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Close, Frame, Handshake, Http

Role = Literal["handshake", "request", "notice", "reaction", "reply", "push", "close", "write"]
"""A `request` awaits a reply and a `notice` does not. A `reaction` is the client's part in a tool
call or transfer. A `write` is a REST call that changes something."""

_DETAILS: dict[Trait, str] = {"calls-tool": "name", "stores-message": "role", "error": "errorCode"}
"""The field that tells frames of one type apart."""


def is_keep_alive(message: Message) -> bool:
    """Of a client's frame. A faulty ping is none: it may be the bug."""
    row = None if message.bare else lookup(message.channel, message.type)
    if not (row and row.model and row.reply and "keep-alive" in row.traits):
        return False
    return all(p.kind == "unknown" for p in find_problems(row.model, message.payload.get("data")))


def role_of(message: Message) -> Role:
    """Of a client's frame. The Brain answers whatever it does not understand."""
    row = None if message.bare else row_of(message.channel, message.type, "client", False)
    if row is None:
        return "notice" if lookup(message.channel, "subscribe") else "request"
    return cast(Role, model.role_of(message, row, "client"))


@dataclass(eq=False, slots=True)
class Transmission:
    """One thing that a side sent: an upgrade request, a frame, a close or a REST write."""

    role: Role
    number: int
    """Of the event in its recording."""
    event: Handshake | Frame | Close | Http
    connection: "ConnectionLog"
    message: Message = field(default_factory=lambda: NO_MESSAGE)
    traits: frozenset[Trait] = frozenset()
    session: str | None = None
    position: int = 0
    """Within the transcript."""
    cause: "Transmission | None" = None
    """What the client sent to bring this one about."""
    answer: "Transmission | None" = None
    """The reply to a request; the result of an invoke."""
    opener: "Transmission | None" = None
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
        return self.answer is not None and "error" in self.answer.traits

    @property
    def binds(self) -> bool:
        return self.role == "request" and "binds" in self.traits and not self.failed

    @property
    def within_request(self) -> bool:
        """It came between its cause and the reply to that, on the same connection."""
        answer = self.cause.answer if self.cause else None
        return (
            answer is not None
            and answer.connection is self.connection
            and self.position < answer.position
        )

    @property
    def repeats(self) -> bool:
        """How many like it come varies from run to run of the same work."""
        return "repeats" in self.traits or (self._is_piece and not self._is_last)

    @property
    def _is_piece(self) -> bool:
        return "transfer" in self.traits and "bytes" in self.message.data

    @property
    def _is_last(self) -> bool:
        return self.message.data.get("last") is True

    @property
    def label(self) -> str:
        """What kind of thing this is, the same in every run. Safe to print."""
        if isinstance(self.event, Http):
            path = self.event.url.partition("?")[0].partition("/brain/")[2].partition("/")[2]
            return clip(f"{self.event.method} {path}", 100)
        if not isinstance(self.event, Frame):
            return self.role
        message = self.message
        if message.type is None:
            return "malformed frame"
        channel = None if message.channel == "session" else message.channel
        detail = next((message.data.get(_DETAILS[t]) for t in self.traits if t in _DETAILS), None)
        if self._is_piece and self._is_last:
            detail = "last"
        name = f"{channel}/{message.type}" if channel else message.type
        return clip(name if detail is None else f"{name} {detail}", 100)


@dataclass(eq=False, slots=True)
class ConnectionLog:
    """The traffic of one connection. Number 0 holds the REST writes."""

    number: int
    traffic: list[Transmission] = field(default_factory=list)
    opening: Transmission | None = None
    welcome: Transmission | None = None
    close: Transmission | None = None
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
