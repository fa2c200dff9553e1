"""`serve --loop`, asked what a page asks when it is used and reloaded."""

import asyncio
import json
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from tests.replay.test_server import STEER, ask, dial, receive
from tests.support.command import COMMAND
from tests.support.conversation import ROOT, SESSION, Conversation, captures, token
from vance_inspect.inspection.review import inspect
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Frame, Handshake, Http
from vance_inspect.recording.sources import read_events
from vance_inspect.replay.brain.server import RecordedBrain
from vance_inspect.replay.traffic import role_of

OTHER = "sess_" + "c3" * 16
MESSAGE = "6b2f4a1eb208193b3919ef27"


def chat(line, question="Why?", answer="Because.", id=MESSAGE):
    line.steer(question)
    line.appended(question, role="USER", chatMessageId=id[::-1])
    line.chunk(answer)
    line.appended(answer, chatMessageId=id)
    line.steered()


def looping(events, **options):
    return RecordedBrain(events, **{"speed": 0, "loop": True} | options)


def said(messages):
    return [
        m.text("content") for m in messages if m.text("role") == "ASSISTANT" and "content" in m.data
    ]


async def test_answers_come_round_again_with_fresh_message_ids(talk):
    line = talk.bound()
    chat(line, "One?", "One.")
    chat(line, "Two?", "Two.", MESSAGE[:-1] + "8")
    async with looping(talk.events) as brain:
        socket = await dial(brain)
        await ask(socket, "session-create", {"projectId": "demo"})
        turns = [await ask(socket, "process-steer", STEER, f"s{n}") for n in range(5)]
        again = await ask(socket, "process-steer", STEER | {"content": "One?"})
    assert [said(turn) for turn in turns] == [["One."], ["Two."], ["One."], ["Two."], ["One."]]
    assert said(again) == ["One."]
    assert {turn[0].text("content") for turn in turns} == {STEER["content"]}
    ids = [m.text("chatMessageId") for turn in turns for m in turn if m.text("chatMessageId")]
    assert (ids[1], len(set(ids)), {len(id) for id in ids}) == (MESSAGE, 10, {24})


async def test_a_connection_goes_on_with_the_recorded_one_that_fits(talk):
    talk.upgrade(status=401)
    talk.connect(profile="web").close()
    for session, answer in ((SESSION, "First."), (OTHER, "Second.")):
        line = talk.connect(profile="web")
        line.resume(session)
        chat(line, answer=answer)
        line.close("brain", 4500)
    async with looping(talk.events) as brain:
        sockets = [await dial(brain) for _ in range(4)]
        for socket, session in zip(sockets, (OTHER, SESSION, OTHER, OTHER), strict=True):
            await ask(socket, "session-resume", {"sessionId": session})
        for _ in range(2):
            turns = await asyncio.gather(*(ask(s, "process-steer", STEER) for s in sockets))
            assert [said(turn)[0] for turn in turns] == ["Second.", "First.", "Second.", "Second."]


@pytest.mark.parametrize("session", [SESSION, OTHER])
async def test_a_reloaded_page_resumes_although_only_a_create_was_recorded(talk, session):
    chat(talk.bound())
    async with looping(talk.events) as brain:
        socket = await dial(brain)
        (reply,) = await ask(socket, "session-resume", {"sessionId": session})
        turn = await ask(socket, "process-steer", STEER)
        (left,) = await ask(socket, "session-unbind")
        (booted,) = await ask(socket, "session-bootstrap", {"projectId": "mine"})
    assert (reply.type, reply.data) == (
        "session-resume",
        {"sessionId": session, "projectId": "demo"},
    )
    assert {message.session_id for message in turn} == {session}
    assert (left.type, left.session_id) == ("session-unbind", None)
    assert (booted.data["projectId"], booted.data["processesCreated"]) == ("mine", [])


async def test_a_request_is_answered_from_another_connection_in_the_clients_session(talk):
    talk.connect().resume(OTHER)
    chat(talk.bound())
    refused = talk.connect()
    refused.ask("session-resume", {"sessionId": "sess_gone"}), refused.refuse(404)
    async with looping(talk.events) as brain:
        socket = await dial(brain)
        (gone,) = await ask(socket, "session-resume", {"sessionId": "sess_gone"})
        await ask(socket, "session-resume", {"sessionId": OTHER})
        turn = await ask(socket, "process-steer", STEER)
        (unknown,) = await ask(socket, "project-list")
    assert (gone.data["errorCode"], unknown.data["errorCode"]) == (404, 501)
    assert (said(turn), {message.session_id for message in turn}) == (["Because."], {OTHER})


