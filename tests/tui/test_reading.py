import asyncio
import json
import os
import re

import pytest
from textual import events

from tests.support.command import run
from tests.support.conversation import captures
from tests.tui.driver import viewing
from vance_inspect.inspection.review import inspect
from vance_inspect.protocol.templates import BLOCK_TEMPLATES
from vance_inspect.recording.events import Comment, Frame, Http
from vance_inspect.recording.format import to_line
from vance_inspect.recording.sources import read_events
from vance_inspect.tui.keys import KEYS
from vance_inspect.tui.slicing import SLICER

HOSTILE = "[/x][b +\x1b[2J\x9b"


async def test_the_list_and_the_detail_fit_80_by_24(bug):
    async with viewing(bug, size=(80, 24)) as user:
        await user.sees("5 Statistics", "22 events", "? Help", "q Quit", "#1 handshake")
        assert re.search(r"4 +0\.030 c1 ← session-create +sess_a1.* 10 ms", user.screen)
        await user.press("enter")
        await user.sees("expires 24 h after this handshake", 'sub: "ada"', "X-Vance-Profile: foot")


async def test_keys_go_to_findings_and_between_request_and_reply(bug):
    async with viewing(bug) as user:
        await user.press("n")
        assert user.selected == 20
        await user.sees("caused by the client", "Fix: ", '"projectId": 7  ◀')
        await user.press("p")
        assert user.selected == 21
        await user.press("p", "N")
        assert user.selected == 22
        await user.press("p")
        await user.is_told("#22 has no reply")
        await user.press("#", "7", "enter", "d", "d")
        await user.sees("[Raw]", '{"channel":"session"')
        await user.click("Overview")
        await user.click("#15")
        assert user.selected == 15


async def test_folding_hiding_and_clearing_lose_nothing(bug):
    async with viewing(bug) as user:
        await user.press("z", "h")
        await user.sees("×2 Short waves scatter more.")
        await user.until(lambda: set(range(1, 23)) - set(user.rows) == {12, 16, 17})
        await user.press("x")
        await user.sees("Cleared.", "0 of 22 events")
        await user.press("X", "z", "h")
        await user.until(lambda: user.rows == list(range(1, 23)))


async def test_the_filter_applies_as_typed_completes_explains_and_remembers(bug):
    async with viewing(bug) as user:
        await user.press("/", *"ty", "tab", *"pin")
        await user.until(lambda: len(user.rows) == 22)
        await user.press("tab")
        await user.until(lambda: user.rows == [16])
        await user.press("enter", "escape")
        await user.until(lambda: len(user.rows) == 22)
        await user.filter("type:proces-lst")
        await user.sees("Did you mean process-list?")
        await user.filter("type:ping")
        await user.filter("latncy>5")
        await user.sees("^ There is no field", "latency")
        await user.press("up", "enter")
        await user.until(lambda: user.rows == [16])
        await user.press("p")
        await user.is_told("turned off the filter")
        assert user.selected == 17


async def test_the_tabs_lead_back_to_the_frames(bug):
    async with viewing(bug) as user:
        await user.press("2")
        await user.sees("type-unknown ×1")
        await user.click("#22 ", times=2)
        await user.sees("[1 Frames]", "#22 proces-list")
        await user.click("3 Connections")
        await user.press("j")
        await user.sees("Open requests", "#22 proces-list")
        assert re.search(r"c1 +ada +foot +sess_a1\S+ +bound +17", user.screen)
        await user.press("enter")
        await user.until(lambda: user.rows == [18, 19, 20, 21, 22])
        await user.press("4")
        await user.sees("▶ ada #7", "Tool client_echo", '"Rayleigh"', "first after 40 ms · turn 70")
        assert user.screen.count("Short waves scatter more.") == 1
        await user.press("u")
        await user.until(lambda: user.rows == list(range(7, 16)))
        await user.press("5")
        await user.sees("█", "22 events, ")
        assert re.search(r"process-steer +2 +1 +1 +\d+ B( +80 ms){4}", user.screen)
        await user.click("client-tool-register", times=2)
        await user.until(lambda: user.rows == [5, 6])


async def test_blocks_are_drawn_with_their_faults(talk, tmp_path):
    faulty = [{"type": "buttons", "buttons": [{"payload": "X"}]}, {"type": "hologram"}, 7]
    talk.bound().steer(blocks=[*BLOCK_TEMPLATES.values(), *faulty])
    async with viewing(talk.save(tmp_path / "a.jsonl"), size=(100, 70)) as user:
        await user.press("G", "enter")
        await user.sees("[ Yes ] [ Read first ↗ ]", "‹ slider ›", "▣ A chart", "▤ log.txt")
        await user.sees("⇄ Danke  de", "[ ✖ no title ]", 'unknown block type "hologram"')
        assert re.search(r"│ Title +│ │ Title +│", user.screen)


async def test_a_webhooks_blocks_are_drawn(talk, tmp_path):
    body = json.dumps([{"a": {"blocks": [{"type": "buttons", "buttons": [{"payload": "X"}]}]}}])
    talk.add(Http(talk.now, "POST", "http://h/hook", 200, request_body=body, webhook=True))
    async with viewing(talk.save(tmp_path / "a.jsonl"), size=(100, 70)) as user:
        await user.press("G", "enter")
        await user.sees("[ ✖ no title ]", "0.a.blocks.0.buttons.0.title")


