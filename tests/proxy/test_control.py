"""Injecting, holding, closing and recording, through the real commands and the control socket."""

import asyncio
import json
import os

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.frames import Opcode

import vance_inspect
from tests.support.command import run
from tests.support.live import RawBrain, client, proxy, recorded, until, wire
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.errors import InspectError
from vance_inspect.protocol.envelope import decode


def command(*arguments, **options):
    return asyncio.to_thread(run, *arguments, **options)


async def test_inject_prints_the_reply_and_keeps_it_from_the_client(brain, tape):
    async with proxy(brain.url, "--record", tape) as running:
        assert os.stat(running.control.path).st_mode & 0o777 == 0o600
        async with client(running.url, brain.token(), bind=True, compression="deflate") as peer:
            seen = len(peer.log)
            who = await command("inject", "--to", "brain", '{"type": "session-who"}')
            typo = await command(
                "inject", "--to", "brain", "-", input=b'\xef\xbb\xbf{"type":"sesion-who"}\r\n'
            )
            broken = await command("inject", "--to", "brain", "--raw", "{oops")
            await peer.ping()
    assert (who.returncode, decode(who.stdout).data["participants"][0]["userId"]) == (0, "ada")
    assert (typo.returncode, "Did you mean session-who?" in typo.stderr) == (1, True)
    assert (broken.returncode, decode(broken.stdout).data["errorCode"]) == (1, 400)
    assert [decode(text).type for _, text in peer.log[seen:]] == ["ping", "pong"]
    actions = [frame["action"] for frame in recorded(tape, "frame") if "action" in frame]
    assert actions == ["injected", "withheld"] * 3
    report = vance_inspect.check(tape)
    assert report.problems == []
    assert {finding.blame for finding in report.findings} == {None}


async def test_injected_bytes_arrive_exactly_behind_a_fragmented_message():
    euros = "€" * (100 * 1024 // 3)
    async with RawBrain() as raw, proxy(raw.url) as running:
        near, far = await raw.pair(running.port)
        far.send(first := wire("first half", fin=False))
        assert await near.receive(len(first)) == first
        waiting = await command(
            "inject", "--to", "client", "--raw", "--timeout", 0, "-", input=euros.encode()
        )
        assert "waiting behind a message" in waiting.stderr
        far.send(second := wire("second half", Opcode.CONT))
        assert await near.receive(len(second + wire(euros))) == second + wire(euros)


async def test_inject_says_what_stands_in_its_way():
    async with StandInBrain(overrides={"project-list": None}) as brain, proxy(brain.url) as running:
        frame = ("inject", "--to", "brain", '{"type": "project-list"}')
        assert "no client is connected" in (await command(*frame)).stderr
        async with client(running.url, brain.token()), client(running.url, brain.token("bob")):
            unsure = await command(*frame)
            silent = await command(*frame, "--connection", 2, "--timeout", 0.1)
    assert (unsure.returncode, "1 (ada, foot), 2 (bob, foot)" in unsure.stderr) == (2, True)
    assert (silent.returncode, "no reply within 0.1 s" in silent.stderr) == (1, True)


async def test_a_held_frame_waits_while_keep_alives_pass(brain, tape):
    async with (
        proxy(brain.url, "--record", tape, "--hold", "type:project-list from:client") as running,
        client(running.url, brain.token(), compression="deflate") as peer,
    ):
        first, second = await peer.send("project-list"), await peer.send("projectgroup-list")
        await peer.ping()
        await (await peer.socket.ping())
        assert "from client: project-list (1 behind)" in (await command("held")).stdout
        assert (await command("held", "--release", "all")).stdout == ""
        assert [(await peer.next()).reply_to for _ in range(2)] == [first, second]

        edited = await peer.send("project-list")
        (held,) = await until(lambda: held_frames(running))
        text = await running.control.held_text(held.id)
        await running.control.release(held.id, text.replace("project-list", "session-list"))
        assert (await peer.reply(edited)).type == "session-list"

        await peer.send("project-list")
        (held,) = await until(lambda: held_frames(running))
        await command("held", "--drop", held.id)
        assert (await peer.ask("session-list", {})).type == "session-list"
        with pytest.raises(InspectError, match="not held"):
            await running.control.release(held.id)
    marked = [frame.get("action") for frame in recorded(tape, "frame") if "heldMs" in frame]
    assert marked == [None, None, "edited", "dropped"]
    assert vance_inspect.check(tape).findings == []


async def test_what_is_still_held_at_the_end_is_recorded_as_dropped(brain, tape):
    async with (
        proxy(brain.url, "--record", tape, "--hold", "from:client") as running,
        client(running.url, brain.token()) as peer,
    ):
        await peer.send("project-list")
        await until(lambda: held_frames(running))
        await running.stop()
    assert recorded(tape, "frame")[-1]["action"] == "dropped"


async def held_frames(running):
    return (await running.control.status()).held


@pytest.mark.parametrize("code", [4001, 1006])
async def test_a_connection_can_be_closed_or_cut(brain, tape, code):
    async with (
        proxy(brain.url, "--record", tape) as running,
        client(running.url, brain.token()) as peer,
    ):
        with pytest.raises(InspectError, match="not a close code"):
            await running.control.close(1, 999)
        await running.control.close(1, code, "on purpose")
        with pytest.raises(ConnectionClosed):
            await peer.next()
        assert peer.socket.close_code == code
    assert [(close["code"], close["action"]) for close in recorded(tape, "close")] == [
        (code, "injected")
    ]
    assert vance_inspect.check(tape).findings == []


async def test_a_recording_begun_in_mid_connection_has_its_past_and_no_false_finding(tape):
    async with (
        StandInBrain(overrides={"project-list": None}) as brain,
        proxy(brain.url) as running,
        client(running.url, brain.token(), bind=True) as peer,
    ):
        await peer.ask("client-tool-register", {"tools": [{"name": "client_echo"}]})
        await peer.ping()
        steer = await peer.send(
            "process-steer", {"processName": "chat", "content": "Please call client_echo {}"}
        )
        while (invoke := await peer.next()).type != "client-tool-invoke":
            pass
        await running.control.start_recording(tape)
        await running.control.comment("the bind", 3)
        result = {
            "type": "client-tool-result",
            "data": {"correlationId": invoke.text("correlationId")},
        }
        await peer.socket.send(json.dumps({"channel": "session", "payload": result}))
        await peer.reply(steer)
        await running.control.stop_recording()
        await peer.ping()
    types = [decode(frame["text"]).type for frame in recorded(tape, "frame")]
    assert types[:8] == [
        "welcome",
        *["session-create"] * 2,
        *["client-tool-register"] * 2,
        "process-steer",
        "client-tool-invoke",
        "client-tool-result",
    ]
    assert types[-1] == "process-steer"
    assert recorded(tape, "comment")[0]["event"] == 3
    assert vance_inspect.check(tape).findings == []


async def test_tokens_are_lent_for_the_same_brain_only(brain):
    async with proxy(brain.url) as running, client(running.url, bearer := brain.token()):
        assert await running.control.tokens(f"ws{brain.url[4:]}/brain/acme/ws") == {"ada": bearer}
        assert await running.control.tokens("http://127.0.0.1:1") == {}
