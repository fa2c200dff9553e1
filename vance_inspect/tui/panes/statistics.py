"""Counts, bytes and latencies by type and by REST route, under a sparkline of the traffic."""

import math
from collections.abc import Iterable

from textual.app import ComposeResult

from vance_inspect.inspection.filter import type_filter
from vance_inspect.protocol.text import byte_size, count, duration
from vance_inspect.tui.drawing.lines import Drawing, line
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.model.routes import route_filter
from vance_inspect.tui.model.statistics import OTHER_ROUTES, OTHER_TYPES, Tally
from vance_inspect.tui.panes.pane import Narrow, Pane
from vance_inspect.tui.widgets.table import Cell, Column, Table

_PERCENTILES = {"p50": 50, "p95": 95, "p99": 99, "max": 100}
_BARS = " ▁▂▃▄▅▆▇█"
_HEIGHT = 3
_LATENCY_COLUMNS = [
    Column(title, 7, right=True, needs=100 if title == "p99" else 0) for title in _PERCENTILES
]
_ROUTE_COLUMNS = (
    Column("REST route"),
    Column("count", 6, right=True),
    Column("failed", 6, right=True),
    *_LATENCY_COLUMNS,
)


class StatisticsPane(Pane):
    TITLE = "Statistics"
    COLUMNS = (
        Column("type"),
        Column("count", 9, right=True),
        Column("client →", 9, right=True, needs=100),
        Column("← brain", 9, right=True, needs=100),
        Column("bytes", 10, right=True),
        *_LATENCY_COLUMNS,
    )
    EMPTY = "No traffic."

    def __init__(self, index: Index) -> None:
        super().__init__(index)
        self._statistics = index.statistics
        self._tallies: list[Tally] = []
        self._routes: list[Tally] = []
        self.routes = Table(_ROUTE_COLUMNS, self._route_cells, leads=False)
        self.reader.can_focus = False
        self.reader.set_title(line((" Traffic ", "strong")))

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self.routes

    def reload(self) -> None:
        _sort(self.table, self._tallies, self._statistics.types.values())
        _sort(self.routes, self._routes, self._statistics.routes.values())
        self.routes.display = bool(self._routes)

    def cells(self, row: int) -> list[Cell]:
        tally = self._tallies[row]
        return [
            (tally.label, "strong"),
            (f"{tally.count:,}", "plain"),
            (f"{tally.from_client:,}" if tally.from_client else "", "client"),
            (f"{tally.from_brain:,}" if tally.from_brain else "", "brain"),
            (byte_size(tally.bytes) if tally.bytes else "", "plain"),
            *_latencies(tally),
        ]

    def _route_cells(self, row: int) -> list[Cell]:
        tally = self._routes[row]
        method, _, route = tally.label.partition(" ")
        shown = route.replace("/brain/{tenant}/", "…/") if self.routes.width < 100 else route
        return [
            [(f"{method:<6} ", "plain"), (shown, "strong")],
            (f"{tally.count:,}", "plain"),
            (f"{tally.failed:,}" if tally.failed else "", "warning"),
            *_latencies(tally),
        ]

    def describe(self) -> None:
        self.reader.show("traffic", self._draw, self.index.count)

    def choose(self, table: Table) -> None:
        if table is self.routes:
            if (label := self._routes[self.routes.cursor].label) != OTHER_ROUTES:
                self.post_message(Narrow(route_filter(label)))
        elif (label := self._tallies[self.table.cursor].label) != OTHER_TYPES:
            self.post_message(Narrow(type_filter(label)))

    def _draw(self) -> Drawing:
        counts, period = self._statistics.traffic(self.reader.text_width)
        if not counts:
            return
        peak, size = max(counts), sum(tally.bytes for tally in self._statistics.types.values())
        heights = [math.ceil(each / peak * 8 * _HEIGHT) for each in counts]
        for floor in range(8 * (_HEIGHT - 1), -1, -8):
            yield line(("".join(_BARS[max(min(h - floor, 8), 0)] for h in heights), "brain"))
        total = f"{count(sum(counts), 'event')}, {byte_size(size)}"
        if len(counts) == 1:  # As in a source without times.
            yield line(total)
        else:
            tallest = f" · the tallest bar is {peak:,} in {duration(period)}"
            yield line(f"{total} in {duration(period * len(counts))}", (tallest, "faint"))


def _sort(table: Table, rows: list[Tally], tallies: Iterable[Tally]) -> None:
    """The commonest first. A cursor that the user has moved stays on its tally."""
    chosen = rows[table.cursor] if table.cursor else None
    rows[:] = sorted(tallies, key=lambda tally: -tally.count)
    table.reload(len(rows), rows.index(chosen) if chosen else 0)


def _latencies(tally: Tally) -> list[Cell]:
    latencies = map(tally.percentile, _PERCENTILES.values())
    return [("" if ms is None else duration(ms), "number") for ms in latencies]
