"""The list of events. It follows new traffic until the user moves the cursor."""

import re
from itertools import islice

from vance_inspect.protocol.text import duration
from vance_inspect.recording.events import Http
from vance_inspect.tui.drawing.events import clock_time
from vance_inspect.tui.drawing.lines import SIGNS, Span
from vance_inspect.tui.model.index import KEEP_ALIVE, Index
from vance_inspect.tui.model.routes import short_path
from vance_inspect.tui.model.rows import ListOptions, Rows
from vance_inspect.tui.widgets.table import BLANK, Cell, Column, Table

_JOINED = 16
"""How many events of a folded run are quoted in its row."""
_ALIGNED = 100
"""In a narrower list, the summary begins where the type ends."""
_FAULT_DETAILS = re.compile(r"fault: | \d+ ms")
"""A narrow list leaves these out of a tag, to keep room for the summary."""
_ROUTES = {
    ("client", "brain"): ("→", "client →"),
    ("brain", "client"): ("←", "← brain"),
    ("proxy", "brain"): ("⇢", "proxy ⇢"),
    ("proxy", "client"): ("⇠", "⇠ proxy"),
    None: (" ", ""),
}


class FrameList(Table):
    def __init__(self, index: Index, *, following: bool) -> None:
        super().__init__([], self._cells)
        self.index, self.rows = index, Rows(index, ListOptions())
        self.following = following
        self.clock = False
        """Show the time of day, not the seconds since the first event."""
        self._anchor = 0
        """The event that the user chose. It is kept while a filter hides it."""
        self._seen = 0
        self._furthest, self._latest = 0, 0.0
        """The highest number and time that have been on the screen."""
        self._centre = False
        self._scrolling_itself = False
        self._shown: object = None

    @property
    def selected(self) -> int | None:
        return self.rows.numbers[self.cursor] if self.cursor < len(self.rows) else None

    @property
    def unseen(self) -> int:
        """The events that have come since the user moved."""
        return 0 if self.following else self.index.count - self._seen

    def show_with(self, options: ListOptions) -> None:
        self.rows, self._centre = Rows(self.index, options, self.rows), True

    def select(self, number: int) -> None:
        self._pause()
        self._anchor, self._centre, self._shown = number, True, None
        self.sync()

    def sync(self) -> None:
        """Catch up with the rows."""
        rows = self.rows
        state = (rows, self.index.version, rows.scanned, len(rows), self.clock)
        if state == self._shown:
            return
        self._shown, self._scrolling_itself = state, True
        self._fit_columns()
        if self.following:
            self.reload(len(rows))
            self.place(len(rows) - 1)
        else:
            self.reload(len(rows), rows.nearest(self._anchor) if not self._centre else None)
            if self._centre:
                self.place(rows.nearest(self._anchor), centre=True)
        self._centre &= rows.scanned < self._anchor
        self._scrolling_itself = False

    def move(self, row: int) -> None:
        self._pause()
        self.place(row)
        self._anchor, self._centre = self.selected or self._anchor, False
        self.moved()

    def action_last(self) -> None:
        self.following, self._shown = True, None
        self.sync()
        self.moved()

    def resized(self) -> None:
        self._shown = None
        self.sync()
        self._scrolling_itself = True
        super().resized()
        self._scrolling_itself = False

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        self._fit_columns()
        super().watch_scroll_y(old_value, new_value)
        if new_value < min(old_value, self.max_scroll_y) and not self._scrolling_itself:
            self._pause()  # The wheel or the scrollbar.

    def _pause(self) -> None:
        if self.following:
            self.following, self._seen = False, self.index.count
            self._anchor = self.selected or 0

    def _fit_columns(self) -> None:
        """Only events that have been on the screen widen them, so new traffic shifts nothing."""
        index, width = self.index, self.width
        for number in self.rows.numbers[self.top : self.top + self.page]:
            self._furthest = max(self._furthest, number)
            self._latest = max(self._latest, index.list_row(number).at)
        latest = len(self._time(self._latest)) if self._furthest else 0
        connections = len(str(max(index.connections.by_number, default=0))) + 1
        self.columns = [
            Column("", 1),
            Column("#", max(len(str(self._furthest)), 3), right=True),
            Column("time", max(latest, 7), right=True),
            Column("c", connections),
            Column("from", 8) if width >= 120 else Column("⇄", 1),
            Column("type", 27, needs=_ALIGNED),
            Column("summary" if width >= _ALIGNED else "type and summary"),
            Column("latency", 7, right=True),
        ]

    def _time(self, at: float) -> str:
        return clock_time(at) if self.clock else f"{(at - self.index.origin) / 1000:.3f}"

    def _cells(self, row: int) -> list[Cell]:
        if row >= len(self.rows):  # The rows have changed, and `sync` is yet to come.
            return [BLANK] * len(self.columns)
        index, number = self.index, self.rows.numbers[row]
        listed, found = index.list_row(number), index.findings.most_severe.get(number)
        level = found.level if found else None
        quiet = index.flags[number] & KEEP_ALIVE or listed.sender is None
        role = "faint" if quiet else "strong" if listed.sender == "client" else "plain"
        rule: list[Span] = []
        if found and found.level != "note":
            role, rule = found.level, [(f"{found.rule}: ", found.level)]
            if not listed.summary:
                rule += [(each.message, "plain") for each in index.findings_of(number)[:1]]
        arrow, words = _ROUTES[listed.route]
        direction = words if self.columns[4].width > 1 else arrow
        latency = "…" if index.unanswered(number) else ""
        if listed.latency_ms is not None and self.rows.run_size(number) == 1:
            latency = duration(listed.latency_ms)
        if self.width < _ALIGNED:
            rule.insert(0, (f"{listed.label} ", "strong" if role == "plain" else role))
        return [
            (SIGNS[level], level) if level else BLANK,
            (str(number), "faint"),
            (self._time(listed.at), "faint"),
            ("" if listed.connection is None else f"c{listed.connection}", "plain"),
            (direction, listed.route[0] if listed.route else "plain"),
            (listed.label, role),
            [*rule, *self._summary(number)],
            (latency, "number"),
        ]

    def _summary(self, number: int) -> list[Span]:
        index, listed = self.index, self.index.list_row(number)
        tags = [("✎ ", "note")] * (number in index.comments)
        if action := listed.action:
            action = _FAULT_DETAILS.sub("", action) if self.width < _ALIGNED else action
            tags.append((f"[{action}] ", "altered"))
        if listed.held_ms:
            tags.append((f"[held {duration(listed.held_ms)}] ", "altered"))
        if (size := self.rows.run_size(number)) == 1:
            return [*tags, (listed.summary, "plain")]
        tags.append((f"×{size:,} ", "heading"))
        run = list(map(index.entry, islice(self.rows.run(number), _JOINED)))
        if calls := [entry.event for entry in run if isinstance(entry.event, Http)]:
            failed = self.rows.failed_in(number)
            tags += [(f"{failed:,} failed ", "warning")] * bool(failed)
            text = ", ".join(dict.fromkeys(short_path(call.url) for call in calls))
        else:
            text = "".join((chunk.message.text("chunk") or "")[:200] for chunk in run)
        return [*tags, (text + "…" * (size > _JOINED), "plain")]
