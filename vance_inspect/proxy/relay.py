"""One WebSocket connection through the proxy. No I/O: bytes and time in, bytes and events out."""

import logging
from collections.abc import Callable
from functools import partial

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.catalog import OTHER, Side, lookup
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.text import quote
from vance_inspect.proxy.direction import Decision, Direction, Judge
from vance_inspect.proxy.faults.editing import edited
from vance_inspect.proxy.faults.fault import ANSWERING, ENDING, WAITING, Fault, label_of
from vance_inspect.proxy.faults.replies import reply_text
from vance_inspect.proxy.faults.table import FaultTable
from vance_inspect.proxy.injection import Injection, Injections
from vance_inspect.recording.events import LOST, Close, Event, FaultStart, Frame, Hold

_log = logging.getLogger(__name__)


class Relay:
    def __init__(
        self,
        number: int,
        emit: Callable[[Event], None],
        faults: FaultTable,
        session: Callable[[], str | None] = lambda: None,
        *,
        deflate: bool = False,
    ) -> None:
        self.number = number
        self.closing = False
        """One side has sent a close frame, or gone."""
        self.directions = {
            side: Direction(number, side, self._note, deflate=deflate) for side in OTHER
        }
        """By sender."""
        self.struck: list[Fault] = []
        """Faults that have answered or ended the connection, until its flow handles them."""
        self._emit, self._faults, self._session = emit, faults, session
        self._injections = Injections()
        self._holding = False

    @property
    def next_due(self) -> float:
        """The time at which `advance` next has something to pass on."""
        return min(direction.next_due for direction in self.directions.values())

    def receive(self, sender: Side, data: bytes, now: float) -> bytes:
        """Returns the bytes for the other side. Empty `data` collects what actions have queued."""
        direction = self.directions[sender]
        if data:
            direction.receive(data, now, self._judge_at(now))
            if direction.holding or self._holding:
                self.advance(now)
        return direction.take()

    def watches(self, now: float) -> bool:
        """Whether messages must be seen whole before they may pass."""
        return self._injections.await_replies(now) or bool(self._faults.active)

    def advance(self, now: float) -> None:
        directions = self.directions.values()
        # The frame that began a freeze goes on before those that came during it.
        for direction in directions:
            direction.advance(now)
        for direction in directions:
            direction.thaw(now, self._judge_at(now))
        holding = any(direction.holding for direction in directions)
        if holding != self._holding:
            self._holding = holding
            self._emit(Hold(now, self.number, holding))

    def inject(
        self, to: Side, text: str, now: float, on_reply: Callable[[Frame], None]
    ) -> Injection:
        if self.closing:
            raise InspectError(f"connection {self.number} is closing")
        frame = Frame(now, self.number, OTHER[to], text, action="injected")
        injection = self._injections.add(frame, on_reply)
        self.directions[frame.sender].insert(frame, now)
        return injection

    def close(self, code: int, reason: str, now: float, fault: str | None = None) -> None:
        """Send each side a close frame in the other's name, and nothing after; LOST sends none."""
        self.abandon(now)
        self._note(Close(now, self.number, "brain", code, reason, "injected", fault))
        for side, direction in self.directions.items():
            if code == LOST:
                direction.closed = True
            else:
                direction.insert(Close(now, self.number, side, code, reason), now, record=False)

    def end(self, gone: Side, now: float) -> None:
        """The TCP connection is over, and `gone` ended it."""
        self.abandon(now)
        cut = "cut in the middle of a message" if self.directions[gone].deframer.mid_message else ""
        self._note(Close(now, self.number, gone, LOST, cut))

    def abandon(self, now: float) -> None:
        """Record what is still held as dropped."""
        for direction in self.directions.values():
            direction.abandon(now)
        self.advance(now)

    def _note(self, event: Event) -> None:
        if type(event) is Close:
            if self.closing:
                return
            self.closing = True
        self._emit(event)

    def _judge_at(self, now: float) -> Judge | None:
        return self._judge if self.watches(now) else None

    def _judge(self, frame: Frame, now: float) -> Decision:
        entry = Entry(0, frame)
        message = entry.message
        entry.type, entry.channel = message.type, message.channel
        if self._injections.claim(frame, message):
            return Decision("withheld")
        faults = self._faults.strike_frame(entry, frame, self._session)
        if not faults:
            return Decision(overtakes=entry.is_keep_alive)
        faults = [fault for fault in faults if fault.action != "edit" or _edit(frame, fault)]
        frame.fault, decision = label_of(faults), Decision(overtakes=entry.is_keep_alive)
        for fault in faults:
            if fault.action == "drop":
                decision.remove = "dropped"
            elif fault.action == "duplicate":
                decision.copies += 1
            elif fault.action in ANSWERING:
                decision.instead = partial(self._answer, fault, message)
            elif fault.action in ENDING:
                decision.instead = partial(self._end_by, fault)
            elif fault.action in WAITING:
                decision.wait_ms = max(decision.wait_ms, fault.ms)
            if fault.action == "freeze":
                for direction in self.directions.values():
                    direction.freeze(now + fault.ms)
        if waits := label_of([fault for fault in faults if fault.action in WAITING]):
            # Only a known type is named, since redaction does not look at markers.
            if entry.type and lookup(entry.channel, entry.type):
                decision.subject = entry.type
            self._emit(FaultStart(now, waits, decision.subject, self.number, frame.sender))
        return decision

    def _answer(self, fault: Fault, request: DecodedMessage, now: float) -> None:
        text = reply_text(fault, request, self._session())
        reply = Frame(now, self.number, "brain", text, action="injected", fault=fault.label)
        self.directions["brain"].insert(reply, now)
        self.struck.append(fault)

    def _end_by(self, fault: Fault, now: float) -> None:
        self.close(fault.code if fault.action == "close" else LOST, "", now, fault.label)
        self.struck.append(fault)


def _edit(frame: Frame, fault: Fault) -> bool:
    try:
        text = edited(frame.text or "", fault.argument or "")
    except (ValueError, RecursionError) as error:
        path = (fault.argument or "").partition("=")[0]
        _log.warning("a frame passed without the edit of %s: %s", quote(path), error)
        return False
    frame.action, frame.original, frame.text = "edited", frame.original or frame.text, text
    return True
