"""The Inspector: it numbers events, keeps connections apart and walks each through the rules."""

from collections import deque
from collections.abc import Iterable, Iterator

from vance_inspect.inspection.connection import Connection, Step
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.repeats import Repeat
from vance_inspect.inspection.rules import closing, handshake, intake, pongs, rest
from vance_inspect.inspection.rules.alterations import note_alteration
from vance_inspect.inspection.rules.frames import check_frame, row_of
from vance_inspect.inspection.watched import Run, Watched
from vance_inspect.inspection.world import World
from vance_inspect.protocol.envelope import tenant_of
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.recording.events import (
    Close,
    Comment,
    Control,
    Damage,
    Event,
    Frame,
    Framing,
    Gap,
    Handshake,
    Hold,
    Http,
    Tick,
)

_UNNUMBERED = frozenset({Tick, Gap, Hold, Damage})
# A comment may be written days after the traffic, and these markers have no time at all.
_TIMELESS = frozenset({Comment, Gap, Damage})
_NOTICEABLE_HOLD_MS = 5000
_CLOSED_KEPT = 64
"""Frames may cross a close on the wire, so the latest closed connections stay known."""


class Inspector:
    """Feed it every event in order. It reads no clock: time comes on the events and on ticks."""

    def __init__(self, ignore: Iterable[str] = ()) -> None:
        self.count = 0
        """The events numbered so far."""
        self._ignore = frozenset(ignore)
        self._world = World()
        self._deadlines = self._world.deadlines
        self._issued = self._world.ledger.issued
        self._watched: dict[int, Watched | None] = {}
        """None stands for a WebSocket on another path, which is not judged."""
        self._closed: deque[int] = deque()
        self._run: Run | None = None

    @property
    def next_deadline(self) -> float:
        """A tick before this time would change nothing."""
        return self._deadlines.next_due

    def connection(self, number: int) -> Connection | None:
        watched = self._watched.get(number)
        return watched.connection if watched else None

    def feed(self, event: Event) -> Entry:
        if (run := self._run) and self._continues(run, event):
            like = run.first
            return Entry(self.count, event, like.type, like.channel, like.session, group=like.group)
        return self._judge(event)

    def skim(self, events: Iterable[Event]) -> Iterator[Entry]:
        """Feed all of them, and yield only the entries that bring findings."""
        for event in events:
            if not ((run := self._run) and self._continues(run, event)):
                entry = self._judge(event)
                if entry.findings or entry.late:
                    yield entry

    def _continues(self, run: Run, event: Event) -> bool:
        """Count a chunk of which the rules would say just what they said of the one before."""
        if (
            type(event) is Frame
            and event.connection == run.first.event.connection
            and event.at <= self._deadlines.next_due
            and not (event.action or event.held_ms)
            and run.repeat.fits(event)
        ):
            self.count += 1
            self._deadlines.now = event.at
            return True
        return False

    def _judge(self, event: Event) -> Entry:
        if self._run:
            self._run.end(self.count, self._deadlines.now)
            self._run = None
        kind = type(event)
        if kind in _UNNUMBERED:
            entry = Entry(0, event)
        else:
            self.count += 1
            entry = Entry(self.count, event)
        try:
            watched = None if event.connection is None else self._arrive(event.connection, entry)
            if kind not in _TIMELESS:
                if self._deadlines.next_due < event.at:
                    self._expire(event.at)
                self._deadlines.now = event.at
            if type(event) is Frame and watched:
                self._frame(watched, entry, event)
            else:
                self._other(watched, entry)
        except Exception as error:
            intake.flag_failure(self._world, entry, error)
        if self._issued:
            self._hand_over(entry)
        return entry

    def _arrive(self, number: int, entry: Entry) -> Watched | None:
        """Find the event's connection, and let its clock know before any deadline fires."""
        event = entry.event
        if isinstance(event, Handshake):
            self._open(event)
        elif number not in self._watched:
            self._watched[number] = unannounced = Watched(Connection(self._world, None))
            unannounced.gap()
        watched = self._watched[number]
        if watched is None:
            return None
        connection = watched.connection
        clock = connection.clock
        if isinstance(event, Frame) and event.held_ms:
            clock.held(event.at - event.held_ms, event.at)
            if event.held_ms > _NOTICEABLE_HOLD_MS:
                connection.last_altered = entry
        if entry.number:
            clock.last_event_at = event.at
            if connection.last_gap < 0:
                connection.last_gap, connection.last_gap_at = entry.number, event.at
            if clock.parked:
                clock.resume()
        return watched

    def _open(self, event: Handshake) -> None:
        if earlier := self.connection(event.connection):
            earlier.clock.stop()
        self._watched[event.connection] = None
        if tenant_of(event.url) is not None:
            hello = read_hello(event.url, event.request_headers)
            connection = Connection(self._world, hello, partial=event.partial)
            self._watched[event.connection] = Watched(connection)

    def _expire(self, until: float) -> None:
        while action := self._deadlines.pop(until):
            action()

    def _frame(self, watched: Watched, entry: Entry, frame: Frame) -> None:
        connection, sender, repeat = watched.connection, frame.sender, watched.repeat
        violations = None
        if repeat and repeat.fits(frame):
            step = Step(entry, sender, repeat.message, repeat.row)
        else:
            message, repeat = entry.message, None
            step = Step(entry, sender, message, row_of(message, sender))
            if violations := check_frame(frame, message, step.row):
                intake.flag_frame(connection, step, violations)
            elif repeat := Repeat.of(frame, message, step.row):
                watched.repeat = repeat
        entry.type, entry.channel = step.message.type, step.message.channel
        name = step.row.name if step.row else None
        if frame.action and note_alteration(connection, step, frame):
            for watcher in watched.watchers:
                if watcher.client_side and (watcher.types is None or name in watcher.types):
                    watcher.frame(step)
        else:
            for handler in watched.handlers(name):
                handler(step)
        entry.session = entry.session or connection.session
        if repeat and not (self._issued or frame.action):
            self._run = Run(entry, repeat, watched)
        elif violations and any(found.rule is intake.UNINSPECTED for found in violations):
            watched.gap()

    def _other(self, watched: Watched | None, entry: Entry) -> None:
        event = entry.event
        if isinstance(event, Http):
            rest.check_http(self._world, entry, event)
        elif isinstance(event, Damage):
            intake.flag_damage(self._world, entry, event)
            for each in filter(None, self._watched.values()):
                self._world.gap(each.connection.session, self.count)
                each.gap()
        elif watched:
            entry.session = watched.connection.session
            self._connection_event(watched, entry)

    def _connection_event(self, watched: Watched, entry: Entry) -> None:
        connection = watched.connection
        match event := entry.event:
            case Handshake():
                handshake.check_handshake(connection, entry, event)
                if event.status != 101:
                    self._retire(connection, event.connection)
            case Control():
                pongs.check_control(connection, entry, event)
            case Framing():
                intake.flag_framing(connection, entry, event)
                # Nothing more can be read in that direction.
                watched.gap()
                connection.clock.shut()
            case Close() if not connection.closed:
                closing.check_close(connection, entry, event)
                self._retire(connection, event.connection)
            case Gap():
                self._world.gap(connection.session, self.count)
                watched.gap()
            case Hold():
                connection.clock.holding = event.holding
                connection.clock.resume()

    def _retire(self, connection: Connection, number: int) -> None:
        connection.closed = True
        connection.clock.shut()
        holders = self._world.session(connection.session).holders
        if holders.get(connection.user or "") is connection:
            del holders[connection.user or ""]
        self._closed.append(number)
        if len(self._closed) > _CLOSED_KEPT:
            oldest = self._closed.popleft()
            if (known := self.connection(oldest)) and known.closed:
                del self._watched[oldest]

    def _hand_over(self, entry: Entry) -> None:
        own: list[Finding] = []
        late: list[Finding] = []
        for finding in self._issued.values():
            if finding.rule not in self._ignore:
                (own if finding.event == entry.number else late).append(finding)
        entry.findings, entry.late = own, late
        self._issued.clear()
