"""Entries as lines of text, and as JSON Lines."""

from collections.abc import Iterable

from vance_inspect.conversation.window import Window
from vance_inspect.inspection.describe import alteration, label, route, summary
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.journal import annotation_of
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.text import clip, duration, visible
from vance_inspect.recording.events import FaultStart
from vance_inspect.recording.format import to_record
from vance_inspect.report.findings import folded_drift
from vance_inspect.report.paint import Paint, plain

_ARROWS = {
    ("client", "brain"): "client →",
    ("brain", "client"): "← brain ",
    ("proxy", "brain"): "proxy → ",
    ("proxy", "client"): "← proxy ",
    None: " " * 8,
}


class EventLines:
    """A line for each event, timed from the first that it is shown; findings go beneath.

    With a `drift_option`, only the first drift gets a line, which names that option.
    """

    def __init__(
        self, paint: Paint = plain, origin: float | None = None, drift_option: str | None = None
    ) -> None:
        self._paint = paint
        self._drift_option, self._drift_named = drift_option, False
        self._origin = origin
        self._printed: Window[int, tuple[str, str]] = Window()
        """By id: the rule and level that each finding was printed with."""

    def entry(self, entry: Entry) -> str:
        """Ends with a line feed; empty for a marker without findings."""
        line, found = self.event(entry), self.findings((*entry.findings, *entry.late), entry.number)
        return f"{line}\n{found}" if line else found

    def event(self, entry: Entry) -> str:
        """The event's own line, without a line feed. Of the markers, only a fault's has one."""
        event, paint, way = entry.event, self._paint, route(entry)
        if isinstance(event, FaultStart):
            note = paint("warning", f"[fault: {clip(event.fault, 40)}]")
            waits = f"{clip(event.subject)} from the {event.sender} waits"
            return f"{self._place(entry)} {_ARROWS[None]} {note} {waits}"
        if not entry.number:
            return ""
        words = [paint("strong", label(entry)), summary(entry)]
        if entry.request:
            latency = "" if entry.latency_ms is None else f" {duration(entry.latency_ms)}"
            words.append(paint("faint", f"↩ #{entry.request}{latency}"))
        if held := getattr(event, "held_ms", None):
            words.insert(0, f"[held {duration(held)}]")
        if altered := alteration(entry):
            words.insert(0, paint("warning", f"[{altered}]"))
        arrow = paint(way[0] if way else "", _ARROWS[way])
        return f"{self._place(entry)} {arrow} {' '.join(filter(None, words))}"

    def interruption(self, interruption: Interruption) -> str:
        """Ends with a line feed; empty while the outcome is not known."""
        if interruption.state == "undecided":
            return ""
        return f"{'':20}c{interruption.connection} {interruption.summary}\n"

    def findings(self, findings: Iterable[Finding], under: int = 0) -> str:
        """A finding is printed again only if it is withdrawn, or changes its rule or level."""
        text = ""
        for finding in findings:
            if self._drift_option and finding.is_drift:
                if not self._drift_named:
                    text += f"{'':20}{folded_drift([finding], self._drift_option, self._paint)}\n"
                self._drift_named = True
                continue
            was, now = self._printed.pop(finding.id, None), (finding.rule, finding.level)
            if not finding.withdrawn:
                self._printed.put(finding.id, now)
            if was == (None if finding.withdrawn else now):
                continue
            level = "withdrawn" if finding.withdrawn else finding.level
            place = f" at #{finding.event}" if finding.event not in (under, None) else ""
            former = f" (was {was[1]}: {was[0]})" if was and not finding.withdrawn else ""
            heading = f"{self._paint(level, level)}: {finding.rule}{place}{former}"
            text += f"{'':20}{heading}: {finding.message}\n"
        return text

    def _place(self, entry: Entry) -> str:
        """The number, the time and the connection."""
        event = entry.event
        if self._origin is None:
            self._origin = event.at
        connection = f"c{event.connection}" if event.connection is not None else ""
        seconds = (event.at - self._origin) / 1000
        return self._paint("faint", f"{entry.number or '':>5} {seconds:9.3f} {connection:<3}")


def to_json_line(entry: Entry) -> str:
    """The event as it is recorded, with its annotation."""
    notes = annotation_of(entry) | {
        "summary": summary(entry),
        "findings": [finding.to_json() for finding in entry.findings],
    }
    if entry.unanswered:
        notes["unanswered"] = True
    return visible(jsontext.dumps(to_record(entry.event) | {"annotation": notes})) + "\n"
