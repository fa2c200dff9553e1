"""`view` of a large recording: the real command in a 160×50 pseudo-terminal. Linux only.

A key's latency runs from writing it to reading its effect: the detail title of the row that it
moves to, or the name of the tab that it opens.
"""

import re
import time
from contextlib import suppress
from pathlib import Path
from statistics import median, quantiles

from tests.benchmarks.recordings import recording
from tests.benchmarks.results import at_most
from tests.benchmarks.routes import cpu_seconds
from tests.tui.terminal import Terminal

_FRAMES = 200_000
_KEY_EVERY = 0.15
_PATIENCE = 900
_PAGE = 25
_FILTER = '"Why?" or data.chunk~"^x" or latency>5000'


def view_start():
    path = recording(_FRAMES)
    seconds, cpu = map(median, zip(*(_first_rows(path) for _ in range(7)), strict=True))
    yield at_most("`view`: first rows", seconds, 2, "s", f"{cpu:.2f} s of CPU")


def view_keys():
    path = recording(_FRAMES)
    indexing, filtering, _ = _index_and_filter(_FRAMES)
    pages = _script(path, [("\x04", f"#{1 + _PAGE * n} [a-z-]+ ─") for n in range(1, 61)])
    tabs = _script(path, [(str(n), rf"\[{n} ") for n in (2, 3, 4, 5, 1)] * 12)
    yield _p95("cursor key while indexing", indexing)
    yield _p95("cursor key while filtering", filtering)
    yield _p95("page key while indexing", pages)
    yield _p95("change of tab while indexing", tabs)


def view_memory(frames=1_000_000):
    peak = _index_and_filter(frames)[2]
    yield at_most(f"`view` of {frames:,} frames: peak memory", peak, 300, "MiB", "both processes")


def _index_and_filter(frames):
    """The latencies of the keys during each, and the peak MiB."""
    events, peaks = 6 + frames // 50 * 50, {}
    with Terminal("view", recording(frames)) as terminal:
        terminal.expect("session-create")
        indexing = _keys(terminal, (2, 1), f" {events:,} events", peaks)
        terminal.press(f"/{_FILTER}\r")
        terminal.expect(r"(?s)#7 process-steer.* 507 +5\.| 507 +5\..*#7 process-steer")
        filtering = _keys(terminal, (57, 7), f" {frames // 50:,} of {events:,}", peaks)
    return indexing, filtering, sum(peaks.values()) / 1024


def _p95(what, keys):
    detail = f"median {median(keys):.0f} ms, slowest {max(keys):.0f}; {len(keys)} keys"
    return at_most(f"`view`: {what}, p95", quantiles(keys, n=20)[-1], 50, "ms", detail)


def _first_rows(path):
    """Seconds on the clock, and of CPU in all its processes."""
    start = time.perf_counter()
    with Terminal("view", path) as terminal:
        terminal.expect("session-create")
        return time.perf_counter() - start, cpu_seconds(terminal.process)


def _script(path, keys):
    with Terminal("view", path) as terminal:
        terminal.expect("session-create")
        return [_press(terminal, key, effect) for key, effect in keys]


def _press(terminal, key, effect):
    """Milliseconds. It returns when the next key is due."""
    start = time.perf_counter()
    terminal.press(key)
    terminal.expect(effect)
    latency = (time.perf_counter() - start) * 1000
    while (left := start + _KEY_EVERY - time.perf_counter()) > 0:
        terminal.read(left)
    return latency


def _keys(terminal, rows, finished, peaks):
    """Step down and up between two events until the status bar says `finished`."""
    latencies, done, deadline = [], False, time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        turn = len(latencies) % 2
        latencies.append(_press(terminal, "jk"[turn], f"#{rows[turn]} [a-z-]+ ─"))
        _note_peaks(terminal, peaks)
        done = done or finished in terminal.text
        if done and turn:
            return latencies
    raise TimeoutError(f"the status bar never said {finished!r}")


def _note_peaks(terminal, peaks):
    for pid in (terminal.process.pid, *terminal.children):
        with suppress(OSError):  # The reader has just ended.
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                peaks[pid] = int(peak[1])
