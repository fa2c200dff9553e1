"""A run with its findings, and the errors and warnings by which two runs differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.review import inspect
from vance_inspect.recording.events import Event, Frame
from vance_inspect.replay.compare.comparison import Difference
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript


@dataclass
class Run:
    transcript: Transcript
    findings: list[Finding]
    """Errors and warnings only."""

    @classmethod
    def of(cls, events: Iterable[Event]) -> Self:
        events = list(events)
        grave = [finding for finding in inspect(events)[1] if finding.at_least("warning")]
        return cls(Transcript.of(events), grave)


def changed_findings(
    a: Run,
    b: Run,
    connections: list[tuple[ConnectionLog, ConnectionLog]],
    is_explained: Callable[[Transmission], bool],
) -> list[Difference]:
    """One that goes with a difference already reported is not another."""
    numbers_a = {old.number: old.number for old, new in connections if not new.gaps}
    numbers_b = {new.number: old.number for old, new in connections if not old.gaps}
    partners = {new.number: old.number for old, new in connections}
    in_a = {(f.connection, f.rule, f.path) for f in a.findings}
    in_b = {(partners.get(f.connection or 0), f.rule, f.path) for f in b.findings}
    differences = []
    for run, numbers, known, verb in ((a, numbers_a, in_b, "gone"), (b, numbers_b, in_a, "new")):
        items = {item.number: item for item in run.transcript.traffic}
        for finding in run.findings:
            item, number = items.get(finding.event or 0), numbers.get(finding.connection or 0)
            key = (number, finding.rule, finding.path)
            if item is None or number is None or key in known or _was_edited_for_client(item):
                continue
            involved = [item, *(items[n] for n in finding.related if n in items)]
            if any(map(is_explained, involved)):
                continue
            known.add(key)
            message = f"the {finding.level} {finding.rule} is {verb}: {finding.message}"
            at_a, at_b = (item.number, None) if run is a else (None, item.number)
            differences.append(Difference("finding", message, number, at_a, at_b, finding.path))
    return differences


def _was_edited_for_client(item: Transmission) -> bool:
    """Then the finding is about the user's text, and the transcript holds the Brain's."""
    return isinstance(item.event, Frame) and item.event.action == "edited" and not item.by_client
