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

from vance_inspect.protocol.text import visible
from vance_inspect.tui.drawing.lines import Span
from vance_inspect.tui.themes import roles
from vance_inspect.tui.widgets.scroller import Scroller

Cell = Span | list[Span]
BLANK: Span = ("", "plain")
_CURSORS = {"cursor": "▌", "resting-cursor": "›"}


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


class Table(Scroller[_Content]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", show=False, priority=True),
        Binding("down,j", "step(1)", show=False, priority=True),
        Binding("pageup,ctrl+u", "page(-1)", show=False, priority=True),
        Binding("pagedown,ctrl+d", "page(1)", show=False, priority=True),
        Binding("home,g", "first", show=False, priority=True),
        Binding("end,G", "last", show=False, priority=True),
        Binding("enter", "choose", show=False, priority=True),
    ]

    @dataclass
    class Chosen(Message):
        table: "Table"

    def __init__(
        self,
        columns: Sequence[Column],
        cells: Callable[[int], Sequence[Cell]],
        empty: str = "",
        *,
        leads: bool = True,
    ) -> None:
        """The table that `leads` its pane takes the focus when it comes into sight."""
        super().__init__(classes="" if leads else "second")
        self._leads = leads
        self.columns, self.cells, self.empty = columns, cells, empty
        self.cursor = 0
        self.moved: Callable[[], None] = lambda: None
        """Called at once, so that what it changes is drawn together with the cursor."""
        self._contents: dict[int, _Content] = {}
        self._contents_for = (0, False)

    def reload(self, count: int, cursor: int | None = None) -> None:
        """The rows have changed. A `cursor` that has shifted keeps its place on the screen."""
        shift = 0 if cursor is None else cursor - self.cursor
        self.cursor = max(min(self.cursor + shift, count - 1), 0)
        self.set_length(count)
        self.set_top(self.top + shift)
        self._refresh_changed(range(self.page + 1))

    def place(self, row: int, *, centre: bool = False) -> None:
        """Put the cursor on a row, and the row in sight."""
        former, top = self.cursor, self.top
        self.cursor = row = max(min(row, self.length - 1), 0)
        if not top <= row < top + self.page:
            nearest = row if row < top else row - self.page + 1
            self.set_top(row - self.page // 2 if centre else nearest)
        self._refresh_changed((former - self.top + 1, row - self.top + 1))

    def move(self, row: int) -> None:
        self.place(row)
        self.moved()

    def action_step(self, by: int) -> None:
        self.move(self.cursor + by)

    def action_page(self, by: int) -> None:
        self.set_top(self.top + by * self.page)
        self.move(self.cursor + by * self.page)

    def action_first(self) -> None:
        self.move(0)

    def action_last(self) -> None:
        self.move(self.length - 1)

    def action_choose(self) -> None:
        if self.length:
            self.post_message(self.Chosen(self))

    def on_click(self, event: events.Click) -> None:
        if event.y and event.x < self.width and (row := self.top + event.y - 1) < self.length:
            self.move(row)
            if event.chain == 2:
                self.action_choose()

    def on_show(self) -> None:
        """While it was hidden, the focus had gone to the reader, or nowhere."""
        if self._leads and self.screen.focused in (None, *self.siblings):
            self.screen.set_focus(self)

    def resized(self) -> None:
        self._contents.clear()
        self.place(self.cursor)

    def content(self, y: int) -> _Content:
        if self._contents_for != (view := (self.top, self.has_focus)):
            self._contents, self._contents_for = {}, view
        if y not in self._contents:
            self._contents[y] = self._content(y)
        return self._contents[y]

    def _refresh_changed(self, lines: Iterable[int]) -> None:
        """Traffic that leaves the screen as it is must cost no drawing."""
        for y in lines:
            if 0 <= y <= self.page and self._contents.pop(y, None) != self.content(y):
                self.refresh(Region(0, y, self.width, 1))

    def _content(self, y: int) -> _Content:
        row, columns = self.top + y - 1, tuple(self.columns)
        if y == 0:
            role = "focused-columns" if self.has_focus else "columns"
            return columns, tuple(((column.title, role),) for column in columns), role
        if row >= self.length:
            words = f" {self.empty}" * (y == 2 and not self.length)
            return (Column(""),), (((words, "faint"),),), "plain"
        cells = tuple(tuple(c) if isinstance(c, list) else (c,) for c in self.cells(row))
        cursor = "cursor" if self.has_focus else "resting-cursor"
        return columns, cells, cursor if row == self.cursor else "plain"

    def draw(self, content: _Content, base: Style) -> Iterable[Segment]:
        (columns, cells, background), width = content, self.width
        styles = _roles_on(self.app.theme, base, background)
        shown = [pair for pair in zip(columns, cells, strict=True) if pair[0].needs <= width]
        spare = width - 1 - sum(column.width + 1 for column, _ in shown)
        drawn = [Segment(_CURSORS.get(background, " "), styles["heading"])]
        for column, cell in shown:
            fitted = _fitted(cell, column.width or max(spare, 0), column.right)
            drawn += [Segment(text, styles[role]) for text, role in fitted]
        if spare >= 0 and not all(column.width for column, _ in shown):
            return drawn
        return Segment.adjust_line_length(drawn, width, styles["plain"])


@lru_cache(32)
def _roles_on(theme: str, base: Style, background: str) -> dict[str, Style]:
    styles = roles(theme)
    return {role: base + styles[background] + style for role, style in styles.items()}


def _fitted(spans: Sequence[Span], room: int, right: bool) -> list[Span]:
    """Cut or padded to `room`, and a space. Padding joins a span, as each span takes time."""
    fitted = []
    for text, role in spans or [BLANK]:
        text = visible(text[: room + 1])
        if (size := len(text) if text.isascii() else cell_len(text)) > room:
            text, size = set_cell_size(text, room - 1) + "…" if room else "", room
        fitted.append((text, role))
        room -= size
    if right:
        fitted[0], room = (" " * room + fitted[0][0], fitted[0][1]), 0
    fitted[-1] = (fitted[-1][0] + " " * (room + 1), fitted[-1][1])
    return fitted
