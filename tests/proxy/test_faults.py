"""Each fault through real sockets, with and without compression."""

import asyncio
import json
import time

import httpx
import pytest
import pytest_asyncio
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus

import vance_inspect
from tests.support.command import run
from tests.support.live import client, proxy, recorded, until
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.inspection.review import review
from vance_inspect.proxy.control.client import ControlClient
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.recording.sources import read_events

pytestmark = pytest.mark.asyncio(loop_scope="module")

STEER = {"processName": "chat", "content": "Tell me about the moon"}
SECOND_CHUNK = "type:chat-message-stream-chunk nth:2"
REFUSED = (OSError, InvalidHandshake)


class Lab:
    """One test's use of the module's proxy, with a recording of its own."""

    def __init__(self, brain, running, control, tape, compression):
        self.brain, self.running, self.tape, self.compression = brain, running, tape, compression
        self.control = control

    async def plant(self, *faults):
        await self.control.change_faults([Fault(*fault) for fault in faults])

    def client(self, user="ada", **options):
        token = self.brain.token(user)
        return client(self.running.url, token, compression=self.compression, **options)

    async def get(self, path="/brain/acme/projects", **options):
        async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
            return await http.request(
                "POST" if options else "GET", self.running.url + path, **options
            )

    async def settle(self):
        async def idle():
            return not (await self.control.status()).connections

        await until(idle)
        await self.control.tick()

    async def findings(self):
        await self.settle()
        return [(f.rule, f.blame) for f in vance_inspect.check(self.tape).findings]

    async def struck(self):
        await self.settle()
        marked = (r for r in recorded(self.tape) if "fault" in r and r["kind"] != "fault")
        return [(each["kind"], each["fault"], each.get("action")) for each in marked]

    async def held(self):
        return (await self.control.status()).held


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared(tmp_path_factory):
    socket = tmp_path_factory.mktemp("lab") / "control"
    async with StandInBrain() as brain, proxy(brain.url, "--control", socket) as running:
        yield brain, running, ControlClient(socket)


@pytest_asyncio.fixture(loop_scope="module", params=[None, "deflate"])
async def lab(shared, tape, request):
    lab = Lab(*shared, tape, request.param)
    await lab.control.start_recording(tape)
    yield lab
    await lab.control.change_faults(remove=[None])
    await lab.settle()
    await lab.control.stop_recording()


async def until_closed(peer):
    """The types of the frames that still come."""
    types = []
    with pytest.raises(ConnectionClosed):  # noqa: PT012
        while True:
            types.append((await peer.next()).type)
    return types


async def test_fail_answers_the_nth_request_across_connections(lab):
    await lab.plant(("fail", "type:project-list from:client nth:2", "503"))
    async with lab.client() as first, lab.client("bob", bind=True) as second:
        assert bool(first.socket.protocol.extensions) == bool(lab.compression)
        replies = [await peer.ask("project-list") for peer in (first, second, second)]
    assert [reply.type for reply in replies] == ["project-list", "error", "project-list"]
    assert replies[1].data["errorCode"] == 503
    assert replies[1].session_id == replies[2].session_id is not None
    assert sum('"replyTo":"t2"' in text for _, text in second.log) == 1
    assert await lab.struck() == [
        ("frame", "fail 503", "dropped"),
        ("frame", "fail 503", "injected"),
    ]
    assert await lab.findings() == []


async def test_a_client_that_ignores_a_planted_refusal_is_at_fault(lab):
    await lab.plant(("fail", "type:session-create", "404"))
    async with lab.client(bind=True) as peer:
        assert (await peer.ask("process-steer", STEER)).data["errorCode"] == 403
    assert await lab.findings() == [("session-required", "client"), ("follow-on", None)]


async def test_respond_mocks_a_type_that_the_brain_lacks(lab):
    await lab.plant(("respond", 'type:"weather-get"', '{"n": 12345678901234567890123}'))
    async with lab.client() as peer:
        reply = await peer.ask("weather-get", {"city": "Bonn"})
        assert (reply.type, "12345678901234567890123" in peer.log[-1][1]) == ("weather-get", True)
        await peer.ping()
    assert len(peer.log) == 5
    assert await lab.findings() == []


