"""What the proxy holds or keeps waiting, and the faults that are set."""

import time
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import clip, count, visible
from vance_inspect.proxy.control.messages import ActiveFault, FaultWait, HeldFrame
from vance_inspect.proxy.faults.fault import ACTIONS, Fault
from vance_inspect.recording.tokens import without_signatures
from vance_inspect.tui.drawing.events import draw_text
from vance_inspect.tui.drawing.lines import ARROWS, Drawing, line, prose, seconds_since
from vance_inspect.tui.panes.held_editor import HeldEditor
from vance_inspect.tui.panes.pane import Pane
from vance_inspect.tui.sources import LiveSource
from vance_inspect.tui.toasts import attempt
from vance_inspect.tui.widgets.editor import check_size
from vance_inspect.tui.widgets.table import BLANK, Cell, Column, Table

_Row = HeldFrame | FaultWait | ActiveFault


class FaultsPane(Pane):
    TITLE = "Faults"
    COLUMNS = (
        Column("", 11),
        Column("event or filter"),
        Column("waiting", 7, right=True),
        Column("hits", 6, right=True),
    )
    EMPTY = "No fault is set. b holds, fails, edits or cuts whatever matches a filter."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("E", "edit", "Edit", tooltip="Edit this held frame"),
        Binding("D", "discard", "Drop/remove", tooltip="Drop this frame, or remove this fault"),
    ]

    def __init__(self, source: LiveSource) -> None:
        super().__init__(source.index)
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
        self._rows = [
            *sorted(status.held, key=lambda held: held.since),
            *status.waits,
            *status.faults,
        ]
        keys = [_key(row) for row in self._rows]
        # The cursor stays on its row, but goes to the first frame that a fault holds.
        caught = status.held and not self._holding
        kept = chosen and not caught and _key(chosen) in keys
        self._holding = bool(status.held)
        self.table.reload(len(keys), keys.index(_key(chosen)) if chosen and kept else 0)

    def cells(self, row: int) -> list[Cell]:
        item = self._rows[row]
        if isinstance(item, FaultWait):
            return [
                ("‖ waits", "warning"),
                (_what_waits(item), "plain"),
                (seconds_since(item.since), "number"),
                BLANK,
            ]
        if isinstance(item, ActiveFault):
            fault = item.fault
            words = [(f"{clip(_argument(fault), 30)} ", "number")] if fault.argument else []
            words.append((visible(fault.filter), "plain"))
            return [(f"◆ {fault.action}", "altered"), words, BLANK, (str(item.hits), "number")]
        where = f"c{item.connection} " if item.connection else ""
        what = [
            (f"{where}{ARROWS[item.sender]} ", item.sender),
            (f"{item.label} ", "strong"),
            (item.summary, "plain"),
        ]
        what += [(f" ({item.behind:,} behind)", "faint")] * bool(item.behind)
        return [("‖ held", "warning"), what, (seconds_since(item.since), "number"), BLANK]

    def describe(self) -> None:
        row = self._row
        if isinstance(row, FaultWait):
            self._fetched = None
            self.reader.show(_key(row), partial(_draw_wait, row), self.state())
        elif not isinstance(row, HeldFrame):
            self._fetched = None
            self.reader.show(row, partial(_draw_fault, row))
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
        if isinstance(row := self._row, HeldFrame | ActiveFault):
            attempt(self, self._discard(row))

    def choose(self, table: Table) -> None:
        self.action_edit()

    async def _fetch(self, held: HeldFrame) -> None:
        with suppress(InspectError):  # It has gone meanwhile, and so will its row.
            text = await self._source.control.held_text(held.id)
            self.reader.show(held.id, partial(_draw_held, held, text))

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
            raise InspectError("Only a text frame can be edited; release or drop this one")
        self.app.push_screen(HeldEditor(self._source, held, check_size(text)))

    async def _discard(self, row: HeldFrame | ActiveFault) -> str:
        if isinstance(row, HeldFrame):
            await self._source.control.drop(row.id)
        else:
            await self._source.control.change_faults(remove=[row.id])
        await self._source.refresh()
        if isinstance(row, HeldFrame):
            return f"Dropped {row.label}."
        left = len(self._source.status.held)
        return "Removed the fault." + f" Still held: {count(left, 'frame')}." * bool(left)


def _key(row: _Row) -> tuple[type, float]:
    return type(row), row.since if isinstance(row, FaultWait) else row.id


def _argument(fault: Fault) -> str:
    unit = " ms" if ACTIONS[fault.action].argument == "MS" else ""
    return f"{fault.argument or ''}{unit}"


def _what_waits(wait: FaultWait) -> str:
    where = f"c{wait.connection} " if wait.connection else ""
    others = f" and {count(wait.behind, 'more frame')}" if wait.behind else ""
    return f"{where}{wait.subject}{others}: {wait.fault}"


def _draw_wait(wait: FaultWait) -> Drawing:
    yield line((_what_waits(wait), "strong"))
    left = "It waits until its client gives up."
    if wait.until is not None:
        left = f"{max(wait.until / 1000 - time.time(), 0):.0f} s to go."
    yield line(f"Waiting for {seconds_since(wait.since)}. {left}")
    yield line(("Removing the fault does not end this wait.", "faint"))


def _draw_held(held: HeldFrame, text: str | None) -> Drawing:
    yield line(("a releases it · enter edits it · D drops it · A releases all", "faint"))
    yield from [line(held.summary)] if text is None else draw_text(without_signatures(text))


def _draw_fault(row: ActiveFault | None) -> Drawing:
    if row:
        fault = row.fault
        yield line((fault.action, "strong"), " ", (_argument(fault), "number"))
        yield line("At ", (visible(fault.filter), "string"))
        yield from prose(f"{ACTIONS[fault.action].does} {count(row.hits, 'hit')} so far.", "plain")
        yield from prose(f"▲ {row.warning}", "warning") if row.warning else ()
        yield line(("D removes this fault · b adds another", "faint"))
