"""A run, kept for playing or comparing: what each side sent, as the conversation links it.

Keep-alives, control frames, logins and REST reads are no part of it. Neither is what a replay
says on its own account, which it marks by the id. It lives in a temporary file, so it may have
any length.
"""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Self

from vance_inspect.conversation.causes import Causes, began_at, is_rest_write
from vance_inspect.conversation.connection import creates_session
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.model import Conversation
from vance_inspect.conversation.turns import status_of
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.envelope import Message, is_between_pods
from vance_inspect.recording.events import (
    Close,
    Damage,
    Event,
    Frame,
    Gap,
    Handshake,
    Http,
    Marker,
    outcome_is_planted,
)
from vance_inspect.replay.digests import Digests, fingerprint
from vance_inspect.replay.store import Rows, Store, StoredDict, Table
from vance_inspect.replay.traffic import (
    ConnectionLog,
    Transmission,
    bits_of,
    having,
    is_keep_alive,
    is_piece,
    kind_of,
    label_of,
    role_of,
)

SETUP_ID = "replay-setup-"
"""Begins the id of a request that a replay adds to prepare the target."""
RETRY_ID = "replay-retry-"
"""Begins the id of a request that takes the place of the connection's previous bind."""
TURN_MARKS = ("ENGINE_TURN_START", "ENGINE_TURN_END")
"""The `fingerprint` of a progress frame is the place of its tag here, from 1."""

_LOOK_AHEAD, _LOOK_AHEAD_CHARACTERS = 1000, 4 << 20
"""How far a REST write is moved back, at most, to where it began."""

Decoded = tuple[int, Event, Message | None]
"""An event with its number and, if that is at hand, its frame decoded."""


def numbered(events: Iterable[Event]) -> Iterator[Decoded]:
    number = 0
    for event in events:
        number += not isinstance(event, Marker)
        yield number, event, None


