"""The one way that events take: redact, link, apply the rules, and hand the entry to the sinks."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.milestones import Milestones
from vance_inspect.conversation.model import Conversation
from vance_inspect.inspection.dispatch import Dispatcher
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.limits import Changes, chosen_deadlines
from vance_inspect.recording.events import Event, Frame, Handshake, Marker, Tick
from vance_inspect.recording.redaction import Redactor

Sink = Callable[[LinkedEntry], object]


class Pipeline:
    """Inspects one stream of events, in order. It reads no clock: time comes with the events.

    Live traffic needs a `redactor`. Events from `read_events` or a `Spool` are redacted already.
    `deadlines` override the user's `--deadline`, which overrides those in a recorded handshake.
    """

    def __init__(
        self,
        *sinks: Sink,
        redactor: Redactor | None = None,
        ignore: Iterable[str] = (),
        deadlines: Changes | None = None,
    ) -> None:
        self.sinks = list(sinks)
        """Each gets every entry, in this order. An exception in one goes to the caller."""
        self.count = 0
        """The events numbered so far."""
        self.conversation = Conversation()
        self._redactor, self._ignore = redactor, frozenset(ignore)
        self._deadlines = chosen_deadlines(deadlines)
        self._rules = Dispatcher(self.conversation, self._deadlines)
        self._milestones = Milestones()

    @property
    def next_deadline(self) -> float:
        """A tick before this time would change nothing."""
        return self._rules.deadlines.next_due

    def feed(self, event: Event) -> LinkedEntry:
        if self._deadlines and type(event) is Handshake:  # So that a recording keeps them.
            event = replace(event, deadlines={**(event.deadlines or {}), **self._deadlines})
        entry = self._inspect(self._redactor(event) if self._redactor else event)
        for sink in self.sinks:
            sink(entry)
        return entry

    def tick(self, now: float) -> None:
        """Let the deadlines before `now` pass. The sinks get a `Tick` if that changed anything."""
        entry = self._inspect(Tick(now)) if self.next_deadline < now else None
        if entry and (entry.late or entry.interruptions):
            for sink in self.sinks:
                sink(entry)

    def _inspect(self, event: Event) -> LinkedEntry:
        if type(event) is Frame and (first := self._rules.skip_chunk(event)):
            self.count += 1
            self.conversation.add_chunk(self.count, event.at, first)
            return LinkedEntry.like(first, self.count, event)
        numbered = not isinstance(event, Marker)
        self.count += numbered
        number, linked, milestones = self.count if numbered else 0, None, []
        try:
            self._rules.advance(event)
            linked = self.conversation.add(number, event)
            self._rules.apply(linked)
            milestones = self._milestones.of(linked)
        except Exception as error:  # A bug of ours becomes a finding, and the stream goes on.
            linked = linked or LinkedEvent(number, event)
            self._rules.flag_failure(linked, error)
        entry = LinkedEntry.of(linked)
        entry.milestones, entry.interruptions = milestones, self._rules.take_interruptions()
        if issued := self._rules.take_findings():
            shown = [found for found in issued if found.rule not in self._ignore]
            entry.findings = [f for f in shown if f.event == number and not f.withdrawn]
            entry.late = [f for f in shown if f.event != number or f.withdrawn]
        return entry
