"""`vance_inspect.connect`. It blocks, so it runs beside the loop that serves the Brain."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.asyncio.server import serve

import vance_inspect
from tests.support.live import recorded, until
from tests.support.scripted_brain import TOKEN, ScriptedBrain
from vance_inspect import InspectError
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.protocol.envelope import encode


async def using(server, work, **options):
    def talk():
        with vance_inspect.connect(server.url, **options) as brain:
            work(brain)
        return brain

    if "user" not in options:
        options.setdefault("token", server.token() if isinstance(server, StandInBrain) else TOKEN)
    return await asyncio.to_thread(talk)


def steer(brain, content):
    return brain.request("process-steer", {"processName": "chat", "content": content})


async def test_a_request_and_its_reply(brain, tape):
    brain.overrides["project-list"] = lambda _: {"projects": []}

    def work(brain):
        assert brain.request("project-list").data == {"projects": []}
        assert brain.receive().type == "welcome"
        assert brain.problems == []
        refusal = steer(brain, "Hello")
        assert (refusal.type, refusal.data["errorCode"]) == ("error", 403)

    closed = await using(brain, work, record=tape, user="ada", password="any", tenant="acme")
    assert [finding.rule for finding in closed.problems] == ["session-required"]
    assert closed.findings == vance_inspect.check(tape).findings
    with pytest.raises(InspectError, match="closed"):
        closed.request("project-list")
    closed.close()


async def test_a_steers_reply_brings_its_turn_and_tools_are_the_callers(brain, tape):
    secret, given = brain.token(), {}

    def echo(params):
        return {"said": params["text"]}

    def work(brain):
        assert brain.session.startswith("sess_")
        for call, said in [
            ('echo {"text": "Grüße"}', "Grüße"),
            ("echo {}", "'text'"),
            ("odd {}", "not JSON serializable"),
        ]:
            pushes = steer(brain, f"Please call {call}").pushes
            [answer] = [push for push in pushes if push.type == "chat-message-appended"]
            assert said in answer.data["content"]
        steer(brain, f'Please call secret {{"text": "{secret}"}}')

    tools = {"echo": echo, "odd": lambda _: {"value": object()}}
    tools["secret"] = lambda params: given.update(params) or {}
    closed = await using(brain, work, project="observatory", tools=tools, record=tape)
    assert (closed.findings, given) == ([], {"text": secret})
    assert secret.rpartition(".")[2] not in tape.read_text()


async def test_send_does_not_wait_and_receive_takes_what_came(brain):
    def work(brain):
        brain.send("process-steer", {"processName": "chat", "content": "Hello"})
        brain.send("subscribe", {"path": "a.md"}, channel="documents")
        assert brain.receive("presence").channel == "documents"
        assert brain.receive("process-steer").data["processName"] == "chat"
        with pytest.raises(InspectError, match=r"no presence came within 0\.01 s"):
            brain.receive("presence", timeout=0.01)
        with pytest.raises(InspectError, match="use send"):
            brain.request("exec-list-snapshot", {"executions": []})
        brain.send("logout")
        with pytest.raises(InspectError, match="ended the connection with 1000"):
            brain.receive("presence")

    assert (await using(brain, work, project="observatory")).problems == []


async def test_the_connection_is_kept_alive_while_the_caller_and_its_tool_are_busy(tape):
    enough = threading.Event()

    async def count_pongs():
        await until(lambda: tape.exists() and len(recorded(tape, "control")) >= 4)
        enough.set()

    async with StandInBrain(ping_interval=1) as server:
        tools = {"slow": lambda _: {"done": enough.wait(30)}}
        options = {"project": "observatory", "tools": tools, "record": tape}
        talking = using(server, lambda brain: steer(brain, "Please call slow {}"), **options)
        closed, _ = await asyncio.gather(talking, count_pongs())
    assert closed.problems == []


async def test_file_transfers_are_declined(tmp_path):
    path = str(tmp_path / "notes.txt")
    download = {"transferId": "t1", "source": "a", "target": path, "totalSize": 1, "hash": "0"}
    upload = {"transferId": "t2", "localPath": path, "dirName": "d", "remotePath": "a"}
    pushes = encode("transfer-init", download), encode("client-file-upload-request", upload)

    def work(brain):
        brain.receive("client-file-upload-request")
        brain.request("project-list")

    async with ScriptedBrain(*pushes) as server:
        await using(server, work)
    assert [(m.type, m.data["transferId"], m.data["ok"]) for m in server.received[:2]] == [
        ("transfer-init-response", "t1", False),
        ("transfer-finish", "t2", False),
    ]
    assert list(tmp_path.iterdir()) == []


async def test_a_catalog_applies_to_this_connection_alone(tmp_path):
    row = {"type": "task-split", "direction": "client-to-brain", "reply": "task-split"}
    row["payload"] = {"type": "object", "properties": {"n": {"type": "integer"}}}
    (file := tmp_path / "own.json").write_text(json.dumps({"types": [row]}))
    async with ScriptedBrain() as server:
        for catalog, faulty in ((file, True), (None, False)):
            closed = await using(
                server, lambda brain: brain.request("task-split", {"n": "two"}), catalog=catalog
            )
            assert any(f.path == "payload.data.n" for f in closed.findings) == faulty


async def test_what_cannot_be_done_raises_and_leaves_no_thread(brain, monkeypatch):
    monkeypatch.delenv("VANCE_TOKEN", raising=False)
    brain.overrides["project-list"] = None
    for options, said in [
        ({}, "project-list got no reply"),
        ({"token": None}, "no credentials"),
        ({"token": brain.token(kind="refresh")}, "refresh token"),
        ({"user": "ada", "password": "wrong", "tenant": "acme"}, "refused the login"),
        ({"project": "none-such"}, "404"),
        ({"headers": {"X-Key": "a\r\nb"}}, "line break"),
    ]:
        with pytest.raises(InspectError, match=said):
            await using(brain, lambda b: b.request("project-list", timeout=0.01), **options)
    async with ScriptedBrain(welcome=False) as silent:
        with pytest.raises(InspectError, match="sent no welcome"):
            await using(silent, None, timeout=2)
    with pytest.raises(InspectError, match="cannot reach"):
        await using(silent, None)
    assert not [thread for thread in threading.enumerate() if "run_forever" in thread.name]


async def test_closing_holds_up_no_other_thread(brain):
    def work(brain):
        def read():
            while brain.session:
                assert brain.problems == []
            return brain.problems

        with ThreadPoolExecutor(6) as threads:
            jobs = [threads.submit(job) for job in (*[read] * 3, *[brain.close] * 3)]
            assert [job.result(30) for job in jobs] == [[]] * 3 + [None] * 3

    for _ in range(10):
        await using(brain, work, project="observatory")


async def test_the_timeout_covers_sending_to_a_brain_that_has_stopped_reading():
    async def deaf(socket):
        socket.transport.pause_reading()
        await socket.send(encode("welcome", {}))
        await over.wait()
        socket.transport.abort()

    def work(brain):
        with pytest.raises(InspectError, match="no reply came in time"):
            brain.request("project-list", {"filler": "word " * (6 << 20)}, timeout=0.2)

    over = asyncio.Event()
    async with serve(deaf, "127.0.0.1", 0, compression=None) as server:
        server.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await asyncio.wait_for(using(server, work), 50)
        over.set()
