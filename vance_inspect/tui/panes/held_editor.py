"""The editor that the Faults tab opens on a held frame."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button

from vance_inspect.errors import InspectError
from vance_inspect.proxy.control.messages import HeldFrame
from vance_inspect.tui.drawing.lines import PARTIES, SIGNS, sentence
from vance_inspect.tui.sources import LiveSource
from vance_inspect.tui.widgets.caption import Caption
from vance_inspect.tui.widgets.editor import Editor, lint_lines


class HeldEditor(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Keep holding", priority=True),
        Binding("ctrl+s", "release", "Release"),
    ]

    def __init__(self, source: LiveSource, held: HeldFrame, text: str) -> None:
        super().__init__()
        self._source, self._held, self._text = source, held, text
        self.editor = Editor(source.edits.get(held.id, text))
        self.verdict = Caption(id="verdict", classes="lines")

    def compose(self) -> ComposeResult:
        held = self._held
        with Vertical(classes="dialog large") as box:
            title = f"Held on c{held.connection}: {held.label}, from the {PARTIES[held.sender]}"
            box.border_title = Content(title)
            yield self.editor
            yield self.verdict
            with Horizontal(classes="buttons"):
                yield Button("Release (ctrl+s)", "primary", compact=True, action="screen.release")
                yield Button("Keep holding (esc)", compact=True, action="screen.dismiss")

    def on_mount(self) -> None:
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        self._source.edits = {self._held.id: (text := self.editor.frame())}
        self.verdict.show(*lint_lines(text, self._held.sender))

    async def action_release(self) -> None:
        text = self.editor.frame()
        try:
            await self._source.control.release(self._held.id, None if text == self._text else text)
            await self._source.refresh()
        except InspectError as error:
            self.verdict.show((f"{SIGNS['error']} {sentence(error)}", "error"))
        else:
            self.app.notify(self._source.released(self._held))
            self.dismiss()
