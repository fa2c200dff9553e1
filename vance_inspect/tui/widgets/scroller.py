"""What the table and the reader share: whole lines, with a scrollbar as their last cell.

Textual's own borders, padding and scrollbars take four times as long to draw as the text does,
so these widgets have none, and hand their lines straight to the compositor.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.filter import ANSIToTruecolor
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from vance_inspect.tui.themes import roles

Content = TypeVar("Content", bound=Hashable)


class _AcyclicStrip(Strip):
    """A whole `Strip` caches itself as its only part, so only the garbage collector can free it.

    Scrolling would pile those up until a collection takes longer than a key may.
    """

    __slots__ = ()

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        inside = [cut for cut in cuts if cut <= self.cell_length]
        return [self] if inside == [self.cell_length] else super().divide(inside)


class Scroller(ScrollView, Generic[Content], can_focus=True):
    """Its first line is a heading that does not scroll."""

    def __init__(self, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.length = 0
        self.page = 1
        """The lines that fit under the heading."""
        self.width = 0
        """Without the scrollbar."""
        self._dragging = False
        self._strip = lru_cache(200)(self._finish)

    @property
    def top(self) -> int:
        return round(self.scroll_y)

    def content(self, y: int) -> Content:
        """All that decides how this line of the screen looks."""
        raise NotImplementedError

    def draw(self, content: Content, base: Style) -> Iterable[Segment]:
        """Exactly `width` cells."""
        raise NotImplementedError

    def resized(self) -> None:
        """`page`, `width` or the theme has changed."""

    def set_length(self, length: int) -> None:
        if length != self.length:
            thumb, self.length = self._thumb(), length
            # Assigning it would lay out the whole screen.
            self.set_reactive(Widget.virtual_size, Size(0, length + 1))
            if thumb != self._thumb():
                self.refresh()

    def set_top(self, line: int) -> None:
        line = max(min(line, self.length - self.page), 0)
        if line != self.scroll_y:
            self.scroll_target_y = self.scroll_y = line

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._restyle())

    def on_resize(self) -> None:
        """Textual also reports a change of `length` as one of size."""
        room = (self.size.width - 1, max(self.size.height - 1, 1))
        if self.size and room != (self.width, self.page):
            if room[0] != self.width:
                self._strip.cache_clear()
            self.width, self.page = room
            self.resized()
            self.refresh()

    def watch_has_focus(self, _has_focus: bool) -> None:
        """The focus is drawn, not styled, so there is no stylesheet to apply again."""

    def _restyle(self) -> None:
        if self.width:
            self._strip.cache_clear()
            self.resized()
            self.refresh()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x >= self.width and event.y:
            self._dragging = True
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if self._dragging:
            self.set_top((event.y - 1) * (self.length - self.page) // max(self.page - 1, 1))

    def on_mouse_up(self) -> None:
        self._dragging = False
        self.release_mouse()

    def render_lines(self, crop: Region) -> list[Strip]:
        if not self.width:
            return [Strip.blank(crop.width, self.rich_style)] * crop.height
        base, thumb, strips = self.rich_style, self._thumb(), []
        for y in crop.line_range:
            content = (self.content(y), y - 1 in thumb, base)
            strips.append(self._strip(*content).crop(crop.x, crop.right))
        return strips

    def _finish(self, content: Content, in_thumb: bool, base: Style) -> Strip:
        styles = roles(self.app.theme)
        bar = Segment("▐" if in_thumb else " ", base + styles["faint"])
        strip = Strip([*self.draw(content, base), bar], self.width + 1)
        for line_filter in self.get_line_filters():
            if not isinstance(line_filter, ANSIToTruecolor):  # Ours need no converting.
                strip = strip.apply_filter(line_filter, self.background_colors[1])
        return _AcyclicStrip(strip, self.width + 1)

    def _thumb(self) -> range:
        hidden = self.length - self.page
        if hidden <= 0:
            return range(0)
        size = max(self.page * self.page // self.length, 1)
        start = round(min(self.top / hidden, 1) * (self.page - size))
        return range(start, start + size)
