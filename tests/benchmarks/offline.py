"""`check` beside mitmdump merely loading the same frames."""

from pathlib import Path
from statistics import median

from mitmproxy import io, websocket
from mitmproxy.test import tflow

from tests.benchmarks.cost import cost
from tests.benchmarks.recordings import events_of, folder, recording, turns
from tests.benchmarks.results import at_least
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
        (cost(COMMAND, "check", recording(FRAMES)).cpu_seconds, cost(*load).cpu_seconds)
        for _ in range(ROUNDS)
    ]
    ours, bare = map(median, zip(*rounds, strict=True))
    detail = f"{FRAMES / ours:,.0f} frames/s; `mitmdump -nr` {FRAMES / bare:,.0f}"
    yield at_least("`check`: speed", bare / ours, 3, "× `mitmdump -nr`", detail)
