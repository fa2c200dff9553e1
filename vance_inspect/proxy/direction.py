"""One direction of a connection: bytes in, bytes out, and a queue for what the user holds.

While no fault or injection is active, bytes leave as they arrive. Otherwise each message is
gathered, judged and then passed on, still as its original bytes unless the user has changed it.
"""

import itertools
import logging
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from websockets.exceptions import ProtocolError
from websockets.frames import Close as CloseFrame

from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.text import byte_size
from vance_inspect.recording.deframer import Deframer, Segment, serialize
from vance_inspect.recording.events import Close, Control, Event, Frame, Framing
from vance_inspect.recording.messages import CLOSE, NO_CODE, TEXT, event_of

MAX_HELD_FRAMES = 10_000
MAX_HELD_BYTES = 128 << 20
"""For each direction of a connection. Past either limit, everything held is released."""

next_held_id = itertools.count(1).__next__

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class Decision:
    """What the relay does with a frame."""

    remove: Literal["dropped", "withheld"] | None = None
    wait_ms: float = 0
    """Infinite for a frame that the user must release."""
    subject: str = "frame"
    """The frame's name in the marker and the status, while it waits."""
    overtakes: bool = False
    """A keep-alive, which does not queue behind held frames."""
    copies: int = 0
    instead: Callable[[float], None] | None = None
    """Called with the time when the frame's turn comes, in place of passing it on."""


Judge = Callable[[Frame, float], Decision]


@dataclass(slots=True, eq=False)
class QueuedFrame:
    segment: Segment
    event: Frame | Close
    decision: Decision
    due: float
    id: int = field(default_factory=next_held_id)


