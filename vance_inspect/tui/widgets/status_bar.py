"""The status line. On a narrow screen, the least important parts are left out."""

import os

from rich.cells import cell_len

from vance_inspect.inspection.findings import LEVELS
from vance_inspect.protocol.text import clip, count
from vance_inspect.tui.drawing.lines import SIGNS, Span, seconds_since
from vance_inspect.tui.sources import LiveSource, Source
from vance_inspect.tui.widgets.caption import Caption
from vance_inspect.tui.widgets.frame_list import FrameList

SEARCH_BACKLOG = 2000
"""A search that is further behind than this is shown, and can be cancelled."""


class StatusBar(Caption):
    def report(self, source: Source, frames: FrameList) -> None:
        width = self.size.width
        for terse in (False, True):
            parts = [*_alarms(source), *_counts(source, frames, terse), *_modes(source, frames)]
            spans = [span for part in parts for span in ((" ", "plain"), part, (" ", "plain"))]
            room = width - sum(cell_len(text) for text, _ in spans) - 1
            if room >= min(cell_len(source.name), 16):
                break
        names = (clip(name, 100) for name in (source.name, source.name.partition(" → ")[0]))
        name = next((name for name in names if cell_len(name) <= room), "")
        self.show(*spans, (" " * (room - cell_len(name)) + name, "faint"), layout=False)


def _alarms(source: Source) -> list[Span]:
    spans = [(f" {SIGNS['error']} {source.problem} ", "alarm")] * bool(source.problem)
    if source.recording:
        spans.append((f" ● REC {clip(os.path.basename(source.recording), 20)} ", "alarm"))
    if isinstance(source, LiveSource):
        status = source.status
        if status.held:
            spans.append((f" ‖ {len(status.held)} held ", "notice"))
        elif status.waits:
            wait, more = status.waits[0], len(status.waits) - 1
            action = wait.fault.partition(" ")[0].rstrip(",")
            what = f"c{wait.connection} " * bool(wait.connection) + clip(wait.subject, 28)
            words = f"{action}: {what} waits {seconds_since(wait.since)}" + f" +{more}" * bool(more)
            spans.append((f" ‖ {words} ", "notice"))
        elif status.faults:
            spans.append((f"◆ {count(len(status.faults), 'fault')}", "altered"))
    return spans


def _counts(source: Source, frames: FrameList, terse: bool) -> list[Span]:
    index, rows = source.index, frames.rows
    total = count(index.count, "event")
    narrowed = rows.options.filter or rows.options.hide_keep_alives or rows.options.cleared
    spans = [(f"{rows.matched:,} of {total}" if narrowed else total, "plain")]
    if source.saving:
        spans.append((f"saving {source.saving[0]:.0%} (esc stops)", "warning"))
    elif rows.backlog > SEARCH_BACKLOG:
        spans.append((f"filtering {rows.scanned / index.count:.0%} (esc stops)", "warning"))
    elif source.activity:
        spans.append((f"{source.activity} (esc stops)", "warning"))
    if rows.limit is not None:
        spans.append((f"searched to #{rows.limit} only", "warning"))
    for level in reversed(LEVELS):
        if number := index.findings.totals[level]:
            words = f"{number:,}" if terse else count(number, level)
            spans.append((f"{SIGNS[level]} {words}", level))
    return spans


def _modes(source: Source, frames: FrameList) -> list[Span]:
    options = frames.rows.options
    modes = {
        "folded": options.fold,
        "no pings": options.hide_keep_alives,
        "cleared": options.cleared,
    }
    spans = [(name, "note") for name, on in modes.items() if on]
    if source.grows and not source.problem:
        paused = f" ↓ {frames.unseen:,} new " if frames.unseen else "paused"
        role = "notice" if frames.unseen else "faint"
        spans.append(("following", "good") if frames.following else (paused, role))
    return spans
