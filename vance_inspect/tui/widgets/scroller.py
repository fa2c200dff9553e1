"""What the table and the reader share."""

from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.widget import Widget


class Scroller(ScrollView, can_focus=True):
    """Its scrollbar is always there, so its length can change without a layout of the screen."""

    def set_length(self, lines: int) -> None:
        if lines != self.virtual_size.height:
            self.set_reactive(Widget.virtual_size, Size(0, lines))
            if self.show_vertical_scrollbar:
                self.vertical_scrollbar.window_virtual_size = lines

    def set_top(self, line: int) -> None:
        line = max(min(line, self.max_scroll_y), 0)
        if line != self.scroll_y:
            self.scroll_target_y = self.scroll_y = line
