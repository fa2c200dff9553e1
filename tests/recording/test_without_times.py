"""A source without times shows no latency or duration anywhere."""

import json
import re

import pytest

from tests.recording.test_har import entry, messages
from tests.support.command import run
from tests.support.turns import model_call, tool_end, tool_start
from tests.tui.driver import viewing
from vance_inspect.recording.events import Frame

A_TIME = re.compile(r'\d ms\b|1970|Ms": ?0')


@pytest.fixture
def log(talk, tmp_path):
    """Two turns as wscat shows them, the second without its end."""
    line = talk.bound()
    for ends in (True, False):
        line.steer("Look it up.")
        line.progress("ENGINE_TURN_START")
        model_call(line, 1 if ends else 2, 300, 30, ms=0)
        tool_start(line, "search"), tool_end(line, "search")
        line.invoke(), line.result()
        line.chunk("Found it.")
        if ends:
            talk.now += 9000
            line.progress("ENGINE_TURN_END")
            line.steered()
    frames = [event for event in talk.events if isinstance(event, Frame)]
    lines = (f"{'>' if frame.sender == 'client' else '<'} {frame.text}\n" for frame in frames)
    (path := tmp_path / "wscat.log").write_text("".join(lines))
    return path


def test_no_command_prints_one(log, talk, tmp_path):
    run("export", log, "-o", report := tmp_path / "report.md")
    texts = {
        "↩ #": run("show", log).stdout,
        '"request":': run("show", log, "--format", "jsonl").stdout,
        "Not ended": run("turns", log).stdout,
        '"totalMs"': run("turns", log, "--format", "json").stdout,
        "Reported with": report.read_text(),
        "Same behaviour": run("diff", log, talk.save(tmp_path / "timed.jsonl")).stdout,
    }
    for expected, text in texts.items():
        assert expected in text
        assert not A_TIME.findall(text), text


async def test_the_tui_shows_none(log):
    async with viewing(log, size=(160, 60)) as user:
        for keys, shown in ((["G"], "process-steer"), (["4"], "first chunk"), (["5"], "p50")):
            await user.press(*keys)
            await user.sees(shown)
            assert not A_TIME.findall(user.screen), user.screen


async def test_nor_for_a_har_without_durations(tmp_path):
    call = entry("http://localhost:9990/brain/acme/inbox", 200, time=-1)
    har = {"log": {"entries": [call, entry(time=-1, _webSocketMessages=messages(-1, -1))]}}
    (path := tmp_path / "calls.har").write_text(json.dumps(har))
    async with viewing(path) as user:
        await user.sees("→ 200")
        assert not A_TIME.findall(user.screen), user.screen
