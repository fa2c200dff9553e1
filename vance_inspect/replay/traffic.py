"""The rows of a transcript: what was sent, and on which connection."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, cast

from vance_inspect.conversation import model
from vance_inspect.protocol.catalog import lookup, row_of
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.handshake import Hello, read_hello
from vance_inspect.protocol.problems import find_problems
from vance_inspect.protocol.text import clip
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Close, Frame, Handshake, Http
from vance_inspect.replay.ids import GENERATED
from vance_inspect.replay.store import EventStore

Role = Literal["handshake", "request", "notice", "reaction", "reply", "push", "close", "write"]
"""A `request` awaits a reply and a `notice` does not. A `reaction` is the client's part in a tool
call or transfer. A `write` is a REST call that changes something."""
Sent = Handshake | Frame | Close | Http

_DETAILS: dict[Trait, str] = {"calls-tool": "name", "stores-message": "role", "error": "errorCode"}
"""The field that distinguishes frames of one type."""
_SUBJECT = ("processName", "name", "content", "path", "projectId", "takeover", "command")
TURN_END = "ENGINE_TURN_END"
_TURN_MARKS = ("ENGINE_TURN_START", TURN_END)
_NUMBER = attrgetter("number")


def is_keep_alive(message: DecodedMessage) -> bool:
    """Whether a client's frame is a sound ping. A malformed one may be the bug."""
    row = None if message.bare else lookup(message.channel, message.type)
    if not (row and row.model and row.reply and "keep-alive" in row.traits):
        return False
    return all(p.kind == "unknown" for p in find_problems(row.model, message.payload.get("data")))


def role_of(message: DecodedMessage) -> Role:
    """The role of a client's frame. The Brain answers whatever it does not understand."""
    row = None if message.bare else row_of(message.channel, message.type, "client", False)
    if row is None:
        return "notice" if lookup(message.channel, "subscribe") else "request"
    return cast(Role, model.role_of(message, row, "client"))


def label_of(message: DecodedMessage, traits: frozenset[Trait]) -> str:
    """A frame's type, with its tool, role or error code. Safe to print."""
    if message.type is None:
        return "malformed frame"
    detail = None
    if not traits.isdisjoint(_DETAILS):
        detail = next(message.data.get(field) for t, field in _DETAILS.items() if t in traits)
    elif "transfer" in traits and "bytes" in message.data and message.data.get("last") is True:
        detail = "last"
    channel = None if message.channel == "session" else message.channel
    name = f"{channel}/{message.type}" if channel else message.type
    return clip(name if detail is None else f"{name} {detail}", 100)


def label_of_call(call: Http) -> str:
    path = call.url.partition("?")[0].partition("/brain/")[2].partition("/")[2]
    return clip(f"{call.method} {path}", 100)


def kind_of(label: str) -> str:
    """The label without any ids in it, and so the same in every run."""
    return sys.intern(GENERATED.sub("ID", label))


def subject_of(request: DecodedMessage) -> str:
    """What a request is about, such as its process or its text."""
    return repr([request.data.get(name) for name in _SUBJECT])


