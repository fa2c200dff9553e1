"""An event with its links to the rest of the conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from vance_inspect.protocol.catalog import MessageType, Side
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Event, faults_of

if TYPE_CHECKING:
    from vance_inspect.conversation.connection import ConnectionState
    from vance_inspect.conversation.session import Operation, Turn

Role = Literal[
    "handshake", "request", "notice", "reaction", "reply", "push", "control", "close", "other"
]
"""Of the client's frames, a `request` awaits a reply, a `notice` does not, and a `reaction` is its
part in a tool call or transfer. A `reply` is one in form, whether or not its request is known."""

Pairing = Literal["by-id", "by-order", "despite-id", "guessed", "second", "unknown"]
"""How an answer was matched. `despite-id`: it lacks the `replyTo` that its request called for.
`guessed`: an `error` was attributed to a valid notice. `second` and `unknown` match no open one."""

NO_MESSAGE = DecodedMessage(None, {}, {})


@dataclass(slots=True, eq=False)
class Transfer:
    first: int
    began_at: float
    sender: Side
    """Of the file."""
    turn: "Turn | None"


@dataclass(slots=True, eq=False)
class LinkedEvent:
    """Links point back in time, so that an event is freed as soon as nothing waits for it."""

    number: int
    event: Event
    connection: "ConnectionState | None" = None
    role: Role = "other"
    sender: Side = "client"
    message: DecodedMessage = field(default_factory=lambda: NO_MESSAGE)
    row: MessageType | None = None
    """Its line in the catalog, unless the type is unknown or comes from the wrong side."""
    traits: frozenset[Trait] = frozenset()
    session: str | None = None

    request: "LinkedEvent | None" = None
    """What it answers: a client's frame, a tool invoke or a control ping."""
    pairing: Pairing | None = None
    earlier: int = 0
    """For a `second` answer, the first one."""
    reuses_id: int = 0
    """The earlier frame that had the same `id`."""
    answered_by: int = 0
    refused: bool = False
    """Its answer was an `error`."""

    settles: Sequence["LinkedEvent"] = ()
    """The client's frames that the Brain handles in the bind state that this event leaves."""
    irregular: bool = False
    """A Brain frame that is the connection's first, has an `id` or names another session."""

    turn: "Turn | None" = None
    operation: "Operation | None" = None
    transfer: Transfer | None = None
    first_chunk: bool = False
    ends: bool = False
    """It ends its turn or transfer."""
    ended_unseen: Sequence[int] = ()
    """By their first events, the turns that it shows to have ended while no client was bound."""
    copy: bool = False
    """A frame of a turn that another participant of the session gets too."""

    cause: "LinkedEvent | None" = None
    """The client's event that brought it about. Set by `Causes` alone."""

    @property
    def at(self) -> float:
        return self.event.at

    @property
    def type(self) -> str | None:
        return self.message.type

    @property
    def action(self) -> str | None:
        """What the user had done to it: injected, edited, dropped or withheld."""
        return getattr(self.event, "action", None)

    @property
    def mocked(self) -> bool:
        """A request that a planted fault has answered in the Brain's place, or that answer."""
        return not faults_of(self.event).isdisjoint(("fail", "respond"))

    @property
    def known_to_brain(self) -> bool:
        """False for a frame that was dropped on its way there, or injected in the Brain's name.

        A mocked exchange counts as the Brain's, so that the client's reaction can be judged.
        """
        return self.action != ("dropped" if self.sender == "client" else "injected") or self.mocked

    @property
    def awaits(self) -> bool:
        """An answer to it is due."""
        return self.role == "request" or ("calls-tool" in self.traits and self.pairing is None)

    @property
    def latency_ms(self) -> float | None:
        """Since `request`, less any time that this frame was held.

        None if both have the same time, as in a source without times.
        """
        if self.request is None or self.at == self.request.at:
            return None
        held = getattr(self.event, "held_ms", None) or 0
        return round(max(self.at - self.request.at - held, 0), 1)

    @property
    def of_unexpected_type(self) -> bool:
        """A reply whose type is neither `error` nor the one that its request calls for."""
        row = self.request.row if self.request else None
        expected = row.reply if row else None
        return expected is not None and self.type not in (expected, "error", None)

    def repeated(self, number: int, event: Event, message: DecodedMessage) -> "LinkedEvent":
        """A later chunk with the links of this one."""
        linked = LinkedEvent(
            number, event, self.connection, self.role, self.sender, message, self.row, self.traits
        )
        linked.session, linked.turn, linked.copy = self.session, self.turn, self.copy
        return linked

    def answers(self, request: "LinkedEvent", pairing: Pairing) -> None:
        self.request, self.pairing = request, pairing
        request.answered_by, request.refused = self.number, self.type == "error"
