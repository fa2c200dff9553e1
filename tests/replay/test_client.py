import asyncio
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.conversation import PROCESS, SESSION, captures, token
from vance_inspect.client.gateway import Gateway
from vance_inspect.client.login import Login, Logins
from vance_inspect.client.target import Target
from vance_inspect.demo.brain import RefusalError, StandInBrain
from vance_inspect.errors import InspectError
from vance_inspect.inspection.review import inspect
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Close, Frame, Gap, Http
from vance_inspect.recording.sources import read_events
from vance_inspect.replay.brain.server import RecordedBrain
from vance_inspect.replay.compare.comparer import compare
from vance_inspect.replay.options import Options
from vance_inspect.replay.run import replay
from vance_inspect.webserver import Response, WebServer

ADA = {None: Login("ada", "secret-password")}


class Played:
    async def against(self, brain, events, credentials=ADA, clock=None, **options):
        self.events = []
        self.comparison = await replay(
            events,
            Logins(Target(brain.url), credentials),
            Options(**{"timeout": 20} | options),
            on_entry=lambda entry: self.events.append(entry.event),
            clock=clock,
        )
        self.differences = [(d.kind, d.message) for d in self.comparison.differences]
        self.notes = [note.message for note in self.comparison.notes]
        return self

    def frames(self, sender, type=None):
        frames = [e for e in self.events if isinstance(e, Frame) and e.sender == sender]
        messages = [decode(frame.text or "") for frame in frames]
        return [message for message in messages if type in (None, message.type)]


def play(*arguments, **options):
    return Played().against(*arguments, **options)


def problems(events):
    return [f.rule for f in inspect(events)[1] if f.at_least("warning")]


def types(events, sender):
    return [decode(e.text).type for e in events if isinstance(e, Frame) and e.sender == sender]


def test_the_demo_clients_raise_what_they_are_meant_to(healthy, faulty):
    assert problems(healthy) == []
    assert len(problems(faulty)) == len(set(problems(faulty))) == 6


async def test_the_demo_replays_against_a_slow_stand_in_with_new_ids(healthy):
    async with StandInBrain(reply_delay=0.05, chunk_delay=0.01) as brain:
        played = await play(brain, healthy, exact=True)
    assert played.differences == []
    assert problems(played.events) == []
    assert types(played.events, "client") == [t for t in types(healthy, "client") if t != "ping"]
    assert "secret-password" not in repr(played.events)
    assert dict(played.events[0].request_headers)["Authorization"].endswith(".REDACTED")
    assert dict(played.events[0].request_headers)["x-vance-client-name"] == "ada"


async def test_mistakes_are_made_again(faulty, brain):
    played = await play(brain, faulty)
    assert played.differences == []
    assert [finding.rule for finding in played.comparison.findings] == problems(faulty)


async def test_one_other_answer_is_one_difference(healthy, brain):
    def refuse(data):
        raise RefusalError(500, "boom")

    brain.overrides["session-who"] = refuse
    events = [*healthy[:-1], *who(healthy), healthy[-1]]
    assert (await play(brain, events)).differences == [
        ("reply", 'session-who was answered with success, now with error 500 "boom"')
    ]


async def test_what_follows_from_a_refused_bind_is_not_reported_again(healthy, brain):
    played = await play(brain, healthy, names={"observatory": "none-such"})
    ((kind, message),) = played.differences
    assert kind == "reply"
    assert message.startswith("session-bootstrap was answered with success, now with error 404")


def who(events):
    at, session = events[-2].at, decode(events[-2].text).session_id
    roster = {"sessionId": session, "participants": []}
    yield Frame(at, 1, "client", encode("session-who", id="w"))
    yield Frame(at, 1, "brain", encode("session-who", roster, session_id=session, reply_to="w"))


async def test_a_reply_that_never_comes_is_named_and_the_rest_is_played(healthy, brain, clock):
    brain.overrides["client-agent-upload"] = None
    at, session = healthy[5].at, decode(healthy[6].text).session_id
    events = [
        *healthy[:7],
        Frame(at, 1, "client", encode("client-agent-upload", {"content": ""}, id="u")),
        Frame(at, 1, "brain", encode("client-agent-upload", session_id=session, reply_to="u")),
        *healthy[7:],
    ]
    played = await play(brain, events, clock=clock)
    assert played.differences == [
        ("reply", "client-agent-upload was answered with success, now with nothing")
    ]
    assert "waiting for the reply to client-agent-upload" in played.notes[0]


