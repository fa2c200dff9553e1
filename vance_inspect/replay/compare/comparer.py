"""Compares two runs, and reports one difference for each cause.

Run A is the earlier one. Its rows are called `old`, and those of run B `new`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from vance_inspect.errors import InspectError
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.review import Outcome
from vance_inspect.protocol.text import count
from vance_inspect.recording.events import Event
from vance_inspect.replay.compare.comparison import Comparison, Criteria, Difference
from vance_inspect.replay.compare.connections import compare_closes, compare_upgrades
from vance_inspect.replay.compare.contents import compare_contents
from vance_inspect.replay.compare.findings import compare_findings
from vance_inspect.replay.compare.pairing import pair_by_content, pair_by_number
from vance_inspect.replay.compare.pushes import compare_pushes
from vance_inspect.replay.compare.requests import compare_requests
from vance_inspect.replay.compare.worksheet import Worksheet
from vance_inspect.replay.transcript import Transcript

__all__ = ["Criteria", "Run", "compare", "compare_runs"]


@dataclass
class Run:
    transcript: Transcript
    findings: list[Finding]
    """Errors and warnings only."""

    @classmethod
    def of(cls, events: Iterable[Event]) -> Self:
        transcript, outcome = Transcript(), Outcome()
        pipeline = Pipeline(transcript.add, outcome.add_findings)
        for event in events:
            pipeline.feed(event)
        transcript.finish()
        return cls(transcript, [found for found in outcome.findings() if found.at_least("warning")])


def compare(a: Iterable[Event], b: Iterable[Event], criteria: Criteria | None = None) -> Comparison:
    first, second = Run.of(a), Run.of(b)
    for run, name in ((first, "first"), (second, "second")):
        if not run.transcript.connections:
            raise InspectError(
                f"the {name} recording holds no Vancetope connection of a client; "
                "sockets between pods are not compared"
            )
    return compare_runs(first, second, criteria or Criteria())


def compare_runs(a: Run, b: Run, criteria: Criteria, *, by_number: bool = False) -> Comparison:
    """`by_number`: a connection has the same number in both runs, as after a replay.

    Each step skips what an earlier one has explained. A request may cause pushes on any
    connection, so all requests are paired before the first push.
    """
    sheet = Worksheet(a.transcript, b.transcript, criteria)
    pair = pair_by_number if by_number else pair_by_content
    pairs = compare_upgrades(sheet, pair(a.transcript, b.transcript))
    for old, new in [(a.transcript.writes, b.transcript.writes), *pairs.items()]:
        compare_requests(sheet, old, new)
    for old, new in pairs.items():
        compare_pushes(sheet, old, new)
    for old, new in pairs.items():
        compare_closes(sheet, old, new)
    compare_contents(sheet, pairs)

    result = sheet.result
    result.differences.sort(key=lambda difference: difference.a or difference.b or 0)
    result.differences += compare_findings(sheet, pairs, a.findings, b.findings)
    result.findings = b.findings
    if sockets := max(a.transcript.pod_sockets, b.transcript.pod_sockets):
        message = f"left out {count(sockets, 'socket')} between pods"
        result.notes.append(Difference("skipped", message))
    return result
