"""One pass over a recording, for all that a replay has to know beforehand."""

from collections.abc import Callable, Iterable, Iterator

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.review import Outcome, review
from vance_inspect.recording.events import Event, Frame
from vance_inspect.recording.redaction import Redactor
from vance_inspect.replay.activities import Activities
from vance_inspect.replay.client.faults import Fault
from vance_inspect.replay.client.silences import Silences
from vance_inspect.replay.transcript import Transcript

SYMPTOM = "symptom"
"""Stands for the rule of an event that the user names."""
MAX_SYMPTOMS = 100


class Observer:
    """The findings and activities of a run, recorded or live."""

    def __init__(self, redactor: Redactor | None = None) -> None:
        self.outcome, self.activities = Outcome(), Activities()
        self.pipeline = Pipeline(
            self.outcome.add_findings,
            lambda entry: self.activities.add(entry.linked),
            redactor=redactor,
        )


class Survey:
    """Notes the events that match `only` as `chosen`, and those that match `symptom` as faults.

    `follow` gets each event as the conversation links it.
    """

    def __init__(
        self,
        events: Iterable[Event],
        only: Filter | None = None,
        symptom: Filter | None = None,
        follow: Callable[[LinkedEvent], None] = lambda linked: None,
    ) -> None:
        self.chosen: set[int] | None = set() if only else None
        self.symptoms: list[Fault] = []
        self._shown_at: dict[int, float] = {}
        self._flagged: dict[int, Event] = {}
        """The events with findings that are no frames. The transcript may lack them."""
        self._end, self._follow = 0.0, follow
        observer, silences = Observer(), Silences()
        if only or symptom:
            events = self._filter(events, only, symptom)
        self.transcript = Transcript()
        observer.pipeline.sinks.append(self.transcript.add)
        self._watch(events, observer, silences)
        self.transcript.finish()
        self.activities, self.evictions = observer.activities, silences.evictions
        self.findings = observer.outcome.findings()
        blamed = {
            n for f in self.findings if f.blame == "client" for n in (f.event or 0, *f.related)
        }
        self.silences = silences.finish(self._end, blamed)

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.at_least("warning")]

    def faults(self, findings: Iterable[Finding]) -> list[Fault]:
        """Those that are about an event which the recording has."""
        found = []
        for finding in findings:
            number = finding.event or 0
            item = self.transcript.item(number)
            if event := item.event if item else self._flagged.get(number):
                found.append(Fault(finding, number, event, self._shown_at[finding.id]))
        return found

    def _filter(
        self, events: Iterable[Event], only: Filter | None, symptom: Filter | None
    ) -> Iterator[Event]:
        for entry in review(events):
            number, event = entry.number, entry.event
            if number and only and self.chosen is not None and only(entry):
                self.chosen.add(number)
            if number and symptom and len(self.symptoms) < MAX_SYMPTOMS and symptom(entry):
                self.symptoms.append(Fault(symptom_at(entry), number, event, event.at))
            yield event
        if only and only.doubt and not self.chosen:
            raise only.doubt
        if symptom and symptom.doubt and not self.symptoms:
            raise symptom.doubt

    def _watch(self, events: Iterable[Event], observer: Observer, silences: Silences) -> None:
        recent: Window[int, Event] = Window(100)
        for event in events:
            entry = observer.pipeline.feed(event)
            self._end = max(self._end, event.at)
            silences.add(entry.linked)
            self._follow(entry.linked)
            if not isinstance(event, Frame) or event.action:
                recent.put(entry.number, event)
            for finding in (*entry.findings, *entry.late):
                self._shown_at.setdefault(finding.id, event.at or self._end)
                if finding.event and finding.event in recent:
                    self._flagged[finding.event] = recent[finding.event]


def symptom_at(entry: Entry) -> Finding:
    related = [entry.request] if entry.request else []
    message = "It matches --expect."
    return Finding(
        SYMPTOM, "warning", entry.number, entry.event.connection, message, related=related
    )
