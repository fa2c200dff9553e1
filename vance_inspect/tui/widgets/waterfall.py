"""A turn's waterfall, as a table in which each row stands for a frame."""

from rich.cells import cell_len, set_cell_size

from vance_inspect.report.waterfall import Row, Waterfall
from vance_inspect.tui.drawing.lines import SIGNS, Span
from vance_inspect.tui.widgets.table import Cell, Column, Table

_ROLES = {
    "turn": "strong",
    "queue": "number",
    "idle": "faint",
    "model": "brain",
    "first-chunk": "note",
    "status": "note",
    "tool": "drift",
}
"""The rest are the client's work."""
_TIME, _DETAIL = 7, 30
_DETAIL_NEEDS = 120


class WaterfallTable(Table):
    def __init__(self) -> None:
        super().__init__([], self._cells, "This message belongs to no turn.", leads=False)
        self._waterfall: Waterfall | None = None
        self._bar_width = 1

    @property
    def event(self) -> int | None:
        return self._waterfall.rows[self.cursor].event if self._waterfall else None

    def show(self, waterfall: Waterfall | None) -> None:
        """The cursor stays where it is while the same turn grows."""
        events = [each and each.rows[0].event for each in (waterfall, self._waterfall)]
        self._waterfall = waterfall
        self._fit_columns()
        self.reload(len(waterfall.rows) if waterfall else 0)
        if events[0] != events[1]:
            self.place(0)

    def resized(self) -> None:
        self._fit_columns()
        super().resized()

    def _fit_columns(self) -> None:
        rows = self._waterfall.rows if self._waterfall else []
        digits = max(len(str(max((row.event for row in rows), default=0))), 3)
        label = 30 if self.width < 90 else 36
        detail = (_DETAIL + 1) * (self.width >= _DETAIL_NEEDS)
        self._bar_width = max(self.width - digits - label - _TIME - detail - 5, 1)
        self.columns = [
            Column("#", digits, right=True),
            Column("waterfall", label),
            Column(self._waterfall.axis(self._bar_width) if self._waterfall else ""),
            Column("took", _TIME, right=True),
            Column("", _DETAIL, needs=_DETAIL_NEEDS),
        ]

    def _cells(self, place: int) -> list[Cell]:
        assert self._waterfall is not None
        row = self._waterfall.rows[place]
        role = "error" if row.failed else _ROLES.get(row.kind, "client")
        label = " " * row.depth + f"{SIGNS['error']} " * row.failed + row.label
        detail = (row.detail, "error" if row.failed else "faint")
        return [
            (str(row.event), "faint"),
            (label, role if row.failed or row.kind in ("turn", "idle") else "plain"),
            self._bar(row, role, detail),
            (row.time, "warning" if row.end is None else "number"),
            detail,
        ]

    def _bar(self, row: Row, role: str, detail: Span) -> list[Span]:
        """Where the detail has no column, it goes beside the bar, or else inside it."""
        assert self._waterfall is not None
        blank, bar = self._waterfall.bar(row, self._bar_width)
        text, after = detail[0], self._bar_width - len(blank) - len(bar)
        if text and self.width < _DETAIL_NEEDS:
            if cell_len(text) < len(blank) > after:
                before = " " * (len(blank) - cell_len(text) - 1)
                return [(f"{before}{text} ", detail[1]), (bar, role)]
            if after <= cell_len(text) and len(bar) - 6 > max(after, 8):
                if cell_len(text) > len(bar) - 6:
                    text = set_cell_size(text, len(bar) - 7) + "…"
                rest = bar[4 + cell_len(text) :]
                return [(blank + bar[:2], role), (f" {text} ", detail[1]), (rest, role)]
            if after >= min(cell_len(text) + 1, 12):
                return [(blank + bar, role), (f" {text}", detail[1])]
        return [(blank + bar, role)]
