import asyncio
import contextlib
import itertools

import httpx
import jwt
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from vance_inspect.demo.brain import RefusalError, StandInBrain
from vance_inspect.protocol.catalog import lookup
from vance_inspect.protocol.envelope import MAX_CHARACTERS, decode, encode
from vance_inspect.protocol.problems import find_problems


class Peer:
    """A client that holds every frame it receives against the catalog."""

    def __init__(self, socket):
        self.socket, self.pushes, self.ids = socket, [], itertools.count(1)

    async def next(self):
        message = decode(await asyncio.wait_for(self.socket.recv(), 20))
        if model := lookup(message.channel, message.type).model_from("brain"):
            assert [p for p in find_problems(model, message.data) if p.path != "blocks"] == []
        return message

    async def until(self, type):
        while (message := await self.next()).type != type:
            pass
        return message

    async def send(self, type, channel="session", id=None, /, **data):
        await self.socket.send(encode(type, data, channel=channel, id=id))

    async def ask(self, type, /, **data):
        id, self.pushes = f"r{next(self.ids)}", []
        await self.send(type, "session", id, **data)
        while (message := await self.next()).reply_to != id:
            self.pushes.append(message)
        return message

    async def refusal(self, type, /, **data):
        return (await self.ask(type, **data)).data.get("errorCode")

    async def bind(self):
        return (await self.ask("session-create", projectId="observatory")).session_id

    async def closed(self):
        with contextlib.suppress(ConnectionClosed):
            while True:
                await self.next()
        return self.socket.close_code


@pytest.fixture
async def brain():
    async with StandInBrain() as brain:
        yield brain


def dial(brain, query="", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    url = f"ws://{brain.address}/brain/acme/ws{query}"
    return connect(url, additional_headers=headers, proxy=None, ping_interval=None)


async def join(brain, user="ada"):
    peer = Peer(await dial(brain, f"?clientVersion=1.0.0&token={brain.token(user)}"))
    assert (await peer.next()).data["userId"] == user
    return peer


async def test_login_gives_tokens_that_verify_and_refresh(brain):
    async with httpx.AsyncClient(base_url=f"{brain.url}/brain/acme", trust_env=False) as http:
        assert (await http.post("/access/ada", json={"password": "wrong"})).status_code == 401
        assert (await http.post("/access/ada", json={})).status_code == 401
        wishes = {"password": "x", "requestRefreshToken": True, "requestCookies": True}
        grant = (await http.post("/access/ada", json=wishes)).json()
        claims = jwt.decode(grant["token"], brain.public_key_pem, ["ES256"])
        assert (claims["sub"], claims["tid"], claims["tt"]) == ("ada", "acme", "access")
        assert set(http.cookies) == {"vance_access", "vance_refresh", "vance_data"}
        assert (await http.post("/access/ada", json={})).status_code == 200
        assert (await http.post("/access/bob", json={})).status_code == 401
        assert (await http.post("/refresh")).status_code == 200
        assert (await http.post("/logout")).status_code == 204
        assert (await http.post("/refresh")).status_code == 401


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        ({"lifetime": -5}, {"X_Vance_Client_Version": "1"}, 401),
        ({"kind": "refresh"}, {"X_Vance_Client_Version": "1"}, 401),
        ({"tenant": "other"}, {"X_Vance_Client_Version": "1"}, 401),
        ({}, {"X_Vancetope_Client_Version": "1"}, 400),
        ({}, {"X_Vance_Client_Version": "1", "X_Vance_Profile": "Foot"}, 400),
    ],
)
async def test_refused_upgrades(brain, token, headers, status):
    with pytest.raises(InvalidStatus) as refusal:
        await dial(brain, Authorization=f"Bearer {brain.token(**token)}", **headers)
    assert refusal.value.response.status_code == status


async def test_bind_rules(brain):
    ada = await join(brain)
    assert await ada.refusal("process-list") == 403
    assert await ada.refusal("session-create", projectId="none-such") == 404
    assert await ada.refusal("session-create", project_id="x") == 400
    assert await ada.refusal("session-create", projectId=7) == 400
    assert await ada.refusal("no-such-type") == 400
    session = await ada.bind()
    assert [push.type for push in ada.pushes] == [
        "session-roster",
        "process-counts",
        "chat-message-appended",
    ]
    assert await ada.refusal("session-resume", sessionId=session) == 403
    assert await ada.refusal("workflow-start", name="x") == 404
    assert (await ada.ask("session-unbind")).session_id is None
    assert (await ada.ask("session-bootstrap")).data["sessionId"] == session
    await ada.send("logout")
    assert await ada.closed() == 1000
    assert await (await join(brain)).refusal("session-resume", sessionId=session) == 404


