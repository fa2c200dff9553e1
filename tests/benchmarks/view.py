"""`view` of a large recording: the real command in a 160×50 pseudo-terminal. Linux only.

A key's latency runs from writing it to reading its effect: the detail title of the row that it
moves to, or the name of the tab that it opens.
"""

import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median, quantiles

from tests.benchmarks.offline import write_recording
from tests.benchmarks.results import at_most
from tests.tui.terminal import Terminal

_KEY_EVERY = 0.15
_PATIENCE = 900
_PAGE = 25
_FILTER = '"Why?" or data.chunk~"^x" or latency>5000'


def view(frames=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        path = write_recording(Path(folder, "large.jsonl"), frames)
        events = 6 + frames // 50 * 50
        first_rows = median(_first_rows(path) for _ in range(5))
        start = time.perf_counter()
        with Terminal("view", path) as terminal:
            terminal.expect("session-create")
            peaks = {}
            indexing = _keys(terminal, (2, 1), f" {events:,} events", peaks)
            indexed = time.perf_counter()
            terminal.press(f"/{_FILTER}\r")
            terminal.expect(r"(?s)#7 process-steer.* 507 +5\.| 507 +5\..*#7 process-steer")
            filtering = _keys(terminal, (57, 7), f" {frames // 50:,} of {events:,}", peaks)
            filtered = time.perf_counter()
        pages = _script(path, [("\x04", f"#{1 + _PAGE * n} [a-z-]+ ─") for n in range(1, 101)])
        tabs = _script(path, [(str(n), rf"\[{n} ") for n in (2, 3, 4, 5, 1)] * 20)
    yield at_most(f"`view` of {frames:,} frames: first rows", first_rows, 1.5, "s")
    yield _p95("cursor key while indexing", indexing, f" in {indexed - start:.0f} s")
    yield _p95("cursor key while filtering", filtering, f" in {filtered - indexed:.0f} s")
    yield _p95("page key while indexing", pages)
    yield _p95("change of tab while indexing", tabs)
    yield at_most("`view`: peak memory", sum(peaks.values()) / 1024, 300, "MiB", "both processes")


def _p95(what, keys, during=""):
    detail = f"median {median(keys):.0f} ms, slowest {max(keys):.0f}; {len(keys)} keys{during}"
    return at_most(f"`view`: {what}, p95", quantiles(keys, n=20)[-1], 50, "ms", detail)


def _first_rows(path):
    start = time.perf_counter()
    with Terminal("view", path) as terminal:
        terminal.expect("session-create")
        return time.perf_counter() - start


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