async def test_a_tool_call_is_made_anew_and_waited_for(talk):
    line = talk.bound()
    line.steer(), line.invoke(), line.result(), line.steered()
    calls = set()
    async with looping(talk.events, allow_tools=True) as brain:
        socket = await dial(brain)
        await ask(socket, "session-create")
        for _ in range(3):
            await socket.send(encode("process-steer", STEER, id="s"))
            calls.add(call := (await receive(socket)).text("correlationId"))
            assert len(await ask(socket, "ping", {"clientTimestamp": 1})) == 1
            await socket.send(encode("client-tool-result", {"correlationId": call}))
            assert (await receive(socket)).reply_to == "s"
    assert len(calls) == 3


async def test_a_page_gets_its_lists_whole_and_no_message_that_its_history_has(talk):
    chat(talk.bound())
    history = json.dumps([{"messageId": MESSAGE, "sessionId": SESSION}])
    sessions = json.dumps([{"sessionId": SESSION, "title": "x" * 1000}] * 3500)
    for route, body in ((f"sessions/{SESSION}/messages", history), ("sessions", sessions)):
        talk.add(Http(talk.now, "GET", f"http://h/brain/acme/{route}", 200, response_body=body))
    async with (
        looping(talk.events) as brain,
        httpx.AsyncClient(base_url=f"{brain.url}/brain/acme", trust_env=False) as http,
    ):
        socket = await dial(brain)
        await ask(socket, "session-resume", {"sessionId": OTHER})
        (old,) = (await http.get(f"/sessions/{OTHER}/messages")).json()
        turn = await ask(socket, "process-steer", STEER)
        assert [(await http.get("/sessions")).text for _ in range(2)] == [sessions] * 2
        for session in (SESSION, "sess_" + "d4" * 16):  # Another tab's, and one never opened.
            (message,) = (await http.get(f"/sessions/{session}/messages")).json()
            assert message["sessionId"] == session
    assert old == {"messageId": MESSAGE, "sessionId": OTHER}
    assert MESSAGE not in [message.text("chatMessageId") for message in turn]


@pytest.mark.parametrize(
    "path",
    [
        ROOT / "recordings/healthy.jsonl",
        *captures("healthy/web-chat.jsonl"),
        *captures("healthy/foot-long.jsonl"),
        *captures("*.har"),
    ],
    ids=lambda path: path.name,
)
async def test_what_recorded_clients_sent_is_answered_in_any_order_and_twice(path):
    events, heard = list(read_events(path)), Conversation()
    openings = [e for e in events if isinstance(e, Handshake) and e.status == 101]
    async with looping(events) as brain:
        for opening in [*reversed(openings), *openings]:
            socket = await dial(brain, token())
            line = heard.upgrade()
            line.raw("brain", encode("welcome", socket.welcome.data))
            for frame in (e for e in events if e.connection == opening.connection):
                if isinstance(frame, Frame) and frame.sender == "client":
                    await _put(socket, line, decode(frame.text))
            line.close()
            await socket.close()
    assert [(f.rule, f.message) for f in inspect(heard.events)[1] if f.at_least("warning")] == []
    assert [e.text for e in heard.events if "vance-inspect serve: " in getattr(e, "text", "")] == []


async def _put(socket, line, message):
    if role_of(message) == "request":
        id = f"r{line.talk.count}"
        line.client(message.type, message.payload.get("data"), id=id)
        for answer in await ask(socket, message.type, message.payload.get("data"), id):
            line.raw("brain", answer.root)


async def test_the_command_serves_one_reload_after_another(talk, tmp_path):
    chat(talk.bound())
    command = [COMMAND, "serve", talk.save(tmp_path / "visit.jsonl"), "--loop", "--listen", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            brain = SimpleNamespace(address=process.stderr.readline().split()[-1])
            for _ in range(3):
                socket = await dial(brain)
                await ask(socket, "session-resume", {"sessionId": SESSION})
                assert said(await ask(socket, "process-steer", STEER)) == ["Because."]
                await socket.close()
        finally:
            process.terminate()
    assert process.returncode == 0
