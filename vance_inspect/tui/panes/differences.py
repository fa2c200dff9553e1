"""How a replay differs from the recording, with the two frames one above the other."""

from functools import partial

from vance_inspect.inspection.describe import excerpt, label
from vance_inspect.replay.compare.comparison import Comparison, Difference, render
from vance_inspect.tui.drawing.events import draw_text, exact_text
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, facts, heading, line
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.panes.pane import Pane
from vance_inspect.tui.replay_source import ReplaySource
from vance_inspect.tui.widgets.table import BLANK, Cell, Column


class DifferencesPane(Pane):
    TITLE = "Diff"
    COLUMNS = (
        Column("", 12),
        Column("difference"),
        Column("recorded", 8, right=True),
        Column("live", 6, right=True),
    )
    EMPTY = "The runs are compared once the replay has ended."

    def __init__(self, source: ReplaySource[Comparison], recorded: Index) -> None:
        super().__init__(source.index)
        self._source, self._recorded = source, recorded
        self._items: list[Difference] = []
        self._differing = 0
        self._verdict = ""

    @property
    def event(self) -> int | None:
        number = self._items[self.table.cursor - 1].b if self.table.cursor else None
        return number if number and number <= self.index.count else None

    def state(self) -> object:
        return self._source.result is None

    def reload(self) -> None:
        if comparison := self._source.result:
            self._items = [*comparison.differences, *comparison.notes]
            self._differing, self._verdict = len(comparison.differences), render(comparison)[-1]
            self.table.reload(len(self._items) + 1)
            self.table.place(min(self._differing, 1))

    def cells(self, row: int) -> list[Cell]:
        if row == 0:
            verdict = (
                (f"{SIGNS['error']} differs", "error") if self._differing else ("✔ same", "good")
            )
            return [verdict, (self._verdict, "strong"), BLANK, BLANK]
        item, level = self._items[row - 1], "error" if row <= self._differing else "note"
        numbers = ((f"#{number}" if number else "", "faint") for number in (item.a, item.b))
        return [(f"{SIGNS[level]} {item.kind}", level), (item.message, "plain"), *numbers]

    def describe(self) -> None:
        row = self.table.cursor
        self.reader.show((row, self._verdict), partial(self._draw, row), self.index.count)

    def _draw(self, row: int) -> Drawing:
        if row == 0:
            yield line(self._verdict)
            yield line(("1 shows the new run · s saves it · q returns to the recording", "faint"))
            return
        item = self._items[row - 1]
        yield line((item.message, "strong"))
        runs = (("Recorded", self._recorded, item.a), ("Live", self.index, item.b))
        entries = {title: index.entry(n) for title, index, n in runs if n and n <= index.count}
        yield from facts((title, excerpt(entry, item.path)) for title, entry in entries.items())
        for title, entry in entries.items():
            yield from heading(f"{title} #{entry.number} {label(entry)}")
            yield from draw_text(exact_text(entry))
