"""An event together with what the pipeline made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vance_inspect.conversation.linked import NO_MESSAGE, LinkedEvent
from vance_inspect.conversation.milestones import Milestone
from vance_inspect.inspection.findings import RANK, Finding, Level
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.protocol.catalog import Side, traits_of
from vance_inspect.protocol.envelope import DecodedMessage, decode
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Control, Event, Frame


@dataclass(slots=True, eq=False)
class Entry:
    number: int
    """From 1; 0 for a marker such as a tick, which is not shown."""
    event: Event
    type: str | None = None
    """The message type of a frame, where it has one."""
    channel: str | None = None
    session: str | None = None
    request: int | None = None
    """The event that this one answers: a request, a tool invoke or a control ping."""
    latency_ms: float | None = None
    """Since `request`, less any time that this frame was held."""
    awaits: bool = False
    """It is a request or a tool invoke, so an answer is due."""
    unanswered: bool = False
    """Only a reader that has seen the later events can set this."""
    group: int | None = None
    """The first event of the chat turn or the file transfer that this one belongs to."""
    first_chunk_ms: float | None = None
    """From the start of the turn. On its first chunk, and on the frames that end it."""
    total_ms: float | None = None
    """On the frames that end a turn or a transfer."""
    findings: Sequence[Finding] = ()
    """About this event."""
    late: Sequence[Finding] = ()
    """About earlier events: raised, extended or withdrawn now. Replace them by `Finding.id`."""
    decoded: DecodedMessage | None = None
    """The cache behind `message`."""
    copy: bool = False
    """A frame of a turn that another participant of the session gets too."""
    milestones: Sequence[Milestone] = ()
    """What it means for the timing of its turn."""
    interruptions: Sequence[Interruption] = ()
    """Those that began or changed now. Replace them by `Interruption.event`."""

    @property
    def answers(self) -> int | None:
        """`request`, unless a fault has kept this answer from the side that asked."""
        return None if self.action == "dropped" else self.request

    @property
    def traits(self) -> frozenset[Trait]:
        return traits_of(self.channel, self.type)

    @property
    def message(self) -> DecodedMessage:
        """The decoded frame; an empty message for every other event."""
        if self.decoded is None:
            text = self.event.text if isinstance(self.event, Frame) else None
            self.decoded = NO_MESSAGE if text is None else decode(text)
        return self.decoded

    @property
    def sender(self) -> Side | None:
        return getattr(self.event, "sender", None)

    @property
    def action(self) -> str | None:
        """What the user had done to it: injected, edited, dropped or withheld."""
        return getattr(self.event, "action", None)

    @property
    def fault(self) -> str | None:
        """The planted faults that were applied to it."""
        return getattr(self.event, "fault", None)

    @property
    def level(self) -> Level | None:
        """The level of its most severe finding."""
        return max((found.level for found in self.findings), key=RANK.__getitem__, default=None)

    @property
    def is_keep_alive(self) -> bool:
        return "keep-alive" in self.traits or isinstance(self.event, Control)


@dataclass(slots=True, eq=False)
class LinkedEntry(Entry):
    """An entry as it leaves the pipeline. One that is read from the journal has lost its links."""

    _linked: LinkedEvent = field(init=False)

    @property
    def linked(self) -> LinkedEvent:
        if self._linked.number != self.number:  # Most readers never ask for a chunk's links.
            self._linked = self._linked.repeated(self.number, self.event, self.message)
        return self._linked

    @classmethod
    def like(cls, chunk: LinkedEvent, number: int, frame: Frame) -> "LinkedEntry":
        """The entry of a frame that differs from `chunk` only in its text."""
        entry = cls(number, frame, chunk.message.type, chunk.message.channel, chunk.session)
        entry._linked, entry.copy = chunk, chunk.copy
        entry.group = chunk.turn.first if chunk.turn else None
        return entry

    @classmethod
    def of(cls, linked: LinkedEvent) -> "LinkedEntry":
        message, turn, transfer = linked.message, linked.turn, linked.transfer
        entry = cls(linked.number, linked.event, message.type, message.channel, linked.session)
        entry._linked, entry.decoded = linked, message
        entry.awaits, entry.copy = linked.awaits, linked.copy
        if linked.request:
            entry.request, entry.latency_ms = linked.request.number, linked.latency_ms
        if group := transfer or turn:
            entry.group = group.first
            if linked.ends:
                entry.total_ms = round(linked.at - group.began_at, 1) or None
            if turn and not transfer and (linked.ends or linked.first_chunk):
                entry.first_chunk_ms = turn.first_chunk_ms if linked.at > turn.began_at else None
        return entry