async def test_hostile_traffic_stays_text_everywhere(talk, tmp_path):
    line = talk.bound(user=HOSTILE, profile=HOSTILE)
    line.steer(HOSTILE, blocks=[{"type": "card", "title": HOSTILE}, {"type": HOSTILE}])
    line.chunk(HOSTILE)
    line.invoke(name=HOSTILE)
    line.raw("client", HOSTILE)
    line.raw("client", json.dumps({"payload": {"type": HOSTILE, HOSTILE: 1}}, ensure_ascii=False))
    line.close(reason=HOSTILE)
    talk.add(Http(talk.now, HOSTILE, HOSTILE, 200, 1, [(HOSTILE, HOSTILE)], [], HOSTILE))
    talk.add(Comment(talk.now, HOSTILE, 5))
    async with viewing(talk.save(tmp_path / "[b]a.jsonl")) as user:
        screens = []
        for key in [*"j" * 11, "d", *"k" * 7, "d", *"jjjj2j345", "1", "=", "e", "escape", "c"]:
            await user.press(key)
            screens.append(user.screen)
        user.app.post_message(events.Paste(HOSTILE))
        await user.sees("Comment     [/x][b +\\u001b")
        user.app.notify(HOSTILE)
        await user.press("escape")
        await user.sees(" [/x][b +\\u001b[2J\\u009b ")
        assert not re.search("[\x1b\x9b]", "".join([*screens, user.screen]))
        assert all("[/x][b +" in screen for screen in screens)


async def test_a_huge_frame_shows_both_its_ends(talk, tmp_path):
    line = talk.bound()
    line.result(result={"text": "€" * (3 << 20) + "THE END"})
    talk.add(Frame(talk.now, 1, "client", base64="AAFB", opcode=2))
    async with viewing(talk.save(tmp_path / "a.jsonl")) as user:
        await user.press("G")
        await user.sees("0000  00 01 41")
        await user.press("k", "d", "d", "enter")
        await user.until(lambda: not user.main.frames.reader.busy)
        await user.press("G")
        await user.sees("THE END")


async def test_a_growing_file_is_followed_until_the_user_moves(bug, talk):
    def append(count):
        with bug.open("ab") as file:
            file.write(to_line(Comment(talk.now, "more")) * count)

    async with viewing(bug, size=(80, 24), follow=True) as user:
        append(30)
        await user.until(lambda: user.selected == 52)
        await user.press("k")
        await user.sees("#51 comment", "paused")
        before = [line[:79] for line in user.screen.split("\n")[:-2]]
        append(7)
        await user.sees("↓ 7 new")
        assert [line[:79] for line in user.screen.split("\n")[:-2]] == before
        await user.press("f")
        assert user.selected == 59


async def test_a_long_search_shows_progress_and_can_be_stopped(talk, tmp_path, monkeypatch):
    line = talk.bound()
    for _ in range(6000):
        line.chunk()
    async with viewing(talk.save(tmp_path / "a.jsonl")) as user:
        monkeypatch.setattr(SLICER, "rest", lambda: asyncio.sleep(1))
        await user.filter("Because")
        await user.sees("% (esc stops)")
        await user.press("escape")
        await user.sees("searched to #")
        assert 0 < len(user.rows) < 6000


async def test_reading_can_be_stopped(bug):
    os.mkfifo("endless")
    pipe = os.open("endless", os.O_RDWR)
    os.write(pipe, bug.read_bytes())
    async with viewing("endless", whole=False) as user:
        await user.sees("22 events", "reading (esc stops)")
        await user.press("escape")
        await user.sees("this is not the whole file")
        await user.press("s")
        await user.is_told("That is what has been read so far")
    os.close(pipe)


async def test_help_and_the_palette_offer_every_action(bug):
    async with viewing(bug, size=(100, 80)) as user:
        await user.press("?")
        await user.sees(*(key.title for key in KEYS))
        await user.press("escape", "ctrl+p")
        await user.sees("Next finding")
        await user.press(*"light")
        await user.until(lambda: "Next finding" not in user.screen and "Dark or" in user.screen)
        await user.press("enter")
        await user.until(lambda: user.app.theme == "vance-light")
    async with viewing(bug) as user:
        assert user.app.theme == "vance-light"


async def test_blocked_is_explained_in_a_steers_reply_as_show_does(bug):
    words = "chat BLOCKED = waits for the user"
    async with viewing(bug, size=(80, 50)) as user:
        await user.sees(words)
    assert words in run("show", bug).stdout


async def test_ignored_rules_are_left_out(bug):
    async with viewing(bug, ignore=["type-unknown"]) as user:
        assert [user.main.index.findings.flagged[n] for n in (20, 22)] == [1, 0]


@pytest.mark.parametrize("path", captures("*.har") + captures("faulty/t*.jsonl"))
async def test_real_captures_show_what_check_finds(path):
    count, findings = inspect(read_events(path))
    async with viewing(path) as user:
        await user.press(*"n2345")
        assert user.main.index.count == count
        assert user.main.index.findings.totals.total() == len(findings)


async def test_a_warning_that_the_outcome_refutes_leaves_the_screen(talk, tmp_path):
    line = talk.bound()
    steer = line.steer()
    line.progress("ENGINE_TURN_START")
    asked = line.last_id
    line.idle(140)
    path, saved = talk.save(tmp_path / "a.jsonl"), len(talk.events)
    async with viewing(path, follow=True) as user:
        await user.filter("level>=warning")
        await user.press("2")
        await user.sees("▲ turn-stalled ×1", "▲ 1 warning")
        line.appended()
        line.progress("ENGINE_TURN_END")
        line.steered(reply_to=asked)
        with path.open("ab") as file:
            file.writelines(map(to_line, talk.events[saved:]))
        await user.until(lambda: "▲" not in user.screen and "· 1 note" in user.screen)
        await user.press("1")
        await user.until(lambda: user.rows == [])
        await user.press("escape", "n")
        await user.sees("but went on and ended")
        assert user.selected == steer
        assert "turn-stalled" not in user.screen
