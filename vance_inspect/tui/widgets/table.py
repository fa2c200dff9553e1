"""A table of any length: it asks for a row only to draw it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from vance_inspect.protocol.text import visible
from vance_inspect.tui.drawing.lines import Span
from vance_inspect.tui.themes import roles

Cell = Span | list[Span]
BLANK: Span = ("", "plain")


class Column(NamedTuple):
    title: str
    width: int = 0
    """0 takes what the others leave."""
    right: bool = False
    needs: int = 0
    """It is left out of a table narrower than this."""


class Table(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", show=False),
        Binding("down,j", "step(1)", show=False),
        Binding("pageup,ctrl+u", "page(-1)", show=False),
        Binding("pagedown,ctrl+d", "page(1)", show=False),
        Binding("home,g", "first", show=False),
        Binding("end,G", "last", show=False),
        Binding("enter", "choose", show=False),
    ]

    class Moved(Message):
        """The user has moved the cursor."""

    @dataclass
    class Chosen(Message):
        row: int

    def __init__(
        self, columns: Sequence[Column], cells: Callable[[int], Sequence[Cell]], empty: str = ""
    ) -> None:
        super().__init__()
        self.columns, self.cells, self.empty = columns, cells, empty
        self.count = self.cursor = 0
        self._strips: dict[int, Strip] = {}

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def reload(self, count: int, cursor: int | None = None) -> None:
        """The rows have changed. A `cursor` that has shifted keeps its place on the screen."""
        shift = 0 if cursor is None else cursor - self.cursor
        self.count, self.cursor = count, max(min(self.cursor + shift, count - 1), 0)
        self.virtual_size = Size(0, count + 1)
        self._scroll(self.scroll_offset.y + shift)
        self.redraw()

    def redraw(self) -> None:
        self._strips.clear()
        self.refresh()

    def place(self, row: int, *, centre: bool = False) -> None:
        """Put the cursor on a row, and the row in sight."""
        former, top = self.cursor, self.scroll_offset.y
        self.cursor = row = max(min(row, self.count - 1), 0)
        if not top <= row < top + self.page:
            nearest = row if row < top else row - self.page + 1
            self._scroll(row - self.page // 2 if centre else nearest)
        self.refresh_line(former + 1)
        self.refresh_line(row + 1)

    def move(self, row: int) -> None:
        self.place(row)
        self.post_message(self.Moved())

    def action_step(self, by: int) -> None:
        self.move(self.cursor + by)

    def action_page(self, by: int) -> None:
        self._scroll(self.scroll_offset.y + by * self.page)
        self.move(self.cursor + by * self.page)

    def action_first(self) -> None:
        self.move(0)

    def action_last(self) -> None:
        self.move(self.count - 1)

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self.cursor))

    def on_click(self, event: events.Click) -> None:
        spot = event.get_content_offset(self)
        if spot and spot.y and (row := self.scroll_offset.y + spot.y - 1) < self.count:
            self.move(row)
            if event.chain == 2:
                self.action_choose()

    def on_resize(self) -> None:
        self.redraw()
        self.place(self.cursor)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        styles, row = roles(self.app.theme), self.scroll_offset.y + y - 1
        width = self.scrollable_content_region.width
        if y == 0:
            titles = [(column.title, "columns") for column in self.columns]
            return self._strip(titles, width, styles["columns"], " ")
        if row >= self.count:
            words = f"  {self.empty}" if y == 2 and not self.count else ""
            return Strip([Segment(set_cell_size(words, width), self.rich_style + styles["faint"])])
        if row == self.cursor:
            style = styles["cursor" if self.has_focus else "resting-cursor"]
            return self._strip(self.cells(row), width, style, "▌")
        if row not in self._strips:
            if len(self._strips) > 500:
                self._strips.clear()
            self._strips[row] = self._strip(self.cells(row), width, styles["plain"], " ")
        return self._strips[row]

    def _scroll(self, top: int) -> None:
        top = max(min(top, self.count - self.page), 0)
        if top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def _strip(self, cells: Sequence[Cell], width: int, style: Style, edge: str) -> Strip:
        styles, base = roles(self.app.theme), self.rich_style + style
        shown = [pair for pair in zip(self.columns, cells, strict=True) if pair[0].needs <= width]
        spare = max(width - 1 - sum(column.width + 1 for column, _ in shown), 0)
        spans = [(edge, "heading")]
        for column, cell in shown:
            spans += _fitted(cell if isinstance(cell, list) else [cell], column, spare)
        segments = [Segment(text, base + styles[role]) for text, role in spans if text]
        return Strip(segments).adjust_cell_length(width, base)


def _fitted(spans: list[Span], column: Column, spare: int) -> list[Span]:
    room, fitted = column.width or spare, []
    for text, role in spans:
        text = visible(text[: room + 1])
        if cell_len(text) > room:
            text = set_cell_size(text, room - 1) + "…" if room else ""
        fitted.append((text, role))
        room = max(room - cell_len(text), 0)
    if column.right:
        return [(" " * room, "plain"), *fitted, (" ", "plain")]
    return [*fitted, (" " * (room + 1), "plain")]
