"""A run, kept for playing or comparing: what each side sent, as the conversation links it.

Keep-alives, control frames, logins and REST reads are no part of it. Neither is what a replay
says on its own account, which it marks by the id.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Self

from vance_inspect.conversation.causes import Causes, is_rest_write
from vance_inspect.conversation.connection import creates_session
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.model import Conversation
from vance_inspect.protocol.catalog import Side
from vance_inspect.recording.events import Close, Damage, Event, Frame, Gap, Handshake, Http, Marker
from vance_inspect.replay.traffic import ConnectionLog, Transmission, is_keep_alive, role_of

SETUP_ID = "replay-setup-"
"""Begins the id of a request that a replay adds to prepare the target."""
RETRY_ID = "replay-retry-"
"""Begins the id of a request that takes the place of the connection's previous bind."""


class Transcript:
    """The run as `witness` saw it, which matters where the proxy's user has interfered."""

    def __init__(self, witness: Side = "brain") -> None:
        self.traffic: list[Transmission] = []
        self.connections: dict[int, ConnectionLog] = {}
        self.writes = ConnectionLog(0)
        self.by_number: dict[int, Transmission] = {}
        """Also what is set aside or left out."""
        self.aside: set[Transmission] = set()
        """Keep-alives and a replay's own requests, with what they caused."""
        self.created: set[str] = set()
        """The sessions that began within this run."""
        self._witness = witness
        self._conversation, self._causes = Conversation(), Causes()

    @classmethod
    def of(cls, events: Iterable[Event], witness: Side = "brain", *, rest: bool = True) -> Self:
        transcript = cls(witness)
        ordered, writes, number, end = [], [], 0, 0.0
        for event in events:
            number += not isinstance(event, Marker)
            end = max(end, event.at)
            if not isinstance(event, Http):
                ordered.append((number, event))
            elif rest and is_rest_write(event):
                writes.append((event.at - event.duration_ms, number, event))
        # A REST call is recorded when it ends, which is after the pushes that it caused.
        writes.sort(reverse=True)
        for number, event in ordered:
            while writes and writes[-1][0] < event.at:
                transcript.add(*writes.pop()[1:])
            transcript.add(number, event)
        for _, number, write in reversed(writes):
            transcript.add(number, write)
        for connection in transcript.connections.values():
            if connection.close is None and not connection.end_unknown:
                connection.until = end
        transcript.keep(lambda item: item not in transcript.aside)
        return transcript

    def keep(self, wanted: Callable[[Transmission], bool]) -> None:
        self.traffic = [item for item in self.traffic if wanted(item)]
        for log in [self.writes, *self.connections.values()]:
            log.traffic = [item for item in log.traffic if wanted(item)]
            if log.close and not wanted(log.close):
                log.close, log.gaps = None, True
        self.connections = {number: log for number, log in self.connections.items() if log.traffic}

    def add(self, number: int, event: Event) -> Transmission | None:
        """Take the next event. Returns what it is in the transcript, if anything."""
        if (seen := self._as_witnessed(event)) is None:
            return None
        plain = replace(seen, action=None) if isinstance(seen, Frame) and seen.action else seen
        linked = self._conversation.add(number, plain)
        self._causes.add(linked)
        if isinstance(seen, Http) and is_rest_write(seen):
            return self._append(Transmission("write", number, seen, self.writes))
        if isinstance(seen, Damage):  # Any open connection may have lost an event.
            for log in self.connections.values():
                log.gaps |= log.close is None
        if linked.connection is None or not isinstance(seen, Handshake | Frame | Close | Gap):
            return None
        if (known := self.connections.get(seen.connection)) is None:
            known = ConnectionLog(seen.connection, gaps=not isinstance(seen, Handshake))
            self.connections[known.number] = known
        if isinstance(seen, Gap):
            known.gaps = True
            return None
        if known.close is not None:
            return None
        known.until = seen.at
        return self._append(self._read(linked, Transmission("push", number, seen, known)))

    def _as_witnessed(self, event: Event) -> Event | None:
        if isinstance(event, Close) and event.action:  # To the witness, it came from the other.
            return replace(event, sender="client" if self._witness == "brain" else "brain")
        if not isinstance(event, Frame):
            return event
        if event.sender != self._witness:
            return None if event.action in ("dropped", "withheld") else event
        if event.action == "edited" and event.original is not None:
            return replace(event, text=event.original, base64=None)
        return None if event.action == "injected" else event

    def _read(self, linked: LinkedEvent, item: Transmission) -> Transmission:
        log, request = item.connection, self._item(linked.request)
        item.message, item.traits, item.session = linked.message, linked.traits, linked.session
        item.cause = self._item(linked.cause)
        if linked.transfer:
            item.opener = self.by_number.get(linked.transfer.first)
        if isinstance(item.event, Handshake):
            item.role, log.opening = "handshake", item
        elif isinstance(item.event, Close):
            item.role, log.close = "close", item
        elif item.by_client:
            item.role = role_of(item.message)
            if request:
                item.opener, request.answer = request, item
            self._set_aside(item)
        elif request and (request.role == "request" or linked.pairing == "by-id"):
            item.role, request.answer = "reply", item
            if "binds" in item.traits and creates_session(linked):
                self.created.add(item.message.text("sessionId") or "")
        elif "keep-alive" in item.traits:  # For a ping that an excerpt left out.
            self.aside.add(item)
        elif "greets" in item.traits and log.welcome is None:
            log.welcome = item
        return item

    def _item(self, linked: LinkedEvent | None) -> Transmission | None:
        return self.by_number.get(linked.number) if linked else None

    def _set_aside(self, frame: Transmission) -> None:
        id = frame.message.id or ""
        if is_keep_alive(frame.message) or id.startswith(SETUP_ID):
            self.aside.add(frame)
        elif id.startswith(RETRY_ID):
            earlier = (item for item in reversed(frame.connection.traffic) if item.failed)
            binds = (item for item in earlier if "binds" in item.traits and item not in self.aside)
            if failed := next(binds, None):
                self.aside.update(item for item in (failed, failed.answer) if item)

    def _append(self, item: Transmission) -> Transmission:
        item.position = len(self.traffic)
        self.traffic.append(item)
        self.by_number[item.number] = item
        item.connection.traffic.append(item)
        if item.cause in self.aside and (item.role == "reply" or item.cause.answer is None):
            self.aside.add(item)
        return item