async def test_a_silent_brain_is_given_up(talk, brain, clock):
    line = talk.connect()
    for _ in range(50):
        line.ask("project-list", {})
        line.answer("project-list", {"projects": []})
    brain.overrides["project-list"] = None
    played = await play(brain, talk.events, clock=clock)
    assert len(played.frames("client", "project-list")) == 3
    assert ("request", "the client's project-list is missing, as are the 46 after it") in (
        played.differences
    )


async def test_a_takeover_reproduces_with_the_live_session_id(talk, brain):
    old, new = talk.bound(), talk.connect()
    new.ask("session-resume", {"sessionId": SESSION, "takeover": True})
    old.close("brain", 1008, "Replaced by newer connection of the same user")
    new.bound_to(SESSION, "session-resume")
    new.ask("session-who", session_id=SESSION)
    played = await play(brain, talk.events)
    session = played.frames("brain", "session-create")[0].session_id
    assert played.frames("client", "session-who")[0].session_id == session != SESSION
    close = next(e for e in played.events if isinstance(e, Close))
    assert (close.connection, close.sender, close.code) == (1, "brain", 1008)


async def test_a_har_lets_go_of_its_session_without_a_close(talk, brain):
    talk.bound(partial=True)
    talk.connect(partial=True).resume()
    assert (await play(brain, talk.events)).frames("brain", "error") == []


async def test_each_user_has_their_own_login(talk, brain):
    talk.connect(user="ada"), talk.connect(user="bob")
    with pytest.raises(InspectError, match="--token bob=TOKEN"):
        await play(brain, talk.events, {"ada": brain.token("eve")})
    both = {"ada": brain.token("eve", tenant="dev"), "bob": Login("max", "x")}
    welcomes = (await play(brain, talk.events, both)).frames("brain", "welcome")
    assert [(w.data["userId"], w.data["tenantId"]) for w in welcomes] == [
        ("eve", "dev"),
        ("max", "acme"),
    ]


async def test_one_login_for_two_users_of_a_session_is_pointed_out(talk):
    ada, bob = talk.bound(user="ada"), talk.connect(user="bob")
    bob.resume()
    ada.steer()
    talk.wait(3.1)  # Longer than a takeover may take.
    ada.steered(), ada.close(), bob.close()
    async with RecordedBrain(talk.events) as brain:
        played = await play(brain, talk.events)
    assert "one login plays ada and bob" in played.notes[0]
    assert played.differences == []


async def test_a_session_that_the_target_lacks_is_replaced(talk, brain):
    line = talk.upgrade()
    line.welcome(displayName="ada")
    line.ask("session-resume", {"sessionId": SESSION})
    line.session = SESSION
    line.brain("session-roster", {"sessionId": SESSION, "participants": []})
    counts = dict.fromkeys(["running", "waiting", "blocked", "total"], 0)
    line.brain("process-counts", {"sessionId": SESSION, **counts})
    data = {"sessionId": SESSION, "projectId": "demo", "chatProcessName": "chat"}
    line.answer("session-resume", data)
    played = await play(brain, talk.events, names={"demo": "sandbox"})
    assert played.differences == []
    assert f"{SESSION} is not one of this run's (see --in-place); created sess_" in played.notes[0]
    assert played.frames("brain", "session-resume")[0].data["projectId"] == "sandbox"
    assert problems(played.events) == []
    assert compare(talk.events, played.events).same
    async with StandInBrain() as restarted:
        assert (await play(restarted, played.events)).differences == []


