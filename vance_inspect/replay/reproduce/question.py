"""Which faults of a recording the user asks about."""

from collections.abc import Collection
from dataclasses import dataclass

from vance_inspect.errors import InspectError
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.ledger import FOLLOW_ON
from vance_inspect.replay.planning.analysis import RecordingAnalysis
from vance_inspect.replay.planning.bugs import Bug

MAX_TRIES = 1000


class NoFaultError(Exception):
    """The recording has nothing that the question could be about."""


@dataclass(frozen=True)
class Question:
    """By default, about the errors and warnings."""

    rules: Collection[str] = ()
    event: int | None = None
    expect: Filter | None = None
    tries: int = 1

    def __post_init__(self) -> None:
        if self.expect and self.rules:
            raise InspectError("--expect and --rule each name the fault; give one of them")
        if not 1 <= self.tries <= MAX_TRIES:
            raise InspectError(f"--tries goes from 1 to {MAX_TRIES}")

    def faults(self, analysis: RecordingAnalysis) -> list[Bug]:
        if self.expect:
            found = [fault for fault in analysis.symptoms if self.event in (None, fault.number)]
            where = f"event {self.event} does not match" if self.event else "no event matches"
            return _some(found, f"The file has no such fault: {where} --expect.")
        if not (self.rules or self.event):
            advice = "If no rule knows the symptom, name it with --expect."
            reason = f"The file has no fault: no error and no warning in its traffic. {advice}"
            return _some(analysis.bugs(analysis.problems), reason)
        # At one event, a follow-on stands for the finding that it follows from.
        rules = set(self.rules) - {FOLLOW_ON.name} if self.event else self.rules
        findings = [f for f in analysis.findings if not rules or f.rule in rules]
        if self.event:
            grave = [finding for finding in findings if finding.at_least("warning")]
            # The event may be only a symptom, such as the close that the fault led to.
            findings = (
                [finding for finding in grave if finding.event == self.event]
                or [finding for finding in grave if self.event in finding.related]
                or [finding for finding in findings if finding.event == self.event]
            )
        what = " or ".join(sorted(self.rules)) or "finding"
        where = f" at #{self.event}" if self.event else ""
        has = ", ".join(map(str, analysis.bugs(analysis.problems[:5]))) or "no error and no warning"
        reason = f"The file has no such fault: no {what}{where}. It has {has}."
        return _some(analysis.bugs(findings), reason)


def _some(faults: list[Bug], reason: str) -> list[Bug]:
    if not faults:
        raise NoFaultError(reason)
    return faults
