import asyncio
import json
import time
from urllib.parse import unquote

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tests.support.conversation import SESSION
from vance_inspect.demo.clients import foot_conversation, web_mistakes
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Http
from vance_inspect.replay.brain.server import RecordedBrain

STEER = {"processName": "chat", "content": "Anything"}


async def dial(brain, token="x", tenant="acme"):
    socket = await connect(f"ws://{brain.address}/brain/{tenant}/ws?token={token}", proxy=None)
    socket.welcome = await receive(socket)
    return socket


async def receive(socket):
    return decode(await asyncio.wait_for(socket.recv(), 20))


async def ask(socket, type, data=None, id="mine"):
    """Everything up to the reply, which comes last."""
    await socket.send(encode(type, data, id=id))
    messages = [await receive(socket)]
    while messages[-1].reply_to != id:
        messages.append(await receive(socket))
    return messages


async def test_the_demo_clients_run_against_their_recordings(healthy, faulty):
    for events, client in ((healthy, foot_conversation), (faulty, web_mistakes)):
        log = []
        async with RecordedBrain(events, speed=0, allow_tools=True, log=log.append) as brain:
            await client(brain.url, pace=0)
        assert [line for line in log if "holds no" in line] == []
        assert any("serving" in line for line in log)


async def test_any_login_is_accepted_and_welcomed_by_name(healthy):
    async with RecordedBrain(healthy) as brain, httpx.AsyncClient(trust_env=False) as http:
        grant = await http.post(f"{brain.url}/brain/dev/access/zoe", json={"password": "?"})
        profile = json.loads(unquote(grant.cookies["vance_data"]))
        socket = await dial(brain, grant.json()["token"], "dev")
        roster, *_, reply = await ask(socket, "session-bootstrap", {"projectId": "mine"})
    assert profile["username"] == "zoe"
    assert profile["accessExpiresAtTimestamp"] > time.time() * 1000
    assert (socket.welcome.data["userId"], socket.welcome.data["tenantId"]) == ("zoe", "dev")
    assert roster.data["participants"][0]["userId"] == "zoe"
    assert reply.data["projectId"] == "mine"


async def test_a_client_may_skip_add_and_reorder_requests(talk):
    line = talk.connect()
    for type, data in [
        ("session-list", {}),
        ("project-list", {"n": 1}),
        ("project-list", {"n": 2}),
    ]:
        line.ask(type)
        line.answer(type, data)
    async with RecordedBrain(talk.events) as brain:
        socket = await dial(brain)
        assert (await ask(socket, "ping", {"clientTimestamp": 7}))[0].data["clientTimestamp"] == 7
        assert (await ask(socket, "project-list"))[0].data == {"n": 1}
        await socket.send(encode("project-list"))
        second = await receive(socket)
        assert (second.data, second.reply_to) == ({"n": 2}, None)
        await socket.send(encode("exec-list-snapshot", {}))
        (error,) = await ask(socket, "project-list")
        assert "holds no further project-list" in error.data["errorMessage"]
        assert (await ask(socket, "session-list"))[0].type == "session-list"


async def test_connections_follow_each_other_with_their_closes(talk):
    talk.upgrade(status=401)
    old, new = talk.bound(), talk.connect()
    new.ask("session-resume", {"sessionId": SESSION, "takeover": True})
    old.close("brain", 1008, "Replaced")
    new.bound_to(SESSION, "session-resume")
    new.close("brain", 1006)
    async with RecordedBrain(talk.events) as brain:
        with pytest.raises(InvalidStatus, match="401"):
            await dial(brain)
        first, second = await dial(brain), await dial(brain)
        await ask(first, "session-create")
        reply = await ask(second, "session-resume", {"sessionId": "sess_mine"})
        assert reply[-1].session_id == "sess_mine"
        await asyncio.gather(first.wait_closed(), second.wait_closed())
        assert (first.close_code, first.close_reason, second.close_code) == (1008, "Replaced", 1006)
        assert (await ask(await dial(brain), "project-list"))[0].type == "error"


async def test_pushes_keep_their_pace(talk):
    line = talk.connect()
    line.steer()
    talk.wait(3)
    line.steered()
    async with RecordedBrain(talk.events, speed=10) as brain:
        socket, began = await dial(brain), time.monotonic()
        await ask(socket, "process-steer", STEER)
        assert time.monotonic() - began >= 0.3


