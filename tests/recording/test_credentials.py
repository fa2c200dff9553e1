"""Marked secrets go through the real proxy, and must be in nothing that is written."""

import asyncio
import base64
import gzip
import json
import os
import random
import string
import uuid
from pathlib import Path

import httpx
import pytest
from tornado import web, websocket
from websockets.asyncio.client import connect

from tests.support.command import run
from tests.support.conversation import ROOT, SHARED, Conversation, token
from tests.support.live import client, mitmdump, proxy, recorded, until
from tests.support.medley import verdicts
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Frame, Handshake, Http
from vance_inspect.recording.format import HEADER, to_line
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.sources import read_events
from vance_inspect.report.export import export

# In each of these, @@ stands for a secret.
CALLS = [
    ("POST", "setting-forms/llm-setup/apply", {"values": {"anthropicKey": "@@", "any": ["@@"]}}),
    ("PUT", "admin/settings/project/_tenant/deploy.pat", {"value": "@@", "type": "HIDDEN"}),
    ("POST", "admin/tool-templates/imap/apply", {"inputs": {"login": "@@"}}),
    ("PUT", "admin/projects/p/server-tools/db", {"parameters": {"env": {"DSN": "@@"}}}),
    ("PUT", "admin/oauth/providers/slack", {"yaml": "clientId: a\nclientSecret: @@\n"}),
    ("POST", "admin/kits/p/install", {"vaultPassword": "@@"}),
    ("POST", "access/ada", {"password": "@@"}),
    ("POST", "a-route/of/next-year?unheardOf=@@", [{"a": {"b": "@@"}}]),
    ("POST", "documents?token=@@", {"inlineText": "Before\napi_key: @@\nafter"}),
    ("POST", "inbox/1/answer", {"value": {"password": "@@"}}),
]
HEADERS = {"Ocp-Apim-Subscription-Key": "@@", "X-Gate": "@@", "Cookie": "gate=@@"}
TEXTS = [
    *(f"{start}@@" for start in ("sk-ant-api03-", "sk-", "ghp_", "glpat-", "AIzaSy", "xoxb-1-")),
    "curl -H 'Authorization: Bearer @@' https://a.example",
    "-----BEGIN PRIVATE KEY-----\n@@\n@@==\n-----END PRIVATE KEY-----",
    "export DB_PASSWORD=@@",
    "postgres://ada:@@@db/x",
]
MAPS = [
    {"password": "@@"},
    {"a": [{"apiKey": "@@"}]},
    {"stdout": '{"secret": "@@"}'},
    {"env": [{"name": "DEPLOY_TOKEN", "value": "@@"}]},
]


class Echo(web.RequestHandler):
    def post(self):
        self.set_header("X-Echo", self.request.headers["X-Gate"])
        self.set_header("Content-Type", "application/json")
        self.write(self.request.body)

    put = post


class EchoSocket(websocket.WebSocketHandler):
    def on_message(self, message):
        self.write_message(message)


def plant(value, secret):
    return json.loads(json.dumps(value).replace("@@", secret))


def frames_with(secret, before, after):
    basic = base64.b64encode(f"ada:{secret}".encode()).decode()
    for text in [*plant(TEXTS, secret), f"Authorization: Basic {basic}"]:
        said = f"{before} {text} {after}"
        yield encode("process-steer", {"processName": "chat", "content": said})
        yield encode("client-tool-invoke", {"name": "exec", "params": {"command": said}})
        yield encode("chat-message-stream-chunk", {"thinkProcessId": "p", "chunk": said + "\n"})
    for result in plant(MAPS, secret):
        yield encode("client-tool-result", {"correlationId": "ct-1", "result": result})


async def converse(url, secret, before, after):
    """The traffic as its ends see it, which must be untouched."""
    headers, seen = plant(HEADERS, secret), []
    async with httpx.AsyncClient(headers=headers, trust_env=False) as http:
        for method, route, body in plant(CALLS, secret):
            answer = await http.request(method, f"{url}/brain/acme/{route}", json=body)
            assert (answer.json(), answer.headers["X-Echo"]) == (body, secret)
            sent, received = list(headers.items()), list(answer.headers.items())
            seen.append(
                Http(1, method, str(answer.url), 200, 0, sent, received, *[answer.text] * 2)
            )
    headers["Authorization"] = f"Bearer {token().rpartition('.')[0]}.{secret}"
    address = f"ws{url.removeprefix('http')}/brain/acme/ws"
    async with connect(address, additional_headers=headers, proxy=None) as socket:
        seen.append(Handshake(2, 1, address, list(headers.items()), [], 101))
        for text in frames_with(secret, before, after):
            await socket.send(text)
            assert await socket.recv() == text
            seen.append(Frame(3, 1, "client", text))
    return seen


