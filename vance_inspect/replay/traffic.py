"""The parts of a transcript: what was sent, and on which connection.

Their fields are the columns of the transcript's tables. All else is read when it is asked for.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, cast, get_args

from vance_inspect.conversation import model
from vance_inspect.conversation.linked import NO_MESSAGE
from vance_inspect.protocol.catalog import lookup, row_of
from vance_inspect.protocol.envelope import Message, decode
from vance_inspect.protocol.handshake import Hello, read_hello
from vance_inspect.protocol.problems import find_problems
from vance_inspect.protocol.text import clip
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Close, Frame, Handshake, Http
from vance_inspect.replay.ids import GENERATED
from vance_inspect.replay.store import Rows

if TYPE_CHECKING:
    from vance_inspect.replay.transcript import Transcript

Role = Literal["handshake", "request", "notice", "reaction", "reply", "push", "close", "write"]
"""A `request` awaits a reply and a `notice` does not. A `reaction` is the client's part in a tool
call or transfer. A `write` is a REST call that changes something."""

_DETAILS: dict[Trait, str] = {"calls-tool": "name", "stores-message": "role", "error": "errorCode"}
"""The field that tells frames of one type apart."""
_BITS = {trait: 1 << place for place, trait in enumerate(get_args(Trait))}


@cache
def bits_of(traits: frozenset[Trait]) -> int:
    return sum(_BITS[trait] for trait in traits)


@cache
def _traits_of(bits: int) -> frozenset[Trait]:
    return frozenset(trait for trait, bit in _BITS.items() if bits & bit)


def having(*traits: Trait) -> str:
    """The SQL condition that a transmission has any of these traits."""
    return f"trait_bits & {bits_of(frozenset(traits))}"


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


def label_of(message: Message, traits: frozenset[Trait]) -> str:
    """What kind of frame this is, the same in every run. Safe to print."""
    if message.type is None:
        return "malformed frame"
    detail = None
    if not traits.isdisjoint(_DETAILS):
        detail = next(message.data.get(field) for t, field in _DETAILS.items() if t in traits)
    elif is_piece(message, traits) and message.data.get("last") is True:
        detail = "last"
    channel = None if message.channel == "session" else message.channel
    name = f"{channel}/{message.type}" if channel else message.type
    return clip(name if detail is None else f"{name} {detail}", 100)


def is_piece(message: Message, traits: frozenset[Trait]) -> bool:
    """It carries a part of a file."""
    return "transfer" in traits and "bytes" in message.data


@lru_cache(1024)
def kind_of(label: str) -> int:
    """A number for the label, without any ids in it."""
    return hash(GENERATED.sub("ID", label))


@dataclass(eq=False)
class Transmission:
    """One thing that a side sent: an upgrade request, a frame, a close or a REST write."""

    transcript: "Transcript"
    number: int
    """Of the event in its recording."""
    position: int
    """Within the transcript."""
    place: int
    """Of the event in the store."""
    connection_number: int | None
    """None for a REST write."""
    at: float
    """When it began."""
    by_client: bool
    session: str | None
    trait_bits: int
    role: Role = "push"
    cause_number: int = 0
    answer_number: int = 0
    opener_number: int = 0
    repeats: bool = False
    """How many like it come varies from run to run of the same work."""
    unrecorded: bool = False
    """A frame of which only the size is known."""
    aside: bool = False
    """A keep-alive or a replay's own request, or what one caused."""
    kept: bool = True
    kind: int = 0
    fingerprint: int = 0
    """What tells it from others of its kind."""
    shape: int = 0
    content: int = 0
    """See `digests.py`."""

    @cached_property
    def event(self) -> Handshake | Frame | Close | Http:
        return cast(Frame, self.transcript.store.event(self.place))

    @cached_property
    def message(self) -> Message:
        text = self.event.text if isinstance(self.event, Frame) else None
        return NO_MESSAGE if text is None else decode(text)

    @cached_property
    def connection(self) -> "ConnectionLog":
        number, transcript = self.connection_number, self.transcript
        return transcript.writes if number is None else transcript.logs[number]

    @property
    def traits(self) -> frozenset[Trait]:
        return _traits_of(self.trait_bits)

    @property
    def cause(self) -> "Transmission | None":
        """What the client sent to bring this one about."""
        return self.transcript.item(self.cause_number)

    @property
    def answer(self) -> "Transmission | None":
        """The reply to a request; the result of an invoke."""
        return self.transcript.item(self.answer_number)

    @property
    def opener(self) -> "Transmission | None":
        """The Brain's frame that began this one's tool call or transfer."""
        return self.transcript.item(self.opener_number)

    @property
    def turn_mark(self) -> int:
        return 0 if self.by_client else self.fingerprint

    @property
    def type(self) -> str | None:
        return self.message.type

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
            and answer.connection_number == self.connection_number
            and self.position < answer.position
        )

    @property
    def label(self) -> str:
        """What kind of thing this is, the same in every run. Safe to print."""
        if self.role in ("handshake", "close"):
            return self.role
        if isinstance(self.event, Http):
            path = self.event.url.partition("?")[0].partition("/brain/")[2].partition("/")[2]
            return clip(f"{self.event.method} {path}", 100)
        return label_of(self.message, self.traits)


@dataclass(eq=False)
class ConnectionLog:
    """The traffic of one connection. Number 0 holds the REST writes."""

    transcript: "Transcript"
    number: int
    position: int = 0
    """Among the connections, from 1."""
    opening_number: int = 0
    welcome_number: int = 0
    close_number: int = 0
    gaps: bool = False
    """Some of its events are missing."""
    partial: bool = False
    """Its source may have left out events without saying so."""
    until: float = 0
    """The last moment at which it is known to have been open."""
    status: int | None = 101
    user: str | None = None
    profile: str = "web"
    kept: bool = False

    @property
    def traffic(self) -> Rows[Transmission]:
        number = None if self is self.transcript.writes else self.number
        where = "connection_number IS ?"
        return self.transcript.traffic.where(where, number, index="connection_number")

    def before(self, item: Transmission) -> Iterator[Transmission]:
        return reversed(self.traffic.where("position < ?", item.position))

    def after(self, item: Transmission) -> Iterator[Transmission]:
        return iter(self.traffic.where("position > ?", item.position))

    def unanswered(self) -> Iterator[Transmission]:
        return iter(self.traffic.where("role = 'request' AND NOT answer_number"))

    def sessions(self) -> set[str]:
        return self.traffic.where("NOT by_client").distinct("session") - {None}

    @property
    def opening(self) -> Transmission | None:
        return self.transcript.item(self.opening_number)

    @property
    def welcome(self) -> Transmission | None:
        return self.transcript.item(self.welcome_number)

    @property
    def close(self) -> Transmission | None:
        return self.transcript.item(self.close_number)

    @property
    def handshake(self) -> Handshake | None:
        event = opening.event if (opening := self.opening) else None
        return event if isinstance(event, Handshake) else None

    @property
    def hello(self) -> Hello:
        if handshake := self.handshake:
            return read_hello(handshake.url, handshake.request_headers)
        return read_hello("", [])

    @property
    def end_unknown(self) -> bool:
        """It may have been closed without the recording showing it."""
        return not self.close_number and bool(self.gaps or self.partial)
