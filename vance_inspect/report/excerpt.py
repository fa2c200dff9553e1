"""The part of a recording that a finding needs: its events, and those that they depend on.

A finding can also depend on an event's absence, and a gap would suppress it. So each part is
inspected, and widened until it gives the same finding and no new problem.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice

from vance_inspect.conversation.causes import Causes
from vance_inspect.conversation.dependencies import Dependencies
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry, LinkedEntry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.ledger import FOLLOW_ON
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.review import Outcome, inspect
from vance_inspect.protocol.text import count
from vance_inspect.recording.events import Comment, Event, Frame, Gap, Hold, Tick
from vance_inspect.recording.spool import Spool
from vance_inspect.report.findings import numbers
from vance_inspect.report.part import part_of

Test = Callable[[Entry], bool]


class Excerpt:
    """The part that the findings on the events `asked` need. Raises InspectError without one."""

    def __init__(self, whole: Spool, asked: Collection[int]) -> None:
        self.origins: list[int] = []
        """For each of its events, the number in the whole."""
        self._whole, self._outcome = whole, Outcome()
        self._issued: dict[int, int] = {}
        """By id: how far into the recording, markers included, each finding was last changed."""
        dependencies, total = self._read()
        self._findings = [found for number in asked for found in self._findings_on(number, total)]
        evidence = [n for found in self._findings for n in (found.event or 0, *found.related)]
        self._needed = dependencies.of(evidence, replies=True)
        self._connections: set[int | None] = set()
        self._length = max(self._issued[found.id] for found in self._findings)
        for place, entry in enumerate(self._entries(), 1):
            if entry.number in self._needed:
                self._connections.add(entry.event.connection)
                self._length = max(self._length, place)
        self._connections.discard(None)
        for test in self._widening():
            self.origins = []
            self.events = Spool(self._part(test))
            if self._is_faithful():
                break

    def _read(self) -> tuple[Dependencies, int]:
        pipeline = Pipeline(self._outcome.add_findings)
        causes, dependencies = Causes(), Dependencies()
        for place, entry in enumerate(map(pipeline.feed, self._whole), 1):
            for found in (*entry.findings, *entry.late):
                self._issued[found.id] = place
            causes.add(entry.linked)
            dependencies.add(entry.linked)
        return dependencies, pipeline.count

    def _findings_on(self, number: int, total: int) -> list[Finding]:
        """A note that follows from a problem brings that problem along."""
        if found := self._outcome.of(number):
            causes = (
                each.related[0] for each in found if each.rule == FOLLOW_ON.name and each.related
            )
            return found + [each for cause in causes for each in self._outcome.of(cause)]
        every = self._outcome.findings()
        problems = [each for each in every if each.at_least("warning")]
        flagged = list(dict.fromkeys(each.event for each in problems or every if each.event))
        what = "has no finding" if number <= total else f"is not among the {count(total, 'event')}"
        if symptom_of := next((each for each in problems if number in each.related), None):
            advice = f"it belongs to {symptom_of.rule} at #{symptom_of.event}"
        else:
            advice = f"there are findings at {numbers(flagged)}" if flagged else "nor has any other"
        raise InspectError(f"nothing to export: event {number} {what}; {advice}")

    def _widening(self) -> Iterator[Test]:
        def needed(entry: Entry) -> bool:
            return entry.number in self._needed

        def near(entry: Entry) -> bool:
            return entry.event.connection in self._connections

        yield needed
        yield lambda e: needed(e) or (near(e) and not isinstance(e.event, Frame))
        yield (
            lambda e: needed(e) or (near(e) and (e.is_keep_alive or not isinstance(e.event, Frame)))
        )
        yield lambda e: needed(e) or (near(e) and "streams" not in e.traits)
        yield lambda e: needed(e) or near(e)
        yield lambda e: not isinstance(e.event, Comment)

    def _entries(self) -> Iterator[LinkedEntry]:
        for entry in map(Pipeline().feed, self._whole):
            entry.findings = self._outcome.of(entry.number) if entry.number else ()
            yield entry

    def _relevant(self) -> Iterator[LinkedEntry]:
        """The entries until the findings were final, a tick for that time, and later comments."""
        entries, now = self._entries(), 0.0
        for entry in islice(entries, self._length):
            now = now if isinstance(entry.event, Comment) else max(now, entry.event.at)
            yield entry
        yield LinkedEntry.of(LinkedEvent(0, Tick(now)))
        yield from (entry for entry in entries if isinstance(entry.event, Comment))

    def _part(self, test: Test) -> Iterator[Event]:
        return _without_idle_markers(part_of(self._relevant(), test, self.origins))

    def _is_faithful(self) -> bool:
        def key(finding: Finding, event: int | None) -> tuple[object, ...]:
            return event, finding.rule, finding.level, finding.blame, finding.path

        now = [(f, self.origins[f.event - 1]) for f in inspect(self.events)[1] if f.event]
        problems = {key(*pair) for pair in now if pair[0].at_least("warning")}
        before = {key(found, event) for _, event in now for found in self._outcome.of(event)}
        asked = {key(found, found.event) for found in self._findings}
        return asked <= {key(*pair) for pair in now} and problems <= before


def _without_idle_markers(events: Iterable[Event]) -> Iterator[Event]:
    """Without the markers of connections that have no event, and with one tick for each run."""
    waiting: dict[int, list[Event]] = defaultdict(list)
    seen: set[int | None] = set()
    tick, now = None, 0.0
    for event in events:
        if isinstance(event, Tick):
            tick = event if seen and event.at > now else tick
        elif isinstance(event, Gap | Hold) and event.connection not in seen:
            waiting[event.connection].append(event)
        else:
            yield from filter(None, [tick])
            yield from waiting.pop(event.connection or -1, ())
            yield event
            tick, now = None, now if isinstance(event, Comment) else max(now, event.at)
            seen.add(event.connection)
    yield from filter(None, [tick])
