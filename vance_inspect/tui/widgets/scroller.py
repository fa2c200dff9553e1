"""What the table and the reader share: a fixed heading above lines that scroll."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Scroller(ScrollView, can_focus=True):
    def __init__(self, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.length = 0
        self.page = 1
        """The lines that fit under the heading."""
        self.width = 0
        """Without the scrollbar."""
        self.base_style = Style()
        """`rich_style`, which Textual would work out again for each line."""

    @property
    def top(self) -> int:
        return round(self.scroll_y)

    def draw(self, y: int) -> Iterable[Segment]:
        """A line of the screen; 0 is the heading."""
        raise NotImplementedError

    def resized(self) -> None:
        """`page`, `width` or the theme has changed."""

    def set_length(self, length: int) -> None:
        self.length, self.virtual_size = length, Size(0, length + 1)

    def set_top(self, line: int) -> None:
        self.scroll_target_y = self.scroll_y = max(min(line, self.length - self.page), 0)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw())

    def on_resize(self) -> None:
        """Textual also reports a change of `length` as one of size."""
        width, height = self.size
        room = (width - self.styles.scrollbar_size_vertical, max(height - 1, 1))
        if self.size and room != (self.width, self.page):
            self.width, self.page = room
            self._redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        self.base_style = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if not self.width:
            return Strip.blank(self.size.width, self.base_style)
        return Strip(self.draw(y)).adjust_cell_length(self.width, self.base_style)

    def _redraw(self) -> None:
        if self.width:
            self.resized()
            self.refresh()
