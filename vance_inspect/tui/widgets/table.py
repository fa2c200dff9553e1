"""A table of any length: it asks for a row only to draw it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from vance_inspect.protocol.text import visible
from vance_inspect.tui.drawing.lines import Span
from vance_inspect.tui.themes import roles
from vance_inspect.tui.widgets.scroller import Scroller

Cell = Span | list[Span]
BLANK: Span = ("", "plain")


class Column(NamedTuple):
    title: str
    width: int = 0
    """0 takes what the others leave."""
    right: bool = False
    needs: int = 0
    """It is left out of a table narrower than this."""


_Cells = tuple[tuple[Span, ...], ...]
_Content = tuple[tuple[Column, ...], _Cells, str]
"""All that decides how a line looks; the last is the role of its background."""


class Table(Scroller):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", show=False, priority=True),
        Binding("down,j", "step(1)", show=False, priority=True),
        Binding("pageup,ctrl+u", "page(-1)", show=False, priority=True),
        Binding("pagedown,ctrl+d", "page(1)", show=False, priority=True),
        Binding("home,g", "first", show=False, priority=True),
        Binding("end,G", "last", show=False, priority=True),
        Binding("enter", "choose", show=False, priority=True),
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
        self._drawn: dict[int, object] = {}
        """By line of the screen: what it shows."""
        self._strip = lru_cache(300)(self._draw)
        self._look = (0, Style())

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def reload(self, count: int, cursor: int | None = None) -> None:
        """The rows have changed. A `cursor` that has shifted keeps its place on the screen."""
        shift = 0 if cursor is None else cursor - self.cursor
        self.count, self.cursor = count, max(min(self.cursor + shift, count - 1), 0)
        self.set_length(count + 1)
        self.set_top(self.scroll_offset.y + shift)
        self._refresh_changed(range(self.size.height))

    def place(self, row: int, *, centre: bool = False) -> None:
        """Put the cursor on a row, and the row in sight."""
        former, top = self.cursor, self.scroll_offset.y
        self.cursor = row = max(min(row, self.count - 1), 0)
        if not top <= row < top + self.page:
            nearest = row if row < top else row - self.page + 1
            self.set_top(row - self.page // 2 if centre else nearest)
        else:
            self._refresh_changed((former - top + 1, row - top + 1))

    def move(self, row: int) -> None:
        self.place(row)
        self.post_message(self.Moved())

    def action_step(self, by: int) -> None:
        self.move(self.cursor + by)

    def action_page(self, by: int) -> None:
        self.set_top(self.scroll_offset.y + by * self.page)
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
        self.place(self.cursor)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._look = (self.scrollable_content_region.width, self.rich_style)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        self._drawn[y] = content = self._content(y)
        return self._strip(*content, *self._look, self.app.theme)

    def _refresh_changed(self, lines: Iterable[int]) -> None:
        """Traffic that leaves the screen as it is must cost no drawing."""
        width, height = self.size
        changed = [y for y in lines if 0 <= y < height and self._drawn.get(y) != self._content(y)]
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def _content(self, y: int) -> _Content:
        row, columns = round(self.scroll_y) + y - 1, tuple(self.columns)
        if y == 0:
            return columns, tuple(((column.title, "columns"),) for column in columns), "columns"
        if row >= self.count:
            words = f" {self.empty}" * (y == 2 and not self.count)
            return (Column(""),), (((words, "faint"),),), "plain"
        cells = tuple(tuple(c) if isinstance(c, list) else (c,) for c in self.cells(row))
        cursor = "cursor" if self.has_focus else "resting-cursor"
        return columns, cells, cursor if row == self.cursor else "plain"

    @staticmethod
    def _draw(
        columns: tuple[Column, ...], cells: _Cells, role: str, width: int, base: Style, theme: str
    ) -> Strip:
        styles = roles(theme)
        base += styles[role]
        shown = [pair for pair in zip(columns, cells, strict=True) if pair[0].needs <= width]
        spare = max(width - 1 - sum(column.width + 1 for column, _ in shown), 0)
        spans = [("▌" if role.endswith("cursor") else " ", "heading")]
        for column, cell in shown:
            spans += _fitted(cell, column, spare)
        segments = (Segment(text, base + styles[role]) for text, role in spans if text)
        return Strip(Segment.simplify(segments)).adjust_cell_length(width, base)


def _fitted(spans: Iterable[Span], column: Column, spare: int) -> list[Span]:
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
