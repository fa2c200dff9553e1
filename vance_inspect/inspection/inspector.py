"""The Inspector: it numbers the events, feeds the conversation and shows each to the rules."""

from collections import deque
from collections.abc import Iterable, Iterator

from vance_inspect.conversation.gaps import SUBJECTS, subjects_hidden
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.milestones import Milestones
from vance_inspect.conversation.model import CLOSED_KEPT, Conversation
from vance_inspect.inspection.entry import Entry, LinkedEntry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.repeats import Repeat
from vance_inspect.inspection.rulebook import WATCHERS
from vance_inspect.inspection.rules import frames, rest, unreadable
from vance_inspect.inspection.watcher import Scope, Watchers
from vance_inspect.recording.events import (
    Comment,
    Damage,
    Event,
    Frame,
    Framing,
    Gap,
    Hold,
    Http,
    Marker,
)
from vance_inspect.recording.format import time_in_frame_line

# A comment may be written days after the traffic, and these markers have no time at all.
_TIMELESS = frozenset({Comment, Gap, Damage})


class Inspector:
    """Feed it every event in order. It reads no clock: time comes on the events and on ticks."""

    def __init__(self, ignore: Iterable[str] = ()) -> None:
        self.count = 0
        """The events numbered so far."""
        self.conversation = Conversation()
        self.linked: LinkedEvent | None = None
        """The latest event in the conversation; within a run of like chunks, the first of them."""
        self._ignore = frozenset(ignore)
        self._milestones = Milestones()
        self._scope = Scope(WATCHERS)
        self._deadlines = self._scope.deadlines
        self._issued = self._scope.ledger.issued
        self._closed: deque[int] = deque()
        self._repeats: dict[int | None, Repeat] = {}
        """By connection, the form of its latest faultless chunk."""
        self._run: tuple[Repeat, Entry] | None = None
        """Set while chunks come in a row that no rule wants to see."""

    @property
    def next_deadline(self) -> float:
        """A tick before this time would change nothing."""
        return self._deadlines.next_due

    def feed(self, event: Event) -> Entry:
        if (run := self._run) and self._continues(run[0], run[1], event):
            like = run[1]
            entry = Entry(self.count, event, like.type, like.channel, like.session)
            entry.group, entry.copy = like.group, like.copy
            return entry
        entry = LinkedEntry.of(linked := self._judge(event))
        try:
            entry.milestones = self._milestones.of(linked)
        except Exception as error:
            unreadable.flag_failure(self._scope.ledger, linked, error)
        self._hand_over(entry)
        if (repeat := self._repeats.get(event.connection)) and entry.decoded is repeat.message:
            entry.decoded = None  # It may hold the text of an earlier chunk.
        return entry

    def skim(self, events: Iterable[Event]) -> Iterator[Entry]:
        """Feed all of them, and yield only the entries that bring findings."""
        for event in events:
            if not ((run := self._run) and self._continues(run[0], run[1], event)):
                linked = self._judge(event)
                if self._issued:
                    yield self._hand_over(LinkedEntry.of(linked))

    def count_repeats(self, lines: list[bytes], start: int) -> int:
        """Count, unparsed, the lines from `start` on that `skim` would count. Says how many."""
        run, deadlines = self._run, self._deadlines
        if not (run and (alike := run[0].lines_that_fit(lines, start, deadlines.next_due))):
            return 0
        self.count += len(alike)
        deadlines.now = time_in_frame_line(alike[-1])
        return len(alike)

    def _continues(self, repeat: Repeat, first: Entry, event: Event) -> bool:
        """Count a chunk that differs from the one before only in its text."""
        if (
            type(event) is Frame
            and event.connection == first.event.connection
            and event.at <= self._deadlines.next_due
            and not (event.action or event.held_ms)
            and repeat.fits(event)
        ):
            self.count += 1
            self._deadlines.now = event.at
            return True
        return False

    def _judge(self, event: Event) -> LinkedEvent:
        if self._run and self.linked:
            self._run = None
            self.conversation.repeat(self.linked, self.count, self._deadlines.now)
            self._watchers_of(self.linked).clock.saw_event(self._deadlines.now)
        numbered = type(event) is Frame or not isinstance(event, Marker)
        self.count += numbered
        number, linked = self.count if numbered else 0, None
        try:
            self._advance(event, numbered)
            repeat = self._repeats.get(event.connection)
            repeat = repeat if repeat and type(event) is Frame and repeat.fits(event) else None
            message = repeat.message if repeat else None
            linked = self.linked = self.conversation.add(number, event, message)
            if linked.connection is None:
                self._without_connection(linked)
            elif type(event) is Frame:
                self._frame(self._watchers_of(linked), linked, event, repeat)
            else:
                self._connection_event(self._watchers_of(linked), linked)
        except Exception as error:
            linked = linked or LinkedEvent(number, event)
            unreadable.flag_failure(self._scope.ledger, linked, error)
        return linked

    def _advance(self, event: Event, numbered: bool) -> None:
        """Fire the deadlines before the event, once its connection's clock knows of it."""
        deadlines, number = self._deadlines, event.connection
        if number is not None and (known := self._scope.by_number.get(number)):
            if type(event) is Frame and event.held_ms:
                known.clock.held(event.at - event.held_ms, event.at)
            if numbered:
                known.clock.saw_event(event.at)
        if type(event) not in _TIMELESS:
            while deadlines.next_due < event.at and (due := deadlines.pop(event.at)):
                due()
            deadlines.now = event.at

    def _watchers_of(self, linked: LinkedEvent) -> Watchers:
        connection, known = linked.connection, self._scope.by_number
        assert connection is not None
        watchers = known.get(connection.number)
        if watchers is None or watchers.connection is not connection:
            if watchers:
                watchers.clock.shut()
            watchers = known[connection.number] = Watchers(connection, self._scope)
            watchers.clock.saw_event(linked.at)
        return watchers

    def _frame(
        self, watchers: Watchers, linked: LinkedEvent, frame: Frame, repeat: Repeat | None
    ) -> None:
        readable, kinds = True, self._scope.interested_in(linked)
        if repeat is None:
            if violations := frames.check_linked(linked, frame):
                readable = frames.flag_frame(watchers, linked, violations)
            elif not kinds and (repeat := Repeat.of(frame, linked.message, linked.row)):
                self._repeats[frame.connection] = repeat
        if frame.action or frame.held_ms:
            watchers.report.alterations.add(linked, frame)
        for kind in kinds:
            watchers.by_kind[kind].observe(linked)
        if not readable:
            self.conversation.unreadable(linked)
            watchers.gap(SUBJECTS)
        elif repeat and not (kinds or self._issued or frame.action):
            self._run = (
                None if linked.turn and linked.turn.ended else (repeat, LinkedEntry.of(linked))
            )

    def _without_connection(self, linked: LinkedEvent) -> None:
        if isinstance(event := linked.event, Http):
            rest.check_http(self._scope.ledger, linked, event)
        elif isinstance(event, Damage):
            unreadable.flag_damage(self._scope.ledger, linked, event)
            for watchers in self._scope.by_number.values():
                watchers.gap(SUBJECTS | {"handshakes"})

    def _connection_event(self, watchers: Watchers, linked: LinkedEvent) -> None:
        match event := linked.event:
            case Framing():
                unreadable.flag_framing(watchers.report, linked, event)
                # Nothing more can be read in that direction.
                watchers.gap(SUBJECTS)
                watchers.clock.shut()
            case Gap():
                watchers.gap(subjects_hidden(event.hides))
            case Hold():
                watchers.clock.hold(event.holding)
            case _:
                for kind in self._scope.interested_in(linked):
                    watchers.by_kind[kind].observe(linked)
                if watchers.connection.closed and linked.role in ("handshake", "close"):
                    self._retire(watchers)

    def _retire(self, watchers: Watchers) -> None:
        watchers.clock.shut()
        self._closed.append(watchers.connection.number)
        if len(self._closed) > CLOSED_KEPT:
            oldest = self._closed.popleft()
            if oldest not in self.conversation.connections:
                self._scope.by_number.pop(oldest, None)
                self._repeats.pop(oldest, None)

    def _hand_over(self, entry: Entry) -> Entry:
        if self._issued:
            own: list[Finding] = []
            late: list[Finding] = []
            for finding in self._issued.values():
                if finding.rule not in self._ignore:
                    fresh = finding.event == entry.number and not finding.withdrawn
                    (own if fresh else late).append(finding)
            entry.findings, entry.late = own, late
            self._issued.clear()
        return entry
