"""A run, kept for playing or comparing: what each side sent, as the conversation links it.

Keep-alives, control frames, logins and REST reads are no part of it. Neither is what a replay
says on its own account, which it marks by the id. The rows are in memory, and their text is in
a temporary file.
"""

import sys
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

from vance_inspect.conversation.causes import Causes, began_at, is_rest_write
from vance_inspect.conversation.connection import creates_session
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.protocol.catalog import row_of
from vance_inspect.protocol.envelope import is_between_pods
from vance_inspect.recording.events import Close, Damage, Event, Frame, Gap, Handshake, Http
from vance_inspect.replay.store import EventStore, message_of
from vance_inspect.replay.traffic import (
    ConnectionLog,
    Transmission,
    is_keep_alive,
    kind_of,
    label_of,
    role_of,
)
from vance_inspect.replay.witness import as_brain_saw

SETUP_ID = "replay-setup-"
"""Begins the id of a request that a replay adds to prepare the target."""
PING_ID = "replay-ping-"
RETRY_ID = "replay-retry-"
"""Begins the id of a request that takes the place of the connection's previous bind."""

_LOOK_BACK = 1000
"""How many rows a REST write is moved back, at most, to where it began."""


class Transcript:
    """The run as the Brain saw it. Make `add` a sink of its pipeline, and `finish` at the end."""

    def __init__(self) -> None:
        self.store = EventStore()
        self.traffic: list[Transmission] = []
        self.connections: dict[int, ConnectionLog] = {}
        """By number, in the order in which they began."""
        self.writes = ConnectionLog(self.store, 0)
        self.created: set[str] = set()
        """The sessions that began within this run."""
        self.pod_sockets = 0
        """How many sockets between pods it has left out."""
        self._causes = Causes()
        self._by_number: list[Transmission | None] = [None]
        self._end = 0.0
        self._gaps_ahead: set[int] = set()
        """The connections that lost events before their first row."""
        self._open: set[ConnectionLog] = set()
        """The open connections that no damaged line has affected yet."""

    @property
    def last_number(self) -> int:
        return len(self._by_number) - 1

    def item(self, number: int | None) -> Transmission | None:
        """The row of an event, also if it was left out of the traffic."""
        return self._by_number[number] if number and 0 < number <= self.last_number else None

    def add(self, entry: LinkedEntry) -> Transmission | None:
        """Returns the event's row, if it gets one."""
        linked = entry.linked
        self._end = max(self._end, linked.at)
        if (event := as_brain_saw(linked.event)) is None:
            return None
        if event is not linked.event:
            linked = _with_event(linked, event)
        self._causes.add(linked)
        if isinstance(event, Http):
            return self._add_write(linked) if is_rest_write(event) else None
        if isinstance(event, Damage):
            while self._open:
                self._open.pop().gaps = True
        elif linked.connection is None or linked.connection.between_pods:
            self.pod_sockets += isinstance(event, Handshake) and is_between_pods(event.url)
        elif isinstance(event, Gap):
            if log := self.connections.get(event.connection):
                log.gaps = True
            else:
                self._gaps_ahead.add(event.connection)
        elif isinstance(event, Frame | Handshake | Close):
            return self._add_to_connection(linked, event)
        return None

    def finish(self) -> None:
        """The run is over: what is still open was so until now, and what is aside is left out."""
        for log in self.connections.values():
            if not (log.close or log.end_unknown):
                log.until = self._end
        self.leave_out(attrgetter("aside"))
        self._causes = Causes()  # The old one holds on to the conversation.

    def leave_out(self, unwanted: Callable[[Transmission], bool]) -> None:
        """Remove these from the traffic, and the connections that have no other."""
        self.traffic = [item for item in self.traffic if not unwanted(item)]
        logs = (self.writes, *self.connections.values())
        for log in logs:
            log.traffic = []
        for item in self.traffic:
            item.connection.traffic.append(item)
        for log in logs[1:]:
            if log.close and not log.holds(log.close):
                log.close, log.gaps = None, True
            if not log.traffic:
                del self.connections[log.number]

    def _row(self, linked: LinkedEvent, log: ConnectionLog) -> Transmission:
        session = linked.session and sys.intern(linked.session)
        by_client = linked.sender == "client"
        item = Transmission(log, linked.number, began_at(linked), by_client, session, linked.traits)
        item.cause = self._row_of(linked.cause)
        self.store.keep(item.number, linked.event)
        self._by_number += [None] * (item.number - len(self._by_number))
        self._by_number.append(item)
        return item

    def _row_of(self, linked: LinkedEvent | None) -> Transmission | None:
        return self.item(linked.number) if linked else None

    def _add_write(self, linked: LinkedEvent) -> Transmission:
        """A REST call is recorded when it ends, which is after the pushes that it caused."""
        write = self._row(linked, self.writes)
        write.role = "write"
        write.kind = kind_of(write.label)
        _insert_by_time(write, self.writes.traffic)
        place = _insert_by_time(write, self.traffic)
        echoes = self._causes.echoes_of(linked)
        for item in self.traffic[place + 1 :]:
            claimed = item.cause is not None and item.cause.at > write.at
            if (item.opener or item).number in echoes and not claimed:
                item.cause = write
        return write

    def _add_to_connection(
        self, linked: LinkedEvent, event: Frame | Handshake | Close
    ) -> Transmission | None:
        if (log := self.connections.get(event.connection)) is None:
            log = self.connections[event.connection] = ConnectionLog(self.store, event.connection)
            log.gaps = not isinstance(event, Handshake) or log.number in self._gaps_ahead
            self._open.add(log)
        if log.close:
            return None
        item, log.until = self._row(linked, log), event.at
        if isinstance(event, Frame):
            self._read_frame(item, linked)
        elif isinstance(event, Close):
            item.role = item.kind = "close"
            log.close = item
            self._open.discard(log)
        else:
            item.role = item.kind = "handshake"
            log.opening, log.status, log.partial = item, event.status, event.partial
            if linked.connection and (hello := linked.connection.hello):
                log.user, log.profile = hello.user, hello.profile
        if (cause := item.cause) and cause.aside and (item.role == "reply" or not cause.answer):
            item.aside = True
        log.traffic.append(item)
        self.traffic.append(item)
        return item

    def _read_frame(self, item: Transmission, linked: LinkedEvent) -> None:
        message, log, request = linked.message, item.connection, self._row_of(linked.request)
        item.kind = kind_of(label_of(message, item.traits))
        if linked.transfer and linked.transfer.first != item.number:
            item.opener = self.item(linked.transfer.first)
        if item.by_client:
            item.role = role_of(message)
            if request:
                item.opener, request.answer = request, item
            _set_aside(item, linked)
        elif request and (request.role == "request" or linked.pairing == "by-id"):
            item.role, request.answer = "reply", item
            if "binds" in item.traits and creates_session(linked):
                self.created.add(message.text("sessionId") or "")
        elif "keep-alive" in item.traits:  # Its ping is not in this excerpt.
            item.aside = True
        elif "greets" in item.traits and not log.welcome:
            log.welcome, log.user = item, message.text("userId") or log.user
        if item.opener and item.role != "reply":
            item.cause = item.opener.cause


