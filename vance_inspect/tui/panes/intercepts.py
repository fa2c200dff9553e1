"""The frames that the proxy holds, and the orders by which it holds, drops and delays."""

import time
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import count, duration
from vance_inspect.proxy.control.messages import HeldFrame
from vance_inspect.proxy.settings import Intercept
from vance_inspect.recording.tokens import without_signatures
from vance_inspect.tui.dialogs.intercepting import HeldEditor
from vance_inspect.tui.drawing.events import draw_text
from vance_inspect.tui.drawing.lines import ARROWS, Drawing, line
from vance_inspect.tui.panes.pane import Pane
from vance_inspect.tui.sources import LiveSource
from vance_inspect.tui.toasts import attempt
from vance_inspect.tui.widgets.editor import check_size
from vance_inspect.tui.widgets.table import BLANK, Cell, Column

_Row = HeldFrame | tuple[int, Intercept]


class InterceptsPane(Pane):
    TITLE = "Intercept"
    COLUMNS = (
        Column("", 7),
        Column("frames"),
        Column("waiting", 7, right=True),
        Column("behind", 6, right=True),
    )
    EMPTY = "Nothing is intercepted. b holds, drops or delays the frames that match a filter."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("E", "edit", "Edit", tooltip="Edit this held frame"),
        Binding(
            "D",
            "discard",
            "Drop/remove",
            tooltip="Drop this held frame, or remove this intercept",
        ),
    ]

    def __init__(self, source: LiveSource) -> None:
        super().__init__()
        self._source = source
        self._rows: list[_Row] = []
        self._fetched: int | None = None
        self._holding = False

    @property
    def _row(self) -> _Row | None:
        return self._rows[self.table.cursor] if self._rows else None

    def state(self) -> object:
        return self._source.status, int(time.time())

    def reload(self) -> None:
        status, chosen = self._source.status, self._row
        self._rows = [*sorted(status.held, key=lambda held: held.since), *status.intercepts.items()]
        keys = [_key(row) for row in self._rows]
        # The cursor stays on its row, but goes to the first frame that a breakpoint catches.
        caught = status.held and not self._holding
        kept = chosen and not caught and _key(chosen) in keys
        self._holding = bool(status.held)
        self.table.reload(len(keys), keys.index(_key(chosen)) if chosen and kept else 0)

    def cells(self, row: int) -> list[Cell]:
        item = self._rows[row]
        if not isinstance(item, HeldFrame):
            order = item[1]
            delay = (duration(order.delay_ms), "number") if order.delay_ms else BLANK
            return [(f"◆ {order.action}", "altered"), (order.filter, "plain"), delay, BLANK]
        what = [
            (f"c{item.connection} {ARROWS[item.sender]} ", item.sender),
            (f"{item.label} ", "strong"),
            (item.summary, "plain"),
        ]
        waited = f"{max(time.time() - item.since / 1000, 0):.0f} s"
        return [("‖ held", "warning"), what, (waited, "number"), (str(item.behind or ""), "plain")]

    def describe(self) -> None:
        row = self._row
        if not isinstance(row, HeldFrame):
            self._fetched = None
            self.reader.show(row, partial(_draw_order, row))
        elif self._fetched != row.id:
            self._fetched = row.id
            self.run_worker(self._fetch(row), "fetch", "fetch", exclusive=True)

    def release(self, *, every: bool, chosen: bool) -> None:
        """One frame is the `chosen` one, or else the one that has waited longest."""
        attempt(self, self._release(every, self._row if chosen else None))

    def action_edit(self) -> None:
        if isinstance(row := self._row, HeldFrame):
            attempt(self, self._edit(row))

    def action_discard(self) -> None:
        if row := self._row:
            attempt(self, self._discard(row))

    def on_table_chosen(self) -> None:
        self.action_edit()

    async def _fetch(self, held: HeldFrame) -> None:
        with suppress(InspectError):  # It has gone meanwhile, and so will its row.
            text = await self._source.control.held_text(held.id)
            self.reader.show(held.id, partial(_draw_held, text))

    async def _release(self, every: bool, row: _Row | None) -> str:
        await self._source.refresh()
        if not (held := self._source.status.held):
            return "No frame is held."
        one = row if isinstance(row, HeldFrame) else min(held, key=lambda each: each.since)
        await self._source.control.release(None if every else one.id)
        await self._source.refresh()
        return "Released every held frame." if every else self._source.released(one)

    async def _edit(self, held: HeldFrame) -> None:
        if (text := await self._source.control.held_text(held.id)) is None:
            raise InspectError("A binary frame can be released or dropped, but not edited")
        self.app.push_screen(HeldEditor(self._source, held, check_size(text)))

    async def _discard(self, row: _Row) -> str:
        if isinstance(row, HeldFrame):
            await self._source.control.drop(row.id)
        else:
            await self._source.control.stop_intercepting(row[0])
        await self._source.refresh()
        if isinstance(row, HeldFrame):
            return f"Dropped {row.label}."
        left = len(self._source.status.held)
        return "Removed the intercept." + f" Still held: {count(left, 'frame')}." * bool(left)


def _key(row: _Row) -> tuple[bool, int]:
    return (True, row.id) if isinstance(row, HeldFrame) else (False, row[0])


def _draw_held(text: str | None) -> Drawing:
    yield line(("a releases it · enter edits it · D drops it · A releases all", "faint"))
    yield from [line("A binary frame.")] if text is None else draw_text(without_signatures(text))


def _draw_order(row: tuple[int, Intercept] | None) -> Drawing:
    if row:
        yield line(f"Will {row[1].action} every frame that matches ", (row[1].filter, "string"))
        yield line(("D removes this intercept · b adds another", "faint"))
