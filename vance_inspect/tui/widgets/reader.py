"""Shows a drawing of any length, and lays it out in slices."""

import math
from collections.abc import Callable, Hashable, Iterable
from time import perf_counter
from typing import ClassVar

from rich.console import RenderableType
from rich.segment import Segment
from rich.text import Text
from textual.binding import Binding, BindingType

from vance_inspect.tui.drawing.lines import Drawing, Hint, line
from vance_inspect.tui.slicing import SLICER
from vance_inspect.tui.themes import console_for, roles
from vance_inspect.tui.widgets.scroller import Scroller

MAX_LINES = 20_000
_FIRST_SECONDS = 0.012
"""How long a key waits for the first page of a drawing. The rest follow."""

_Line = tuple[Segment, ...]


class Reader(Scroller):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "scroll_up", show=False),
        Binding("j", "scroll_down", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[_Line] = []
        self._draw: Callable[[], Drawing] = lambda: iter(())
        self._subject: Hashable = None
        self._state: Hashable = None
        self._drawn_for = (0, "")
        self._drawing: Drawing | None = None
        self._fresh: list[_Line] = []
        self._title = Text()
        self._seeking = False
        self._target: int | None = None

    @property
    def text_width(self) -> int:
        return self.width - 2

    @property
    def busy(self) -> bool:
        return self._drawing is not None

    def show(self, subject: Hashable, draw: Callable[[], Drawing], state: Hashable = None) -> None:
        """A new `subject` starts at the top; a new `state` of the same one keeps the place."""
        if subject != self._subject:
            self._subject, self._state, self._draw = subject, state, draw
            self._begin(from_top=True)
        elif state != self._state and not self.busy:
            self._state, self._draw = state, draw
            self._begin(from_top=False)

    def set_title(self, title: Text) -> None:
        if title != self._title:
            self._title = title
            self.refresh()

    def resized(self) -> None:
        if self._drawn_for != (self.text_width, self.app.theme):
            self._begin(from_top=not self.lines)

    def draw(self, y: int) -> Iterable[Segment]:
        edge = roles(self.app.theme)["heading" if self.has_focus else "edge"]
        corner, side, rule = "┏┃━" if self.has_focus else "┌│─"
        drawn = [Segment(f"{side} ", edge)]
        if y == 0:
            title = self._segments(self._title)
            drawn = [Segment(corner + rule, edge), *title, Segment(rule * self.width, edge)]
        elif (place := self.top + y - 1) < len(self.lines):
            drawn += self.lines[place]
        return Segment.apply_style(drawn, self.base_style)

    def _begin(self, *, from_top: bool) -> None:
        self._drawing, self._drawn_for = None, (0, "")
        self._fresh, self._seeking, self._target = [], from_top, None
        if from_top:
            self.lines = self._fresh
            self.set_top(0)
        if self.text_width < 8:
            return
        self._drawn_for, self._drawing = (self.text_width, self.app.theme), self._draw()
        self._lay_out(perf_counter() + _FIRST_SECONDS, enough=self.page)
        self.refresh()
        if self.busy:
            self.run_worker(self._lay_out_rest, exclusive=True)  # type: ignore[arg-type]

    async def _lay_out_rest(self) -> None:
        while self.busy:
            await SLICER.rest()
            self._lay_out(SLICER.deadline())

    def _lay_out(self, deadline: float, enough: float = math.inf) -> None:
        shown = self.lines[self.top : self.top + self.page]
        while self._drawing and len(self._fresh) <= enough and perf_counter() < deadline:
            part = self._next(self._drawing)
            if len(self._fresh) >= MAX_LINES:
                self._add(line(("… the rest is not shown; w saves the whole frame", "warning")))
                part = None
            if part is None:
                self._drawing, self.lines = None, self._fresh
            elif part is Hint.SCROLL_HERE and self._seeking:
                self._seeking, self._target = False, len(self._fresh)
            elif not isinstance(part, Hint):
                self._add(part)
        height = self.page
        self.set_length(len(self.lines))
        self.set_top(self.top)
        if shown != self.lines[self.top : self.top + height]:
            self.refresh()
        if self._target is not None and not (self.busy and len(self.lines) < self._target + height):
            if self._target >= height:
                self.set_top(self._target - height // 2)
            self._target = None

    def _next(self, drawing: Drawing) -> RenderableType | Hint | None:
        try:
            return next(drawing, None)
        except Exception as error:  # A crash would take the unsaved traffic with it.
            return line((f"This cannot be drawn, which is a bug: {error!r:.200}", "error"))

    def _add(self, part: RenderableType) -> None:
        if isinstance(part, Text) and part.cell_len <= self.text_width:
            self._fresh.append(self._segments(part))
        else:
            console = console_for(self.app.theme)
            options = console.options.update(width=self.text_width, height=None)
            self._fresh += map(tuple, console.render_lines(part, options, pad=False))

    def _segments(self, text: Text) -> _Line:
        return tuple(text.render(console_for(self.app.theme))) if text else ()
