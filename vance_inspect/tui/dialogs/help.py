"""The keys, the signs and the filter language on one page."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from vance_inspect.inspection.filter.fields import FIELDS, STATES
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, heading, indented, line
from vance_inspect.tui.keys import GROUPS
from vance_inspect.tui.panes.pane import Pane
from vance_inspect.tui.widgets.reader import Reader

_MOVING = {
    "↑ ↓ j k": "A row; pgup and pgdn a page; g and G the ends",
    "enter": "Open the row: its detail, its frame or its frames",
    "tab": "Between the parts of a tab, such as the list and the detail",
}
_FILTERS = (
    "type:chat-* and from:brain",
    "level>=warning or is:unanswered",
    "latency>250 not is:keepalive",
    'data.errorCode=409 or "some text"',
)


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark", "dismiss", "Close")]

    def __init__(self, panes: Sequence[Pane], *, live: bool, also: tuple[str, ...] = ()) -> None:
        """`also` names the live actions that are there without a proxy."""
        super().__init__()
        self._panes = panes
        self._live, self._also, self.reader = live, also, Reader()

    def compose(self) -> ComposeResult:
        yield self.reader

    def on_mount(self) -> None:
        self.reader.set_title(line((" Help ", "strong"), ("↑↓ scroll · esc closes ", "faint")))
        self.reader.show("help", self._draw)

    def _draw(self) -> Drawing:
        yield line(("Move", "heading"))
        yield from (line((f"{key:>9}  ", "strong"), what) for key, what in _MOVING.items())
        for title, keys in GROUPS.items():
            yield from heading(title)
            for key in keys:
                dead = key.live and not (self._live or key.action.startswith(self._also))
                what = (f"{key.title} (needs a proxy)", "faint") if dead else key.title
                yield line((f"{key.key:>9}  ", "strong"), what)
        yield from heading("Within a tab")
        for pane in self._panes:
            for binding in pane.BINDINGS:
                if isinstance(binding, Binding) and binding.tooltip:
                    where = (f"{pane.TITLE}: ", "faint")
                    yield line((f"{binding.key:>9}  ", "strong"), where, binding.tooltip)
        yield from heading("Signs")
        yield indented(line(*((f"{sign} {level}   ", level) for level, sign in SIGNS.items())))
        yield indented(line("→ from the client   ← from the Brain   ⇢ ⇠ from the proxy"))
        yield indented(
            line("… no reply   ✎ comment   ×12 a folded run   ◆ first chunk   ▶ not ended")
        )
        yield from heading("Filters")
        yield from (indented(line((example, "string"))) for example in _FILTERS)
        yield indented(
            line(("Fields: ", "key"), ", ".join([*FIELDS, "nth", "data.…", "payload.…"]))
        )
        yield indented(line(("is: ", "key"), ", ".join(STATES)))