async def test_edit_sets_fields_in_either_direction(lab):
    await lab.plant(
        ("edit", "type:welcome", "data.server.pingInterval=5"),
        ("edit", "type:welcome", 'data.extra.city="Köln"'),
        ("edit", "type:session-create from:client", 'data.projectId="other"'),
    )
    async with lab.client() as peer:
        welcome = json.loads(peer.log[0][1])["payload"]["data"]
        await peer.ask("process-steer", STEER)
        bound = await peer.ask("session-create", {"projectId": "observatory"})
        await peer.ping()
    assert (welcome["server"]["pingInterval"], welcome["extra"]) == (5, {"city": "Köln"})
    assert bound.data["projectId"] == "other"
    assert await lab.findings() == [("session-required", "client"), ("follow-on", None)]
    assert '"pingInterval":30' in recorded(lab.tape, "frame")[0]["original"]


async def test_an_error_code_that_was_edited_in_is_nobodys_fault(lab):
    await lab.plant(("edit", "type:error", "data.errorCode=401"))
    async with lab.client() as peer:
        refusal = await peer.ask("session-resume", {"sessionId": "sess_0"})
    assert refusal.data["errorCode"] == 401
    assert await lab.findings() == [("altered-traffic", None)]


@pytest.mark.parametrize("sender", ["client", "brain"])
async def test_duplicate_delivers_a_frame_twice(lab, sender):
    await lab.plant(("duplicate", f"type:project-list from:{sender}"))
    async with lab.client() as peer:
        id = await peer.send("project-list")
        await peer.ping()
    assert sum(f'"replyTo":"{id}"' in text for _, text in peer.log) == 2
    assert await lab.struck() == [("frame", "duplicate", None), ("frame", "duplicate", "injected")]
    assert set(await lab.findings()) <= {("altered-traffic", None)}


@pytest.mark.parametrize(("action", "code"), [("close", 4001), ("cut", 1006)])
async def test_a_turn_ends_at_its_second_chunk_and_the_reaction_is_judged(lab, action, code):
    await lab.plant((action, SECOND_CHUNK, "4001" if action == "close" else None))
    async with lab.client(bind=True) as peer:
        await peer.send("process-steer", STEER)
        assert (await until_closed(peer)).count("chat-message-stream-chunk") == 1
        assert peer.socket.close_code == code
    label = "close 4001" if action == "close" else "cut"
    assert await lab.struck() == [("frame", label, "dropped"), ("close", label, "injected")]
    assert await lab.findings() == []
    async with lab.client() as careless:
        await careless.ask("process-steer", STEER)
    assert await lab.findings() == [("session-required", "client"), ("follow-on", None)]


async def test_a_tool_result_that_was_cut_off_may_be_sent_again(lab):
    await lab.plant(("cut", "type:client-tool-result nth:1"))
    async with lab.client(bind=True) as peer:
        tools = await peer.ask("client-tool-register", {"tools": [{"name": "client_echo"}]})
        await peer.send("process-steer", STEER | {"content": "Please call client_echo {}"})
        while (invoke := await peer.next()).type != "client-tool-invoke":
            pass
        result = {"correlationId": invoke.text("correlationId"), "result": {}}
        await peer.send("client-tool-result", result)
        await until_closed(peer)
    async with lab.client() as peer:
        await peer.ask("session-resume", {"sessionId": tools.session_id, "takeover": True})
        await peer.send("client-tool-result", result)
        await peer.ping()
    assert await lab.findings() == [("tool-result-after-cancel", None)]


async def test_an_outage_ends_all_connections_and_refuses_new_ones(lab):
    await lab.plant(("outage", "type:project-list nth:1", "2000"))
    async with lab.client() as peer, lab.client("bob") as bystander:
        began = time.monotonic()
        await peer.send("project-list")
        assert await until_closed(peer) == await until_closed(bystander) == []
    refusals = 0
    while True:
        try:
            async with lab.client() as peer:
                await peer.ask("project-list")
            break
        except REFUSED:
            refusals += 1
            await asyncio.sleep(0.1)
    assert time.monotonic() - began >= 2
    kinds = [kind for kind, _, _ in await lab.struck()]
    assert kinds == ["frame", "close", "close", *["handshake"] * refusals]
    assert refusals
    assert await lab.findings() == []


async def test_a_freeze_passes_nothing_and_loses_nothing(lab):
    await lab.plant(("freeze", SECOND_CHUNK, "700"))
    async with lab.client(bind=True) as peer:
        began = time.monotonic()
        steer = await peer.send("process-steer", STEER)

        async def frozen():
            return (await lab.control.status()).faults[0].hits

        await until(frozen)
        pong = await peer.socket.ping()
        reply = asyncio.create_task(peer.reply(steer))
        await pong
        assert time.monotonic() - began >= 0.7
        await reply
    messages = [json.loads(text)["payload"] for _, text in peer.log]
    chunks = [m["data"]["chunk"] for m in messages if m["type"] == "chat-message-stream-chunk"]
    stored = [m["data"]["content"] for m in messages if m["type"] == "chat-message-appended"]
    assert "".join(chunks) == stored[-1]
    assert await lab.findings() == []


