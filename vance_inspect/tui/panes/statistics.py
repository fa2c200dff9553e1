"""Counts, bytes and latencies by type, under a sparkline of the traffic."""

import math

from vance_inspect.inspection.filter import type_filter
from vance_inspect.protocol.text import byte_size, count, duration
from vance_inspect.tui.drawing.lines import Drawing, line
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.model.statistics import OTHER_TYPES, Tally
from vance_inspect.tui.panes.pane import Narrow, Pane
from vance_inspect.tui.widgets.table import Cell, Column

_PERCENTILES = {"p50": 50, "p95": 95, "p99": 99, "max": 100}
_BARS = " ▁▂▃▄▅▆▇█"
_HEIGHT = 3


class StatisticsPane(Pane):
    TITLE = "Statistics"
    COLUMNS = (
        Column("type"),
        Column("count", 9, right=True),
        Column("client →", 9, right=True, needs=100),
        Column("← brain", 9, right=True, needs=100),
        Column("bytes", 10, right=True),
        *(Column(title, 7, right=True) for title in _PERCENTILES),
    )
    EMPTY = "No traffic."

    def __init__(self, index: Index) -> None:
        super().__init__()
        self._index, self._statistics = index, index.statistics
        self._tallies: list[Tally] = []
        self.reader.can_focus = False
        self.reader.entitle(line((" Traffic ", "strong")))

    def state(self) -> object:
        return self._index.count

    def reload(self) -> None:
        chosen = self._tallies[self.table.cursor] if self.table.cursor else None
        self._tallies = sorted(self._statistics.tallies, key=lambda tally: -tally.count)
        self.table.reload(len(self._tallies), self._tallies.index(chosen) if chosen else 0)

    def cells(self, row: int) -> list[Cell]:
        tally = self._tallies[row]
        latencies = map(tally.percentile, _PERCENTILES.values())
        return [
            (tally.label, "strong"),
            (f"{tally.count:,}", "plain"),
            (f"{tally.from_client:,}" if tally.from_client else "", "client"),
            (f"{tally.from_brain:,}" if tally.from_brain else "", "brain"),
            (byte_size(tally.bytes) if tally.bytes else "", "plain"),
            *(("" if ms is None else duration(ms), "number") for ms in latencies),
        ]

    def describe(self) -> None:
        self.reader.show("traffic", self._draw, self._index.count)

    def on_table_chosen(self) -> None:
        if (label := self._tallies[self.table.cursor].label) != OTHER_TYPES:
            self.post_message(Narrow(type_filter(label)))

    def _draw(self) -> Drawing:
        counts, period = self._statistics.traffic(self.reader.text_width)
        if not counts:
            return
        peak, size = max(counts), sum(tally.bytes for tally in self._statistics.tallies)
        heights = [math.ceil(each / peak * 8 * _HEIGHT) for each in counts]
        for floor in range(8 * (_HEIGHT - 1), -1, -8):
            yield line(("".join(_BARS[max(min(h - floor, 8), 0)] for h in heights), "brain"))
        total = (
            f"{count(sum(counts), 'event')}, {byte_size(size)} in {duration(period * len(counts))}"
        )
        yield line(total, (f" · the tallest bar is {peak:,} in {duration(period)}", "faint"))
