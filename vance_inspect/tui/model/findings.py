"""Which events have findings, by rule. The findings themselves stay in the journal."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import RANK, Finding, Level


@dataclass(slots=True)
class Group:
    rule: str
    level: Level
    events: "array[int]" = field(default_factory=lambda: array("I"))
    ids: "array[int]" = field(default_factory=lambda: array("I"))


class Findings:
    def __init__(self) -> None:
        self.flagged = bytearray(1)
        """By event: 1 if it has a finding."""
        self.totals: Counter[Level] = Counter()
        self._gravest = array("H", [0])
        """By event: the place in `_groups` of its gravest finding."""
        self._groups: list[Group] = []
        self._places: dict[tuple[str, Level], int] = {}
        self._late: dict[int, dict[int, Finding]] = {}
        self._counted_in = array("h")
        """By id: the place of the group that counts the finding, or -1."""

    def add(self, entry: Entry) -> None:
        self.flagged.append(0)
        self._gravest.append(0)
        if entry.findings:
            self.mark(entry.number, entry.findings)
            for finding in entry.findings:
                self._count(finding)

    def revise(self, finding: Finding) -> None:
        self._late.setdefault(finding.event or 0, {})[finding.id] = finding
        self._count(finding)

    def mark(self, event: int, findings: Sequence[Finding]) -> None:
        self.flagged[event] = bool(findings)
        if findings:
            self._gravest[event] = self._place(max(findings, key=lambda each: RANK[each.level]))

    def gravest(self, event: int) -> Group | None:
        return self._groups[self._gravest[event]] if self.flagged[event] else None

    def of(self, event: int, own: Sequence[Finding]) -> Sequence[Finding]:
        """The findings on the event's line, as later lines have left them; the gravest first."""
        if not own and event not in self._late:
            return ()
        latest = {finding.id: finding for finding in own} | self._late.get(event, {})
        standing = (finding for finding in latest.values() if not finding.withdrawn)
        return sorted(standing, key=lambda finding: (-RANK[finding.level], finding.id))

    def revisions(self, event: int) -> Hashable:
        """Changes whenever the event's findings do."""
        late = self._late.get(event, {}).values()
        return tuple((f.id, f.rule, f.level, f.message, len(f.related), f.withdrawn) for f in late)

    def groups(self) -> list[Group]:
        """The gravest first, then as they first occurred."""
        groups = (group for group in self._groups if group.ids)
        return sorted(groups, key=lambda group: -RANK[group.level])

    def _place(self, finding: Finding) -> int:
        if (key := (finding.rule, finding.level)) not in self._places:
            self._places[key] = len(self._groups)
            self._groups.append(Group(*key))
        return self._places[key]

    def _count(self, finding: Finding) -> None:
        """A finding that comes again may have been withdrawn, or have another rule and level."""
        self._counted_in.extend([-1] * (finding.id + 1 - len(self._counted_in)))
        was, now = self._counted_in[finding.id], -1 if finding.withdrawn else self._place(finding)
        if was == now:
            return
        self._counted_in[finding.id] = now
        if was >= 0:
            group = self._groups[was]
            place = bisect_left(group.ids, finding.id)
            del group.ids[place], group.events[place]
            self.totals[group.level] -= 1
        if now >= 0:
            group = self._groups[now]
            place = bisect_left(group.ids, finding.id)
            group.ids.insert(place, finding.id)
            group.events.insert(place, finding.event or 0)
            self.totals[group.level] += 1
