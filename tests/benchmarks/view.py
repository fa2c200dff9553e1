"""`view` of a large recording: the real command in a 160×50 pseudo-terminal. Linux only.

A key's latency runs from writing it to reading its effect: the detail title of the row that it
moves to, or the name of the tab that it opens.
"""

import time
from statistics import median, quantiles

from tests.benchmarks.recordings import recording
from tests.benchmarks.results import at_most, under
from tests.tui.terminal import Terminal

FRAMES = 200_000
_KEY_EVERY = 0.15
_PATIENCE = 300
_PAGE = 25
_FILTER = '"Why?" or data.chunk~"^x" or latency>5000'


def view_start():
    path = recording(FRAMES)
    starts = [_first_rows(path) for _ in range(5)]
    detail = f"from {min(starts):.2f} to {max(starts):.2f} s"
    yield at_most(f"`view` of {FRAMES:,} frames: first rows", median(starts), 2, "s", detail)


def view_keys():
    path = recording(FRAMES)
    indexing, filtering = _index_and_filter(path)
    pages = [("\x04", f"#{1 + _PAGE * n} [a-z-]+ ─") for n in range(1, 41)]
    tabs = [(str(n), rf"\[{n} ") for n in (2, 3, 4, 5, 1)] * 8
    latencies = {
        "cursor": indexing,
        "page": _script(path, pages),
        "tab": _script(path, tabs),
        "cursor while filtering": filtering,
    }
    p95 = {name: quantiles(keys, n=20)[-1] for name, keys in latencies.items()}
    detail = "; ".join(f"{name} {ms:.0f}" for name, ms in p95.items())
    yield under("`view`: a key while it reads, p95", max(p95.values()), 50, "ms", detail)


def _index_and_filter(path):
    """The latencies of the cursor keys during each."""
    events = 6 + FRAMES // 50 * 50
    with Terminal("view", path) as terminal:
        terminal.expect("session-create")
        indexing = _keys(terminal, (2, 1), f" {events:,} events")
        terminal.press(f"/{_FILTER}\r")
        terminal.expect(r"(?s)#7 process-steer.* 507 +5\.| 507 +5\..*#7 process-steer")
        return indexing, _keys(terminal, (57, 7), f" {FRAMES // 50:,} of {events:,}")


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


def _keys(terminal, rows, finished):
    """Step down and up between two events until the status bar says `finished`."""
    latencies, done, deadline = [], False, time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        turn = len(latencies) % 2
        latencies.append(_press(terminal, "jk"[turn], f"#{rows[turn]} [a-z-]+ ─"))
        done = done or finished in terminal.text
        if done and turn:
            return latencies
    raise TimeoutError(f"the status bar never said {finished!r}")
