"""What a page or a tool gets from `vance-inspect serve`."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.command import COMMAND
from tests.support.conversation import SESSION, Conversation
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Http

BRAIN = "http://old:9990/brain/acme"
ALLOWED = "access-control-allow-origin"


@contextmanager
def serving(recording, *options):
    """An HTTP client for it, with the `log` that it has written so far."""
    command = [COMMAND, "serve", recording, "--listen", "0", "--speed", "0"]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("listening on "), line
            address = line.split()[-1]
            os.set_blocking(process.stderr.fileno(), False)
            with httpx.Client(base_url=f"http://{address}/brain/dev", trust_env=False) as http:
                http.address = address
                http.log = lambda: (process.stderr.buffer.read() or b"").decode()
                yield http
        finally:
            process.terminate()


def dial(http, **options):
    return connect(f"ws://{http.address}/brain/dev/ws", proxy=None, **options)


def visit():
    talk = Conversation()
    talk.connect()
    talk.upgrade(status=503)
    talk.events[-1].response_headers = [("Retry-After", "9")]

    def call(route, answer=None, status=200, headers=None, method="GET", body=None):
        answer, body = (value and json.dumps(value) for value in (answer, body))
        headers = list((headers or {}).items())
        talk.add(Http(talk.now, method, f"{BRAIN}/{route}", status, 1, [], headers, body, answer))

    call("inbox", ["private"])
    call("sessions?projectId=alpha&includeArchived=true&kind=chat&limit=5", "alpha")
    call("sessions?projectId=beta&includeArchived=true", "beta")
    call("sessions?projectId=a%20b%2Fc&tag=1&tag=2", "spelled")
    call("sessions?projectId=gamma&t=1700000000000", "gamma")
    call("runs?t=1", "first"), call("runs?t=2", "second")
    call("sheet", "first"), call("sheet", "second")
    for name, flag in (("one", 1), ("two", 1), ("two", True)):
        query = {"where": {"text": name, "flag": flag}, "limit": 10}
        call("documents/search", f"{name} {flag}", method="POST", body=query)
    for body in ("old", "new"):
        call("documents/d1", body, headers={"ETag": f'"{body}"'})
        for _ in range(2):
            call("documents/d1", status=304, headers={"ETag": f'"{body}"'})
    call("documents/cached", status=304), call("documents/har", "kept", 304)
    created = {"Location": f"{BRAIN}/documents/d2", "Link": f"<{BRAIN}/documents?p=2>; rel=next"}
    call("documents", {"id": "d2"}, 201, created, "POST")
    call("starred", status=307, headers={"Location": "https://site.example/"})
    harmful = {"Set-Cookie": "a=b", "Content-Type": "text/html", "Cache-Control": "max-age=9999"}
    broken = {"Content-Encoding": "br", "Content-Length": "1", "Allow": "GET\r\nX: 1"}
    call("scripts", "later", 503, {"Retry-After": "7"} | harmful | broken)
    return talk


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(visit().save(tmp_path_factory.mktemp("served") / "visit.jsonl")) as http:
        yield http


@pytest.fixture
def served(server):
    server.log()
    return server


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Origin", "https://site.example"),
        ("Origin", "null"),
        ("Origin", ""),
        ("Origin", "http://localhost.site.example"),
        ("Origin", "http://127.0.0.1.site.example:80"),
        ("Origin", "http://site.example/.localhost"),
        ("Origin", "http://notlocalhost"),
        ("Host", "site.example:9980"),
        ("Host", "0.0.0.0"),
    ],
)
def test_a_page_from_elsewhere_is_refused(served, name, value):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
    for method, path, more in (
        ("GET", "/inbox", {}),
        ("POST", "/access/ada", {}),
        ("OPTIONS", "/inbox", {"Access-Control-Request-Method": "GET"}),
        ("GET", "/ws", upgrade),
    ):
        answer = served.request(method, path, headers={name: value} | more)
        assert (answer.status_code, "--allow-remote" in answer.text) == (403, True)
        assert ALLOWED not in answer.headers
    assert served.log().count(f"the {name} {value} is not loopback") == 4


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.", "app.localhost", "127.0.0.2", "[::1]"])
def test_a_page_on_loopback_is_served(served, host):
    headers = {"Origin": f"http://{host}:5173", "Host": f"{host}:9980"}
    assert served.get("/inbox", headers=headers).json() == ["private"]


def test_a_refused_upgrade_uses_up_no_connection(served):
    with pytest.raises(InvalidStatus, match="403"):
        dial(served, origin="https://site.example")
    with dial(served, origin="http://localhost:5173") as socket:
        assert "welcome" in socket.recv(20)
    assert "connection 1: serving" in served.log()
    with pytest.raises(InvalidStatus, match="503") as refusal:
        dial(served)
    assert refusal.value.response.headers["retry-after"] == "9"


def test_allow_remote_serves_any_page(tmp_path):
    headers = {"Origin": "https://site.example", "Host": "site.example"}
    with serving(visit().save(tmp_path / "visit.jsonl"), "--allow-remote") as http:
        assert http.get("/inbox", headers=headers).json() == ["private"]
        assert http.get("/", headers=headers).headers[ALLOWED] == "https://site.example"
        with dial(http, origin="null") as socket:
            assert "welcome" in socket.recv(20)


@pytest.mark.parametrize(
    ("query", "answer", "differs"),
    [
        ("?includeArchived=true&projectId=beta", "beta", None),
        ("/?project%49d=%62eta&&includeArchived=true", "beta", None),
        ("?tag=2&projectId=a+b/c&tag=1", "spelled", None),
        ("?projectId=beta&includeArchived=true&t=5", "beta", "t"),
        ("?projectId=beta&includeArchived=true&kind=chat&limit=5", "beta", "kind, limit"),
        ("?t=1800000000000&projectId=gamma", "gamma", "t"),
        ("?projectId=delta&includeArchived=true", "beta", "projectId"),
    ],
)
def test_the_nearest_call_answers_and_the_log_says_if_it_differs(served, query, answer, differs):
    assert served.get(f"/sessions{query}").json() == answer
    log = served.log()
    assert log.endswith(f"which differs in {differs}\n") if differs else "match" not in log


def test_calls_that_are_equally_near_answer_in_order(served):
    assert [served.get(f"/runs?t={t}").json() for t in (7, 8, 9)] == ["first", "second", "second"]


@pytest.mark.parametrize(
    ("body", "answer", "exact"),
    [
        ('{ "limit": 1e1, "where": {"flag": 1, "text": "\\u0074wo"} }', "two 1", True),
        ('{"limit":10,"where":{"flag":true,"text":"two"}}', "two True", True),
        ('{"where":{"text":"one"}}', "one 1", False),
        ("[" * 5000, "one 1", False),
    ],
    ids=["spelled", "flag", "part", "no JSON"],
)
def test_json_bodies_are_matched(served, body, answer, exact):
    assert served.post("/documents/search", content=body).json() == answer
    assert ("no exact match" not in served.log()) == exact


def test_a_304_goes_only_to_a_client_that_has_the_body(served):
    tags = (None, 'W/"old"', None, '"old"', '"old"', '"new"', None)
    answers = [served.get("/documents/d1", headers=t and {"If-None-Match": t}) for t in tags]
    expected = ["old", 304, "old", "new", "new", 304, "new"]
    assert [a.json() if a.status_code == 200 else a.status_code for a in answers] == expected
    assert answers[0].headers["etag"] == '"old"'
    assert served.get("/documents/har").json() == "kept"
    assert "only a 304" in served.get("/documents/cached").json()["message"]
    assert served.get("/documents/cached", headers={"If-Modified-Since": "x"}).status_code == 304


def test_headers_that_a_client_acts_on_are_kept_and_no_harmful_one(served):
    created, busy = served.post("/documents").headers, served.get("/scripts")
    assert created["location"] == "/brain/dev/documents/d2"
    assert created["link"] == "</brain/dev/documents?p=2>; rel=next"
    assert "location" not in served.get("/starred").headers
    assert (busy.status_code, busy.json()) == (503, "later")
    assert dict(busy.headers) == {
        "retry-after": "7",
        "content-type": "application/json",
        "content-length": "7",
        "cache-control": "no-cache",
        "x-content-type-options": "nosniff",
    }


def test_head_works_wherever_get_does_and_uses_up_nothing(served):
    head = served.head("/sheet")
    assert (head.status_code, head.content, head.headers["content-length"]) == (200, b"", "7")
    assert served.get("/sheet").json() == "first"
    assert served.head("/nothing").status_code == 404
    for method in ("GET", "HEAD"):
        assert served.request(method, f"http://{served.address}/").status_code == 200


def test_a_page_on_another_port_can_read_every_answer(served):
    page = {"Origin": "http://localhost:5173"}
    asks = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "x-mine"}
    preflight = served.options("/anything", headers=page | asks)
    assert preflight.status_code == 204
    assert preflight.headers["access-control-allow-methods"] == "PUT"
    assert preflight.headers["access-control-allow-headers"] == "x-mine"
    busy = served.get("/scripts", headers=page)
    assert "Retry-After" in busy.headers["access-control-expose-headers"]
    others = served.get("/nothing", headers=page), served.post("/access/ada", headers=page)
    for answer in (preflight, busy, *others):
        assert answer.headers[ALLOWED] == page["Origin"]
        assert answer.headers["access-control-allow-credentials"] == "true"
    assert ALLOWED not in served.get("/scripts").headers


def test_a_loop_dates_new_messages_now_and_gives_each_client_one_number(talk, tmp_path):
    talk.connect().close()
    line = talk.connect()
    line.resume(SESSION)
    line.steer()
    line.appended("Why?", role="USER", createdAt="2020-01-02T03:04:05.678Z")
    line.invoke(), line.result()
    line.appended("Because.", createdAt=1_600_000_000_000)
    line.steered()
    recording = talk.save(tmp_path / "visit.jsonl")
    with serving(recording, "--loop") as http, dial(http) as first, dial(http) as second:
        began = time.time() - 1
        for socket in (first, second):
            socket.send(encode("session-resume", {"sessionId": SESSION}, id="r"))
            socket.send(encode("process-steer", {"processName": "chat", "content": "?"}, id="s"))
            frames = [decode(socket.recv(20)) for _ in range(6)]
            asked, answered = (f.data["createdAt"] for f in frames if "createdAt" in f.data)
            assert began < datetime.fromisoformat(asked).timestamp() <= time.time()
            assert began < answered / 1000 <= time.time()
        lines = sorted(line.split()[1:3] for line in http.log().splitlines())
    assert lines == [[n, word] for n in ("1:", "2:") for word in ("serving", "withheld")]
