"""Attributes each event of the Brain to the client event that caused it.

For a push that is a guess, as nothing on the wire says so. The rules have no use for it, so it is
worked out apart from the rest.
"""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from vance_inspect.conversation.connection import ConnectionState
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.protocol.closes import POLICY
from vance_inspect.recording.events import Close, Event, Http

_WRITE_ECHO_MS = 2000
_WRITE = re.compile(r"[^?#]*?/brain/[^/?#]+/(?!access/|(refresh|logout)/?(\?|$))")


def is_rest_write(event: Event) -> bool:
    """A REST call that changes something, other than a login."""
    if not isinstance(event, Http) or event.method in ("GET", "HEAD", "OPTIONS"):
        return False
    return _WRITE.match(event.url) is not None


def began_at(linked: LinkedEvent) -> float:
    """A REST call is recorded when it ends, which is after the pushes that it caused."""
    return linked.at - (linked.event.duration_ms if isinstance(linked.event, Http) else 0)


@dataclass(slots=True)
class _ClientHistory:
    """What the client has sent on one connection."""

    handshake: LinkedEvent | None = None
    bind: LinkedEvent | None = None
    latest: dict[str | None, LinkedEvent] = field(default_factory=dict)
    """By channel."""
    waiting: Window[int, LinkedEvent] = field(default_factory=Window)
    """Open requests that wait for a turn."""


class Causes:
    """Sets `cause`. Give it each event as the conversation returns it.

    A REST write is recorded when it ends; `echoes_of` names the pushes that it caused before that.
    """

    def __init__(self) -> None:
        self._sent: Window[ConnectionState, _ClientHistory] = Window(SHARED_WINDOW)
        self._by_opener: Window[int, LinkedEvent | None] = Window(200)
        """The cause of each recent turn and transfer."""
        self._latest: LinkedEvent | None = None
        self._latest_bind: LinkedEvent | None = None
        self._write: LinkedEvent | None = None
        self._possible_echoes: deque[tuple[int, float, float]] = deque(maxlen=1000)
        """Recent pushes that a write could explain: number, time, and when their cause began."""

    def echoes_of(self, write: LinkedEvent) -> set[int]:
        """The numbers of the earlier pushes for which this write is the likelier cause."""
        began = began_at(write)
        return {number for number, at, caused in self._possible_echoes if caused <= began < at}

    def _or_write(self, push: LinkedEvent, *causes: LinkedEvent | None) -> LinkedEvent | None:
        """The newest of these causes and of the latest write."""
        write = self._write if self._write and push.at <= self._write.at + _WRITE_ECHO_MS else None
        cause = _newest([*causes, write])
        self._possible_echoes.append((push.number, push.at, began_at(cause) if cause else 0))
        return cause

    def add(self, linked: LinkedEvent) -> None:
        if is_rest_write(linked.event):
            self._write = linked
        if linked.connection is None or linked.role in ("control", "other"):
            return
        sent, request = self._of(linked.connection), linked.request
        if request:
            linked.cause = request if linked.role == "reply" else request.cause
            sent.waiting.pop(request.number, None)
        elif linked.transfer and linked.transfer.first != linked.number:
            linked.cause = self._by_opener.get(linked.transfer.first)
        elif linked.sender == "client":
            self._from_client(linked, sent)
        elif isinstance(linked.event, Close):
            takeover = self._latest_bind if linked.event.code == POLICY else None
            linked.cause = _newest([takeover, sent.handshake, *sent.latest.values()])
        else:
            linked.cause = self._cause_of_push(linked, linked.connection, sent)
            if linked.transfer:
                self._by_opener.put(linked.number, linked.cause)
        if linked.connection.closed:
            del self._sent[linked.connection]

    def _of(self, connection: ConnectionState) -> _ClientHistory:
        return self._sent.ensure(connection, _ClientHistory)

    def _from_client(self, linked: LinkedEvent, sent: _ClientHistory) -> None:
        if linked.role == "handshake":
            sent.handshake = linked
        elif linked.role != "reaction" and linked.traits.isdisjoint(
            ("keep-alive", "causes-nothing")
        ):
            self._latest = linked
            if linked.role != "close":
                sent.latest[linked.message.channel] = linked
        if "waits-for-turn" in linked.traits:
            self._by_opener.put(linked.number, sent.waiting.put(linked.number, linked))
        if "binds" in linked.traits:
            self._latest_bind = sent.bind = linked

    def _cause_of_push(
        self, push: LinkedEvent, connection: ConnectionState, sent: _ClientHistory
    ) -> LinkedEvent | None:
        """The steer of its turn, or else the open request, or else the client's latest event."""
        if "greets" in push.traits:
            return sent.handshake
        if push.message.channel not in ("session", None):
            own = sent.handshake, sent.latest.get(push.message.channel)
            if "from-others" in push.traits:
                return _newest([*own, self._latest])
            return self._or_write(push, *own)
        if sent.bind and not sent.bind.answered_by and not sent.waiting:
            return sent.bind
        session = connection.session_named(push.session)
        peers = [sent, *map(self._of, session.connections)]
        steer = self._by_opener.get(push.turn.first) if push.turn else None
        waiting = (next(iter(peer.waiting.values())) for peer in peers if peer.waiting)
        if asked := steer or next(waiting, None):
            return _newest([asked, sent.bind])
        latest = _newest([sent.handshake, *(peer.latest.get("session") for peer in peers)])
        if latest and latest.role == "request" and not latest.answered_by:
            return latest
        left = self._latest if "lists-participants" in push.traits else None
        return self._or_write(push, latest, left if left and left.session == session.id else None)


def _newest(events: Iterable[LinkedEvent | None]) -> LinkedEvent | None:
    return max(filter(None, events), key=lambda each: (began_at(each), each.number), default=None)