async def test_an_excerpt_without_its_bind_gets_a_session(healthy, brain):
    first_steer = next(n for n, e in enumerate(healthy) if "process-steer" in repr(e))
    next_steer = next(n for n, e in enumerate(healthy) if "Please call" in repr(e))
    stray = next_steer - 4  # The end of a turn whose steer is cut out.
    tail = [Gap(1), *healthy[stray : next_steer - 1]]
    played = await play(brain, healthy[first_steer:next_steer] + tail, {None: brain.token()})
    assert played.differences == []
    assert played.frames("brain", "process-steer")[0].data["status"] == "BLOCKED"
    assert "the recording lacks the bind" in played.notes[0]


@pytest.mark.parametrize("length", [1, 3])
async def test_an_excerpt_that_ends_before_the_reply_gets_a_session(talk, brain, length):
    line = talk.bound()
    steer = line.steer()  # Without an outer sessionId, as foot sends it after a bootstrap.
    line.progress("ENGINE_TURN_START"), line.chunk()
    played = await play(brain, talk.events[steer - 1 :][:length], {None: brain.token()})
    assert [m.type for m in played.frames("client")][-2:] == ["session-create", "process-steer"]
    assert played.frames("brain", "error") == []
    assert "the recording lacks the bind" in played.notes[0]


async def test_an_excerpt_gets_the_tools_that_it_calls(healthy, brain):
    steer = next(n for n, event in enumerate(healthy) if "Please call" in repr(event))
    played = await play(brain, healthy[steer:], {None: brain.token()})
    assert played.differences == []
    assert len(played.frames("client", "client-tool-result")) == 1


async def test_chosen_requests_bring_the_bind_that_they_need(healthy, brain):
    answer = next(n for n, e in enumerate(healthy, 1) if "Orion" in repr(e))
    played = await play(brain, healthy, chosen=[answer])
    assert played.differences == []
    sent = [message.type for message in played.frames("client")]
    assert sent == ["session-bootstrap", "client-tool-register", "process-steer"]


async def test_tool_calls_get_the_result_recorded_for_that_tool(talk, brain):
    line = talk.bound()
    line.ask("client-tool-register", {"tools": [{"name": "a"}, {"name": "b"}, {"name": "c"}]})
    line.answer("client-tool-register")
    # The recorded model called other tools than the steers ask for.
    for asked, called in ["ba", "ab", "ac", "ca"]:
        line.steer(f"Please call {asked}")
        line.invoke(f"old-{asked}{called}", called)
        if called != "c":
            line.result(f"old-{asked}{called}", {"from": called})
        line.steered()
    played = await play(brain, talk.events)
    results = [message.data for message in played.frames("client", "client-tool-result")]
    assert [result["correlationId"] for result in results] == ["ct-1", "ct-2", "ct-3", "ct-4"]
    assert [result.get("result") for result in results[:3]] == [{"from": x} for x in "baa"]
    assert "no result" in results[3]["error"]


async def test_ids_from_lists_are_learned_by_name(talk, brain):
    line = talk.bound()
    line.ask("process-list")
    line.answer("process-list", {"processes": [{"id": PROCESS, "name": "chat"}]})
    line.ask("process-messages", {"processId": PROCESS})
    line.answer("process-messages", {})
    assert (await play(brain, talk.events)).frames("brain", "error") == []


async def test_malformed_frames_go_out_as_they_were(talk, brain):
    line = talk.bound()
    broken = f'{{ "channel" : "session",\n"sessionId":"{SESSION}", oops'
    line.raw("client", broken)
    line.brain("error", {"errorCode": 400})
    line.client("ping")
    line.brain("error", {"errorCode": 400})
    line.raw("client", None, base64="/w==", opcode=1)
    line.close("brain", 1007)
    played = await play(brain, talk.events)
    session = played.frames("brain", "session-create")[0].session_id
    sent = [e for e in played.events if isinstance(e, Frame) and e.sender == "client"]
    assert sent[1].text == broken.replace(SESSION, session)
    assert [error.data["errorCode"] for error in played.frames("brain", "error")] == [400, 400]
    assert [e.code for e in played.events if isinstance(e, Close)] == [1007]


async def test_the_brain_gets_what_it_got_through_the_proxy(talk, brain):
    line = talk.connect()
    line.ask("session-list", {}, action="dropped")
    line.ask("project-list", {}, action="injected")
    line.answer("project-list", {"projects": []}, action="withheld")
    line.brain("notify", {"text": "Hi", "severity": "INFO"}, action="injected")
    played = await play(brain, talk.events)
    assert [message.type for message in played.frames("client")] == ["project-list"]
    assert "push" not in dict(played.differences)


