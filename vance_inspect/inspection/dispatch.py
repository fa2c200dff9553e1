"""The pipeline's third step: it shows each linked event to the rules that want it."""

from collections import deque
from collections.abc import Sequence

from vance_inspect.conversation.gaps import SUBJECTS, subjects_hidden
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.model import CLOSED_KEPT, Conversation
from vance_inspect.inspection.chunks import ChunkForm
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.limits import Changes
from vance_inspect.inspection.recovery.clients import Clients
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.inspection.recovery.watcher import Interruptions
from vance_inspect.inspection.rulebook import WATCHERS
from vance_inspect.inspection.rules import frames, rest, unreadable
from vance_inspect.inspection.watcher import Scope, Watchers
from vance_inspect.recording.events import (
    Comment,
    Damage,
    Event,
    FaultStart,
    Frame,
    Framing,
    Gap,
    Hold,
    Http,
    Marker,
)

# A comment may be written days after the traffic, and these markers have no time at all.
_TIMELESS = frozenset({Comment, Gap, Damage})


class Dispatcher:
    def __init__(self, conversation: Conversation, deadlines: Changes) -> None:
        self._conversation = conversation
        self._scope = Scope(WATCHERS, deadlines)
        self.deadlines = self._scope.deadlines
        self._clients = Clients(self._scope.ledger, self.deadlines)
        self._scope.memory[Interruptions] = self._clients
        self._closed: deque[int] = deque()
        self._forms: dict[int, ChunkForm] = {}
        """By connection, the form of its latest valid chunk."""
        self._stream: tuple[ChunkForm, LinkedEvent, Watchers] | None = None
        """Set while chunks come in a row that no rule wants to see, with the first of them."""

    def skip_chunk(self, frame: Frame) -> LinkedEvent | None:
        """Returns the first chunk of the current run, if this one differs only in its text.

        No rule needs to see such a chunk, so it only moves the time.
        """
        if self._stream is None:
            return None
        form, first, watchers = self._stream
        if (
            frame.connection != first.event.connection
            or frame.at > self.deadlines.next_due
            or frame.action
            or frame.held_ms
            or not form.fits(frame)
        ):
            return None
        self.deadlines.now = frame.at
        watchers.clock.saw_event(frame.at)
        return first

    def advance(self, event: Event) -> None:
        """Fire the deadlines before the event, after updating its connection's clock."""
        self._stream, deadlines, number = None, self.deadlines, event.connection
        known = None if number is None else self._scope.by_number.get(number)
        held_ms = event.held_ms if type(event) is Frame else None
        if known and held_ms and not known.clock.holding:  # Nothing has announced this hold.
            known.clock.held(event.at - held_ms, event.at)
        if known and not isinstance(event, Marker):
            known.clock.saw_event(event.at)
        if type(event) not in _TIMELESS:
            while deadlines.next_due < event.at and (due := deadlines.pop(event.at)):
                due()
            deadlines.now = event.at
        # What came due during an announced hold must find the clock as it was at that time.
        if known and held_ms and known.clock.holding:
            known.clock.held(event.at - held_ms, event.at)

    def apply(self, linked: LinkedEvent) -> None:
        if linked.connection is None:
            self._without_connection(linked)
        elif type(linked.event) is Frame:
            self._frame(self._watchers_of(linked), linked, linked.event)
        else:
            self._connection_event(self._watchers_of(linked), linked)

    def flag_failure(self, linked: LinkedEvent, error: Exception) -> None:
        unreadable.flag_failure(self._scope.ledger, linked, error)

    def take_findings(self) -> Sequence[Finding]:
        """Those that are new or changed since the last call."""
        issued = list(self._scope.ledger.issued.values())
        self._scope.ledger.issued.clear()
        return issued

    def take_interruptions(self) -> Sequence[Interruption]:
        """Those that are new or changed since the last call."""
        changed = list(self._clients.changed.values())
        self._clients.changed.clear()
        return changed

    def _watchers_of(self, linked: LinkedEvent) -> Watchers:
        connection, known = linked.connection, self._scope.by_number
        assert connection is not None
        watchers = known.get(connection.number)
        if watchers is None or watchers.connection is not connection:
            if watchers:
                watchers.clock.shut()
            watchers = known[connection.number] = Watchers(connection, self._scope, linked.event)
            watchers.clock.saw_event(linked.at)
        return watchers

    def _frame(self, watchers: Watchers, linked: LinkedEvent, frame: Frame) -> None:
        readable, kinds = True, self._scope.interested_in(linked)
        form = self._forms.get(frame.connection)
        if not (form and form.fits(frame)):
            form = None
            if violations := frames.check_linked(linked, frame):
                readable = frames.flag_frame(watchers, linked, violations)
            elif not kinds and (form := ChunkForm.of(linked, frame)):
                self._forms[frame.connection] = form
        if frame.action or frame.held_ms:
            watchers.report.alterations.add(linked, frame)
        for kind in kinds:
            watchers.by_kind[kind].observe(linked)
        if not readable:
            self._conversation.unreadable(linked)
            watchers.gap(SUBJECTS)
        elif form and not (kinds or self._scope.ledger.issued or frame.action):
            self._stream = None if linked.turn and linked.turn.ended else (form, linked, watchers)

    def _without_connection(self, linked: LinkedEvent) -> None:
        if isinstance(event := linked.event, Http):
            rest.check_http(self._scope.ledger, linked, event)
            self._clients.called(linked, event)
        elif isinstance(event, FaultStart):
            self._clients.kept_waiting(event)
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
            if oldest not in self._conversation.connections:
                self._scope.by_number.pop(oldest, None)
                self._forms.pop(oldest, None)
