"""Reads a recording once, for all that has to be known before it is played."""

from collections.abc import Callable, Iterable, Iterator

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.review import Outcome, review
from vance_inspect.recording.events import Event, Frame
from vance_inspect.replay.activities import Activities
from vance_inspect.replay.compare.comparison import Difference
from vance_inspect.replay.options import Options
from vance_inspect.replay.planning.bugs import Bug
from vance_inspect.replay.planning.part import drop_unplayable, keep_chosen, keep_connections
from vance_inspect.replay.planning.silences import Silences
from vance_inspect.replay.transcript import Transcript

SYMPTOM = "symptom"
"""Stands for the rule of an event that the user names."""
MAX_SYMPTOMS = 100


class RecordingAnalysis:
    """Each event that matches `symptom` counts as a bug. `follow` gets each linked event."""

    def __init__(
        self,
        events: Iterable[Event],
        options: Options,
        symptom: Filter | None = None,
        follow: Callable[[LinkedEvent], None] = lambda linked: None,
    ) -> None:
        self.transcript, self.activities = Transcript(), Activities()
        self.symptoms: list[Bug] = []
        self.notes: list[Difference] = []
        """About what cannot be played."""
        self.options, self.symptom, self._matching = options, symptom, set[int]()
        self._shown_at: dict[int, float] = {}
        self._flagged: dict[int, Event] = {}
        """The events with findings that are no frames. The transcript may lack them."""
        if options.only or symptom:
            events = self._filter(events, options.only, symptom)
        outcome, silences, end = Outcome(), Silences(), 0.0
        pipeline = Pipeline(outcome.add_findings, self.transcript.add)
        recent: Window[int, Event] = Window(100)
        for event in events:
            entry, end = pipeline.feed(event), max(end, event.at)
            for add in (self.activities.add, silences.add, follow):
                add(entry.linked)
            if not isinstance(event, Frame) or event.action:
                recent.put(entry.number, event)
            for finding in (*entry.findings, *entry.late):
                self._shown_at.setdefault(finding.id, event.at or end)
                if finding.event and finding.event in recent:
                    self._flagged[finding.event] = recent[finding.event]
        self.transcript.finish()
        self.findings, self.evictions = outcome.findings(), silences.evictions
        mistakes = (finding for finding in self.findings if finding.blame == "client")
        self.silences = silences.finish(end, {n for f in mistakes for n in (f.event, *f.related)})

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.at_least("warning")]

    def bugs(self, findings: Iterable[Finding]) -> list[Bug]:
        """Those that are about an event which the recording has."""
        found = []
        for finding in findings:
            number = finding.event or 0
            item = self.transcript.item(number)
            if event := item.event if item else self._flagged.get(number):
                found.append(Bug(finding, number, event, self._shown_at[finding.id]))
        return found

    def keep_playable(self) -> None:
        """Remove the rest from the transcript. Raises InspectError if nothing is left."""
        options = self.options
        keep_connections(self.transcript, options.connections)
        if options.chosen is not None or options.only:
            chosen = self._matching if options.chosen is None else set(options.chosen)
            keep_chosen(self.transcript, chosen)
        self.notes = drop_unplayable(self.transcript)

    def _filter(
        self, events: Iterable[Event], only: Filter | None, symptom: Filter | None
    ) -> Iterator[Event]:
        for entry in review(events):
            number, event = entry.number, entry.event
            if number and only and only(entry):
                self._matching.add(number)
            if number and symptom and len(self.symptoms) < MAX_SYMPTOMS and symptom(entry):
                self.symptoms.append(Bug(symptom_at(entry), number, event, event.at))
            yield event
        if only and only.warning and not self._matching:
            raise only.warning
        if symptom and symptom.warning and not self.symptoms:
            raise symptom.warning


def symptom_at(entry: Entry) -> Finding:
    related = [entry.request] if entry.request else []
    message = "It matches --expect."
    return Finding(
        SYMPTOM, "warning", entry.number, entry.event.connection, message, related=related
    )