@pytest.mark.parametrize("code", [1001, 1005, 1006, 4000])
async def test_the_client_leaves_as_it_did(talk, code):
    talk.connect().close("client", code)
    seen = asyncio.Future()

    async def converse(socket):
        tornado, aborted = socket._protocol, []
        abort = tornado._abort
        # Tornado gives no code for either; only a lost connection aborts with the client still on.
        tornado._abort = lambda: (aborted.append(not tornado.client_terminated), abort())
        socket.send(talk.events[1].text)
        async for _ in socket:
            pass
        seen.set_result(tornado.close_code or (1006 if any(aborted) else 1005))

    async def route(request):
        return converse

    async with WebServer(route) as server:
        assert (await play(server, talk.events, {None: token()})).differences == []
        assert await seen == code


async def test_speed_keeps_the_pauses_and_keep_alives_fill_them(talk, brain, clock):
    line = talk.connect()
    line.idle(140)
    line.close()
    played = await play(brain, talk.events, speed=2, clock=clock)
    answered = [pong.reply_to for pong in played.frames("brain", "pong")]
    assert answered == ["replay-ping-1", "replay-ping-2"]


async def test_rest_writes_are_skipped_unless_asked_for(talk):
    old, new, received = "c3" * 12, "d4" * 12, []
    line, base = talk.connect(), "http://localhost:9990/brain/acme"
    headers = [("Authorization", f"Bearer {token()}")]
    line.client("subscribe", {"path": "a.md"}, channel="documents")
    talk.add(Http(talk.now, "POST", f"{base}/documents?projectId=demo", 201, 1, headers, [], "{}"))
    line.brain("changed", {"path": "a.md", "kind": "upserted"}, channel="documents")
    talk.add(Http(talk.now, "PUT", f"{base}/documents/{old}", 201, 15, headers, [], "{}"))
    secret = '{"value":"REDACTED"}'
    talk.add(Http(talk.now, "PUT", f"{base}/settings/api-key", 200, 1, headers, [], secret))

    async def converse(socket):
        socket.send(talk.events[1].text)
        async for _ in socket:
            pass

    async def route(request):
        if request.wants_websocket:
            return converse
        received.append(f"{request.method} {request.target}")
        return Response.json({"id": new}, 201)

    async with WebServer(route) as server:
        skipped = await play(server, talk.events, {None: token()})
        assert (received, skipped.differences) == ([], [])
        assert "skipped the REST write POST documents" in skipped.notes[0]
        sent = await play(server, talk.events, {None: token()}, rest=True, names={"demo": "x"})
    assert received == [
        "POST /brain/acme/documents?projectId=x",
        f"PUT /brain/acme/documents/{new}",
    ]
    assert "overwrite a secret" in sent.notes[0]
    assert [kind for kind, _ in sent.differences] == ["push"]


async def test_what_keeps_it_from_starting_is_named(healthy, brain):
    for credentials, cause in [
        ({}, "no credentials"),
        ({None: Login("ada", "wrong")}, "refused the login of ada"),
        ({None: brain.token(lifetime=-9)}, "refused the token of ada"),
        ({None: "two\nlines"}, "has spaces"),
    ]:
        with pytest.raises(InspectError, match=cause):
            await play(brain, healthy, credentials)
    with pytest.raises(InspectError, match="no connection 7; it has only 1"):
        await play(brain, healthy, connections=[7])
    async with StandInBrain() as gone:
        pass
    for credentials in (ADA, {None: gone.token()}):
        with pytest.raises(InspectError, match=f"cannot reach {gone.url}"):
            await play(gone, healthy, credentials)


async def test_a_redirect_does_not_get_the_token(healthy, brain):
    async def redirect(request):
        return Response(307, [("Location", f"ws://{brain.address}{request.target}")])

    async with WebServer(redirect) as server:
        with pytest.raises(InspectError, match="answered the upgrade with 307"):
            await play(server, healthy, {None: brain.token()})


