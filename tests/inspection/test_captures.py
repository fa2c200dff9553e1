"""The real Brain's traffic, and the written specs' examples. Skipped where they are not at hand."""

import json
import re

import pytest

import vance_inspect
from tests.support.conversation import SHARED, captures, needs_shared

# Model-labelled: the rule, the event and who is at fault.
FAULTS = {
    "spec-header-names": [("upgrade-refused", 2, "client")],
    "refresh-token": [("upgrade-refused", 2, "client")],
    "retry-loop": [
        *[("upgrade-refused", event, "client") for event in (2, 3, 4)],
        ("retry-loop", 4, "client"),
        *[("upgrade-refused", event, "client") for event in (5, 6)],
    ],
    "no-envelope": [("envelope-missing", 4, "client")],
    "binary-frame": [("frame-binary", 4, "client")],
    "no-type": [("envelope-field-invalid", 4, "client")],
    "misspelt-field": [("field-missing", 4, "client")],
    "mistyped-field": [("field-invalid", 9, "client")],
    "bad-button": [("block-invalid", 9, "client")],
    "stale-session-id": [("session-id-mismatch", 9, "client")],
    "tools-after-refused-bind": [("session-required", 6, "client")],
    "corrupt-upload": [("transfer-corrupt", 31, "client")],
    "huge-tool-result": [("frame-too-large", 17, "client")],
    "blocked-reader": [("client-blocked-by-tool", 16, "client")],
    "dead-turn": [("turn-stalled", 9, "brain")],
    "lease-lapse": [("lease-lapsed", 9, "client")],
    "takeover-loop": [("takeover-loop", 29, "client")],
    "foot-pause": [("brain-stopped-reading", 15, "brain")],
}


HARD_FAULTS = {
    "stop-long-turn": [("brain-stopped-reading", 14, "brain")],
    "pause-during-tool": [("brain-stopped-reading", 17, "brain")],
    "dead-turn-beside-worker": [("turn-stalled", 10, "brain")],
}


@pytest.mark.parametrize("path", captures("healthy/*.jsonl") + captures("pair/*.jsonl"))
def test_healthy_traffic_has_no_error_and_no_warning(path):
    assert vance_inspect.check(path).problems == []


@needs_shared
@pytest.mark.parametrize("name", FAULTS | HARD_FAULTS)
def test_each_fault_is_found_and_nothing_else(name):
    (path,) = SHARED.glob(f"*captures/faulty/{name}.jsonl")
    report = vance_inspect.check(path)
    assert [(f.rule, f.event, f.blame) for f in report.problems] == (FAULTS | HARD_FAULTS)[name]


def examples(name):
    text = (SHARED / "spec" / name).read_text()
    for start in re.finditer(r"^\{", text, re.MULTILINE):
        try:
            yield json.JSONDecoder().raw_decode(text, start.start())[0]
        except ValueError:
            continue  # A sketch with "…" in it.


@needs_shared
def test_the_protocol_specs_examples_are_healthy(talk):
    welcome, ping, pong, logout, error = examples("websocket-protocol.txt")
    headers = {"X-Vance-Client-Version": None, "X-Vancetope-Client-Version": "0.1.0"}
    line = talk.upgrade(headers, user=welcome["data"]["userId"])

    def send(sender, payload):
        line.raw(sender, {"channel": "session", "payload": payload})

    send("brain", welcome)
    send("client", ping)
    send("brain", pong)
    line.client("project-list", id=error["replyTo"])
    send("brain", error)
    line.bind()
    send("client", logout)
    line.close("brain")
    assert talk.rules == ["error-reply"]


@needs_shared
def test_the_blocks_specs_examples_are_healthy(talk):
    message, *blocks = examples("message-blocks.txt")
    line = talk.bound()
    line.ask("process-steer", {"processName": "chat"} | message)
    line.appended(blocks=blocks)
    assert (len(blocks), talk.findings) == (7, [])