class Direction:
    def __init__(
        self, connection: int, sender: Side, emit: Callable[[Event], None], *, deflate: bool
    ) -> None:
        self.queue: deque[QueuedFrame] = deque()
        self.deframer = Deframer(masked=sender == "client", deflate=deflate)
        self.closed = False
        """The user has ended the connection, so nothing more passes."""
        self.receiver_gone = False
        """The receiver's TCP connection has ended, so what is still held cannot reach it."""
        self._connection, self._sender, self._emit = connection, sender, emit
        self._out: list[bytes] = []
        self._inserts: list[tuple[bytes, Event | None]] = []
        self._boundary = True
        self._held_bytes = 0
        self._frozen_until = 0.0
        self._backlog: deque[tuple[Segment, float]] = deque()
        """What has arrived during a freeze, and when. It is judged afterwards."""

    @property
    def holding(self) -> bool:
        return bool(self.queue or self._frozen_until)

    @property
    def waiting(self) -> int:
        """How many frames are queued or frozen."""
        return len(self.queue) + len(self._backlog)

    @property
    def next_due(self) -> float:
        return self._frozen_until or (self.queue[0].due if self.queue else math.inf)

    def take(self) -> bytes:
        """The bytes that are ready for the receiver."""
        out, self._out = self._out, []
        return b"".join(out)

    def receive(self, data: bytes, now: float, judge: Judge | None) -> None:
        keep = bool(judge or self.holding or self.deframer.window_broken)
        for segment in self.deframer.feed(data, keep=keep):
            if self.closed:
                return
            if not keep:
                self._send(segment.raw, self._event(segment, now), now, segment.boundary)
            elif self._frozen_until:
                self._backlog.append((segment, now))
                self._count_held(segment, now, judge)
            else:
                self._examine(segment, now, now, judge)

    def freeze(self, until: float) -> None:
        self._frozen_until = max(self._frozen_until, until)

    def thaw(self, now: float, judge: Judge | None, *, early: bool = False) -> None:
        """Once the freeze is over, go through what has arrived, until another begins."""
        if early or self._frozen_until <= now:
            self._frozen_until = 0
        while self._backlog and not (self._frozen_until or self.closed):
            segment, arrived = self._backlog.popleft()
            self._held_bytes -= _size(segment)
            self._examine(segment, arrived, now, judge)

    def insert(self, event: Frame | Close, now: float, *, record: bool = True) -> None:
        """Put in a message or a close of the user's, as soon as no other message is under way."""
        if isinstance(event, Frame):
            opcode, payload = TEXT, (event.text or "").encode()
        else:
            code = b"" if event.code == NO_CODE else event.code.to_bytes(2) + event.reason.encode()
            opcode, payload = CLOSE, code
        raw = serialize(opcode, payload, masked=self._sender == "client")
        self._inserts.append((raw, event if record else None))
        self._send(b"", None, now, self._boundary)

    def release(self, queued: QueuedFrame, now: float, text: str | None = None) -> None:
        frame = queued.event
        if isinstance(frame, Frame) and text is not None and text != frame.text:
            frame.action, frame.original, frame.text = "edited", frame.original or frame.text, text
            frame.base64 = frame.opcode = None
        queued.due = now
        self.advance(now)

    def drop(self, queued: QueuedFrame, now: float) -> None:
        _drop(queued)
        self.release(queued, now)

    def release_all(self, now: float) -> None:
        self._pass_due(math.inf, now)

    def advance(self, now: float) -> None:
        """Pass on whatever is due at the head of the queue."""
        if self._frozen_until <= now:
            self._pass_due(now, now)

    def abandon(self, now: float) -> None:
        """The connection is ending, so what is held will never arrive."""
        backlog, self._backlog, self._frozen_until = self._backlog, deque(), 0
        for segment, arrived in backlog:
            if segment.whole and isinstance(frame := self._event(segment, arrived), Frame):
                self.queue.append(QueuedFrame(segment, frame, Decision(), now))
        self.queue = deque(queued for queued in self.queue if isinstance(queued.event, Frame))
        for queued in self.queue:
            _drop(queued)
        self.release_all(now)
        self._held_bytes = 0

    def finish(self, now: float) -> None:
        """Pass on the start of a message that the sender disconnected in the middle of."""
        if not self.closed:
            self._send(self.deframer.finish(), None, now, boundary=False)

    def _examine(self, segment: Segment, arrived: float, now: float, judge: Judge | None) -> None:
        event = self._event(segment, now)
        if segment.whole and isinstance(event, Frame | Close):
            event.at = arrived
            decision = judge(event, now) if judge and isinstance(event, Frame) else Decision()
            self._decide(segment, event, decision, now, judge)
            return
        if not isinstance(event, Control):
            self.release_all(now)  # It cannot be held, and must not pass what is.
        if not self.closed:
            self._send(segment.raw, event, now, segment.boundary)

    def _decide(
        self,
        segment: Segment,
        event: Frame | Close,
        decision: Decision,
        now: float,
        judge: Judge | None,
    ) -> None:
        if decision.remove or (not decision.wait_ms and (decision.overtakes or not self.queue)):
            if segment.compressed and self.queue:
                self.deframer.window_broken = True
            self._deliver(segment, event, decision, now)
        else:
            self.queue.append(QueuedFrame(segment, event, decision, now + decision.wait_ms))
            self._count_held(segment, now, judge)

    def _count_held(self, segment: Segment, now: float, judge: Judge | None) -> None:
        self._held_bytes += _size(segment)
        if self.waiting > MAX_HELD_FRAMES or self._held_bytes > MAX_HELD_BYTES:
            limit = f"{MAX_HELD_FRAMES:,} frames or {byte_size(MAX_HELD_BYTES)}"
            _log.warning("connection %d: over %s were held; released", self._connection, limit)
            self.release_all(now)
            self.thaw(now, judge, early=True)

    def _pass_due(self, until: float, now: float) -> None:
        while self.queue and self.queue[0].due <= until:
            queued = self.queue.popleft()
            self._held_bytes -= _size(queued.segment)
            self._deliver(queued.segment, queued.event, queued.decision, now)

    def _deliver(
        self, segment: Segment, event: Frame | Close, decision: Decision, now: float
    ) -> None:
        raw, masked = segment.raw, self._sender == "client"
        opcode, payload = segment.kind, segment.payload
        if isinstance(event, Frame):
            event.held_ms = round(now - event.at, 1) or None
            lost = decision.instead or (event.held_ms and self.receiver_gone)
            event.action = "dropped" if lost else decision.remove or event.action
            if event.action == "edited":
                opcode, payload = TEXT, (event.text or "").encode()
        event.at = now
        if event.action and segment.compressed:
            self.deframer.window_broken = True
        if event.action in ("dropped", "withheld"):
            raw = b""
        elif event.action or (segment.compressed and self.deframer.window_broken):
            raw = serialize(opcode, payload, masked=masked)
        self._send(raw, event, now, segment.boundary)
        if isinstance(event, Frame):
            for _ in range(decision.copies):
                copy = replace(event, action="injected", original=None, held_ms=None)
                self._send(serialize(opcode, payload, masked=masked), copy, now, True)
        if decision.instead:
            decision.instead(now)

    def _send(self, raw: bytes, event: Event | None, now: float, boundary: bool) -> None:
        self._out.append(raw)
        if event:
            self._emit(event)
        self._boundary = boundary
        while self._inserts and boundary and not self.closed:
            raw, inserted = self._inserts.pop(0)
            self._out.append(raw)
            self.closed = raw[0] & 15 == CLOSE
            if inserted:
                inserted.at = now
                self._emit(inserted)

    def _event(self, segment: Segment, now: float) -> Event | None:
        if segment.kind == CLOSE:
            try:
                CloseFrame.parse(segment.payload)
            except (ProtocolError, UnicodeDecodeError) as error:
                problem = f"the close frame is malformed: {error}"
                self._emit(Framing(now, self._connection, self._sender, problem))
        return event_of(now, self._connection, self._sender, segment.kind, segment.payload)


def _drop(queued: QueuedFrame) -> None:
    if queued.decision.instead:
        queued.event.fault = None  # It will never take effect.
    queued.decision = Decision("dropped")


def _size(segment: Segment) -> int:
    return len(segment.raw) + len(segment.payload)