class Transcript:
    """The run as `witness` saw it, which matters where the proxy's user has interfered."""

    def __init__(self, witness: Side = "brain") -> None:
        self.store = Store()
        self.by_number: Table[Transmission] = Table(self.store, "traffic", Transmission, self)
        self.logs: Table[ConnectionLog] = Table(self.store, "connections", ConnectionLog, self)
        """Both also hold what is set aside or left out. Tell them of each change, by `save`."""
        self.traffic = Rows(self.by_number, "kept")
        self.aside = Rows(self.by_number, "aside")
        self.connections = Connections(self.logs)
        self.writes = ConnectionLog(self, 0)
        self.created = StoredDict(self.store, "created")
        """Its keys are the sessions that began within this run."""
        self.last_number = self.last_connection = 0
        """The highest number of a transmission, and position of a connection."""
        self.pod_sockets = 0
        """How many sockets between pods it has left out."""
        self._witness = witness
        self._conversation, self._causes, self._digests = Conversation(), Causes(), Digests()
        self._length = 0
        self._before_damage = 0
        """The connections up to this position may have lost an event, unless they were closed."""

    @classmethod
    def of(cls, events: Iterable[Event], witness: Side = "brain") -> Self:
        return cls.of_decoded(numbered(events), witness)

    @classmethod
    def of_decoded(cls, events: Iterable[Decoded], witness: Side = "brain") -> Self:
        transcript, end = cls(witness), 0.0
        for number, event, message in _writes_first(events):
            end = max(end, event.at)
            transcript.add(number, event, message)
        logs = transcript.logs
        logs.change("gaps = 1", "NOT close_number AND position <= ?", transcript._before_damage)
        logs.change("until = ?", "NOT (close_number OR gaps OR partial)", end)
        transcript.leave_out("aside")
        # What was needed only to read it would stay in memory beside the next transcript's.
        transcript._conversation, transcript._causes = Conversation(), Causes()
        return transcript

    def item(self, number: int) -> Transmission | None:
        return self.by_number.get(number) if number else None

    def leave_out(self, where: str, *values: object) -> None:
        """Leave out the traffic that meets an SQL condition, and connections that have no more."""
        self.by_number.change("kept = 0", f"kept AND ({where})", *values)
        gone = "NOT (SELECT kept FROM traffic WHERE number = close_number)"
        self.logs.change("close_number = 0, gaps = 1", gone)
        left = "SELECT connection_number FROM traffic WHERE kept AND connection_number NOTNULL"
        self.logs.change("kept = 0", f"number NOT IN ({left})")

    def add(self, number: int, event: Event, message: Message | None = None) -> Transmission | None:
        """Take the next event. Returns what it is in the transcript, if anything."""
        plain = event
        if isinstance(event, Frame | Close) and event.action:
            if (seen := self._as_witnessed(event)) is None:
                return None
            event, message = seen, None
            plain = replace(seen, action=None) if isinstance(seen, Frame) else seen
        elif isinstance(event, Handshake | Http) and self._ended_in_proxy(event):
            return None
        linked = self._conversation.add(number, plain, message)
        self._causes.add(linked)
        if isinstance(event, Damage):
            self._before_damage = self.last_connection
        if isinstance(event, Http) and is_rest_write(event):
            return self._append(linked, event, self.writes)
        followed = linked.connection is not None and not linked.connection.between_pods
        if not (followed and isinstance(event, Frame | Handshake | Close | Gap)):
            self.pod_sockets += isinstance(event, Handshake) and is_between_pods(event.url)
            return None
        if (log := self.logs.get(event.connection)) is None:
            self.last_connection += 1
            log = ConnectionLog(self, event.connection, self.last_connection)
            log.gaps = not isinstance(event, Handshake)
        item = None
        if isinstance(event, Gap):
            log.gaps = True
        elif not log.close_number:
            log.until, log.kept = event.at, True
            item = self._append(linked, event, log)
        self.logs.save(log)
        return item

    def _ended_in_proxy(self, event: Handshake | Http) -> bool:
        return self._witness == "brain" and event.fault is not None and outcome_is_planted(event)

    def _as_witnessed(self, event: Frame | Close) -> Frame | Close | None:
        if isinstance(event, Close):  # To the witness, it came from the other.
            return replace(event, sender="client" if self._witness == "brain" else "brain")
        if event.sender != self._witness:
            return None if event.action in ("dropped", "withheld") else event
        if event.action == "edited" and event.original is not None:
            return replace(event, text=event.original, base64=None)
        return None if event.action == "injected" else event

    def _append(
        self, linked: LinkedEvent, event: Frame | Handshake | Close | Http, log: ConnectionLog
    ) -> Transmission:
        number, by_client = linked.number, linked.sender == "client"
        item = Transmission(
            self,
            number,
            self._length,
            self.store.put_event(event),
            event.connection,
            began_at(linked),
            by_client,
            linked.session,
            bits_of(linked.traits),
        )
        item.event, item.message, item.connection = event, linked.message, log
        self._length += 1
        self.last_number = max(self.last_number, number)
        if isinstance(event, Frame):
            self._read_frame(item, linked, event)
        else:
            self._read_other(item, linked, event)
        if linked.cause and (cause := self.item(linked.cause.number)):
            item.cause_number = cause.number
            if cause.aside and (item.role == "reply" or not cause.answer_number):
                item.aside = True
        self.by_number.save(item)
        return item

    def _read_other(
        self, item: Transmission, linked: LinkedEvent, event: Handshake | Close | Http
    ) -> None:
        log = item.connection
        if isinstance(event, Handshake):
            item.role, log.opening_number, item.shape = "handshake", item.number, hash(event.status)
            log.status, log.partial = event.status, event.partial
            if linked.connection and (hello := linked.connection.hello):
                log.user = hello.user and hello.user.encode(errors="replace").decode()
                log.profile = hello.profile
                item.content = hash((hello.name, hello.version))
        elif isinstance(event, Close):
            item.role, log.close_number = "close", item.number
            item.shape = item.content = hash((event.sender, event.code))
            log.gaps |= log.position <= self._before_damage
        else:
            item.role, item.shape = "write", hash(event.status)
        item.kind = kind_of(item.label)

    def _read_frame(self, item: Transmission, linked: LinkedEvent, frame: Frame) -> None:
        message, traits, log = linked.message, linked.traits, item.connection
        request = self.item(linked.request.number) if linked.request else None
        item.kind = kind_of(label_of(message, traits))
        item.shape, item.content = self._digests.of(message)
        if message.type is None:
            item.content = hash((item.content, frame.text or frame.base64))
            item.unrecorded = frame.text is None and frame.base64 is None
        item.repeats = "repeats" in traits or (
            is_piece(message, traits) and message.data.get("last") is not True
        )
        if linked.transfer and linked.transfer.first != item.number:
            item.opener_number = linked.transfer.first
        if item.by_client:
            item.role, item.fingerprint = role_of(message), fingerprint(message)
            if request:
                item.opener_number = request.number
                self._answers(item, request)
            self._set_aside(item)
        elif request and (request.role == "request" or linked.pairing == "by-id"):
            item.role = "reply"
            self._answers(item, request)
            if "binds" in traits and creates_session(linked):
                self.created[message.text("sessionId") or ""] = ""
        elif "keep-alive" in traits:  # For a ping that an excerpt left out.
            item.aside = True
        elif "greets" in traits and not log.welcome_number:
            log.welcome_number, log.user = item.number, message.text("userId") or log.user
        elif (tag := status_of(linked).get("tag")) in TURN_MARKS:
            item.fingerprint = TURN_MARKS.index(tag) + 1

    def _answers(self, item: Transmission, request: Transmission) -> None:
        request.answer_number = item.number
        self.by_number.save(request)

    def _set_aside(self, frame: Transmission) -> None:
        id = frame.message.id or ""
        if ("keep-alive" in frame.traits and is_keep_alive(frame.message)) or id.startswith(
            SETUP_ID
        ):
            frame.aside = True
        elif id.startswith(RETRY_ID):
            binds = frame.connection.traffic.where(f"NOT aside AND {having('binds')}")
            if failed := next((item for item in reversed(binds) if item.failed), None):
                for item in filter(None, (failed, failed.answer)):
                    item.aside = True
                    self.by_number.save(item)


