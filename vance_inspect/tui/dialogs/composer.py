"""The composer: write a frame, see what the rules say of it, send it and read the reply."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, Select

from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import CATALOG, OTHER, Side
from vance_inspect.protocol.compose import compose
from vance_inspect.protocol.templates import BLOCK_CARRIERS, BLOCK_TEMPLATES, template
from vance_inspect.proxy.control.messages import Injected, OpenConnection
from vance_inspect.recording.events import Frame
from vance_inspect.recording.tokens import without_signatures
from vance_inspect.tui.dialogs.faults import connection_choices
from vance_inspect.tui.drawing.events import draw_text
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, Span, line, sentence
from vance_inspect.tui.widgets.caption import Caption
from vance_inspect.tui.widgets.choices import TickBox, menu, options
from vance_inspect.tui.widgets.editor import Editor, check_size, lint_lines
from vance_inspect.tui.widgets.reader import Reader

_TARGETS = [("to the Brain", "brain"), ("to the client", "client")]


class Sender(Protocol):
    """A proxy, or our own client."""

    def session_of(self, connection: int) -> str | None: ...

    async def send(self, to: Side, text: str, connection: int, raw: bool) -> Injected: ...


@dataclass
class Draft:
    """The composer's content, which is kept while the composer is closed."""

    to: Side = "brain"
    text: str = '{"type":"project-list"}'
    raw: bool = False

    @classmethod
    def of(cls, entry: Entry) -> "Draft":
        """A copy that will get its own `id` and `sessionId`."""
        frame, message = entry.event, entry.message
        if not isinstance(frame, Frame) or frame.text is None:
            raise InspectError(f"#{entry.number} is not a text frame")
        check_size(frame.text)
        if message.bare or not message.payload:
            return cls(OTHER[frame.sender], frame.text, raw=True)
        root = jsontext.loads_exact(frame.text)
        root.pop("sessionId", None)
        root["payload"].pop("id", None)
        return cls(OTHER[frame.sender], jsontext.dumps_exact(root))


def templates(to: Side) -> dict[str, dict[str, Any]]:
    """By name, every type that this side can be sent, and every block in a chat message."""
    sender, now = OTHER[to], time.time() * 1000
    frames = {}
    for channel, rows in CATALOG.items():
        for name, row in sorted(rows.items()):
            if row.sent_by(sender) and channel == "session":
                frames[name] = template(row, sender, now)
            elif row.sent_by(sender):
                frames[f"{channel}/{name}"] = {"channel": channel} | template(row, sender, now)
    carrier = frames[BLOCK_CARRIERS[sender]]
    for name, block in BLOCK_TEMPLATES.items():
        frames[f"block: {name}"] = carrier | {"data": carrier["data"] | {"blocks": [block]}}
    return frames


class Composer(ModalScreen[int | None]):
    """Its result is the number of the last event that it caused."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close", "Close"),
        Binding("ctrl+s", "send", "Send"),
        Binding("ctrl+t", "pick", "Template"),
        Binding("ctrl+r", "raw", "Raw"),
    ]
    AUTO_FOCUS = "Editor"
    HEADING = "Inject a frame"

    def __init__(self, source: Sender, connections: list[OpenConnection], draft: Draft) -> None:
        super().__init__()
        self._source, self._draft = source, draft
        self._event: int | None = None
        self.editor, self.reply = Editor(draft.text), Reader(id="reply")
        self.verdict = Caption(id="verdict", classes="lines")
        self._to = menu(sorted(_TARGETS, key=lambda target: target[1] != draft.to), "to")
        self._connection = menu(connection_choices(connections), "connection")
        self._template = Select[str]([], prompt="Template (ctrl+t)", compact=True, id="template")
        self._raw = TickBox("Raw (ctrl+r)", draft.raw, "raw")
        self._send = Button(
            "Send (ctrl+s)", "primary", compact=True, id="send", action="screen.send"
        )

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog large") as box:
            box.border_title = self.HEADING
            yield Horizontal(self._to, self._connection, self._template, id="choices")
            yield Container(self.editor, self.reply, id="texts")
            yield self.verdict
            with Horizontal(classes="buttons"):
                yield self._raw
                yield self._send
                yield Button("Close (esc)", compact=True, action="screen.close")

    def on_select_changed(self, event: Select.Changed) -> None:
        if event.select is self._to:
            self._draft.to = "brain" if event.value == "brain" else "client"
            self._template.set_options(options((name, name) for name in templates(self._draft.to)))
        elif event.select is self._template and isinstance(event.value, str):
            self.editor.load_frame(jsontext.dumps(templates(self._draft.to)[event.value]))
            self.editor.focus()
        self._validate()

    def on_text_area_changed(self) -> None:
        self._validate()

    def on_checkbox_changed(self) -> None:
        self._validate()

    def action_pick(self) -> None:
        self._template.focus()
        self._template.action_show_overlay()

    def action_raw(self) -> None:
        self._raw.toggle()

    def action_close(self) -> None:
        self.dismiss(self._event)

    def action_send(self) -> None:
        self._validate()
        self.run_worker(self._inject(), exclusive=True)

    def _validate(self) -> None:
        draft = self._draft
        draft.raw = self._raw.value
        draft.text = self.editor.frame(raw=draft.raw)
        connection = self._connection.value
        session = self._source.session_of(connection) if isinstance(connection, int) else None
        try:
            text = draft.text if draft.raw else compose(draft.text, draft.to, session)
            lines = lint_lines(text, OTHER[draft.to])
        except InspectError as error:
            lines = [_failure(error)]
        if lines[0][1] == "good":
            added = "It is sent as it is." if draft.raw else "Envelope, sessionId and id are added."
            lines = [(f"{lines[0][0]}. {added}", "good")]
        self.verdict.show(*lines)
        invalid = lines[0][1] in ("error", "warning")
        self._send.label = "Send anyway (ctrl+s)" if invalid else "Send (ctrl+s)"

    async def _inject(self) -> None:
        draft, connection = self._draft, self._connection.value
        assert isinstance(connection, int)
        self.add_class("-sent")
        self.reply.set_title(line((" Outcome ", "strong")))
        self._show_outcome(("Sending, and waiting for a reply…", "faint"))
        try:
            result = await self._source.send(draft.to, draft.text, connection, draft.raw)
        except InspectError as error:
            self._show_outcome(_failure(error))
        else:
            self._event = result.reply_event or result.event
            self.reply.show(object(), partial(_draw_outcome, result))

    def _show_outcome(self, words: Span) -> None:
        self.reply.show(words, lambda: iter([line(words)]))


def _failure(error: InspectError) -> Span:
    return f"{SIGNS['error']} {sentence(error)}", "error"


def _draw_outcome(result: Injected) -> Drawing:
    if result.event is None:
        why = "the connection has ended" if result.closed else "a message under way is ahead of it"
        yield line((f"Not sent: {why}.", "warning"))
    elif result.reply is not None:
        yield line((f"Sent as #{result.event}; the reply is #{result.reply_event}.", "good"))
        yield from draw_text(without_signatures(result.reply))
    else:
        silence = "No reply came." if result.expects_reply else "No reply is expected."
        ending = "The connection was closed." if result.closed else silence
        yield line((f"Sent as #{result.event}. ", "good"), ending)
        yield from draw_text(result.text)
