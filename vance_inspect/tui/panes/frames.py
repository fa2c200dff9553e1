"""The list of frames, with its filter bar and the detail of the selected one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import monotonic

from textual.app import ComposeResult

from vance_inspect.inspection.filter import parse_filter
from vance_inspect.protocol.text import clip
from vance_inspect.tui.drawing import events
from vance_inspect.tui.drawing.lines import Drawing, clickable, line
from vance_inspect.tui.drawing.welcome import draw_welcome
from vance_inspect.tui.model.index import CHUNK, KEEP_ALIVE, REST
from vance_inspect.tui.model.rows import ListOptions
from vance_inspect.tui.panes.pane import Pane
from vance_inspect.tui.slicing import SLICER
from vance_inspect.tui.sources import LiveSource, Source
from vance_inspect.tui.widgets.filter_bar import FilterBar
from vance_inspect.tui.widgets.frame_list import FrameList
from vance_inspect.tui.widgets.table import Table

VIEWS = {"Overview": events.draw_overview, "JSON": events.draw_structure, "Raw": events.draw_raw}
_FOLLOWING_SECONDS = 0.3


class FramesPane(Pane):
    TITLE = "Frames"

    def __init__(self, source: Source) -> None:
        self.list = FrameList(source.index, following=source.grows)
        super().__init__(source.index, self.list)
        self.bar, self.view = FilterBar(), "Overview"
        self._source = source
        self._described_at = 0.0

    def compose(self) -> ComposeResult:
        yield self.bar
        yield from super().compose()

    @property
    def event(self) -> int | None:
        return self.list.selected

    @property
    def options(self) -> ListOptions:
        return self.list.rows.options

    def show_with(self, options: ListOptions) -> None:
        self.list.show_with(options)
        self.list.rows.advance(SLICER.deadline())
        self.sync()

    def narrow(self, text: str) -> None:
        self.show_with(replace(self.options, filter=parse_filter(text) if text else None))
        self.bar.put(text)

    def reveal(self, number: int) -> list[str]:
        """Select an event. Returns the names of the options that had to be turned off for that."""
        options, lifted = self.options, []
        if self.list.rows.row_of(number) is None:
            entry, flags = self.index.entry(number), self.index.flags[number]
            if options.filter and not (options.filter(entry) and self.list.rows.limit is None):
                self.bar.put("")
                options = replace(options, filter=None)
                lifted.append("the filter (↑ in the bar recalls it)")
            if number <= options.cleared:
                options = replace(options, cleared=0)
                lifted.append("the clearing")
            if options.hide_keep_alives and entry.is_keep_alive and not entry.findings:
                options = replace(options, hide_keep_alives=False)
                lifted.append("the hiding of keep-alives")
            if options.fold and flags & CHUNK:
                options = replace(options, fold=False)
                lifted.append("the folding")
            if options.folded & flags == REST and self._is_folded(number):
                options = replace(options, fold_rest=False)
                lifted.append("the folding of REST")
        if lifted:
            self.show_with(options)
        self.list.select(number)
        self.describe()
        return lifted

    def show_view(self, name: str) -> None:
        self.view = name
        self.describe()

    def next_view(self) -> bool:
        names = list(VIEWS)
        self.show_view(names[(names.index(self.view) + 1) % len(names)])
        return True

    def sync(self) -> None:
        self.set_class(self._waiting, "-waiting")
        searching = self.list.rows.backlog > 0
        self.list.empty = "Searching…" if searching else self._why_empty()
        self.list.sync()
        # While following, the detail changes no faster than it can be read.
        if not self.list.following or monotonic() > self._described_at + _FOLLOWING_SECONDS:
            self.describe()

    def describe(self) -> None:
        index, rows, number = self.index, self.list.rows, self.list.selected
        self._described_at = monotonic()
        self._title(number)
        if number is None:
            self.reader.show(self._waiting, self._draw_nothing)
            return
        size, view = rows.run_size(number), VIEWS[self.view]
        draw: Callable[[], Drawing] = lambda: view(index, index.entry(number))  # noqa: E731
        if size > 1 and self.view == "Overview":
            run = events.draw_calls if index.flags[number] == REST else events.draw_chunks
            draw = partial(run, index, rows, number)
        comments = len(index.comments.get(number, ()))
        recovery = index.connections.interruptions.get(number)
        state = (size, index.replies[number], index.findings.revisions(number), comments, recovery)
        self.reader.show((number, self.view), draw, state)

    def on_filter_bar_changed(self, event: FilterBar.Changed) -> None:
        if event.filter != self.options.filter:
            self.show_with(replace(self.options, filter=event.filter))

    def on_filter_bar_left(self) -> None:
        self.screen.set_focus(self.reader if self._waiting else self.list)

    def choose(self, table: Table) -> None:
        number = self.list.selected or 0
        if self.index.flags[number] == REST and self.list.rows.run_size(number) > 1:
            self.list.select(number)
            self.show_with(replace(self.options, fold_rest=False))
            return
        self.add_class("-zoomed")
        self.screen.set_focus(self.reader)

    @property
    def _waiting(self) -> bool:
        return isinstance(self._source, LiveSource) and not self.index.count

    def _is_folded(self, call: int) -> bool:
        """Whether a REST call may stand behind another's row."""
        return bool(self.index.flags[call - 1] & (REST | KEEP_ALIVE))

    def _draw_nothing(self) -> Drawing:
        if isinstance(self._source, LiveSource) and self._waiting:
            address, settings = self._source.proxy.address, self._source.proxy.settings
            yield from draw_welcome(address, settings.brain, tls=bool(settings.certificate))

    def _why_empty(self) -> str:
        if not self.index.count:
            return "Waiting for the first event…"
        if self.options.cleared >= self.index.count:
            return "Cleared. X brings everything back."
        if self.options.filter and self.options.filter.warning:
            return self.options.filter.warning.advice
        if self.options.filter:
            return "Nothing matches the filter. Esc removes it."
        return "Nothing to show."

    def _title(self, number: int | None) -> None:
        if number is None:
            self.reader.set_title(line())
            return
        title = line((f" #{number} {clip(self.index.list_row(number).label, 28)} ", "strong"))
        title.append("─ d:", "faint")
        for view in VIEWS:
            tab = (f"[{view}]", "heading") if view == self.view else (f" {view} ", "faint")
            title.append_text(clickable(line(tab), f"detail('{view}')"))
        self.reader.set_title(title)