class Connections(Mapping[int, ConnectionLog]):
    """Those that have traffic, by number, in the order in which they began."""

    def __init__(self, logs: Table[ConnectionLog]) -> None:
        self._logs = logs
        self.rows = Rows(logs, "kept")

    def __getitem__(self, number: int) -> ConnectionLog:
        if not (log := self._logs[number]).kept:
            raise KeyError(number)
        return log

    def __iter__(self) -> Iterator[int]:
        return (log.number for log in self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def _writes_first(events: Iterable[Decoded]) -> Iterator[Decoded]:
    """A REST call is recorded when it ends, which is after the pushes that it caused."""
    held: deque[Decoded] = deque()
    writes: list[tuple[float, int, Event]] = []
    characters = 0

    def release(keep: int, room: int) -> Iterator[Decoded]:
        nonlocal characters
        while len(held) > keep or characters > room:
            decoded = held.popleft()
            event = decoded[1]
            characters -= _size(event)
            while writes and (writes[0][0] < event.at or len(writes) > 2 * _LOOK_AHEAD):
                yield *heapq.heappop(writes)[1:], None
            if not is_rest_write(event):
                yield decoded

    for decoded in events:
        number, event, _ = decoded
        if type(event) is Http and is_rest_write(event):
            heapq.heappush(writes, (event.at - event.duration_ms, number, event))
        held.append(decoded)
        characters += _size(event)
        if len(held) > _LOOK_AHEAD + 50 or characters > _LOOK_AHEAD_CHARACTERS:
            yield from release(_LOOK_AHEAD, _LOOK_AHEAD_CHARACTERS)
    yield from release(0, 0)
    yield from ((number, write, None) for _, number, write in sorted(writes))


def _size(event: Event) -> int:
    if type(event) is Frame:
        return len(event.text or event.base64 or "")
    if type(event) is Http:
        return len(event.request_body or "") + len(event.response_body or "")
    return 0
