"""A run with its findings, and the errors and warnings by which two runs differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.review import inspect
from vance_inspect.recording.events import Event, Frame
from vance_inspect.replay.comparison import Difference
from vance_inspect.replay.steps import Line, Step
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
    a: Run, b: Run, lines: list[tuple[Line, Line]], is_explained: Callable[[Step], bool]
) -> list[Difference]:
    """One that goes with a difference already reported is not another."""
    numbers_a = {old.number: old.number for old, new in lines if not new.gaps}
    numbers_b = {new.number: old.number for old, new in lines if not old.gaps}
    partners = {new.number: old.number for old, new in lines}
    in_a = {(f.connection, f.rule, f.path) for f in a.findings}
    in_b = {(partners.get(f.connection or 0), f.rule, f.path) for f in b.findings}
    differences = []
    for run, numbers, known, verb in ((a, numbers_a, in_b, "gone"), (b, numbers_b, in_a, "new")):
        steps = {step.number: step for step in run.transcript.steps}
        for finding in run.findings:
            step, number = steps.get(finding.event or 0), numbers.get(finding.connection or 0)
            key = (number, finding.rule, finding.path)
            if step is None or number is None or key in known or _was_edited_for_client(step):
                continue
            involved = [step, *(steps[n] for n in finding.related if n in steps)]
            if any(map(is_explained, involved)):
                continue
            known.add(key)
            message = f"the {finding.level} {finding.rule} is {verb}: {finding.message}"
            at_a, at_b = (step.number, None) if run is a else (None, step.number)
            differences.append(Difference("finding", message, number, at_a, at_b, finding.path))
    return differences


def _was_edited_for_client(step: Step) -> bool:
    """Then the finding is about the user's text, and the transcript holds the Brain's."""
    return isinstance(step.event, Frame) and step.event.action == "edited" and not step.by_client
