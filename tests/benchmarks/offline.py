"""`check` beside mitmdump merely loading the same frames."""

from pathlib import Path
from statistics import median

from mitmproxy import io, websocket
from mitmproxy.test import tflow

from tests.benchmarks.cost import cost, median_cost
from tests.benchmarks.recordings import events_of, folder, recording, turns
from tests.benchmarks.results import at_least, at_most
from tests.support.command import BIN, COMMAND
from vance_inspect.recording.events import Frame

FRAMES = 200_000
ROUNDS = 3


def _flow_file():
    flow = tflow.twebsocketflow()
    flow.websocket.messages = [
        websocket.WebSocketMessage(
            1, event.sender == "client", event.text.encode(), event.at / 1000
        )
        for event in events_of(turns, FRAMES)
        if isinstance(event, Frame)
    ]
    with (path := Path(folder().name, "flows")).open("wb") as file:
        io.FlowWriter(file).add(flow)
    return path


def check():
    load = (BIN / "mitmdump", "-q", "-nr", _flow_file(), "--set", f"confdir={folder().name}")
    rounds = [
        (cost(COMMAND, "check", recording(FRAMES)).seconds, cost(*load).seconds)
        for _ in range(ROUNDS)
    ]
    ours, bare = map(median, zip(*rounds, strict=True))
    ratios = [theirs / own for own, theirs in rounds]
    detail = f"{FRAMES / ours:,.0f} frames/s; `mitmdump -nr` {FRAMES / bare:,.0f}"
    detail += f"; rounds from {min(ratios):.1f} to {max(ratios):.1f} ×"
    yield at_least("`check`", bare / ours, 5, "× `mitmdump -nr`", detail)


def check_growth():
    files = recording(FRAMES), recording(5 * FRAMES)
    rounds = [[cost(COMMAND, "check", file) for file in files] for _ in range(ROUNDS)]
    (short, _, less), (long, _, more) = map(median_cost, zip(*rounds, strict=True))
    detail = f"{short:.1f} s to {long:.1f} s"
    yield at_most("`check` of 5 times the frames: time", long / short, 5.5, "× as long", detail)
    detail = f"{less:.0f} to {more:.0f} MiB"
    yield at_most("`check` of 5 times the frames: memory", more - less, 10, "MiB more", detail)
