"""The stand-in's timing faults, and the clients that provoke them."""

import asyncio

import pytest

import vance_inspect
from tests.support.command import COMMAND, run
from tests.support.live import background, client, proxy
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.demo.clients import play
from vance_inspect.errors import InspectError
from vance_inspect.protocol.envelope import encode
from vance_inspect.webserver import Response, WebServer

SLOW = {"processName": "chat", "content": "Think for 600 s"}


def problems(path):
    return [(finding.rule, finding.blame) for finding in vance_inspect.check(path).problems]


async def until(peer, type):
    while (message := await peer.next()).type != type:
        pass
    return message


@pytest.mark.parametrize(
    ("bug", "clock", "finding"),
    [
        ("late-pause", 10, ("brain-stopped-reading", "brain")),
        ("eviction", 20, ("client-blocked-by-tool", "client")),
        ("dead-turn", 30, ("turn-stalled", "brain")),
    ],
)
async def test_a_bug_raises_its_rule_only_while_it_is_switched_on(bug, clock, finding, tmp_path):
    others = [
        word for name in {"late-pause", "eviction", "dead-turn"} - {bug} for word in ("--bug", name)
    ]
    on, off = tmp_path / "on.jsonl", tmp_path / "off.jsonl"
    demo = ("demo", "--headless", "--clock", clock, "--record")
    runs = await asyncio.gather(
        asyncio.to_thread(run, *demo, on, "--bug", bug),
        asyncio.to_thread(run, *demo, off, "--clients", bug, *others),
    )
    assert [done.returncode for done in runs] == [0, 0]
    assert (problems(on), problems(off)) == ([finding], [])


async def test_the_switches_reach_a_stand_in_of_its_own(tmp_path):
    options = ("--brain-only", "--bug", "Dead-Turn", "--clock", "50")
    tape = tmp_path / "tape.jsonl"
    async with (
        background(COMMAND, "demo", *options) as brain,
        proxy(brain.url, "--record", tape, "--deadline", "turn=2.4") as running,
    ):
        clients = ("--clients-only", "--clients", "dead-turn", "--to", running.url)
        assert (await asyncio.to_thread(run, "demo", *clients)).returncode == 0
    assert problems(tape) == [("turn-stalled", "brain")]


async def test_a_pause_before_the_model_call_is_harmless():
    async with (
        StandInBrain(bugs=["late-pause"], turn=600) as brain,
        client(brain.url, brain.token(), bind=True) as peer,
    ):
        await peer.send("process-steer", {"processName": "chat", "content": "Hello"})
        assert (await peer.ask("process-pause")).data == {"pausedProcessNames": ["chat"]}
        assert not any("chunk" in text for _, text in peer.log)


@pytest.mark.parametrize(
    "type", ["process-pause", "process-stop", "process-resume", "process-compact", "logout"]
)
async def test_each_frame_that_waits_for_the_turn_blocks_the_reader(type):
    async with (
        StandInBrain(bugs=["late-pause"], clock=100) as brain,
        client(brain.url, brain.token(), bind=True) as peer,
    ):
        await peer.send("process-steer", SLOW)
        await until(peer, "chat-message-thinking-chunk")
        await peer.send(type, {"processName": "chat"})
        await peer.send("project-list")
        frames = []
        with pytest.raises(Exception, match="received 4500"):  # noqa: PT012
            while True:
                frames.append((await peer.next()).type)
        assert "project-list" not in frames


async def test_a_mended_brain_reads_on_behind_a_pause():
    async with (
        StandInBrain(clock=100) as brain,
        client(brain.url, brain.token(), bind=True) as peer,
    ):
        await peer.send("process-steer", SLOW)
        await until(peer, "chat-message-thinking-chunk")
        await peer.send("process-pause")
        assert (await peer.ping()).type == "pong"


@pytest.mark.parametrize(("bugs", "detail"), [(["late-pause"], "the call timed out"), ([], None)])
async def test_a_result_behind_a_pause_lies_unread(bugs, detail):
    async with (
        StandInBrain(bugs=bugs, tool_timeout=0.2 if bugs else 30) as brain,
        client(brain.url, brain.token(), bind=True) as peer,
    ):
        await peer.ask("client-tool-register", {"tools": [{"name": "echo"}]})
        await peer.send("process-steer", {"processName": "chat", "content": "Please call echo"})
        call = (await until(peer, "client-tool-invoke")).data["correlationId"]
        await peer.send("process-pause")
        await peer.socket.send(encode("client-tool-result", {"correlationId": call, "result": {}}))
        while (status := (await peer.next()).data.get("status", {})).get("tag") != "TOOL_END":
            pass
        assert status.get("detail") == detail


async def test_a_client_whose_login_is_refused_gives_up():
    logins = []

    async def refuse(request):
        logins.append(request.path)
        return Response(401)

    async with WebServer(refuse) as server:
        with pytest.raises(InspectError, match="401"):
            await play(server.url, "healthy")
    assert logins == ["/brain/acme/access/ada"] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bug", "typo"], "late-pause"),
        (["--turn", "nan"], "not a finite number"),
        (["--turn", "-1"], "--turn"),
        (["--clock", "0"], "--clock"),
        (["--clients-only"], "needs --to"),
        (["--clients-only", "--brain-only"], "exclude each other"),
        (["--clients-only", "--bug", "eviction"], "options of the stand-in"),
        (["--to", "http://127.0.0.1:9"], "where --clients-only connects"),
    ],
)
def test_options_that_cannot_work_are_refused(arguments, message, monkeypatch):
    monkeypatch.delenv("VANCE_BRAIN_HTTPBASE", raising=False)
    done = run("demo", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True)
