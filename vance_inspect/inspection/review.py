"""Collects the final findings, and gives each entry those that later events raised on it."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from vance_inspect.inspection.entry import Entry, LinkedEntry
from vance_inspect.inspection.findings import RANK, Finding
from vance_inspect.inspection.journal import JournalItem
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.recording.events import Damage, Event
from vance_inspect.recording.spool import Spool

E = TypeVar("E", bound=Entry)


class Outcome:
    """A sink: the findings and interruptions as they now stand, and the unanswered requests."""

    def __init__(self) -> None:
        self._by_event: dict[int | None, dict[int, Finding]] = {}
        self._unanswered: set[int] = set()
        self._interruptions: dict[int, Interruption] = {}

    def add(self, entry: Entry) -> None:
        if entry.awaits:
            self._unanswered.add(entry.number)
        if entry.answers is not None:
            self._unanswered.discard(entry.answers)
        self.add_findings(entry)

    def add_findings(self, entry: Entry) -> None:
        """With the interruptions, but not the requests, whose memory could grow."""
        for finding in (*entry.late, *entry.findings):
            self.take(finding)
        for interruption in entry.interruptions:
            self.take(interruption)

    def take(self, item: JournalItem) -> None:
        if isinstance(item, Entry):
            self.add_findings(item)
        elif isinstance(item, Interruption):
            self._interruptions[item.event] = item
        elif isinstance(item, Finding):
            found = self._by_event.setdefault(item.event, {})
            found[item.id] = item
            if item.withdrawn:
                del found[item.id]

    def interruptions(self) -> list[Interruption]:
        return [self._interruptions[event] for event in sorted(self._interruptions)]

    def findings(self) -> list[Finding]:
        """By event, the most severe first. Those about damaged lines have no event, and lead."""
        return [f for event in sorted(self._by_event, key=lambda n: n or 0) for f in self.of(event)]

    def of(self, event: int | None) -> list[Finding]:
        found = self._by_event.get(event)
        return sorted(found.values(), key=lambda f: (-RANK[f.level], f.id)) if found else []

    def apply(self, entry: E) -> E:
        entry.findings, entry.late = self.of(entry.number or None), ()
        entry.unanswered = entry.number in self._unanswered
        return entry


def inspect(events: Iterable[Event], ignore: Iterable[str] = ()) -> tuple[int, list[Finding]]:
    """The number of events, and the findings."""
    outcome = Outcome()
    pipeline = Pipeline(outcome.add_findings, ignore=ignore)
    for event in events:
        pipeline.feed(event)
    return pipeline.count, outcome.findings()


def review(events: Iterable[Event], ignore: Iterable[str] = ()) -> Iterator[LinkedEntry]:
    """Every event, markers too, with all that later events reveal about it.

    That takes two passes. The events wait in a spool, so memory stays flat.
    """
    spool, outcome = events if isinstance(events, Spool) else Spool(events), Outcome()
    first_pass = Pipeline(outcome.add, ignore=ignore)
    for event in spool:
        first_pass.feed(event)
    damage = outcome.of(None)[::-1]
    for entry in map(Pipeline().feed, spool):
        outcome.apply(entry)
        if not entry.number:
            entry.findings = [damage.pop()] if isinstance(entry.event, Damage) and damage else []
        yield entry
