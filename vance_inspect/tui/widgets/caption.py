"""A few words in the colours of their roles."""

from rich.text import Text
from textual.widgets import Static

from vance_inspect.tui.drawing.lines import Span, line
from vance_inspect.tui.themes import roles


class Caption(Static):
    def __init__(self, *spans: Span, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(markup=False, id=id, classes=classes)
        self._spans = spans

    @property
    def text(self) -> str:
        return line(*self._spans).plain

    def show(self, *spans: Span, layout: bool = True) -> None:
        if spans != self._spans:
            self._spans = spans
            self._paint(layout=layout)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._paint())
        self._paint()

    def _paint(self, *, layout: bool = True) -> None:
        styles = roles(self.app.theme)
        parts = (Text(line(text).plain, styles[role]) for text, role in self._spans)
        self.update(Text("\n" if self.has_class("lines") else "").join(parts), layout=layout)