@pytest.mark.parametrize(
    ("fault", "label"),
    [
        (("freeze", "type:project-list", "600000"), "freeze 600000 ms"),
        (("hold", "type:project-list"), "hold"),
    ],
)
async def test_a_frames_wait_is_recorded_when_it_begins(lab, fault, label):
    await lab.plant(fault)
    async with lab.client() as peer:
        await peer.send("project-list")
        [began] = await until(lambda: recorded(lab.tape, "fault"))
        assert "project-list" not in str(recorded(lab.tape, "frame"))
        connection = recorded(lab.tape, "handshake")[-1]["connection"]
        await lab.control.close(connection, 1000, "")
    assert (began["fault"], began["subject"]) == (label, "project-list")
    assert (began["connection"], began["from"]) == (connection, "client")
    assert await lab.findings() == []


async def test_a_dropped_login_is_recorded_while_the_client_still_waits(lab):
    await lab.plant(("drop", "kind:http"))
    login = asyncio.create_task(lab.get("/brain/acme/access/ada", json={}))
    [began] = await until(lambda: recorded(lab.tape, "fault"))
    assert (began["fault"], began["subject"], recorded(lab.tape, "http")) == ("drop", "login", [])
    login.cancel()
    await until(lambda: recorded(lab.tape, "http"))


async def test_a_client_may_give_up_on_a_frozen_connection_and_take_its_session_over(lab):
    await lab.plant(("freeze", "type:project-list from:client nth:1", "1000"))
    async with lab.client(bind=True) as peer:
        session = (await peer.ping()).session_id
        await peer.send("project-list")
        peer.socket.transport.close()
        async with lab.client() as again:
            await again.ask("session-resume", {"sessionId": session, "takeover": True})
            assert (await again.ask("project-list")).type == "project-list"
    await lab.settle()
    assert vance_inspect.check(lab.tape).problems == []


async def test_a_copy_of_an_invoke_leaves_the_result_to_the_original(lab):
    await lab.plant(("duplicate", "type:client-tool-invoke"))
    async with lab.client(bind=True) as peer:
        await peer.ask("client-tool-register", {"tools": [{"name": "client_echo"}]})
        steer = await peer.send("process-steer", STEER | {"content": "Please call client_echo {}"})
        while (invoke := await peer.next()).type != "client-tool-invoke":
            pass
        await peer.send("client-tool-result", {"correlationId": invoke.text("correlationId")})
        await peer.reply(steer)
    assert await lab.findings() == []
    assert not any(entry.unanswered for entry in review(read_events(lab.tape)))


async def test_the_flag_duplicates_a_frame(tape):
    reply = "type:project-list from:brain"
    async with (
        StandInBrain() as brain,
        proxy(brain.url, "--record", tape, "--duplicate", reply) as running,
        client(running.url, brain.token()) as peer,
    ):
        asked = await peer.send("project-list")
        assert [(await peer.next()).reply_to for _ in range(2)] == [asked, asked]
    assert vance_inspect.check(tape).problems == []


async def test_an_eviction_during_a_freeze_is_nobodys_fault(tape):
    async with (
        StandInBrain(bugs={"eviction"}, clock=40) as brain,
        proxy(brain.url, "--record", tape, "--freeze", 3000, "type:project-list") as running,
        client(running.url, brain.token()) as peer,
    ):
        await peer.send("project-list")
        await until_closed(peer)
    assert peer.socket.close_code == 4500
    assert vance_inspect.check(tape).problems == []


async def test_what_thaws_after_its_receiver_has_gone_is_recorded_as_dropped(tape):
    async with (
        StandInBrain() as brain,
        proxy(brain.url, "--record", tape, "--freeze", 3000, "type:pong") as running,
    ):
        async with client(running.url, brain.token()) as peer:
            await peer.send("ping", {"clientTimestamp": 1})
            await until(lambda: recorded(tape, "hold"))
            peer.socket.transport.abort()
        await until(lambda: recorded(tape, "close"))
    (pong,) = (event for event in recorded(tape, "frame") if '"pong"' in event["text"])
    assert pong.get("action") == "dropped"


async def test_a_delayed_failure_keeps_its_place(lab):
    await lab.plant(("delay", "type:project-list", "200"), ("fail", "type:project-list", "500"))
    async with lab.client() as peer:
        began = time.monotonic()
        ids = [await peer.send("project-list"), await peer.send("session-list", {})]
        assert [(await peer.next()).reply_to for _ in ids] == ids
        assert time.monotonic() - began >= 0.2
    assert await lab.findings() == []


