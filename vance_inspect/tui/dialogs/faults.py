"""Setting a fault, editing a held frame and closing a connection."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Select

from vance_inspect.errors import InspectError
from vance_inspect.inspection.filter import FilterError, parse_filter, type_filter
from vance_inspect.proxy.control.messages import HeldFrame, OpenConnection
from vance_inspect.proxy.faults.fault import ACTIONS, Fault
from vance_inspect.recording.events import LOST
from vance_inspect.tui.dialogs.form import Answers, Form, FormField, whole_number
from vance_inspect.tui.drawing.lines import PARTIES, SIGNS, sentence
from vance_inspect.tui.sources import LiveSource
from vance_inspect.tui.widgets.caption import Caption
from vance_inspect.tui.widgets.editor import Editor, verdicts

_CHOICES = [(f"{name}: {action.does}", name) for name, action in ACTIONS.items()]


def connection_choices(connections: list[OpenConnection]) -> list[tuple[str, int]]:
    return [(f"c{c.number} {c.user or ''} {c.profile or ''}", c.number) for c in connections]


class _FaultForm(Form):
    """The last field follows the action: its name, an example, or nothing at all."""

    def on_select_changed(self, event: Select.Changed) -> None:
        action, field = ACTIONS[str(event.value)], self.query_one("#argument", Input)
        assert field.parent is not None
        field.parent.display = action.argument is not None
        field.parent.query_one(Caption).show((action.argument or "", "plain"))
        field.value = action.example


def fault_form(source: LiveSource, selected: int | None) -> Form:
    async def submit(answers: Answers) -> str:
        action, text = answers["action"], answers["filter"].strip()
        if not text:
            raise InspectError("say which frames, as in type:process-steer or from:client")
        try:
            parse_filter(text)
        except FilterError as error:
            raise InspectError(f"Column {error.column}: {error.advice}") from None
        argument = answers["argument"].strip() if ACTIONS[action].argument else None
        await source.control.change_faults([Fault(action, text, argument)])
        await source.refresh()
        return f"Will {action} at {text}. Tab 6 lists the faults."

    like = ""
    if selected and source.index.entry(selected).type:
        brief = source.index.list_row(selected)
        like = f"{type_filter(brief.label)} from:{brief.sender}"
    fields = [
        FormField("filter", "Filter", like),
        FormField("action", "Action", _CHOICES),
        FormField("argument", ""),
    ]
    note = "nth:2 picks the second match. kind:handshake and kind:http reach upgrades and REST."
    return _FaultForm("Set a fault", fields, "Set", submit, note)


def close_form(source: LiveSource, connections: list[OpenConnection]) -> Form:
    async def submit(answers: Answers) -> str:
        code = LOST if answers["cut"] else whole_number(answers["code"], "the code")
        await source.control.close(answers["connection"], code, answers["reason"])
        return f"{'Cut' if code == LOST else 'Closed'} connection {answers['connection']}."

    choices = connection_choices(connections)
    fields = [
        FormField("connection", "Connection", choices),
        FormField("code", "Code", "1000"),
        FormField("reason", "Reason"),
        FormField("cut", "Cut it, without a close frame", False),
    ]
    return Form("Close a connection", fields, "Close", submit)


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
