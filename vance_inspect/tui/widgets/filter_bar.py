"""The filter bar: it filters as the user types, completes, remembers and explains mistakes."""

import os
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.suggester import Suggester
from textual.widgets import Input

from vance_inspect.inspection.filter import Filter, FilterError, complete, parse_filter
from vance_inspect.tui.drawing.lines import SIGNS, Span
from vance_inspect.tui.widgets.caption import Caption
from vance_inspect.tui.widgets.choices import TextLine

_EXAMPLES = 'type:chat-*  from:brain  level>=warning  latency>250  is:unanswered  "some text"'


class _Completer(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        return next(iter(complete(value)), None)


class FilterInput(TextLine):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete", "Complete")]

    def __init__(self, value: str = "", id: str | None = None) -> None:
        completer = _Completer(use_cache=False, case_sensitive=True)
        super().__init__(value, suggester=completer, compact=True, select_on_focus=False, id=id)

    def put(self, text: str) -> None:
        self.value, self.cursor_position = text, len(text)

    def action_complete(self) -> None:
        if choices := complete(self.value):
            shared = os.path.commonprefix(choices)  # noqa: RUF071
            self.put(shared if shared != self.value else choices[0])
        elif not isinstance(self.parent, FilterBar):
            self.screen.focus_next()


class FilterBar(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "recall(-1)", "History", key_display="↑↓"),
        Binding("down", "recall(1)", show=False),
        Binding("escape", "abandon", "Cancel"),
    ]

    @dataclass
    class Changed(Message):
        filter: Filter | None

    class Left(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.input, self._hint = FilterInput(), Caption(id="hint")
        # Not kept on disk: people search for tokens too.
        self._history: list[str] = []
        self._recalled = 0
        self._before = self._applied = ""

    def compose(self) -> ComposeResult:
        yield Caption((" / ", "heading"), id="prompt")
        yield self.input
        yield self._hint

    def open(self) -> None:
        self._before, self._recalled = self._applied, len(self._history)
        self.display = self._hint.display = True
        self._explain(self.input.value)
        self.screen.set_focus(self.input)

    def put(self, text: str) -> None:
        """Show a filter that was chosen elsewhere. What it replaces stays in the history."""
        self._remember()
        with self.prevent(Input.Changed):
            self.input.put(text)
        self._before = self._applied = text
        self.display = bool(text)

    def on_input_changed(self, event: Input.Changed) -> None:
        text = event.value
        # Half of a known word, as in type:proc, would only empty the list for a moment.
        half_typed = self.input.has_focus and complete(text) and text not in complete(text[:-1])
        if self._explain(text) and not half_typed:
            self._apply(text)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._explain(event.value, final=True):
            self._apply(event.value)
            self._remember()
            self.post_message(self.Left())

    def on_descendant_focus(self) -> None:
        self._hint.display = True

    def on_input_blurred(self) -> None:
        if self.screen.focused is not self.input and self.app.app_focus:
            self._hint.display = False
            self.put(self._applied.strip())  # It must not show what is not in force.

    def action_abandon(self) -> None:
        self.input.put(self._before)
        self._apply(self._before)
        self.post_message(self.Left())

    def action_recall(self, by: int) -> None:
        self._recalled = max(min(self._recalled + by, len(self._history)), 0)
        self.input.put([*self._history, ""][self._recalled])

    def _apply(self, text: str) -> None:
        self._applied = text
        self.post_message(self.Changed(parse_filter(text) if text.strip() else None))

    def _remember(self) -> None:
        if text := self._applied.strip():
            self._history = [*(each for each in self._history if each != text), text]

    def _explain(self, text: str, *, final: bool = False) -> bool:
        """Say how it could go on, or else what is wrong. True if it is valid."""
        choices = [] if final else complete(text)
        start = max(text.rfind(mark) for mark in " (:=") + 1
        hint: Span = ("  ".join(each[start:] for each in choices[:30]), "faint")
        mistake = None
        try:
            parse_filter(text)
        except FilterError as error:
            mistake = error
        if mistake and not choices:
            column = cell_len(text[: mistake.column - 1])
            fits = column + len(mistake.advice) + 8 < self.size.width
            place = " " * column + "^" if fits else f"{SIGNS['error']} Column {mistake.column}:"
            hint = (f"{place} {mistake.advice}", "error")
        self._hint.show(hint if text else (_EXAMPLES, "faint"))
        self._hint.set_class(bool(mistake and not choices), "-mistaken")
        return mistake is None
