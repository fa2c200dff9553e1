"""Setting a breakpoint, editing a held frame and closing a connection."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button

from vance_inspect.errors import InspectError
from vance_inspect.inspection.filter import FilterError, parse_filter, type_filter
from vance_inspect.proxy.control.messages import HeldFrame, OpenConnection
from vance_inspect.proxy.settings import Intercept
from vance_inspect.recording.events import LOST
from vance_inspect.tui.dialogs.form import Answers, Ask, Form, whole_number
from vance_inspect.tui.drawing.lines import DIRECTIONS, SIGNS, sentence
from vance_inspect.tui.sources import LiveSource
from vance_inspect.tui.widgets.caption import Caption
from vance_inspect.tui.widgets.editor import Editor, verdicts

_ACTIONS = [("Hold them for me", "hold"), ("Drop them", "drop"), ("Delay them", "delay")]


def connection_choices(connections: list[OpenConnection]) -> list[tuple[str, int]]:
    return [(f"c{c.number} {c.user or ''} {c.profile or ''}", c.number) for c in connections]


def intercept_form(source: LiveSource, selected: int | None) -> Form:
    async def submit(answers: Answers) -> str:
        action, text = answers["action"], answers["filter"].strip()
        if not text:
            raise InspectError("say which frames, as in type:process-steer or from:client")
        try:
            parse_filter(text)
        except FilterError as error:
            raise InspectError(f"Column {error.column}: {error.advice}") from None
        delay = whole_number(answers["delay"], "the delay") if action == "delay" else 0
        await source.control.intercept(Intercept(action, text, delay))
        await source.refresh()
        return f"Will {action} {text}. Tab 6 lists the intercepts."

    like = ""
    if selected and source.index.entry(selected).type:
        brief = source.index.brief(selected)
        like = f"{type_filter(brief.label)} from:{brief.sender}"
    asks = [
        Ask("filter", "Frames", like),
        Ask("action", "Action", _ACTIONS),
        Ask("delay", "Delay, ms", "1000"),
    ]
    note = "Keep-alives are held or delayed only by a filter that names them."
    return Form("Breakpoint", asks, "Set", submit, note)


def close_form(source: LiveSource, connections: list[OpenConnection]) -> Form:
    async def submit(answers: Answers) -> str:
        code = LOST if answers["cut"] else whole_number(answers["code"], "the code")
        await source.control.close(answers["connection"], code, answers["reason"])
        return f"{'Cut' if code == LOST else 'Closed'} connection {answers['connection']}."

    choices = connection_choices(connections)
    asks = [
        Ask("connection", "Connection", choices),
        Ask("code", "Code", "1000"),
        Ask("reason", "Reason"),
        Ask("cut", "Cut it, without a close frame", False),
    ]
    return Form("Close a connection", asks, "Close", submit)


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
            title = f"Held on c{held.connection}: {held.label}, {DIRECTIONS[held.sender]}"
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
        self.verdict.show(*verdicts(text, self._held.sender))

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
