import os
import signal
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.live import client, recorded
from tests.tui.driver import viewing, watching
from vance_inspect.demo.brain import RefusalError, StandInBrain
from vance_inspect.inspection.review import inspect
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.recording.sources import read_events


async def connected(user, count=1):
    await user.until(lambda: len(user.app.source.status.connections) == count and user.rows)


async def test_it_says_how_to_connect_and_announces_a_dead_proxy():
    async with watching(size=(80, 24)) as user:
        address = user.proxy.address
        await user.sees(
            f"export VANCE_BRAIN_WSBASE=ws://{address}", f"VANCE_BRAIN_HTTPBASE=http://{address}"
        )
        await user.sees("project.eddie.yaml", "BRAIN_PORT=")
        async with client(user.url, user.brain.token()):
            await user.sees("welcome", "following")
            os.kill(user.proxy.pid, signal.SIGKILL)
            await user.sees("✖ the proxy was killed by SIGKILL")
        await user.press("i")
        await user.is_told("The proxy has ended")
        await user.press("s")
        await user.is_told("Saved 2 events")


async def test_a_closed_connection_is_not_silently_swapped_for_another():
    async with watching() as user, client(user.url, user.brain.token()):
        async with client(user.url, user.brain.token("bob")):
            await connected(user, 2)
        await connected(user, 1)
        await user.sees("close")
        await user.press("K")
        await user.is_told("c2 is closed, so c1 is chosen")


async def test_held_frames_keep_their_edit_say_when_they_still_wait_and_guard_quitting():
    async with watching() as user, client(user.url, user.brain.token()) as ada:
        await user.proxy.control.change_faults([Fault("hold", "from:client")])
        await ada.send("project-list")
        await ada.send("session-list")
        await user.until(lambda: len(user.app.source.status.held) == 2)
        await user.press("q")
        await user.sees("2 held frames would be dropped")
        await user.press("escape", "6", "j", "enter")
        await user.sees("Keep holding")
        await user.press("§", "escape")
        await user.until(lambda: user.app.screen is user.app.main)
        await user.press("enter")
        await user.sees("§")
        await user.press("ctrl+s")
        await user.is_told("it waits behind an earlier held frame")


async def test_recording_midway_and_saving_everything():
    async with watching() as user, client(user.url, user.brain.token(), bind=True) as ada:
        await ada.ask("project-list")
        await user.press("r")
        await user.sees("● REC")
        await ada.ask("process-list")
        await user.sees("process-list")
        await user.press("c", *"here", "enter")
        await user.sees("✎ ")
        await user.press("r")
        await user.is_told("Recorded")
        [recording] = Path().glob("*.jsonl")
        await user.press("s")
        await user.is_told("Saved")
        [saved] = set(Path().glob("*.jsonl")) - {recording}
    assert "project-list" not in recording.read_text()
    assert "project-list" in saved.read_text()
    for path in (recording, saved):
        assert inspect(read_events(path))[1] == []
        assert [comment["text"] for comment in recorded(path, "comment")] == ["here"]
        assert path.stat().st_mode & 0o777 == 0o600


async def test_the_composer_validates_sends_and_shows_the_reply():
    async with watching() as user, client(user.url, user.brain.token(), bind=True) as ada:
        await connected(user)
        await user.press("i", "ctrl+t", *"process-list", "enter")
        await user.sees('"process-list"', "✔ valid")
        await user.press("ctrl+s")
        await user.sees("the reply is #", '"replyTo": "inspect_')
        user.app.screen.editor.text = '{"type": "proces-list"}'
        await user.sees("type-unknown", "Send anyway")
        await user.press("ctrl+s")
        await user.sees('"errorCode": 400')
        await user.fill(to="client", template="block: card")
        await user.sees("✔ valid", '"card"')
        await user.press("ctrl+s")
        message = await ada.next()  # Neither reply has reached it.
        assert (message.data["blocks"][0]["type"], message.session_id[:5]) == ("card", "sess_")
        user.app.screen.editor.text = "€ \x1b[2J"
        await user.press("ctrl+r", "ctrl+s")
        await ada.next()
        assert ada.log[-1][1] == "€ \x1b[2J"
        assert "\x1b" not in user.screen
        await user.press("escape")
        await user.sees("[injected]", "[withheld]")


async def test_a_copy_of_the_selected_frame_gets_a_fresh_id():
    async with watching() as user, client(user.url, user.brain.token()) as ada:
        await ada.ask("project-list")
        await connected(user)
        await user.until(lambda: user.selected == 4 and user.main.frames.list.has_focus)
        await user.press("k", "I", "ctrl+s")
        await user.sees("the reply is #6", '"replyTo": "inspect_')
        await user.press("escape")
        await user.sees("#6 project-list")


