"""`view` of a large recording: the real command in a 160×50 pseudo-terminal. Linux only.

A key's latency runs from writing it to reading the detail title of the row that it moves to.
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
    yield at_most(f"`view` of {frames:,} frames: first rows", first_rows, 1.5, "s")
    for name, keys, seconds in (
        ("indexing", indexing, indexed - start),
        ("filtering", filtering, filtered - indexed),
    ):
        usual = f"median {median(keys):.0f} ms, p95 {quantiles(keys, n=20)[-1]:.0f}"
        detail = f"{usual}; {len(keys)} keys in {seconds:.0f} s"
        yield at_most(f"`view`: slowest key while {name}", max(keys), 50, "ms", detail)
    yield at_most("`view`: peak memory", sum(peaks.values()) / 1024, 300, "MiB", "both processes")


def _first_rows(path):
    start = time.perf_counter()
    with Terminal("view", path) as terminal:
        terminal.expect("session-create")
        return time.perf_counter() - start


def _keys(terminal, rows, finished, peaks):
    """Step down and up between two events until the status bar says `finished`."""
    latencies, done, deadline = [], False, time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        turn = len(latencies) % 2
        start = time.perf_counter()
        terminal.press("jk"[turn])
        terminal.expect(f"#{rows[turn]} [a-z-]+ ─")
        latencies.append((time.perf_counter() - start) * 1000)
        while (left := start + _KEY_EVERY - time.perf_counter()) > 0:
            terminal.read(left)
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