async def test_a_turn_waits_for_the_result_of_its_tool_call(talk):
    line = talk.connect()
    line.steer(), line.invoke(), line.result(), line.steered()
    async with RecordedBrain(talk.events, speed=0, allow_tools=True) as brain:
        socket = await dial(brain)
        await socket.send(encode("process-steer", STEER, id="s"))
        assert (await receive(socket)).type == "client-tool-invoke"
        assert [message.type for message in await ask(socket, "ping", {"seq": 2})] == ["pong"]
        await socket.send(encode("client-tool-result", {"correlationId": "ct-1"}))
        assert (await receive(socket)).reply_to == "s"


async def test_whatever_a_client_might_execute_is_withheld(talk):
    line, log = talk.connect(), []
    line.steer()
    invoke = talk.events[line.invoke(name="client_exec_run") - 1].text
    line.result()
    line.raw("brain", invoke.replace("client-tool", "\\u0063lient-tool"))
    line.raw("brain", invoke + " trailing")
    line.raw("brain", invoke[:-1] + ',"payload":{"type":"notify"}}')
    line.brain("client-file-upload-request", {"transferId": "up"})
    line.brain("transfer-init", {"transferId": "down"})
    line.brain("transfer-chunk", {"transferId": "down", "bytes": "", "last": True})
    line.appended('It is called "client-tool-invoke".')
    line.steered()
    async with RecordedBrain(talk.events, speed=0, log=log.append) as brain:
        *notices, prose, _ = await ask(await dial(brain), "process-steer", STEER)
    assert [notice.type for notice in notices] == ["notify"] * 6
    assert prose.type == "chat-message-appended"
    assert "withheld a call of the tool client_exec_run (event 4); --allow-tools" in log[1]


async def test_the_client_gets_what_it_got_through_the_proxy(talk):
    line = talk.connect()
    line.ask("project-list", action="injected")
    line.answer("project-list", {}, action="withheld")
    line.steer()
    line.brain("notify", {"text": "dropped"}, action="dropped")
    line.brain("notify", {"text": "injected"}, action="injected")
    line.steered()
    async with RecordedBrain(talk.events, speed=0) as brain:
        socket = await dial(brain)
        assert [m.text("text") for m in await ask(socket, "process-steer")] == ["injected", None]
        assert (await ask(socket, "project-list"))[0].type == "error"


async def test_rest_calls_are_answered_from_the_recording(talk):
    talk.connect()
    url, page = "http://old:9990/brain/acme/inbox", [("Content-Type", "text/html")]
    for query, body in [("?a", "1"), ("?b", "2"), ("?a", "3")]:
        talk.add(Http(talk.now, "GET", url + query, 200, 1, [], page, None, body))
    async with (
        RecordedBrain(talk.events) as brain,
        httpx.AsyncClient(base_url=f"{brain.url}/brain/dev", trust_env=False) as http,
    ):
        answers = [await http.get(f"/inbox?{query}") for query in "baaac"]
        missing = await http.put("/inbox")
    assert [answer.json() for answer in answers] == [2, 1, 3, 3, 1]
    assert answers[0].headers["content-type"] == "application/json"
    assert missing.status_code == 404
    assert "holds no PUT /brain/dev/inbox" in missing.json()["message"]


async def test_a_client_that_does_not_read_holds_up_only_its_own_frames(talk):
    slow = talk.connect()
    slow.steer()
    for _ in range(300):
        slow.chunk("x" * 100_000)
    slow.steered()
    other = talk.connect()
    other.ask("project-list"), other.answer("project-list")
    async with RecordedBrain(talk.events, speed=0) as brain:
        url = f"ws://{brain.address}/brain/acme/ws"
        first = await connect(url, proxy=None, compression=None, max_queue=1)
        await first.send(encode("process-steer", STEER, id="s"))
        await receive(first), await receive(first)
        for _ in range(2000):  # Turns enough to send every chunk, if nothing held them back.
            await asyncio.sleep(0)
        assert (await ask(await dial(brain), "project-list"))[0].type == "project-list"
        (answer,) = brain._playback._pending
        assert answer.head.type == "chat-message-stream-chunk"
        assert [await receive(first) for _ in range(300)][-1].reply_to == "s"