def journal_of(running):
    """It has no name, but the relay has it open."""
    files = Path(f"/proc/{running.relay_pid}/fd").iterdir()
    nameless = [each for each in files if os.readlink(each).endswith("(deleted)")]
    return b"".join(each.read_bytes() for each in nameless)


def as_foreign_har(events):
    def pairs(headers):
        return [{"name": name, "value": value} for name, value in headers]

    def entry(event):
        body = {"mimeType": "application/json", "text": getattr(event, "request_body", "")}
        request = {"url": event.url, "headers": pairs(event.request_headers), "postData": body}
        return {
            "startedDateTime": "2027-01-15T08:00:00Z",
            "request": request | {"method": getattr(event, "method", "GET")},
            "response": {"status": event.status, "content": body},
        }

    entries = [entry(event) for event in events if not isinstance(event, Frame)]
    entries[-1]["_webSocketMessages"] = [
        {"type": "send", "data": event.text} for event in events if isinstance(event, Frame)
    ]
    return json.dumps({"log": {"entries": entries}})


def assert_clean(content, secrets, place):
    assert b"REDACTED" in content or ".scrubbed" in place or place.endswith(".md"), place
    for secret in secrets:
        basic = base64.b64encode(f"ada:{secret}".encode())[8:24]
        assert secret[-12:].encode() not in content, place
        assert basic not in content, place


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="the journal is read through /proc")
async def test_no_planted_secret_is_written(serve, tmp_path):
    draw = random.Random(1)

    def text(alphabet, least, most):
        return "".join(draw.choices(alphabet, k=draw.randint(least, most)))

    secrets = [text(string.ascii_letters + string.digits, 32, 48) for _ in range(8)]
    prose = string.ascii_lowercase + 'ä😀 "\\\n{},.:'
    tape, brain = tmp_path / "live.jsonl", serve([(".*/ws", EchoSocket), (".*", Echo)])
    async with proxy(brain, "--record", tape) as running:
        for secret in secrets:
            raw = await converse(running.url, secret, text(prose, 0, 20), text(prose, 0, 20))
        await until(lambda: len(recorded(tape, "close")) == len(secrets))
        await until(lambda: journal_of(running).count(b'"kind":"close"') == len(secrets))
        # A journal is a valid recording, and is what the TUI saves from after the fact.
        (tmp_path / "journal.jsonl").write_bytes(journal_of(running))
    assert len(recorded(tape, "http")) == len(CALLS) * len(secrets)
    assert "Before\\napi_key: REDACTED\\nafter" in recorded(tape, "http")[8]["requestBody"]
    assert_clean(running.stdout.encode(), secrets, "the headless lines.md")
    for name in ("live.jsonl", "journal.jsonl"):
        assert_clean((tmp_path / name).read_bytes(), secrets, name)

    (tmp_path / "older.jsonl").write_bytes(HEADER + b"".join(map(to_line, raw)))
    (tmp_path / "foreign.har").write_text(as_foreign_har(raw))
    assert secrets[-1] in repr(list(read_events(tmp_path / "older.jsonl")))  # It opens whole.
    assert_clean(b"".join(map(to_line, read_events(tmp_path / "foreign.har"))), secrets, "import")
    for source in ("journal.jsonl", "older.jsonl", "foreign.har"):
        for kind in (".jsonl", ".jsonl.gz", ".har", ".md", ".scrubbed.jsonl", ".scrubbed.md"):
            output = tmp_path / f"from-{source}{kind}"
            export(read_events(tmp_path / source), output, scrub="scrubbed" in kind)
            content = output.read_bytes()
            assert_clean(
                gzip.decompress(content) if ".gz" in kind else content, secrets, output.name
            )
    assert run("export", tmp_path / "older.jsonl", "-o", tmp_path / "clean.jsonl").returncode == 0
    assert_clean((tmp_path / "clean.jsonl").read_bytes(), secrets, "export")


