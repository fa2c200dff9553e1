"""The screen that shows a journal: its tabs, and the actions that change only the view."""

import asyncio
from dataclasses import replace
from typing import Any

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import ContentSwitcher

from vance_inspect.inspection.filter import type_filter
from vance_inspect.tui.panes.connections import ConnectionsPane
from vance_inspect.tui.panes.findings import FindingsPane
from vance_inspect.tui.panes.frames import FramesPane
from vance_inspect.tui.panes.pane import Narrow, Pane, Reveal
from vance_inspect.tui.panes.statistics import StatisticsPane
from vance_inspect.tui.panes.turns import TurnsPane
from vance_inspect.tui.slicing import SLICER
from vance_inspect.tui.sources import FileSource, Source
from vance_inspect.tui.toasts import WARNING_SECONDS, Warnings
from vance_inspect.tui.widgets.bars import KeyBar, TabBar
from vance_inspect.tui.widgets.status_bar import SEARCH_BACKLOG, StatusBar

_TAIL_SECONDS, _SYNC_SECONDS = 0.04, 0.1
_WIDE, _TALL = 150, 40
_BESIDE = 200
"""From this width on, the summary keeps its room with the detail beside the list."""


class JournalScreen(Screen[None]):
    AUTO_FOCUS = None

    def __init__(self, source: Source, *extra: Pane) -> None:
        super().__init__()
        self.source, self.index = source, source.index
        self.frames, self.status = FramesPane(source), StatusBar()
        kinds = (FindingsPane, ConnectionsPane, TurnsPane, StatisticsPane)
        self.panes = [self.frames, *(kind(self.index) for kind in kinds), *extra]
        self.pane: Pane = self.frames
        self.caught_up = False
        self._flipped = False
        self._tabs = TabBar()
        self._switcher = ContentSwitcher(*self.panes, initial="frames")

    def compose(self) -> ComposeResult:
        self._arrange_panes()
        yield self._tabs
        yield self._switcher
        yield self.status
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(self.frames.list)
        self.run_worker(self._keep_up())
        self._warnings = Warnings(self)
        self.run_worker(self.source.watch(self._warn))
        self.set_interval(_SYNC_SECONDS, self.sync)

    def on_resize(self) -> None:
        self._arrange_panes()
        self._mark_tab()

    def _arrange_panes(self) -> None:
        """Textual's breakpoints apply only after a first layout has been drawn without them."""
        width, height = self.app.size
        self.set_class(width >= _WIDE, "-wide")
        self.set_class(width < _WIDE and height < _TALL, "-small")
        self.set_class((width >= _BESIDE) != self._flipped, "-beside")

    def _mark_tab(self) -> None:
        self._tabs.mark([pane.TITLE for pane in self.panes], self.pane.TITLE)

    def sync(self) -> None:
        if self.is_active and self.status.is_attached:
            self.pane.sync()
            self.status.report(self.source, self.frames.list)

    async def _keep_up(self) -> None:
        while True:
            reading = self.index.advance(SLICER.deadline())
            if reading:
                await SLICER.rest()
            searching = self.frames.list.rows.advance(SLICER.deadline())
            self.caught_up = not (reading or searching)
            if self.index.count and not self.frames.list.length:
                self.sync()
            await (asyncio.sleep(_TAIL_SECONDS) if self.caught_up else SLICER.rest())

    def _warn(self, message: str) -> None:
        if isinstance(self.source, FileSource) and self.source.loader.failed_at_once:
            self.app.exit()
        if self.source.problem:
            self.notify(message, severity="error", timeout=WARNING_SECONDS)
        else:
            self._warnings.show(message)

    def on_reveal(self, message: Reveal) -> None:
        self.action_reveal(message.event)

    def on_narrow(self, message: Narrow) -> None:
        self.action_tab("frames")
        self.frames.narrow(message.filter)

    def action_tab(self, name: str) -> None:
        if name != self.pane.id:
            self.pane.remove_class("-zoomed")
            self.pane = next(pane for pane in self.panes if pane.id == name)
            self._switcher.current = name
            self._mark_tab()
            self.set_focus(self.pane.table)
            self.sync()

    def action_last_tab(self) -> None:
        self.action_tab(self.panes[-1].id or "")

    def action_reveal(self, number: int) -> None:
        if not 0 < number <= self.index.count:
            self.notify(f"There is no event #{number}.", severity="warning")
            return
        self.action_tab("frames")
        if lifted := self.frames.reveal(number):
            self.notify(f"To show #{number}, turned off {' and '.join(lifted)}.")
        self.sync()

    def action_filter(self) -> None:
        self.action_tab("frames")
        self.frames.remove_class("-zoomed")
        self.frames.bar.open()

    def action_finding(self, backwards: bool) -> None:
        rows, here = self.frames.list.rows, self.frames.event or 0
        found = rows.next_flagged(here, backwards=backwards)
        if found is None:
            found = rows.next_flagged(self.index.count + 1 if backwards else 0, backwards=backwards)
        if found is None:
            self.notify("No findings among the frames that are shown.")
        else:
            self.action_reveal(found)

    def action_pair(self) -> None:
        if number := self.selected():
            if other := self.index.replies[number] or self.index.entry(number).request:
                self.action_reveal(other)
            elif self.index.unanswered(number):
                self.notify(f"#{number} has no reply.", severity="warning")
            else:
                self.notify(f"#{number} is neither a request nor a reply to one.")

    def action_only(self, field: str) -> None:
        if number := self.selected():
            entry = self.index.entry(number)
            value = entry.group if field == "group" else entry.event.connection
            if field == "type":
                self.post_message(Narrow(type_filter(self.index.list_row(number).label)))
            elif value is None:
                what = "turn or transfer" if field == "group" else field
                self.notify(f"#{number} belongs to no {what}.")
            else:
                self.post_message(Narrow(f"{field}:{value}"))

    def action_back(self) -> None:
        rows = self.frames.list.rows
        if self.pane.has_class("-zoomed"):
            self.action_zoom()
        elif self.source.saving:
            self.source.saving[1].set()
        elif rows.backlog > SEARCH_BACKLOG:
            rows.limit = rows.scanned
        elif self.focused is not self.pane.table and self.index.count:
            self.set_focus(self.pane.table)
        elif self.pane is not self.frames:
            self.action_tab("frames")
        elif rows.options.filter or rows.limit is not None:
            self.frames.narrow("")
        elif self.source.activity:
            self.source.cancel()
        self.sync()

    def action_follow(self) -> None:
        self.action_tab("frames")
        self.frames.list.action_last()

    def action_fold(self) -> None:
        self._change_list(fold=not self.frames.options.fold)

    def action_fold_rest(self) -> None:
        self._change_list(fold_rest=not self.frames.options.fold_rest)
        if self.frames.options.filter:
            self.notify("While a filter is on, each REST call has its own row.")

    def action_flip(self) -> None:
        self._flipped = not self._flipped
        self._arrange_panes()

    def action_keep_alives(self) -> None:
        self._change_list(hide_keep_alives=not self.frames.options.hide_keep_alives)

    def action_clear(self) -> None:
        self._change_list(cleared=self.index.count)
        self.frames.list.following = self.source.grows

    def action_restore(self) -> None:
        self._change_list(cleared=0)

    def action_detail(self, name: str = "") -> None:
        if name:
            self.frames.show_view(name)
        elif not self.pane.next_view():
            self.action_tab("frames")
            self.frames.next_view()

    def action_zoom(self) -> None:
        if self.pane.detail.can_focus:
            self.pane.toggle_class("-zoomed")
            self.set_focus(self.pane.detail if self.pane.has_class("-zoomed") else self.pane.table)

    def action_clock(self) -> None:
        self.frames.list.clock = not self.frames.list.clock
        self.sync()

    def selected(self) -> int | None:
        """The event under the cursor; if there is none, the user is told."""
        if (number := self.pane.event) is None:
            self.notify("Select an event first.")
        return number

    def _change_list(self, **changes: Any) -> None:
        self.action_tab("frames")
        self.frames.show_with(replace(self.frames.options, **changes))
        self.sync()
