"""The temporary index behind `diff`, `serve` and `replay`."""

import gc
import gzip
import json
import os
import sqlite3

import pytest

from tests.benchmarks.recordings import KINDS, events_of, turns, write_recording
from tests.support.command import run
from tests.support.conversation import Conversation
from vance_inspect.errors import InspectError
from vance_inspect.recording.events import Frame, Http, Numbered
from vance_inspect.replay.compare.comparer import compare
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript


@pytest.mark.parametrize("kind", KINDS.values())
def test_a_transcript_keeps_few_objects_and_gives_all_back(kind):
    events = [event for event in events_of(kind, 1500) if isinstance(event, Numbered)]
    transcript = Transcript.of(events)
    assert all(item.event == events[item.number - 1] for item in transcript.traffic)
    gc.collect()
    kept = [
        each
        for each in gc.get_objects()
        if type(each) in (Transmission, ConnectionLog) and each.transcript is transcript
    ]
    assert len(kept) < 30 < len(transcript.traffic)


def test_a_late_reply_shows_on_a_request_that_was_written_long_ago(talk):
    line = talk.connect()
    number = line.steer()
    for _ in range(2000):
        line.chunk()
    line.steered()
    transcript = Transcript()
    items = [transcript.add(n, event) for n, event in enumerate(talk.events[:number], 1)]
    for n, event in enumerate(talk.events[number:], number + 1):
        transcript.add(n, event)
    assert items[-1] is transcript.by_number[number]
    assert items[-1].answer is transcript.traffic[-1]


def test_a_rest_write_is_the_cause_of_the_pushes_that_came_before_its_end(talk):
    line = talk.bound()
    began = talk.now - 1
    push = line.brain("notify", {"text": "Saved."})
    write = talk.add(
        Http(talk.now, "PUT", "http://h/brain/acme/documents/1", 200, talk.now - began)
    )
    assert Transcript.of(talk.events).by_number[push].cause_number == write


def test_no_traffic_can_be_read_in_the_file(tmp_path):
    talk = Conversation()
    talk.upgrade({"X-Team-Key": "header-marker"}).steer("frame-marker " * 9000)
    Transcript.of(talk.events).store.hand_over(str(path := tmp_path / "copy"))
    assert path.stat().st_size > 100_000
    assert not [word for word in (b"marker", b"eyJ") if word in path.read_bytes()]


def test_a_full_disk_is_an_error_that_says_what_to_do(monkeypatch):
    def small(*args, connect=sqlite3.connect, **options):
        database = connect(*args, **options)
        database.execute("PRAGMA max_page_count = 20")
        return database

    monkeypatch.setattr(sqlite3, "connect", small)
    with pytest.raises(InspectError, match=r"disk is full; TMPDIR names"):
        Transcript.of(events_of(turns, 1000))


def test_one_difference_far_into_a_long_run():
    a = list(events_of(turns, 5000))
    number = max(
        n for n, e in enumerate(a[:4000], 1) if isinstance(e, Frame) and "BLOCKED" in e.text
    )
    b = list(events_of(turns, 5000))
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
    assert "bad.txt is no recording" in done.stderr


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