def test_targets():
    for url in ["ws://localhost:1/", "http://localhost:1/brain/dev/ws", "http://localhost:1/brain"]:
        assert Target(url).socket_url("t") == "ws://localhost:1/brain/t/ws"
    assert Target("wss://brain.example/v/brain/dev/ws").base == "https://brain.example/v"
    assert Target("http://brain.example", allow_plaintext=True).base == "http://brain.example"
    with pytest.raises(InspectError, match="--allow-plaintext"):
        Target("ws://localhost.example")
    for url in ["localhost:9990", "ftp://localhost", "http://localhost:x", "http://a b"]:
        with pytest.raises(InspectError, match="must be an http"):
            Target(url)


async def test_a_dev_certificate(talk, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=dev")
    today, hosts = datetime.now(UTC), [x509.IPAddress(ip_address("127.0.0.1"))]
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, today, today + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
    pem, path = serialization.Encoding.PEM, tmp_path / "dev.pem"
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    talk.connect()
    async with StandInBrain(ssl=context) as brain:
        for trust in ({"ca_cert": str(path)}, {"insecure": True}):
            assert (
                await replay(talk.events, Logins(Target(brain.url, gateway=Gateway(**trust)), ADA))
            ).connections == 1
        for credentials in (ADA, {None: brain.token()}):
            with pytest.raises(InspectError, match="pass --ca-cert"):
                await replay(talk.events, Logins(Target(brain.url), credentials))


async def test_cancelling_leaves_nothing_running(healthy, brain):
    brain.overrides["session-bootstrap"] = None
    before, waiting = asyncio.all_tasks(), asyncio.Event()

    def on_progress(progress):
        if "reply to session-bootstrap" in progress.text:
            waiting.set()

    task = asyncio.create_task(
        replay(healthy, Logins(Target(brain.url), ADA), on_progress=on_progress)
    )
    await waiting.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    async with asyncio.timeout(10):
        while asyncio.all_tasks() != before:
            await asyncio.sleep(0.01)


async def test_a_transfer_is_played_under_its_live_id(talk):
    line, transfer = talk.bound(), {"transferId": "old-transfer"}
    line.steer()
    places = {"localPath": "a", "dirName": "d", "remotePath": "a"}
    line.brain("client-file-upload-request", transfer | places)
    line.client("transfer-init", transfer)
    line.brain("transfer-init-response", transfer | {"ok": True})
    line.client("transfer-chunk", transfer | {"seq": 0, "bytes": "YQ==", "last": True})
    line.brain("transfer-complete", transfer | {"ok": True})
    line.client("transfer-finish", transfer | {"ok": True})
    line.steered()
    renamed = [
        replace(e, text=e.text.replace("old-", "new-")) if isinstance(e, Frame) else e
        for e in talk.events
    ]
    async with RecordedBrain(renamed, allow_tools=True) as brain:
        played = await play(brain, talk.events)
        assert played.differences == []
        assert [m.data["transferId"] for m in played.frames("client")[2:]] == ["new-transfer"] * 3
    without = [event for event in talk.events if "old-transfer" not in repr(event)]
    async with RecordedBrain(renamed, allow_tools=True) as brain:
        played = await play(brain, without, timeout=0.5)
    assert played.frames("client", "transfer-finish")[0].data["ok"] is False


@pytest.mark.parametrize("path", captures("healthy/*.jsonl"))
async def test_a_capture_replays_against_itself(path):
    events = list(read_events(path))
    users = {name: Login(f"new.{name}", "x") for name in ("wile.coyote", "road.runner", "ada")}
    async with RecordedBrain(events, speed=100, allow_tools=True) as brain:
        played = await play(brain, events, users)
    assert played.differences == []
    assert played.comparison.findings == []


@pytest.mark.parametrize(
    "path",
    [
        path
        for name in ("pair/*", "*/shared-*", "*/takeover.*", "*/web-*", "*/foot-long*")
        for path in captures(name)
    ],
)
async def test_the_stand_in_behaves_like_the_real_brain(path, brain):
    users = {name: Login(name, "x") for name in ("wile.coyote", "road.runner")}
    assert (await play(brain, read_events(path), users)).differences == []
