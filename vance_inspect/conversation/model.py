"""The conversation: it keeps the connections apart, and gives each event its role."""

from collections import deque

from vance_inspect.conversation.connection import ConnectionState
from vance_inspect.conversation.gaps import subjects_hidden
from vance_inspect.conversation.linked import NO_MESSAGE, LinkedEvent, Role
from vance_inspect.conversation.session import RecentSessions
from vance_inspect.protocol.catalog import MessageType, Side, row_of
from vance_inspect.protocol.envelope import DecodedMessage, decode, is_pod_tunnel, tenant_of
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.recording.events import (
    Close,
    Control,
    Damage,
    Event,
    Frame,
    Framing,
    Gap,
    Handshake,
)

CLOSED_KEPT = 64
"""Frames may cross a close on the wire, so the latest closed connections stay known."""


class Conversation:
    """Give it every event in order, markers too. Its memory is bounded."""

    def __init__(self) -> None:
        self.connections: dict[int, ConnectionState | None] = {}
        """None stands for a WebSocket with another protocol, which is not followed."""
        self._sessions, self._sessions_between_pods = RecentSessions(), RecentSessions()
        self._closed: deque[ConnectionState] = deque()
        self._last = 0

    def add(self, number: int, event: Event, message: DecodedMessage | None = None) -> LinkedEvent:
        """`number` is ignored for a marker. `message` is the decoded frame, if it is at hand."""
        connection = self._connection_of(event)
        if connection and type(event) is Frame:
            linked = _read_frame(number, event, connection, message)
            self._seen(linked, connection)
            connection.frame(linked)
            return linked
        if isinstance(event, Gap | Damage):
            hides = subjects_hidden(event.hides if isinstance(event, Gap) else None)
            for each in [connection] if isinstance(event, Gap) else self.connections.values():
                if each:
                    each.gap(self._last + 1, hides, getattr(event, "silent", None) or ())
            return LinkedEvent(0, event, connection)
        linked = LinkedEvent(number, event, connection)
        if connection and isinstance(event, Handshake | Control | Close | Framing):
            self._seen(linked, connection)
            linked.session = connection.session.id
            self._other(connection, linked, event)
        return linked

    def add_chunk(self, number: int, at: float, first: LinkedEvent) -> None:
        """In place of `add`: all events since the chunk `first` differ from it only in text."""
        self._last = number
        if first.connection:
            first.connection.repeat_chunk(first, number, at)

    def unreadable(self, linked: LinkedEvent) -> None:
        """The event could not be read, so it might have been anything."""
        if linked.connection:
            linked.connection.gap(linked.number + 1)

    def _seen(self, linked: LinkedEvent, connection: ConnectionState) -> None:
        self._last, gaps = linked.number, connection.gaps
        if gaps.resumed < 0:
            gaps.resumed, gaps.resumed_at = linked.number, linked.at

    def _connection_of(self, event: Event) -> ConnectionState | None:
        number = event.connection
        if number is None:
            return None
        if type(event) is Handshake:
            if earlier := self.connections.get(number):
                earlier.close()
            self.connections[number] = None
            if (tunnel := is_pod_tunnel(event.url)) or tenant_of(event.url) is not None:
                self.connections[number] = ConnectionState(
                    number,
                    self._sessions_between_pods if tunnel else self._sessions,
                    read_hello(event.url, event.request_headers),
                    partial=event.partial,
                    between_pods=tunnel,
                )
        elif number not in self.connections:
            unannounced = self.connections[number] = ConnectionState(number, self._sessions, None)
            unannounced.gap(self._last + 1)
        return self.connections[number]

    def _other(
        self,
        connection: ConnectionState,
        linked: LinkedEvent,
        event: Handshake | Control | Close | Framing,
    ) -> None:
        if isinstance(event, Handshake):
            linked.role = "handshake"
            if event.status != 101:
                self._retire(connection)
            return
        linked.sender = event.sender
        if isinstance(event, Control):
            linked.role = "control"
            connection.control(linked, event)
        elif isinstance(event, Framing):
            self.unreadable(linked)
        elif not connection.closed:
            linked.role = "close"
            self._retire(connection)

    def _retire(self, connection: ConnectionState) -> None:
        connection.close()
        self._closed.append(connection)
        if len(self._closed) > CLOSED_KEPT:
            oldest = self._closed.popleft()
            if self.connections.get(oldest.number) is oldest:
                del self.connections[oldest.number]


def _read_frame(
    number: int, frame: Frame, connection: ConnectionState, message: DecodedMessage | None
) -> LinkedEvent:
    sender = frame.sender
    message = message or (NO_MESSAGE if frame.text is None else decode(frame.text))
    row = row_of(message.channel, message.type, sender, message.reply_to is not None)
    linked = LinkedEvent(
        number, frame, connection, role_of(message, row, sender), sender, message, row
    )
    if row:
        linked.traits = row.traits
    return linked


def role_of(message: DecodedMessage, row: MessageType | None, sender: Side) -> Role:
    if sender == "brain":
        in_form = message.reply_to is not None or message.type == "error"
        return "reply" if in_form or (row and (row.reply or "keep-alive" in row.traits)) else "push"
    if row is None:
        named = message.id is not None and message.channel == "session" and message.type
        return "request" if named else "notice"
    if row.reply:
        return "request"
    return "reaction" if "tool-result" in row.traits or "transfer" in row.traits else "notice"