@dataclass(slots=True, eq=False, repr=False)
class Transmission:
    """One thing that a side sent: an upgrade request, a frame, a close or a REST write."""

    connection: "ConnectionLog"
    number: int
    """The number of the event in its recording."""
    at: float
    """When it began."""
    by_client: bool
    session: str | None
    traits: frozenset[Trait]
    role: Role = "push"
    kind: str = ""
    """See `kind_of`."""
    cause: "Transmission | None" = None
    """What the client sent to bring this one about."""
    answer: "Transmission | None" = None
    """The reply to a request; the result of an invoke."""
    opener: "Transmission | None" = None
    """The Brain's frame that began this one's tool call or transfer."""
    aside: bool = False
    """A keep-alive or a replay's own request, or what one caused."""

    def __repr__(self) -> str:
        return f"<{self.role} {self.kind} #{self.number}>"

    @property
    def event(self) -> Sent:
        return cast(Sent, self.connection.store.event(self.number))

    @property
    def message(self) -> DecodedMessage:
        return self.connection.store.message(self.number)

    @property
    def connection_number(self) -> int | None:
        return None if self.role == "write" else self.connection.number

    @property
    def type(self) -> str | None:
        return self.message.type

    @property
    def label(self) -> str:
        """What to call it in a message. Safe to print."""
        if self.role in ("handshake", "close"):
            return self.role
        if isinstance(event := self.event, Http):
            return label_of_call(event)
        return label_of(self.message, self.traits)

    @property
    def repeats(self) -> bool:
        """Whether the number of frames like it varies from run to run of the same work."""
        if "transfer" in self.traits and "bytes" in self.message.data:
            return self.message.data.get("last") is not True
        return "repeats" in self.traits

    @property
    def varies(self) -> bool:
        """How many come is chance. Not so for the progress that marks a turn's start or end."""
        return self.repeats and not self.turn_mark

    @property
    def turn_mark(self) -> str | None:
        """The tag of a progress push that marks the start or the end of a turn."""
        status = self.message.data.get("status") if "reports-progress" in self.traits else None
        tag = status.get("tag") if type(status) is dict else None
        return tag if tag in _TURN_MARKS else None

    @property
    def unrecorded(self) -> bool:
        """Whether it is a frame of which only the size is known."""
        return isinstance(event := self.event, Frame) and event.text is event.base64 is None

    @property
    def failed(self) -> bool:
        return self.answer is not None and "error" in self.answer.traits

    @property
    def binds(self) -> bool:
        return self.role == "request" and "binds" in self.traits and not self.failed

    @property
    def within_request(self) -> bool:
        """Whether it came between its cause and the reply to that, on the same connection."""
        answer = self.cause.answer if self.cause else None
        return (
            answer is not None
            and answer.connection is self.connection
            and self.number < answer.number
        )


@dataclass(slots=True, eq=False)
class ConnectionLog:
    """The traffic of one connection. Number 0 holds the REST writes."""

    store: EventStore
    number: int
    traffic: list[Transmission] = field(default_factory=list, repr=False)
    opening: Transmission | None = None
    welcome: Transmission | None = None
    close: Transmission | None = None
    gaps: bool = False
    """Some of its events are missing."""
    partial: bool = False
    """Its source may have left out events without saying so."""
    until: float = 0
    """The last moment at which it is known to have been open."""
    status: int | None = 101
    user: str | None = None
    profile: str = "web"

    def before(self, item: Transmission) -> Iterator[Transmission]:
        """The traffic that came before `item`, the newest first."""
        end = bisect_left(self.traffic, item.number, key=_NUMBER)
        return (self.traffic[place] for place in reversed(range(end)))

    def after(self, item: Transmission) -> Iterator[Transmission]:
        start = bisect_right(self.traffic, item.number, key=_NUMBER)
        return (self.traffic[place] for place in range(start, len(self.traffic)))

    def holds(self, item: Transmission) -> bool:
        """False for one that was left out."""
        place = bisect_left(self.traffic, item.number, key=_NUMBER)
        return self.traffic[place : place + 1] == [item]

    def pushes(self) -> list[Transmission]:
        return [item for item in self.traffic if item.role == "push"]

    def unanswered(self) -> list[Transmission]:
        return [item for item in self.traffic if item.role == "request" and not item.answer]

    def sessions(self) -> set[str]:
        """The sessions in which the Brain spoke on this connection."""
        return {item.session for item in self.traffic if item.session and not item.by_client}

    @property
    def handshake(self) -> Handshake | None:
        event = self.opening.event if self.opening else None
        return event if isinstance(event, Handshake) else None

    @property
    def hello(self) -> Hello:
        if handshake := self.handshake:
            return read_hello(handshake.url, handshake.request_headers)
        return read_hello("", [])

    @property
    def end_unknown(self) -> bool:
        """Whether it may have been closed without the recording showing it."""
        return not self.close and (self.gaps or self.partial)
