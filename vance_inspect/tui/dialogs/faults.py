"""The forms that set a fault and close a connection."""

from textual.widgets import Input, Select

from vance_inspect.errors import InspectError
from vance_inspect.inspection.filter import FilterError, parse_filter, type_filter
from vance_inspect.proxy.control.messages import OpenConnection
from vance_inspect.proxy.faults.fault import ACTIONS, Fault
from vance_inspect.recording.events import LOST
from vance_inspect.tui.dialogs.form import Answers, Form, FormField, whole_number
from vance_inspect.tui.sources import LiveSource
from vance_inspect.tui.widgets.caption import Caption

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
        listed = source.index.list_row(selected)
        like = f"{type_filter(listed.label)} from:{listed.sender}"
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
