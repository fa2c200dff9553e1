"""`check` beside mitmdump merely loading the same frames."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from mitmproxy import io, websocket
from mitmproxy.test import tflow

from tests.benchmarks.peers import WORDS
from tests.benchmarks.results import at_least, at_most
from tests.support.command import BIN, COMMAND
from tests.support.conversation import Conversation
from vance_inspect.recording.events import Frame
from vance_inspect.recording.writer import RecordingWriter

# A child starts with its parent's peak memory, so a small process has to do the measuring.
_MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _chat(frames):
    """Healthy turns of 50 frames: steer, progress, a tool call, chunks, message, reply."""
    talk = Conversation()
    line = talk.bound()
    line.register()
    for turn in range(frames // 50):
        line.steer()
        line.progress("ENGINE_TURN_START")
        line.invoke(f"ct-{turn}")
        line.result(f"ct-{turn}", {"text": WORDS[0]})
        for index in range(43):
            line.chunk(WORDS[index & 1])
        line.appended("".join(WORDS) * 21)
        line.progress("ENGINE_TURN_END")
        line.steered()
        yield from talk.events
        talk.events.clear()


def write_recording(path, frames):
    with RecordingWriter.create(path) as writer:
        for event in _chat(frames):
            writer.write(event)
    return path


def _write_flows(path, frames):
    flow = tflow.twebsocketflow()
    flow.websocket.messages = [
        websocket.WebSocketMessage(
            1, event.sender == "client", event.text.encode(), event.at / 1000
        )
        for event in _chat(frames)
        if isinstance(event, Frame)
    ]
    with path.open("wb") as file:
        io.FlowWriter(file).add(flow)
    return path


def _cost(*command):
    """Seconds and peak MiB, start-up included."""
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)])
    return time.perf_counter() - start, int(peak) / 1024


def check(frames=200_000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, flows = write_recording(folder / "a", frames), _write_flows(folder / "b", frames)
        large = write_recording(folder / "c", 5 * frames)
        commands = [
            (COMMAND, "check", small),
            (BIN / "mitmdump", "-q", "-nr", flows, "--set", f"confdir={folder}"),
            (COMMAND, "check", large),
        ]
        rounds = [[_cost(*command) for command in commands] for _ in range(5)]
    (ours, memory), (bare, _), (longer, more) = (
        [median(values) for values in zip(*costs, strict=True)]
        for costs in zip(*rounds, strict=True)
    )
    detail = f"{frames / ours:,.0f} frames/s; `mitmdump -nr` {frames / bare:,.0f}"
    ratios = [theirs[0] / own[0] for own, theirs, _ in rounds]
    detail += f"; rounds from {min(ratios):.1f} to {max(ratios):.1f} ×"
    yield at_least("`check`", bare / ours, 3, "× `mitmdump -nr`", detail)
    detail = f"{ours:.1f} s to {longer:.1f} s"
    yield at_most("`check` of 5 times the frames: time", longer / ours, 5.5, "× as long", detail)
    detail = f"{memory:.0f} to {more:.0f} MiB"
    yield at_most("`check` of 5 times the frames: memory", more - memory, 10, "MiB more", detail)
