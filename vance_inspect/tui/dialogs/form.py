"""A form: a few fields and a button. A failure is shown in place, and what was typed stays."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Select
from textual.worker import Worker

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import quote, visible
from vance_inspect.tui.drawing.lines import SIGNS, sentence
from vance_inspect.tui.widgets.caption import Caption
from vance_inspect.tui.widgets.choices import TextLine, TickBox, menu
from vance_inspect.tui.widgets.filter_bar import FilterInput

Answers = dict[str, Any]

_OPTION = re.compile(r"(pass )?--([a-z][a-z-]+)")


@dataclass(frozen=True)
class FormField:
    name: str
    label: str
    value: str | bool | Sequence[tuple[str, Any]] = ""
    """Text to edit, a box to tick, or choices, of which the first is selected."""
    hint: str = ""
    gateway: bool = False
    """It is hidden until the user asks for the gateway's fields, or an error names one."""

    def widget(self) -> Widget:
        if isinstance(self.value, bool):
            return TickBox(self.label, self.value, id=self.name)
        if not isinstance(self.value, str):
            return menu(self.value, id=self.name)
        if self.name == "filter":
            return FilterInput(self.value, id=self.name)
        secret = self.name in ("password", "token", "header")
        return TextLine(self.value, self.hint, password=secret, compact=True, id=self.name)


def whole_number(text: str, what: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 16):
        raise InspectError(f"{what} must be a whole number, not {quote(text)}")
    return int(text)


class Form(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Cancel"),
        Binding("ctrl+s", "submit", "OK"),
        Binding("ctrl+g", "gateway", "Gateway"),
    ]
    AUTO_FOCUS = "Input, Select, Button"

    def __init__(
        self,
        title: str,
        fields: Sequence[FormField],
        verb: str,
        submit: Callable[[Answers], Awaitable[str | None]],
        note: str = "",
        id: str | None = None,
    ) -> None:
        """`submit` raises InspectError, or returns a message for the user."""
        super().__init__(id=id)
        self._title, self._verb, self._submit, self._note = title, verb, submit, note
        self._fields = fields
        self.outcome = Caption(id="outcome")
        self._work: Worker[None] | None = None
        # A value that is in force is never hidden.
        self.set_class(any(field.gateway and field.value for field in fields), "-gateway")

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as box:
            box.border_title = Content(visible(self._title))
            if self._note:
                yield Caption((self._note, "faint"), id="note")
            for field in self._fields:
                with Horizontal(classes="field gateway" if field.gateway else "field"):
                    label = "" if isinstance(field.value, bool) else field.label
                    yield Caption((label, "plain"), classes="label")
                    yield field.widget()
            yield self.outcome
            with Horizontal(classes="buttons"):
                if any(field.gateway for field in self._fields):
                    label = "Gateway and TLS… (ctrl+g)"
                    yield Button(label, compact=True, id="gateway", action="screen.gateway")
                yield Button(self._verb, "primary", compact=True, action="screen.submit")
                yield Button("Cancel (esc)", compact=True, action="screen.dismiss")

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_gateway(self) -> None:
        self.add_class("-gateway")
        if first := next((field for field in self._fields if field.gateway), None):
            self.query_one(f"#{first.name}").focus()

    def action_submit(self) -> None:
        if self._work is None or self._work.is_finished:
            self._work = self.run_worker(self._finish())

    async def _finish(self) -> None:
        inputs = (each for each in self.query("*") if isinstance(each, Input | Select | TickBox))
        try:
            message = await self._submit({each.id or "": each.value for each in inputs})
        except InspectError as error:
            text = _OPTION.sub(self._offer_field, sentence(error))
            self.outcome.show((f"{SIGNS['error']} {text}", "error"))
            self.call_after_refresh(self.query_one(VerticalScroll).scroll_end)
            return
        if message:
            self.notify(message)
        if self.is_active:
            self.dismiss()

    def _offer_field(self, option: re.Match[str]) -> str:
        """Errors name command-line options. Show the field of that name, and name it instead."""
        name = option[2].replace("-", "_")
        if (field := next((each for each in self._fields if each.name == name), None)) is None:
            return option[0]
        if field.gateway:
            self.add_class("-gateway")
        verb = "tick " if isinstance(field.value, bool) else "fill in " if option[1] else ""
        return f"{verb}“{field.label}”"
