"""The Turns tab: the list, the waterfall and the chat."""

import re

import pytest

from tests.support.conversation import PROCESS
from tests.support.turns import WORKER, model_call, tool_end, tool_start, whole_turn
from tests.tui.driver import viewing
from vance_inspect.recording.format import to_line


@pytest.fixture
def slow(talk, tmp_path):
    """A greeting, a quick turn (6), and one of 10 s (13) with a tool (16) and a worker (17)."""
    line = talk.bound()
    line.appended("Hello.")
    whole_turn(line, 1)
    worker = {"processId": WORKER, "processName": "scout", "parentProcessId": PROCESS}
    line.steer("Look it up.")
    talk.now += 990
    line.progress("ENGINE_TURN_START")
    talk.now += 1990
    model_call(line, 2, 300, 30, ms=2010)
    tool_start(line, "process_steer")
    line.progress("ENGINE_TURN_START", **worker)
    talk.now += 4000
    model_call(line, 1, 700, 70, ms=4000, **worker)
    line.progress("ENGINE_TURN_END", **worker)
    tool_end(line, "process_steer")
    talk.now += 2930
    line.chunk("Found it.")
    model_call(line, 3, 600, 60, ms=4960)
    line.progress("ENGINE_TURN_END")
    line.steered()
    return talk.save(tmp_path / "slow.jsonl")


def row(user, label):
    return next(line for line in user.screen.split("\n") if label in line)


async def test_the_waterfall_reads_at_80_by_24_and_enter_jumps_to_the_frame(slow):
    async with viewing(slow, size=(80, 24)) as user:
        await user.press("4", "j")
        await user.sees("worker scout", "└ scout", "(for #13)")
        assert re.search(r"Look it up\. +10 s +10 s +500 → 50", user.screen)
        assert re.search(r"13  queued +░{3,4} +1 s", user.screen)
        assert re.search(r"15  model fast +█{7} 200 → 20 tokens +2 s", user.screen)
        assert re.search(r"18   model fast +█.* 4 s", user.screen)
        assert re.search(r"13 chat +━━ done ━{26} +10 s", user.screen)
        assert row(user, "tool process_steer").index("▒") == row(user, "worker scout").index("━")
        await user.press("tab", "j", "j", "j", "enter")
        await user.sees("[1 Frames]")
        assert user.selected == 16


async def test_a_small_screen_shows_the_chat_in_turn_with_the_waterfall(slow):
    async with viewing(slow, size=(80, 24)) as user:
        await user.press("4", "S")
        await user.sees("worker scout")
        await user.press("tab", "tab")
        await user.sees("Tool process_steer on the Brain, 4 s #16", "Found it.")
        assert "waterfall" not in user.screen
        await user.press("d", "m")
        await user.until(lambda: "worker scout" in user.screen and "(for #13)" not in user.screen)
        await user.press("escape", "G")
        await user.sees("─ Chat ", "◀ chat #5")


async def test_an_open_turn_grows(talk, tmp_path):
    line = talk.bound()
    line.steer()
    line.progress("ENGINE_TURN_START")
    tool_start(line, "web_search")
    path, saved = talk.save(tmp_path / "a.jsonl"), len(talk.events)
    async with viewing(path, size=(160, 50), follow=True) as user:
        await user.press("4")
        await user.until(lambda: re.search(r"tool web_search +▒+▶ +open", user.screen))
        tool_end(line, "web_search")
        line.refuse(500)
        with path.open("ab") as file:
            file.writelines(map(to_line, talk.events[saved:]))
        await user.sees("✖ failed Why?")
        await user.until(lambda: re.search(r"tool web_search +▒+ +10 ms", user.screen))
