"""One WebSocket connection through the proxy. No I/O: bytes and time in, bytes and events out."""

import math
from collections import deque
from collections.abc import Callable

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.proxy.direction import Decision, Direction
from vance_inspect.proxy.injection import Injection
from vance_inspect.proxy.intercepts import Intercepts
from vance_inspect.recording.events import LOST, Close, Event, Frame, Hold

_MAX_INJECTIONS = 1000
"""Of those whose reply is still to come."""


class Relay:
    def __init__(
        self,
        number: int,
        emit: Callable[[Event], None],
        intercepts: Intercepts,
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
        self._emit, self._intercepts, self._session = emit, intercepts, session
        self._injections: deque[Injection] = deque(maxlen=_MAX_INJECTIONS)
        self._holding = False

    @property
    def next_due(self) -> float:
        """When `advance` has a delayed frame to pass on."""
        return min(
            (direction.queue[0].due for direction in self.directions.values() if direction.queue),
            default=math.inf,
        )

    def receive(self, sender: Side, data: bytes, now: float) -> bytes:
        """Returns the bytes for the other side. Empty `data` collects what actions have queued."""
        direction = self.directions[sender]
        if data:
            direction.receive(data, now, self._judge if self.watches(sender, now) else None)
            if direction.queue or self._holding:
                self.advance(now)
        return direction.take()

    def watches(self, sender: Side, now: float) -> bool:
        """Whether messages from this side must be seen whole before they may pass."""
        if not self._injections:
            return bool(self._intercepts.active)
        waiting = (each for each in self._injections if now < each.until)
        self._injections = deque(waiting, _MAX_INJECTIONS)
        # An injected invoke has both sides watched, since the Brain may come to use its id.
        awaited = any("brain" in (sender, each.frame.sender) for each in self._injections)
        return awaited or bool(self._intercepts.active)

    def advance(self, now: float) -> None:
        for direction in self.directions.values():
            direction.advance(now)
        holding = any(direction.queue for direction in self.directions.values())
        if holding != self._holding:
            self._holding = holding
            self._emit(Hold(now, self.number, holding))

    def inject(
        self, to: Side, text: str, now: float, on_reply: Callable[[Frame], None]
    ) -> Injection:
        if self.closing:
            raise InspectError(f"connection {self.number} is closing")
        frame = Frame(now, self.number, OTHER[to], text, action="injected")
        injection = Injection.of(frame, on_reply)
        self._injections.append(injection)
        self.directions[frame.sender].insert(frame, now)
        return injection

    def close(self, code: int, reason: str, now: float) -> None:
        """Send each side a close frame in the other's name; LOST sends none."""
        self.abandon(now)
        self._note(Close(now, self.number, "brain", code, reason, "injected"))
        if code != LOST:
            for side, direction in self.directions.items():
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

    def _judge(self, frame: Frame) -> Decision:
        entry = Entry(0, frame, session=self._session())
        message = entry.message
        entry.type, entry.channel = message.type, message.channel
        for injection in self._injections:
            if frame.at < injection.until and injection.answered_by(frame, message):
                self._injections.remove(injection)
                injection.on_reply(frame)
                return Decision("withheld")
            if injection.superseded_by(message):
                injection.until = 0
        return self._intercepts.judge(entry, frame)
