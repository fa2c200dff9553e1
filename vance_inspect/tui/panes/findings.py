"""The findings, grouped by rule."""

from bisect import bisect_right
from functools import partial
from itertools import accumulate
from typing import ClassVar

from textual.binding import Binding, BindingType

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.rulebook import RULES
from vance_inspect.protocol.text import count
from vance_inspect.tui.drawing.findings import draw_explanation, draw_finding
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, heading, indented, line
from vance_inspect.tui.model.findings import Group
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.panes.pane import Narrow, Pane
from vance_inspect.tui.widgets.table import BLANK, Cell, Column

_OPEN_UP_TO = 5


class FindingsPane(Pane):
    TITLE = "Findings"
    COLUMNS = (Column("rule and finding"), Column("blame", 6), Column("level", 7))
    EMPTY = "No findings."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "fold", "Expand", tooltip="Expand or collapse this rule"),
        Binding("left,right", "fold", show=False),
        Binding("O", "only", "Only this rule", tooltip="Only the frames with this rule"),
        Binding("v", "screen.reproduce", "Reproduce", tooltip="Check whether it still occurs"),
    ]

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        self._groups: list[Group] = []
        self._starts = [0]
        self._open: dict[str, bool] = {}

    @property
    def event(self) -> int | None:
        if not self._groups:
            return None
        group, place = self._at(self.table.cursor)
        return group.events[max(place, 0)] or None if max(place, 0) < len(group.events) else None

    @property
    def rule(self) -> str | None:
        return self._at(self.table.cursor)[0].rule if self._groups else None

    def reload(self) -> None:
        chosen, place = self._at(self.table.cursor) if self._groups else (None, 0)
        self._groups = groups = self.index.findings.groups()
        for group in groups:
            self._open.setdefault(group.rule, len(group.ids) <= _OPEN_UP_TO)
        sizes = [1 + len(group.ids) * self._open[group.rule] for group in groups]
        self._starts = [0, *accumulate(sizes)]
        kept = (n for n, group in enumerate(groups) if group is chosen)
        cursor = next((self._starts[n] + min(place + 1, sizes[n] - 1) for n in kept), None)
        self.table.reload(self._starts[-1], cursor)

    def cells(self, row: int) -> list[Cell]:
        group, place = self._at(row)
        if finding := self._finding(group, place):
            where = f"#{finding.event}" if finding.event else "file"
            words = [(f"    {where} ", "faint"), (finding.message, "plain")]
            return [words, (finding.blame or "", finding.blame or "plain"), BLANK]
        title = [
            ("▾ " if self._open[group.rule] else "▸ ", "faint"),
            (f"{SIGNS[group.level]} {group.rule}", group.level),
            (f" ×{len(group.ids):,}  ", "strong"),
            (RULES[group.rule].summary, "faint"),
        ]
        return [title, BLANK, (group.level, group.level)]

    def describe(self) -> None:
        if self._groups:
            group, place = self._at(self.table.cursor)
            state = (len(group.ids), self.index.findings.revisions(self.event or 0))
            self.reader.show((group.rule, place), partial(self._draw, group, place), state)
        else:
            self.reader.show(None, lambda: iter(()))

    def action_fold(self) -> None:
        if self._groups:
            rule = self._at(self.table.cursor)[0].rule
            self._open[rule] = not self._open[rule]
            self.reload()

    def action_only(self) -> None:
        if self._groups:
            self.post_message(Narrow(f"rule:{self._at(self.table.cursor)[0].rule}"))

    def _at(self, row: int) -> tuple[Group, int]:
        """The place in the group is -1 for its heading."""
        group = bisect_right(self._starts, row) - 1
        return self._groups[group], row - self._starts[group] - 1

    def _finding(self, group: Group, place: int) -> Finding | None:
        if not 0 <= place < len(group.ids):
            return None
        found = self.index.findings_of(group.events[place])
        return next((finding for finding in found if finding.id == group.ids[place]), None)

    def _draw(self, group: Group, place: int) -> Drawing:
        finding = self._finding(group, place if len(group.ids) > 1 else 0)
        if finding is None:
            title = f"{SIGNS[group.level]} {group.level}: {group.rule}"
            yield line((title, group.level), f"  {count(len(group.ids), 'finding')}")
            yield from draw_explanation(group.rule)
            return
        yield from draw_finding(finding)
        if finding.event:
            yield from heading(f"#{finding.event} {self.index.list_row(finding.event).label}")
            yield indented(line(finding.excerpt))
            yield indented(line(("Enter goes to it; v reproduces it; e exports it.", "faint")))
