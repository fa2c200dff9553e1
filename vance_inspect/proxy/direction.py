"""One direction of a connection: bytes in, bytes out, and a queue for what the user holds.

While nobody wants to interfere, bytes leave as they arrive. Otherwise each message is gathered,
judged and then passed on, still as its original bytes unless the user has changed it.
"""

import base64
import itertools
import logging
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from websockets.exceptions import ProtocolError
from websockets.frames import Close as CloseFrame

from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.text import byte_size
from vance_inspect.proxy import deframer
from vance_inspect.proxy.deframer import Deframer, Segment, serialize
from vance_inspect.recording.events import Close, Control, Event, Frame, Framing

MAX_HELD_FRAMES = 10_000
MAX_HELD_BYTES = 128 << 20
"""For each direction of a connection. History either limit, everything held is released."""

_log = logging.getLogger(__name__)
_held_ids = itertools.count(1)


class Decision(NamedTuple):
    remove: Literal["dropped", "withheld"] | None = None
    wait_ms: float = 0
    """Infinite for a frame that the user must release."""
    overtakes: bool = False
    """A keep-alive, which does not queue behind held frames."""


Judge = Callable[[Frame], Decision]


@dataclass(slots=True, eq=False)
class Queued:
    segment: Segment
    event: Frame | Close
    due: float
    id: int = field(default_factory=lambda: next(_held_ids))