async def test_held_frames_are_edited_dropped_and_released():
    async with watching() as user, client(user.url, user.brain.token()) as ada:
        await user.press("b")
        await user.fill(filter="from:client")
        await user.press("enter")
        await user.sees("1 fault")
        first = await ada.send("session-create", {"projectId": "before"})
        await ada.send("project-list")
        third = await ada.send("session-list", {})
        await ada.ping()
        await user.sees("‖ 3 held")
        await user.press("6")
        await user.sees('"projectId": "before"')
        await user.press("enter")
        await user.sees("Held on c1")
        editor = user.app.screen.editor
        editor.text = editor.text.replace("before", "after")
        await user.press("ctrl+s")
        assert (await ada.reply(first)).data["projectId"] == "after"
        await user.sees("‖ 2 held", '"type": "project-list"')
        await user.press("D")
        await user.sees("‖ 1 held", '"type": "session-list"')
        await user.press("a")
        await ada.reply(third)
        await user.sees("D removes this fault")
        await user.press("D")
        await user.sees("No fault is set")
        await user.press("1")
        await user.sees("[edited]", "[dropped]", "[held ")
        assert not any("project-list" in text for side, text in ada.log if side == "brain")


async def test_a_delay_and_a_mistaken_filter():
    async with watching() as user, client(user.url, user.brain.token()) as ada:
        await user.press("b")
        await user.fill(filter="frm:client", action="delay")
        await user.sees("MS", "1000")
        await user.fill(argument="50")
        await user.press("enter")
        await user.sees("Column 1: There is no field")
        await user.fill(filter="from:client")
        await user.press("enter")
        await user.sees("1 fault")
        await ada.ask("project-list")
        await user.sees("[held ")


async def test_a_fault_is_planted_counted_and_marked():
    async with watching() as user, client(user.url, user.brain.token()) as ada:
        await user.press("b")
        await user.fill(filter="type:project-list nth:1", action="fail")
        await user.sees("CODE", "503")
        await user.fill(argument="[/x]")
        await user.press("enter")
        await user.sees("400 to 599")
        await user.fill(argument="404")
        await user.press("enter")
        await user.sees("1 fault")
        assert (await ada.ask("project-list")).data["errorCode"] == 404
        await user.sees("[fault: fail 404]", "Struck by a fault that you planted")
        await user.press("6")
        await user.sees("◆ fail", "1 hit so far")


@pytest.mark.parametrize(("fields", "code"), [({"code": "4321"}, 4321), ({"cut": True}, 1006)])
async def test_a_connection_is_closed_or_cut(fields, code):
    async with watching() as user, client(user.url, user.brain.token()) as ada:
        await connected(user)
        await user.press("K")
        await user.fill(**fields)
        await user.press("ctrl+s")
        with pytest.raises(ConnectionClosed):
            await ada.next()
        assert ada.socket.close_code == code
        await user.sees(f"[injected] {code}")


async def test_a_live_replay_reuses_tokens_for_the_same_brain_only():
    async with watching() as user, StandInBrain() as other:
        async with client(user.url, user.brain.token(), bind=True) as ada:
            await ada.ask("process-list")
        await user.sees("close")
        await user.press("R")
        await user.fill(url=other.url)
        await user.press("enter")
        await user.sees("give a password or a token")
        await user.fill(url=user.brain.url)
        await user.press("enter")
        await user.sees("✔ same", "compared 2 requests")
        await user.press("1")
        await user.sees("process-list", "replay →")
        await user.press("q")
        await user.sees("6 Faults")


async def test_a_replay_of_a_file_names_the_difference(talk, tmp_path):
    def refuse(_):
        raise RefusalError(500, "broken")

    line = talk.upgrade()
    line.welcome(displayName="ada")
    line.ask("project-list")
    line.answer("project-list", {"projects": []})
    path = talk.save(tmp_path / "a.jsonl")
    async with viewing(path) as user, StandInBrain(overrides={"project-list": refuse}) as brain:
        await user.press("R")
        await user.fill(url=brain.url, password="wrong")
        await user.press("enter")
        await user.sees("✖ ", "401")
        await user.fill(password="right")
        await user.press("enter")
        await user.sees("✖ differs", "Recorded #4 project-list", "✖ reply")
        await user.press("enter")
        await user.sees("[1 Frames]", '"errorMessage": "broken"')


async def test_a_flood_of_warnings_makes_a_few_toasts():
    async with watching() as user:
        for number in range(20):
            await user.proxy.control.change_faults([Fault("drop", f"data.qqq{number}:1")])
        await user.is_told("qqq2")
        assert user.toasts.count("may never match") == 3
