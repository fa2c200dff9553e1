"""What `reproduce` says of a fault, and of a file."""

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
class FaultVerdict:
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
    faults: list[FaultVerdict] = field(default_factory=list)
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


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=VERDICTS.index)


def sum_up(faults: Sequence[FaultVerdict]) -> tuple[Verdict, str]:
    """The gravest verdict, and the reasons, the gravest first and one for each rule."""
    distinct: dict[tuple[Verdict, str], FaultVerdict] = {}
    for fault in sorted(faults, key=lambda each: VERDICTS.index(each.verdict)):
        distinct.setdefault((fault.verdict, fault.rule), fault)
    told = list(distinct.values())[:_REASONS]
    reasons = [fault.reason for fault in told]
    if len(faults) > len(told):
        same = sum(fault.verdict == told[0].verdict for fault in faults)
        reasons.append(f"In all, {same:,} of {count(len(faults), 'fault')}: {told[0].verdict}.")
    return told[0].verdict, " ".join(reasons)
