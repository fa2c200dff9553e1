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
        """The table that `leads` its pane takes the focus when it is shown."""
        super().__init__(classes="" if leads else "second")
        self._leads = leads
        self.columns, self.cells, self.empty = columns, cells, empty
        self.cursor = 0
        self.moved: Callable[[], None] = lambda: None
        """Called at once, so that what it changes is drawn together with the cursor."""
        self._visible: object = None

    def reload(self, count: int, cursor: int | None = None) -> None:
        """The rows have changed. A `cursor` that has shifted keeps its place on the screen."""
        shift = 0 if cursor is None else cursor - self.cursor
        self.cursor = max(min(self.cursor + shift, count - 1), 0)
        self.set_length(count)
        self.set_top(self.top + shift)
        # New traffic that changes no row on the screen must not redraw it.
        rows = range(self.top, min(self.top + self.page, count))
        now_visible = (self.columns, self.cursor, self.empty, [self.cells(row) for row in rows])
        if now_visible != self._visible:
            self._visible = now_visible
            self.refresh()

    def place(self, row: int, *, centre: bool = False) -> None:
        """Put the cursor on a row, and scroll to it."""
        former, top = self.cursor, self.top
        self.cursor = row = max(min(row, self.length - 1), 0)
        if not top <= row < top + self.page:
            nearest = row if row < top else row - self.page + 1
            self.set_top(row - self.page // 2 if centre else nearest)
        if row != former:
            self.refresh()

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
        self.place(self.cursor)

    def draw(self, y: int) -> Iterable[Segment]:
        row, columns = self.top + y - 1, self.columns
        cells: Sequence[Cell]
        background = "plain"
        if y == 0:
            background = "focused-columns" if self.has_focus else "columns"
            cells = [(column.title, background) for column in columns]
        elif row >= self.length:
            words = f" {self.empty}" if y == 2 and not self.length else ""
            columns, cells = [Column("")], [(words, "faint")]
        else:
            cells = self.cells(row)
            if row == self.cursor:
                background = "cursor" if self.has_focus else "resting-cursor"
        styles = _roles_on(self.app.theme, self.base_style, background)
        shown = [pair for pair in zip(columns, cells, strict=True) if pair[0].needs <= self.width]
        spare = self.width - 1 - sum(column.width + 1 for column, _ in shown)
        yield Segment(_CURSORS.get(background, " "), styles["heading"])
        for column, cell in shown:
            spans = cell if isinstance(cell, list) else [cell]
            for text, role in _fitted(spans, column.width or max(spare, 0), column.right):
                yield Segment(text, styles[role])


@lru_cache(32)
def _roles_on(theme: str, base: Style, background: str) -> dict[str, Style]:
    styles = roles(theme)
    return {role: base + styles[background] + style for role, style in styles.items()}


def _fitted(spans: Sequence[Span], room: int, right: bool) -> list[Span]:
    """Cut or padded to `room`, and a space."""
    fitted = []
    for text, role in spans or [BLANK]:
        text = visible(text[: room + 1])
        if (size := cell_len(text)) > room:
            text, size = set_cell_size(text, room - 1) + "…" if room else "", room
        fitted.append((text, role))
        room -= size
    if right:
        fitted[0], room = (" " * room + fitted[0][0], fitted[0][1]), 0
    fitted[-1] = (fitted[-1][0] + " " * (room + 1), fitted[-1][1])
    return fitted
