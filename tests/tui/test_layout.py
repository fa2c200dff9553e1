"""The screen is redrawn only for a reason, and fits the terminal."""

import pytest

from tests.support.conversation import START
from tests.tui.driver import viewing
from vance_inspect.recording.events import Comment


@pytest.fixture
def long_stream(talk, tmp_path):
    line = talk.bound()
    for number in range(5, 1501):
        line.chunk(f"word {number}")
    return talk.save(tmp_path / "long.jsonl")


def heading(user):
    return next(line for line in user.screen.split("\n") if "summary" in line)


async def test_columns_widen_only_for_events_in_sight(long_stream):
    async with viewing(long_stream) as user:
        await user.sees("1,500 events", "word 20")
        narrow = heading(user).index("summary")
        await user.press("G")
        await user.sees(" 1500 ", " 1499 ")
        assert heading(user).index("summary") == narrow + 1
        await user.press("g")
        await user.sees("word 20")
        assert heading(user).index("summary") == narrow + 1


async def test_a_late_comment_keeps_its_whole_time(talk, tmp_path):
    line = talk.bound()
    talk.add(Comment(START + 259_200_000, "days later"))
    for number in range(100):
        line.chunk(f"word {number}")
    async with viewing(talk.save(tmp_path / "late.jsonl")) as user:
        await user.sees("259200.000")
        before = heading(user)
        await user.press("G")
        await user.sees("word 99")
        assert heading(user).index("summary") == before.index("summary")


async def test_the_scrollbar_scrolls(long_stream):
    async with viewing(long_stream, size=(160, 50)) as user:
        frames = user.main.frames.list
        await user.until(lambda: frames.vertical_scrollbar.window_virtual_size > frames.length)
        await user.pilot.click(offset=(159, frames.page))
        await user.until(lambda: frames.top >= frames.page)


async def test_the_detail_moves_beside_the_list_in_a_wide_terminal(bug):
    async with viewing(bug, size=(200, 30)) as user:
        await user.until(lambda: "#1 handshake" in heading(user))
        await user.pilot.resize_terminal(199, 30)
        await user.until(lambda: "#1 handshake" in user.screen.replace(heading(user), ""))
        await user.press("|")
        await user.until(lambda: "#1 handshake" in heading(user))


@pytest.mark.parametrize(("size", "cells"), [((160, 50), 94), ((80, 24), 35), ((200, 50), 60)])
async def test_the_summary_has_room(talk, tmp_path, size, cells):
    talk.bound().steer("x" * 200)
    async with viewing(talk.save(tmp_path / "a.jsonl"), size=size) as user:
        await user.sees('chat "'.ljust(cells, "x"))
