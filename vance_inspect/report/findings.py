"""The result of `check`, as a compiler would print it, and as JSON."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from vance_inspect.inspection.findings import LEVELS, Finding
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.protocol.text import count, visible
from vance_inspect.report.paint import Paint, plain

SIDE_NAMES = {"client": "the client", "brain": "the Brain"}


@dataclass(frozen=True, slots=True)
class Report:
    """What `check` found in one file."""

    file: str
    events: int
    findings: list[Finding]
    """Of every level, in the order of their events."""
    interruptions: list[Interruption] = field(default_factory=list)

    @property
    def problems(self) -> list[Finding]:
        """The errors and warnings."""
        return [finding for finding in self.findings if finding.at_least("warning")]


def to_json(reports: Sequence[Report]) -> dict[str, Any]:
    return {
        "files": [
            {
                "file": report.file,
                "events": report.events,
                "findings": [finding.to_json() for finding in report.findings],
                "interruptions": [each.to_json() for each in report.interruptions],
            }
            for report in reports
        ]
    }


def fold(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the findings that differ only in their numbers and ids."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for finding in findings:
        gist = re.sub(r"\b[^\W\d]*+\d\w*", "0", finding.message)
        groups.setdefault((finding.rule, finding.path, finding.blame, gist), []).append(finding)
    return list(groups.values())


def to_text(report: Report, paint: Paint = plain, *, drift: bool = True) -> Iterator[str]:
    """Without `drift`, the drifts and their notes share one line."""
    listed = [finding for finding in report.findings if drift or not finding.is_drift]
    for first, *repeats in fold(listed):
        place = visible(report.file) + (f":#{first.event}" if first.event else "")
        level = paint(first.level, first.level)
        yield f"{paint('strong', place)}: {level}: {paint('strong', first.rule)}: {first.message}"
        if first.excerpt:
            yield f"    | {first.excerpt}"
        facts = []
        if first.blame:
            facts.append(f"at fault: {SIDE_NAMES[first.blame]}")
        if first.related:
            facts.append(f"related: {numbers(first.related)}")
        if repeats:
            where = numbers([repeat.event for repeat in repeats if repeat.event])
            facts.append(f"{count(len(repeats), 'more time')}{': ' if where else ''}{where}")
        if facts:
            yield paint("faint", f"    = {'; '.join(facts)}")
    if folded := [finding for finding in report.findings if finding.is_drift and not drift]:
        line = folded_drift(folded, "--drift", paint)
        yield f"{paint('strong', visible(report.file))}: {line}"
    for each in report.interruptions:
        role = "warning" if each.state == "failed" and each.planted else "strong"
        yield f"{paint('strong', visible(report.file))}: {paint(role, each.state)}: {each.summary}"


def folded_drift(findings: Sequence[Finding], option: str, paint: Paint) -> str:
    rules = ", ".join(dict.fromkeys(each.rule for each in findings if each.level == "drift"))
    usual = f"usual for the shipped clients and Brain; {option} shows all drift"
    return f"{paint('drift', 'drift')}: {rules or findings[0].rule} ({usual})"


def tally(reports: Sequence[Report]) -> str:
    levels = Counter(finding.level for report in reports for finding in report.findings)
    found = ", ".join(count(levels[level], level) for level in reversed(LEVELS))
    events = count(sum(report.events for report in reports), "event")
    return f"{found} in {events}" + (f" of {len(reports)} files" if len(reports) > 1 else "")


def numbers(events: Sequence[int], most: int = 8) -> str:
    return ", ".join([f"#{number}" for number in events[:most]] + ["…"] * (len(events) > most))
