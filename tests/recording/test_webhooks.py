"""The proxy in front of a webhook's receiver, and files that hold such calls."""

import json

import httpx
import pytest
from tornado import web

from tests.recording.test_har import entry
from tests.support.command import run
from tests.support.live import proxy, recorded
from vance_inspect.protocol.blocks import find_blocks_anywhere

BUTTONS = {"type": "buttons", "buttons": [{"title": "Yes", "payload": "y"}, {"payload": "n"}]}
BODY = {
    "password": "hunter2",
    "events": [{"blocks": None}, {"message": {"blocks": [BUTTONS, {"type": "poll"}]}}],
}
FOUND = [
    ("block-invalid", "error", "events.1.message.blocks.0.buttons.1.title"),
    ("block-type-new", "note", "events.1.message.blocks.1.type"),
]


class Receiver(web.RequestHandler):
    def post(self):
        self.set_status(int(self.get_argument("status", "200")))
        self.write({"echo": json.loads(self.request.body)})


def findings(*arguments):
    done = run("check", *arguments, "--format", "json")
    found = json.loads(done.stdout)["files"][0]["findings"]
    return [(each["rule"], each["level"], each.get("path")) for each in found]


@pytest.mark.parametrize("prefix", ["", "/app"])
async def test_a_webhook_is_kept_and_judged_and_stays_so_in_exports(serve, tmp_path, prefix):
    tape, url = tmp_path / "a.jsonl", serve([(".*", Receiver)]) + prefix
    async with (
        proxy(url, "--record", tape, "--webhook", "/hook", "--webhook", "more/*") as running,
        httpx.AsyncClient(base_url=running.url, trust_env=False) as http,
    ):
        for path, body in [("/hook/?a=1", BODY), ("/other/hook", BODY), ("/more/1?status=500", [])]:
            assert (await http.post(path, json=body)).json() == {"echo": body}
    named, other, _ = recorded(tape, "http")
    assert json.loads(named["requestBody"]) == BODY | {"password": "REDACTED"}
    assert "Yes" not in named["responseBody"] + other["requestBody"]
    assert FOUND[0][2] in running.stdout
    assert "The receiver answered a webhook with 500" in running.stdout
    expected = [*FOUND, ("http-server-error", "warning", None)]
    assert findings(tape) == expected
    if not prefix:
        assert run("export", tape, "-o", tmp_path / "b.har").returncode == 0
        assert findings(tmp_path / "b.har") == expected
        assert run("export", tape, "-o", tmp_path / "c.jsonl", "--scrub").returncode == 0
        assert [each[:2] for each in findings(tmp_path / "c.jsonl")] == [e[:2] for e in expected]
        assert "Yes" not in (tmp_path / "c.jsonl").read_text()


def test_check_takes_the_path_for_a_file(tmp_path):
    posted = {"postData": {"mimeType": "application/json", "text": json.dumps(BODY)}}
    call = entry("https://shop.example/hook", 200, "POST", request=posted)
    (har := tmp_path / "a.har").write_text(json.dumps({"log": {"entries": [call]}}))
    assert findings(har, "--webhook", "/hook") == FOUND
    assert "holds no Vancetope traffic" in run("check", har).stderr
    done = run("show", har, "--webhook", "/hook", "--webhook", "/typo")
    assert FOUND[0][2] in done.stdout
    assert done.stderr.strip().endswith("nothing that was posted to the webhook /typo")


def test_a_body_that_was_not_kept_is_not_judged(tmp_path):
    posted = {"postData": {"mimeType": "application/json", "text": json.dumps(BODY)}}
    call = entry("https://h/brain/acme/event/p/hook", 500, "POST", request=posted)
    (har := tmp_path / "a.har").write_text(json.dumps({"log": {"entries": [call]}}))
    tape = tmp_path / "a.jsonl"
    assert run("export", har, "-o", tape).returncode == 0
    done = run("check", tape, "--webhook", "*/hook")
    assert "block-" not in done.stdout
    assert "was recorded without --webhook" in done.stderr


def test_blocks_are_found_at_any_depth():
    deep = {"blocks": 1}
    for _ in range(2000):
        deep = [deep]
    body = {"a": deep, "b": {"blocks": [{"blocks": 2}]}, "blocks": []}
    assert list(find_blocks_anywhere(body)) == [
        ("a." + "0." * 2000 + "blocks", 1),
        ("b.blocks", [{"blocks": 2}]),
        ("blocks", []),
    ]