async def test_only_the_first_upgrade_fails(lab):
    await lab.plant(("fail", "kind:handshake nth:1", "401"))
    with pytest.raises(InvalidStatus, match="401"):
        async with lab.client():
            pass
    async with lab.client() as peer:
        await peer.ping()
    assert await lab.struck() == [("handshake", "fail 401", None)]
    assert await lab.findings() == []


@pytest.mark.parametrize(("code", "found"), [("503", []), ("401", [("retry-loop", "client")])])
async def test_retrying_is_wrong_only_where_it_cannot_help(lab, code, found):
    await lab.plant(("fail", "kind:handshake", code))
    for _ in range(3):
        with pytest.raises(InvalidStatus):
            async with lab.client():
                pass
    assert await lab.findings() == found


async def test_rest_calls_are_failed_mocked_cut_and_delayed(lab):
    await lab.plant(
        ("fail", "url:*/access/* nth:1", "401"),
        ("fail", "kind:http nth:2", "500"),
        ("respond", "kind:http nth:3", '{"projects": ["€"]}'),
        ("cut", "kind:http nth:4"),
        ("delay", "method:GET nth:4", "200"),
        ("drop", "not type:welcome not type:ping not type:pong"),
    )
    assert (await lab.get("/brain/acme/access/ada", json={"password": "x"})).status_code == 401
    assert (await lab.get()).json()["status"] == 500
    assert (await lab.get()).json() == {"projects": ["€"]}
    with pytest.raises(httpx.TransportError):
        await lab.get()
    assert (await lab.get()).elapsed.total_seconds() >= 0.2
    async with lab.client() as peer:
        await peer.ping()
    labels = [label for _, label, _ in await lab.struck()]
    assert labels == ["fail 401", "fail 500", "respond", "cut", "delay 200 ms"]
    assert await lab.findings() == []


async def test_a_rest_call_is_held_released_or_dropped(lab):
    await lab.plant(("hold", "kind:http"))
    call = asyncio.create_task(lab.get("/brain/acme/access/ada?token=abc", json={"password": "x"}))
    (held,) = await until(lab.held)
    done = await asyncio.to_thread(run, "held", "--format", "json", "--control", lab.control.path)
    assert json.loads(done.stdout)["held"][0]["summary"].endswith("/brain/acme/access/ada")
    await lab.control.release(held.id)
    assert "token" in (await call).json()

    call = asyncio.create_task(lab.get())
    await until(lab.held)
    await lab.control.drop(None)
    assert (await lab.held(), call.done()) == ([], False)
    call.cancel()
    await until(lambda: len(recorded(lab.tape, "http")) == 2)
    assert await lab.struck() == [("http", "hold", None), ("http", "hold, drop", None)]


async def test_an_outage_at_a_rest_call_ends_the_calls_under_way(lab):
    await lab.plant(("hold", "kind:http nth:1"), ("outage", "kind:http nth:2", "1"))
    first = asyncio.create_task(lab.get())
    await until(lab.held)
    async with lab.client() as peer:
        for call in (lab.get(), first):
            with pytest.raises(httpx.TransportError):
                await call
        await until_closed(peer)
    assert await lab.findings() == []


async def test_lines_and_diagrams_show_the_proxys_doings_as_its_own(tape, tmp_path):
    faults = ("--fail", 409, "type:session-list", "--fail", 503, "kind:http")
    faults += ("--delay", 50, "type:project-list", "--cut", "type:project-list")
    async with StandInBrain() as brain, proxy(brain.url, "--record", tape, *faults) as running:
        async with httpx.AsyncClient(trust_env=False) as http:
            await http.get(f"{running.url}/brain/acme/projects")
        async with client(running.url, brain.token()) as peer:
            await peer.ask("session-list", {})
            await peer.send("project-list")
            await until_closed(peer)
        async with client(running.url, brain.token()):
            await until(lambda: "c1 cut at #" in running.stdout)
    assert "[fault: delay 50 ms] project-list from the client waits" in running.stdout
    for lines in (running.stdout, run("show", tape).stdout):
        assert "← proxy  [fault: fail 409] error" in lines
        assert "← proxy  [fault: cut] close 1006 cut by the proxy" in lines
    assert run("export", tape, "-o", tmp_path / "report.md").returncode == 0
    diagram = (tmp_path / "report.md").read_text()
    for arrow in ("participant P as Proxy", "R->>P: 1.", "C1-xP: 4.", "P-->>C1: 5.", "P-xC1: 7."):
        assert arrow in diagram
