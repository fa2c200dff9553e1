"""Where a transcript keeps its events, so that only their links stay in memory."""

from array import array
from threading import RLock

from vance_inspect.conversation.linked import NO_MESSAGE
from vance_inspect.conversation.window import Window
from vance_inspect.protocol.envelope import DecodedMessage, decode
from vance_inspect.recording.events import Event, Frame
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.spool import Spool

_RECENT = 8


class EventStore:
    """Events by number, in a spool. One that holds a credential stays in memory instead.

    It cannot be redacted, as a replay has to send a recording's frames as they are.
    """

    def __init__(self) -> None:
        self._spool, self._redact = Spool(), Redactor()
        self._offsets = array("q")
        self._secret: dict[int, Event] = {}
        self._events: Window[int, Event] = Window(_RECENT)
        self._messages: Window[int, DecodedMessage] = Window(_RECENT)
        self._reading = RLock()
        """Runs that go on side by side are judged in threads, against the same recording."""

    def keep(self, number: int, event: Event) -> None:
        """Call it in the order of the numbers."""
        self._events.put(number, event)
        if self._redact(event) == event:
            self._offsets.extend([0] * (number - len(self._offsets)))
            self._offsets.append(self._spool.append(event))
        else:
            self._secret[number] = event

    def event(self, number: int) -> Event:
        with self._reading:
            return self._secret.get(number) or self._events.ensure(
                number, lambda: self._spool.event_at(self._offsets[number])
            )

    def message(self, number: int) -> DecodedMessage:
        """The decoded frame; an empty message for any other event."""
        with self._reading:
            return self._messages.ensure(number, lambda: message_of(self.event(number)))


def message_of(event: Event) -> DecodedMessage:
    return decode(event.text) if isinstance(event, Frame) and event.text is not None else NO_MESSAGE
