"""Whether the selected finding came back, with the errors and warnings of the new run."""

from functools import partial

from vance_inspect.inspection.findings import Finding
from vance_inspect.replay.reproduce.verdict import Reproduction
from vance_inspect.tui.drawing.findings import draw_finding
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, line
from vance_inspect.tui.panes.pane import Pane
from vance_inspect.tui.replay_source import ReplaySource
from vance_inspect.tui.widgets.table import Cell, Column

_LOOKS = {
    "reproduced": (SIGNS["error"], "error"),
    "undecided": (SIGNS["warning"], "warning"),
    "gone": ("✔", "good"),
}


class VerdictPane(Pane):
    TITLE = "Verdict"
    COLUMNS = (
        Column("", 13),
        Column("reason, and the new run's findings"),
        Column("live", 6, right=True),
    )
    EMPTY = "The verdict comes once the replay has ended."

    def __init__(self, source: ReplaySource[Reproduction]) -> None:
        super().__init__(source.index)
        self._source = source

    @property
    def event(self) -> int | None:
        number = self._number(self.table.cursor)
        return number if number and number <= self.index.count else None

    def state(self) -> object:
        return self._source.result is None

    def reload(self) -> None:
        if result := self._source.result:
            self.table.reload(1 + len(result.findings))

    def cells(self, row: int) -> list[Cell]:
        assert self._source.result
        where = (f"#{number}" if (number := self._number(row)) else "", "faint")
        if found := self._finding(row):
            level = (f"{SIGNS[found.level]} {found.level}", found.level)
            return [level, (f"{found.rule}: {found.message}", "plain"), where]
        verdict, reason = self._source.result.verdict, self._source.result.reason
        sign, style = _LOOKS[verdict]
        return [(f"{sign} {verdict}", style), (reason, "strong"), where]

    def describe(self) -> None:
        row, ended = self.table.cursor, self._source.result is not None
        self.reader.show((row, ended), partial(self._draw, row), self.index.count)

    def _finding(self, row: int) -> Finding | None:
        return self._source.result.findings[row - 1] if self._source.result and row else None

    def _number(self, row: int) -> int | None:
        if found := self._finding(row):
            return found.event
        bugs = self._source.result.faults if self._source.result else []
        return next(filter(None, (bug.live_event for bug in bugs)), None)

    def _draw(self, row: int) -> Drawing:
        if found := self._finding(row):
            yield from draw_finding(found)
        elif result := self._source.result:
            yield line((result.verdict, _LOOKS[result.verdict][1]))
            yield line(result.reason)
            yield line(("1 shows the new run · s saves it · q returns to the recording", "faint"))
