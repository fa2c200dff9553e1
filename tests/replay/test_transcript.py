"""The rows and the spool behind `diff`, `serve` and `replay`."""

import gzip
import json
import os
import tempfile

import pytest

from tests.benchmarks.recordings import KINDS, events_of, turns, write_recording
from tests.support.command import run
from tests.support.conversation import Conversation
from vance_inspect.errors import InspectError
from vance_inspect.recording.events import Frame, Http, Numbered
from vance_inspect.replay.compare.comparer import Run, compare


@pytest.mark.parametrize("kind", KINDS.values())
def test_a_transcript_gives_all_its_events_back(kind):
    events = [event for event in events_of(kind, 300) if isinstance(event, Numbered)]
    traffic = Run.of(events).transcript.traffic
    assert len(traffic) > 30
    assert all(item.event == events[item.number - 1] for item in reversed(traffic))


def test_a_rest_write_is_the_cause_of_the_pushes_that_came_while_it_ran(talk):
    line = talk.bound()
    before = line.brain("notify", {"text": "Hello."})
    talk.wait(1)
    began = talk.now - 1
    push = line.brain("notify", {"text": "Saved."})
    write = talk.add(
        Http(talk.now, "PUT", "http://h/brain/acme/documents/1", 200, talk.now - began)
    )
    transcript = Run.of(talk.events).transcript
    assert [item.number for item in transcript.traffic[-3:]] == [before, write, push]
    assert transcript.item(push).cause.number == write != transcript.item(before).cause.number


def test_a_credential_stays_out_of_the_spool_and_is_still_played(tmp_path, monkeypatch):
    spool, key = tmp_path / "spool", "sk-ant-api03-" + "Ab1" * 30
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: spool.open("w+b"))
    talk = Conversation()
    line = talk.upgrade({"X-Team-Key": "header-marker"})
    secret = line.steer(f"Use {key}")
    for _ in range(200):
        line.chunk("plain words " * 10)
    transcript = Run.of(talk.events).transcript
    assert b"plain words" in spool.read_bytes()
    assert [word for word in ("marker", key) if word.encode() in spool.read_bytes()] == []
    assert key in transcript.item(secret).event.text


def test_a_temporary_folder_that_cannot_be_used_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(InspectError, match="gone"):
        Run.of(events_of(turns, 10))


def test_one_difference_far_into_a_long_run():
    a = list(events_of(turns, 1000))
    number = max(
        n for n, e in enumerate(a[:800], 1) if isinstance(e, Frame) and "BLOCKED" in e.text
    )
    b = list(events_of(turns, 1000))
    b[number - 1].text = b[number - 1].text.replace("BLOCKED", "IDLE")
    assert [(item.a, item.b) for item in compare(a, b).differences] == [(number, number)]


@pytest.mark.parametrize("stdin_first", [True, False])
def test_diff_reads_stdin_and_gzip_and_leaves_no_file(tmp_path, stdin_first):
    long = write_recording(tmp_path / "long.jsonl", 1000)
    short = tmp_path / "short.jsonl.gz"
    short.write_bytes(gzip.compress(write_recording(tmp_path / "short.jsonl", 950).read_bytes()))
    (folder := tmp_path / "tmp").mkdir()
    files = ("-", short) if stdin_first else (short, "-")
    env = os.environ | {"TMPDIR": str(folder)}
    done = run("diff", *files, "--format", "json", input=long.read_bytes(), env=env)
    (found,) = json.loads(done.stdout)["differences"]
    assert (
        found["message"] == f"the client's process-steer is {'missing' if stdin_first else 'new'}"
    )
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("order", [1, -1])
def test_diff_names_the_file_that_it_cannot_read(tmp_path, order):
    (bad := tmp_path / "bad.txt").write_text("Dear team")
    done = run("diff", *[write_recording(tmp_path / "good.jsonl", 50), bad][::order])
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("\n") == 1
    assert "bad.txt is not a recording" in done.stderr


def test_a_file_that_ends_in_chunks_shows_how_long_its_client_waited(tmp_path):
    def saved(name, answered):
        talk = Conversation()
        line = talk.bound()
        line.steer()
        for _ in range(40):
            line.chunk()
            talk.now += 1000
        if answered:
            line.steered()
        return talk.save(tmp_path / name)

    done = run("diff", saved("a.jsonl", False), saved("b.jsonl", True))
    assert "differs: process-steer was answered with nothing, now with success" in done.stdout