async def test_takeover(brain):
    old, new = await join(brain), await join(brain)
    session = await old.bind()
    refused = await new.ask("session-resume", sessionId=session)
    assert (refused.data["errorCode"], refused.data["reason"]) == (409, "session_bound_elsewhere")
    assert (await new.ask("session-resume", sessionId=session, takeover=True)).session_id == session
    assert await old.closed() == 1008


async def test_a_shared_session_reaches_everyone(brain):
    ada, bob = await join(brain), await join(brain, "bob")
    session = await ada.bind()
    assert await bob.refusal("session-resume", sessionId=session) == 403
    await ada.ask("session-metadata-patch", sessionId=session, allowMultipleClients=True)
    await bob.ask("session-resume", sessionId=session)
    aside = await bob.ask("process-steer", processName="chat", content="Between us.")
    assert aside.data["status"] == "IDLE"
    assert (await ada.until("chat-message-appended")).data["senderUserId"] == "bob"
    await bob.socket.close()
    assert len((await ada.until("session-roster")).data["participants"]) == 1


async def test_a_turn_with_a_tool_call(brain):
    ada = await join(brain)
    await ada.bind()
    await ada.ask("client-tool-register", tools=[{"name": "echo"}])
    steer = {"processName": "chat", "content": 'Please call echo {"a":1}'}
    await ada.send("process-steer", "session", "s", **steer)
    invoke = (await ada.until("client-tool-invoke")).data
    assert (invoke["name"], invoke["params"]) == ("echo", {"a": 1})
    assert (await ada.ask("ping", clientTimestamp=5)).data["clientTimestamp"] == 5
    await ada.send("client-tool-result", correlationId=invoke["correlationId"], result={"b": 2})
    chunks = ""
    while (message := await ada.next()).type != "chat-message-appended":
        chunks += message.data["chunk"] if message.type == "chat-message-stream-chunk" else ""
    assert chunks == message.data["content"]
    assert '{"b":2}' in chunks
    assert (await ada.next()).data["status"]["tag"] == "ENGINE_TURN_END"
    assert (await ada.next()).data["status"] == "BLOCKED"


async def test_the_life_of_a_process(brain):
    ada = await join(brain)
    await ada.ask("session-bootstrap", projectId="p", processes=[{"name": "helper"}])
    assert await ada.refusal("process-create", name="helper") == 409
    await ada.ask("process-steer", processName="helper", content="Hello")
    history = (await ada.ask("process-messages", name="helper")).data["messages"]
    assert [message["role"] for message in history] == ["USER", "ASSISTANT"]
    paused = await ada.ask("process-pause", processName="helper")
    assert paused.data["pausedProcessNames"] == ["helper"]
    assert (await ada.ask("process-resume", processName="helper")).data["status"] == "IDLE"
    assert (await ada.ask("process-stop", processName="helper")).data["status"] == "CLOSED"
    assert (await ada.ask("process-list")).data["hiddenTerminated"] == 1
    assert len((await ada.ask("session-list")).data["sessions"]) == 1


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (b"{}", 1003),
        ("x" * (MAX_CHARACTERS + 1), 1009),
    ],
    ids=["binary", "too large"],
)
async def test_frames_that_end_the_connection(brain, frame, code):
    ada = await join(brain)
    await ada.socket.send(frame)
    assert await ada.closed() == code


@pytest.mark.parametrize("frame", ["{", '{"id":"r1","type":"ping"}', '{"channel":"notify"}'])
async def test_a_bad_envelope_gets_400_without_reply_to(brain, frame):
    ada = await join(brain)
    await ada.socket.send(frame)
    error = await ada.next()
    assert (error.data["errorCode"], error.reply_to) == (400, None)


async def test_pointers_reach_the_other_subscribers(brain):
    ada, bob = await join(brain), await join(brain, "bob")
    await ada.send("pointer-move", "pointers", path="a.md")
    assert (await ada.next()).data["errorCode"] == 409
    for peer in (ada, bob):
        await peer.send("subscribe", "pointers", path="a.md")
        await peer.send("subscribe", "documents", path="a.md")
        await peer.until("presence")
    await ada.send("pointer-move", "pointers", path="a.md", x=3)
    assert (await bob.until("pointer")).data["x"] == 3
    await ada.socket.close()
    await bob.until("pointer-leave")


async def test_a_client_that_sends_no_pongs_is_evicted():
    async with StandInBrain(ping_interval=0.02) as brain:
        ada = await join(brain)
        ada.socket.protocol.send_frame = lambda frame: None
        assert await ada.closed() == 4500


async def test_overrides(brain):
    def refuse(data):
        raise RefusalError(500, "boom")

    brain.overrides = {"project-list": refuse, "session-list": None}
    ada = await join(brain)
    await ada.send("session-list", "session", "unanswered")
    assert await ada.refusal("project-list") == 500
    assert ada.pushes == []
