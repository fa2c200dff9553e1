"""Which events have findings, by rule. The findings themselves stay in the journal."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import RANK, Finding, Level


@dataclass(slots=True, eq=False)
class Group:
    rule: str
    level: Level
    events: list[int] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)


class Findings:
    def __init__(self) -> None:
        self.flagged = bytearray(1)
        """By event: 1 if it has a finding."""
        self.totals: Counter[Level] = Counter()
        self.most_severe: dict[int, Group] = {}
        """By event: the group of its most severe finding."""
        self._groups: dict[tuple[str, Level], Group] = {}
        self._late: dict[int, dict[int, Finding]] = {}
        self._counted_in: dict[int, Group] = {}
        """By the finding's id."""

    def add(self, entry: Entry) -> None:
        self.flagged.append(0)
        self.mark(entry.number, entry.findings)
        for finding in entry.findings:
            self._count(finding)

    def revise(self, finding: Finding) -> None:
        self._late.setdefault(finding.event or 0, {})[finding.id] = finding
        self._count(finding)

    def mark(self, event: int, findings: Sequence[Finding]) -> None:
        self.flagged[event] = bool(findings)
        if findings:
            self.most_severe[event] = self._group(max(findings, key=lambda each: RANK[each.level]))
        else:
            self.most_severe.pop(event, None)

    def of(self, event: int, own: Sequence[Finding]) -> Sequence[Finding]:
        """The findings on the event's line, updated by later lines; the most severe first."""
        latest = {finding.id: finding for finding in own} | self._late.get(event, {})
        standing = (finding for finding in latest.values() if not finding.withdrawn)
        return sorted(standing, key=lambda finding: (-RANK[finding.level], finding.id))

    def revisions(self, event: int) -> Hashable:
        """Changes whenever the event's findings do."""
        late = self._late.get(event, {}).values()
        return tuple((f.id, f.rule, f.level, f.message, len(f.related), f.withdrawn) for f in late)

    def groups(self) -> list[Group]:
        """The most severe first, then as they first occurred."""
        groups = (group for group in self._groups.values() if group.ids)
        return sorted(groups, key=lambda group: -RANK[group.level])

    def _group(self, finding: Finding) -> Group:
        key = finding.rule, finding.level
        return self._groups.setdefault(key, Group(*key))

    def _count(self, finding: Finding) -> None:
        """A finding that comes again may have been withdrawn, or have another rule and level."""
        if group := self._counted_in.pop(finding.id, None):
            place = bisect_left(group.ids, finding.id)
            del group.ids[place], group.events[place]
            self.totals[group.level] -= 1
        if not finding.withdrawn:
            group = self._counted_in[finding.id] = self._group(finding)
            place = bisect_left(group.ids, finding.id)
            group.ids.insert(place, finding.id)
            group.events.insert(place, finding.event or 0)
            self.totals[group.level] += 1
