"""Captured traffic and the specs' examples: our own, and the real ones where they are at hand."""

import json
import re

import pytest

import vance_inspect
from tests.support.conversation import OWN, captures, own_and_shared
from vance_inspect.protocol.envelope import MAX_CHARACTERS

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
    "stop-long-turn": [("brain-stopped-reading", 14, "brain")],
    "pause-during-tool": [("brain-stopped-reading", 17, "brain")],
    "dead-turn-beside-worker": [("turn-stalled", 10, "brain")],
}
# Where the same fault lies in our own capture of that name, if that is elsewhere.
OWN_EVENTS = {
    "no-envelope": 9,
    "binary-frame": 9,
    "no-type": 9,
    "corrupt-upload": 11,
    "blocked-reader": 17,
    "dead-turn": 12,
    "lease-lapse": 12,
    "takeover-loop": 37,
    "foot-pause": 21,
    "stop-long-turn": 12,
    "dead-turn-beside-worker": 12,
}


@pytest.mark.parametrize("path", captures("healthy/*.jsonl") + captures("pair/*.jsonl"))
def test_healthy_traffic_has_no_error_and_no_warning(path):
    assert vance_inspect.check(path).problems == []


@pytest.mark.parametrize("path", captures("faulty/*.jsonl"))
def test_each_fault_is_found_and_nothing_else(path):
    expected = FAULTS[path.stem]
    if path.is_relative_to(OWN) and path.stem in OWN_EVENTS:
        expected = [(rule, OWN_EVENTS[path.stem], blame) for rule, _, blame in expected]
    assert [(f.rule, f.event, f.blame) for f in vance_inspect.check(path).problems] == expected


def test_a_huge_tool_result(talk, tmp_path):
    """Our own counterpart of that capture, which is too large to keep."""
    line = talk.bound()
    line.register()
    line.steer()
    line.invoke()
    result = line.result(result={"text": "x" * MAX_CHARACTERS})
    line.close("brain", 1009)
    problems = vance_inspect.check(talk.save(tmp_path / "huge.jsonl")).problems
    assert [(f.rule, f.event, f.blame) for f in problems] == [("frame-too-large", result, "client")]


def examples(path):
    text = path.read_text()
    for start in re.finditer(r"^\{", text, re.MULTILINE):
        try:
            yield json.JSONDecoder().raw_decode(text, start.start())[0]
        except ValueError:
            continue  # A sketch with "…" in it.


@pytest.mark.parametrize("spec", own_and_shared("spec", "spec"))
def test_the_protocol_specs_examples_are_healthy(talk, spec):
    welcome, ping, pong, logout, error = examples(spec / "websocket-protocol.txt")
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


@pytest.mark.parametrize("spec", own_and_shared("spec", "spec"))
def test_the_blocks_specs_examples_are_healthy(talk, spec):
    message, *blocks = examples(spec / "message-blocks.txt")
    line = talk.bound()
    line.ask("process-steer", {"processName": "chat"} | message)
    line.appended(blocks=blocks)
    assert (len(blocks), talk.findings) == (7, [])
