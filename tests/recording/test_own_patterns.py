"""Whatever `--redact` matches, the rules find nothing that they did not find before."""

import json
import re

import pytest

from tests.support.command import run
from tests.support.conversation import ROOT
from tests.support.live import client, proxy, recorded, until
from tests.support.medley import medley
from vance_inspect.inspection.review import inspect
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Frame
from vance_inspect.recording.redaction import Redactor, redact_for_display
from vance_inspect.recording.scrubbing import scrubbed
from vance_inspect.recording.sources import read_events

HEX = "[0-9a-f]{32}"
PATTERNS = [
    *(HEX, r"\d+", "[a-z]+", ".+", "[A-Z]+", r"\W", r"\\", r"eyJ\S+", r"https?://\S+", "ada|acme"),
    *(r'"[a-zA-Z]+Id":"[^"]*"', r'"(content|name|id)":".*"'),
]
CAPTURES = sorted((ROOT / "tests" / "captures" / "healthy").glob("*.jsonl"))


def found(events):
    return {(finding.rule, finding.event) for finding in inspect(events)[1]}


@pytest.fixture(scope="module")
def traffic():
    short = [events for path in CAPTURES if len(events := list(read_events(path))) < 200]
    assert len(short) > 3
    return [(events, found(events)) for events in (medley(), *short)]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_no_finding_is_added(traffic, pattern):
    for events, before in traffic:
        clean = list(map(Redactor([pattern]), events))
        assert found(map(redact_for_display, clean)) <= before  # As a recording is read.


def test_an_export_loses_the_matches_and_keeps_its_mistakes(talk, tmp_path):
    talk.events += medley()
    raw, out = talk.save(tmp_path / "a.jsonl"), tmp_path / "b.jsonl"
    run("export", raw, "-o", out, "--redact", HEX)
    assert re.search(HEX, raw.read_text())
    assert not re.search(HEX, out.read_text())
    lost = found(read_events(raw)) ^ found(read_events(out))
    assert {rule for rule, _ in lost} <= {"transfer-corrupt"}  # Its hash is gone.
    assert found(scrubbed(read_events(out))) == found(read_events(out))


async def test_live_traffic_stays_healthy(brain, tape):
    async with proxy(brain.url, "--record", tape, "--redact", r"[\w-]{12,}") as running:
        async with client(running.url, brain.token(), bind=True) as peer:
            await peer.ask("session-who")
        await until(lambda: recorded(tape, "close"))
    assert "sess_" not in tape.read_text()
    assert "malformed" not in running.stdout
    assert run("check", tape, "--fail-on", "warning").returncode == 0


def test_a_match_across_json_takes_the_content_and_leaves_it_valid():
    result = {"pin": 123456, "note": 'a "b" c', "kept": 1}
    frame = Frame(0, 1, "client", encode("client-tool-result", {"result": result}))
    clean = decode(Redactor([r'(?<="pin"):\d+', r'"b\\'])(frame).text).data["result"]
    assert json.dumps(clean) == '{"pin": 0, "note": "a REDACTED c", "kept": 1}'
