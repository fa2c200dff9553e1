"""A line of text, a menu and a box to tick, each one line high."""

from collections.abc import Iterable
from typing import Any

from rich.text import Text
from textual.content import Content
from textual.widgets import Checkbox, Input, Select

from vance_inspect.protocol.text import visible


def options(choices: Iterable[tuple[str, Any]]) -> list[tuple[Any, Any]]:
    return [(Text(visible(label)), value) for label, value in choices]


def menu(choices: Iterable[tuple[str, Any]], id: str) -> Select[Any]:
    return Select(options(choices), allow_blank=False, compact=True, id=id)


class TextLine(Input):
    def validate_value(self, value: str) -> str:
        """What is pasted may be traffic."""
        return visible(value)


class TickBox(Checkbox):
    """Textual's own shows its state by colour alone."""

    def __init__(self, label: str, value: bool, id: str) -> None:
        super().__init__(Content(visible(label)), value, compact=True, id=id)

    def render(self) -> Content:
        label = self.label.pad(1, 1).stylize_before(self.get_visual_style("toggle--label"))
        return Content.assemble("[x]" if self.value else "[ ]", label)