def _with_event(linked: LinkedEvent, event: Event) -> LinkedEvent:
    """The same links, for a close from the other side or for a frame before it was edited."""
    assert isinstance(event, Frame | Close)
    message = message_of(event)
    row = row_of(message.channel, message.type, event.sender, message.reply_to is not None)
    traits = row.traits if row else frozenset()
    return replace(linked, event=event, sender=event.sender, message=message, traits=traits)


def _insert_by_time(item: Transmission, rows: list[Transmission]) -> int:
    place = bisect_right(rows, item.at, max(len(rows) - _LOOK_BACK, 0), key=attrgetter("at"))
    rows.insert(place, item)
    return place


def _set_aside(frame: Transmission, linked: LinkedEvent) -> None:
    """Mark a client's frame that is no part of its work, or the failed bind that it replaces."""
    id = linked.message.id or ""
    is_routine = "keep-alive" in frame.traits and not getattr(linked.event, "deliberate", False)
    if id.startswith(SETUP_ID) or (is_routine and is_keep_alive(linked.message)):
        frame.aside = True
    elif id.startswith(RETRY_ID):
        for bind in frame.connection.before(frame):
            if "binds" in bind.traits and bind.answer and bind.failed and not bind.aside:
                bind.aside = bind.answer.aside = True
                break