async def test_a_route_that_the_user_adds_keeps_its_values_also_in_exports(serve, tmp_path):
    tape, brain = tmp_path / "live.jsonl", serve([(".*", Echo)])
    large = {"title": "x" * ((4 << 20) - 100), "password": "hunter2"}
    async with (
        proxy(brain, "--record", tape, "--keep-body", "/brain/*/reports/*") as running,
        httpx.AsyncClient(headers={"X-Gate": "a"}, trust_env=False, timeout=30) as http,
    ):
        for route, body in [("reports/1", large), ("other", large), ("reports/2", [large] * 2)]:
            answer = await http.post(f"{running.url}/brain/acme/{route}", json=body)
            assert answer.json() == body
    assert run("export", tape, "-o", tmp_path / "again.jsonl").returncode == 0
    for path in (tape, tmp_path / "again.jsonl"):
        kept, other, too_large = recorded(path, "http")
        assert json.loads(kept["responseBody"]) == large | {"password": "REDACTED"}
        assert json.loads(other["requestBody"]) == dict.fromkeys(large, "REDACTED")
        assert not {"requestBody", "responseBody"} & too_large.keys()


async def test_the_addon_adds_a_route_too(serve, tmp_path):
    tape, brain = tmp_path / "live.jsonl", serve([(".*", Echo)])
    options = {"vance_record": tape, "vance_keep_body": "/brain/*/reports/*"}
    async with (
        mitmdump(f"reverse:{brain}", tmp_path, **options) as running,
        httpx.AsyncClient(headers={"X-Gate": "a"}, trust_env=False, timeout=30) as http,
    ):
        for route in ("reports/1", "other"):
            await http.post(f"{running.url}/brain/acme/{route}", json={"title": "Moon"})
    titles = [json.loads(call["requestBody"])["title"] for call in recorded(tape, "http")]
    assert titles == ["Moon", "REDACTED"]


async def test_a_recorded_script_run_replays_with_its_new_id(serve, tmp_path):
    welcome = (talk := Conversation()).connect() and talk.events[1].text
    runs = []

    class Execute(web.RequestHandler):
        def post(self):
            runs.append((uuid.uuid4().hex, self.request.query, json.loads(self.request.body)))
            self.write({"executionId": runs[-1][0]})

    class Socket(websocket.WebSocketHandler):
        def open(self):
            self.write_message(welcome)

        def on_message(self, text):
            message = decode(text)
            self.write_message(encode(message.type, reply_to=message.id))
            if message.text("executionId") == runs[-1][0]:
                self.write_message(encode("script-execution-finished", message.data))

    tape, brain = tmp_path / "live.jsonl", serve([(".*/ws", Socket), (".*", Execute)])
    bearer, script = token(exp=4_000_000_000), {"code": "const token = next(); log(token)"}
    async with (
        proxy(brain, "--record", tape) as running,
        httpx.AsyncClient(headers={"Authorization": f"Bearer {bearer}"}, trust_env=False) as http,
        client(running.url, bearer) as peer,
    ):
        url = f"{running.url}/brain/acme/scripts/execute?projectId=observatory"
        await peer.ask("script-execution-subscribe", (await http.post(url, json=script)).json())
        assert (await peer.next()).type == "script-execution-finished"
    done = await asyncio.to_thread(run, "replay", tape, "--to", brain, "--token", bearer, "--rest")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [each[1:] for each in runs] == [("projectId=observatory", script)] * 2


RECORDINGS = [
    *sorted(ROOT.glob("recordings/*.jsonl")),
    *sorted(ROOT.glob("tests/captures/**/*.jsonl*")),
    *sorted(SHARED.glob("*captures/*/*.jsonl")),
]


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name)
def test_writing_a_capture_again_changes_no_frame_and_no_finding(path):
    events = list(read_events(path))
    again = list(map(Redactor(), events))
    assert [e for e in again if isinstance(e, Frame)] == [e for e in events if isinstance(e, Frame)]
    assert verdicts(again) == verdicts(events)
