"""What `reproduce` says of a bug, and of a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from vance_inspect.inspection.findings import Finding
from vance_inspect.protocol.text import count

Verdict = Literal["reproduced", "undecided", "gone"]
VERDICTS: tuple[Verdict, ...] = ("reproduced", "undecided", "gone")
"""Each outranks those after it."""
_REASONS = 3


@dataclass(frozen=True, slots=True)
class BugVerdict:
    rule: str
    event: int
    """In the recording."""
    verdict: Verdict
    reason: str
    live_event: int | None = None
    """Where it fired again."""


@dataclass(frozen=True, slots=True)
class Reproduction:
    """What `reproduce` found for one file."""

    file: str
    verdict: Verdict
    reason: str
    findings: list[Finding] = field(default_factory=list)
    """The errors and warnings of the new run, by its own event numbers."""
    faults: list[BugVerdict] = field(default_factory=list)
    """One verdict for each bug. The name is that of the JSON key."""
    tries: int = 0
    hits: int = 0
    """In how many of the tries it was reproduced."""
    sessions: list[str] = field(default_factory=list)
    """Those that the run has created and left open."""

    def to_json(self) -> dict[str, Any]:
        faults = [
            {"rule": f.rule, "event": f.event, "verdict": f.verdict, "liveEvent": f.live_event}
            for f in self.faults
        ]
        return {
            "file": self.file,
            "verdict": self.verdict,
            "reason": self.reason,
            "findings": [finding.to_json() for finding in self.findings],
            "faults": faults,
            "tries": self.tries,
            "hits": self.hits,
        }


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=VERDICTS.index)


def summarise(bugs: Sequence[BugVerdict]) -> str:
    """The reasons, the worst verdict's first, and one for each rule."""
    distinct: dict[tuple[Verdict, str], BugVerdict] = {}
    for bug in sorted(bugs, key=lambda each: VERDICTS.index(each.verdict)):
        distinct.setdefault((bug.verdict, bug.rule), bug)
    shown = list(distinct.values())[:_REASONS]
    reasons = [bug.reason for bug in shown]
    if len(bugs) > len(shown):
        same = sum(bug.verdict == shown[0].verdict for bug in bugs)
        reasons.append(f"In all, {same:,} of {count(len(bugs), 'bug')}: {shown[0].verdict}.")
    return " ".join(reasons)
