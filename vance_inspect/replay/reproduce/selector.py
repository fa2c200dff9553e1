"""Which bugs of a recording the user asks about."""

from collections.abc import Collection
from dataclasses import dataclass

from vance_inspect.errors import InspectError
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.ledger import FOLLOW_ON
from vance_inspect.replay.planning.analysis import RecordingAnalysis
from vance_inspect.replay.planning.bugs import Bug


class NoBugError(Exception):
    """The recording has none of the bugs that the user asks about."""


@dataclass(frozen=True)
class BugSelector:
    """By default it selects every error and warning."""

    rules: Collection[str] = ()
    event: int | None = None
    expect: Filter | None = None

    def __post_init__(self) -> None:
        if self.expect and self.rules:
            raise InspectError("--expect and --rule each name the bug; give one of them")

    def select(self, analysis: RecordingAnalysis) -> list[Bug]:
        if self.expect:
            found = [bug for bug in analysis.symptoms if self.event in (None, bug.number)]
            where = f"event {self.event} does not match" if self.event else "no event matches"
            return _some(found, f"The file has no such bug: {where} --expect.")
        if not (self.rules or self.event):
            advice = "If no rule knows the symptom, name it with --expect."
            reason = f"The file has no bug: no error and no warning in its traffic. {advice}"
            return _some(analysis.bugs(analysis.problems), reason)
        # At one event, a follow-on stands for the finding that it follows from.
        rules = set(self.rules) - {FOLLOW_ON.name} if self.event else self.rules
        findings = [f for f in analysis.findings if not rules or f.rule in rules]
        if self.event:
            problems = [finding for finding in findings if finding.at_least("warning")]
            # The event may be only a symptom, such as the close that the bug led to.
            findings = (
                [finding for finding in problems if finding.event == self.event]
                or [finding for finding in problems if self.event in finding.related]
                or [finding for finding in findings if finding.event == self.event]
            )
        what = " or ".join(sorted(self.rules)) or "finding"
        where = f" at #{self.event}" if self.event else ""
        has = ", ".join(map(str, analysis.bugs(analysis.problems[:5]))) or "no error and no warning"
        reason = f"The file has no such bug: no {what}{where}. It has {has}."
        return _some(analysis.bugs(findings), reason)


def _some(bugs: list[Bug], reason: str) -> list[Bug]:
    if not bugs:
        raise NoBugError(reason)
    return bugs
