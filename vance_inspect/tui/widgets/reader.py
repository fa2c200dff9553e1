"""Scrolls through a drawing of any length, which it lays out between other work."""

from collections.abc import Callable, Hashable
from time import perf_counter
from typing import ClassVar

from rich.console import RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip

from vance_inspect.tui import themes
from vance_inspect.tui.drawing.lines import Cue, Drawing, line
from vance_inspect.tui.pacing import PACER
from vance_inspect.tui.widgets.scroller import Scroller

MAX_LINES = 20_000
_FIRST_SECONDS = 0.012


class Reader(Scroller):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "scroll_up", show=False),
        Binding("j", "scroll_down", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Strip] = []
        self._draw: Callable[[], Drawing] = lambda: iter(())
        self._subject: Hashable = None
        self._state: Hashable = None
        self._drawn_for = (0, "")
        self._drawing: Drawing | None = None
        self._fresh: list[Strip] = []
        self._look = (0, 0, Style())
        self._seeking = False
        self._target: int | None = None

    @property
    def busy(self) -> bool:
        return self._drawing is not None

    def show(self, subject: Hashable, draw: Callable[[], Drawing], state: Hashable = None) -> None:
        """A new `subject` starts at the top; a new `state` of the same one keeps the place."""
        if subject != self._subject:
            self._subject, self._state, self._draw = subject, state, draw
            self._begin(anew=True)
        elif state != self._state and not self.busy:
            self._state, self._draw = state, draw
            self._begin(anew=False)

    def on_resize(self) -> None:
        if self._drawn_for != (self._width, self.app.theme):
            self._begin(anew=not self.lines)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.on_resize())

    def render_lines(self, crop: Region) -> list[Strip]:
        self._look = (self.scroll_offset.y, self._width, self.rich_style)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        top, width, style = self._look
        if top + y >= len(self.lines):
            return Strip.blank(width, style)
        return self.lines[top + y].adjust_cell_length(width).apply_style(style)

    @property
    def _width(self) -> int:
        return self.size.width - 1  # The scrollbar's.

    def _begin(self, *, anew: bool) -> None:
        self._drawing, self._drawn_for = None, (0, "")
        self._fresh, self._seeking, self._target = [], anew, None
        if anew:
            self.lines = self._fresh
            self.set_top(0)
        if self._width < 8:
            return
        self._drawn_for, self._drawing = (self._width, self.app.theme), self._draw()
        self._lay_out(perf_counter() + _FIRST_SECONDS)
        self.refresh()
        if self.busy:
            self.run_worker(self._finish, exclusive=True)  # type: ignore[arg-type]

    async def _finish(self) -> None:
        while self.busy:
            await PACER.rest()
            self._lay_out(PACER.deadline())

    def _lay_out(self, deadline: float) -> None:
        shown = len(self.lines)
        while self._drawing and perf_counter() < deadline:
            part = next(self._drawing, None)
            if len(self._fresh) >= MAX_LINES:
                self._add(line(("… the rest is not shown; w saves the whole frame", "warning")))
                part = None
            if part is None:
                self._drawing, self.lines, shown = None, self._fresh, 0
            elif part is Cue.LOOK_HERE and self._seeking:
                self._seeking, self._target = False, len(self._fresh)
            elif not isinstance(part, Cue):
                self._add(part)
        height = self.size.height
        self.set_length(len(self.lines))
        self.set_top(self.scroll_offset.y)
        if shown < self.scroll_offset.y + height:
            self.refresh()
        if self._target is not None and not (self.busy and len(self.lines) < self._target + height):
            if self._target >= height:
                self.set_top(self._target - height // 2)
            self._target = None

    def _add(self, part: RenderableType) -> None:
        width, theme = self._drawn_for
        console = themes.console(theme)
        if isinstance(part, Text) and part.cell_len <= width:
            self._fresh.append(Strip(part.render(console) if part else [Segment("")]))
        else:
            options = console.options.update(width=width, height=None)
            self._fresh += map(Strip, console.render_lines(part, options, pad=False))
