"""What is known of an event only once the later ones have been seen."""

import tempfile
from collections.abc import Iterable, Iterator

import orjson

from vance_inspect.errors import InspectError, cause
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import RANK, Finding
from vance_inspect.inspection.inspector import Inspector
from vance_inspect.inspection.journal import journal_lines, read_journal_line
from vance_inspect.recording.events import Event
from vance_inspect.recording.format import from_record


class Outcome:
    """The findings as they now stand, and the requests that are still unanswered."""

    def __init__(self) -> None:
        self._by_event: dict[int | None, dict[int, Finding]] = {}
        self._unanswered: set[int] = set()

    def add(self, entry: Entry) -> None:
        if entry.awaits:
            self._unanswered.add(entry.number)
        if entry.request is not None:
            self._unanswered.discard(entry.request)
        self.add_findings(entry)

    def add_findings(self, entry: Entry) -> None:
        for finding in (*entry.late, *entry.findings):
            found = self._by_event.setdefault(finding.event, {})
            found[finding.id] = finding
            if finding.withdrawn:
                del found[finding.id]

    def findings(self) -> list[Finding]:
        """By event, the gravest first. Those about damaged lines have no event, and lead."""
        return [f for event in sorted(self._by_event, key=lambda n: n or 0) for f in self.of(event)]

    def of(self, event: int | None) -> list[Finding]:
        found = self._by_event.get(event)
        return sorted(found.values(), key=lambda f: (-RANK[f.level], f.id)) if found else []

    def apply(self, entry: Entry) -> Entry:
        entry.findings, entry.late = self.of(entry.number or None), ()
        entry.unanswered = entry.number in self._unanswered
        return entry


def inspect(events: Iterable[Event], ignore: Iterable[str] = ()) -> tuple[int, list[Finding]]:
    """The number of events, and the findings."""
    findings = findings_of(inspector := Inspector(ignore), events)
    return inspector.count, findings


def findings_of(inspector: Inspector, events: Iterable[Event]) -> list[Finding]:
    outcome = Outcome()
    for entry in inspector.skim(events):
        outcome.add_findings(entry)
    return outcome.findings()


def review(events: Iterable[Event], ignore: Iterable[str] = ()) -> Iterator[Entry]:
    """Every event, markers too, with all that later events reveal about it.

    That takes two passes. The first is spooled to a nameless file, so memory stays flat.
    """
    inspector, outcome = Inspector(ignore), Outcome()
    try:
        with tempfile.TemporaryFile() as spool:
            for event in events:
                entry = inspector.feed(event)
                outcome.add(entry)
                entry.findings = entry.late = ()
                spool.write(journal_lines(entry))
            damage = outcome.of(None)[::-1]
            spool.seek(0)
            for line in spool:
                if isinstance(read := read_journal_line(line), Entry):
                    yield outcome.apply(read)
                elif marker := from_record(orjson.loads(line)):
                    own = [damage.pop()] if marker.kind == "damage" and damage else []
                    yield Entry(0, marker, findings=own)
    except OSError as error:
        raise InspectError(f"cannot use {tempfile.gettempdir()}: {cause(error)}") from None