class Direction:
    def __init__(
        self, connection: int, sender: Side, emit: Callable[[Event], None], *, deflate: bool
    ) -> None:
        self.queue: deque[Queued] = deque()
        self.deframer = Deframer(masked=sender == "client", deflate=deflate)
        self._connection, self._sender, self._emit = connection, sender, emit
        self._out: list[bytes] = []
        self._inserts: list[tuple[bytes, Event | None]] = []
        self._boundary = True
        self._closed = False
        self._held_bytes = 0

    def take(self) -> bytes:
        """The bytes that are ready for the receiver."""
        out, self._out = self._out, []
        return b"".join(out)

    def receive(self, data: bytes, now: float, judge: Judge | None) -> None:
        keep = bool(judge or self.queue or self.deframer.window_broken)
        for segment in self.deframer.feed(data, keep=keep):
            if self._closed:
                return
            event = self._event(segment, now)
            if not keep or isinstance(event, Control):
                self._send(segment.raw, event, now, segment.boundary)
            elif segment.whole and isinstance(event, Frame | Close):
                decision = judge(event) if judge and isinstance(event, Frame) else Decision()
                self._decide(segment, event, decision, now)
            else:
                # It cannot be held, and must not pass what is.
                self.release_all(now)
                self._send(segment.raw, event, now, segment.boundary)

    def insert(self, event: Frame | Close, now: float, *, record: bool = True) -> None:
        """Put in a message or a close of the user's, as soon as no other message is under way."""
        if isinstance(event, Frame):
            opcode, payload = deframer.TEXT, (event.text or "").encode()
        else:
            code = b"" if event.code == 1005 else event.code.to_bytes(2) + event.reason.encode()
            opcode, payload = deframer.CLOSE, code
        raw = serialize(opcode, payload, masked=self._sender == "client")
        self._inserts.append((raw, event if record else None))
        self._send(b"", None, now, self._boundary)

    def release(self, queued: Queued, now: float, text: str | None = None) -> None:
        frame = queued.event
        if isinstance(frame, Frame) and text is not None and text != frame.text:
            frame.action, frame.original, frame.text = "edited", frame.text, text
            frame.base64 = frame.opcode = None
        queued.due = now
        self.advance(now)

    def drop(self, queued: Queued, now: float) -> None:
        assert isinstance(queued.event, Frame)
        queued.event.action = "dropped"
        self.release(queued, now)

    def release_all(self, now: float) -> None:
        self.advance(now, until=math.inf)

    def advance(self, now: float, until: float | None = None) -> None:
        """Pass on whatever is due at the head of the queue."""
        while self.queue and self.queue[0].due <= (until or now):
            queued = self.queue.popleft()
            self._held_bytes -= len(queued.segment.raw) + len(queued.segment.payload)
            if isinstance(queued.event, Frame):
                queued.event.held_ms = round(now - queued.event.at, 1)
            queued.event.at = now
            self._deliver(queued.segment, queued.event, now)

    def abandon(self, now: float) -> None:
        """The connection is ending, so what is held will never arrive."""
        self.queue = deque(queued for queued in self.queue if isinstance(queued.event, Frame))
        for queued in list(self.queue):
            self.drop(queued, now)

    def finish(self, now: float) -> None:
        """The sender has gone in the middle of a message; the receiver gets that much of it."""
        self._send(self.deframer.finish(), None, now, boundary=False)

    def _decide(
        self, segment: Segment, event: Frame | Close, decision: Decision, now: float
    ) -> None:
        if decision.remove and isinstance(event, Frame):
            event.action = decision.remove
            self._deliver(segment, event, now)
        elif not decision.wait_ms and (decision.overtakes or not self.queue):
            if segment.compressed and self.queue:
                self.deframer.window_broken = True
            self._deliver(segment, event, now)
        else:
            self.queue.append(Queued(segment, event, now + decision.wait_ms))
            self._held_bytes += len(segment.raw) + len(segment.payload)
            if len(self.queue) > MAX_HELD_FRAMES or self._held_bytes > MAX_HELD_BYTES:
                limit = f"{MAX_HELD_FRAMES:,} frames or {byte_size(MAX_HELD_BYTES)}"
                _log.warning("connection %d: over %s were held; released", self._connection, limit)
                self.release_all(now)

    def _deliver(self, segment: Segment, event: Frame | Close, now: float) -> None:
        raw, masked = segment.raw, self._sender == "client"
        if event.action and segment.compressed:
            self.deframer.window_broken = True
        if isinstance(event, Frame) and event.action == "edited":
            raw = serialize(deframer.TEXT, (event.text or "").encode(), masked=masked)
        elif event.action:
            raw = b""
        elif segment.compressed and self.deframer.window_broken:
            raw = serialize(segment.kind, segment.payload, masked=masked)
        self._send(raw, event, now, segment.boundary)

    def _send(self, raw: bytes, event: Event | None, now: float, boundary: bool) -> None:
        self._out.append(raw)
        if event:
            self._emit(event)
        self._boundary = boundary
        while self._inserts and boundary and not self._closed:
            raw, inserted = self._inserts.pop(0)
            self._out.append(raw)
            self._closed = raw[0] & 15 == deframer.CLOSE
            if inserted:
                inserted.at = now
                self._emit(inserted)

    def _event(self, segment: Segment, now: float) -> Event | None:
        kind, payload, number, sender = (
            segment.kind,
            segment.payload,
            self._connection,
            self._sender,
        )
        if kind == deframer.TEXT:
            try:
                return Frame(now, number, sender, payload.decode())
            except UnicodeDecodeError:
                pass
        if kind in (deframer.TEXT, deframer.BINARY):
            return Frame(
                now, number, sender, base64=base64.b64encode(payload).decode(), opcode=kind
            )
        if kind in (deframer.PING, deframer.PONG):
            return Control(now, number, sender, "ping" if kind == deframer.PING else "pong")
        if kind == deframer.OVERSIZE:
            return Frame(now, number, sender, size=int(payload))
        if kind == deframer.BROKEN:
            return Framing(now, number, sender, payload.decode())
        return self._close(payload, now) if kind == deframer.CLOSE else None

    def _close(self, payload: bytes, now: float) -> Close:
        try:
            CloseFrame.parse(payload)
        except (ProtocolError, UnicodeDecodeError) as error:
            problem = f"the close frame is malformed: {error}"
            self._emit(Framing(now, self._connection, self._sender, problem))
        code = int.from_bytes(payload[:2]) if len(payload) > 1 else 1005
        return Close(
            now, self._connection, self._sender, code, payload[2:].decode(errors="replace")
        )
