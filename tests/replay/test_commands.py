import json
import os
import subprocess
from dataclasses import replace

import pytest

from tests.support.command import COMMAND, run
from vance_inspect.recording.events import Frame
from vance_inspect.recording.writer import RecordingWriter

ENVIRONMENT = {name: value for name, value in os.environ.items() if "VANCE" not in name}


def save(events, path):
    with RecordingWriter.create(path) as writer:
        for event in events:
            writer.write(event)
    return path


@pytest.fixture
def recording(healthy, tmp_path):
    return save(healthy, tmp_path / "healthy.jsonl")


@pytest.fixture
def served(recording):
    arguments = [COMMAND, "serve", recording, "--listen", "0", "--allow-tools"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            ready = server.stderr.readline()
            assert ready.startswith("listening on 127.0.0.1:")
            yield f"ws://{ready.split()[-1]}"
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0


def test_replay_against_serve_and_diff_the_new_run(recording, served, tmp_path):
    new, secret = tmp_path / "new.jsonl", ENVIRONMENT | {"VANCE_PASSWORD": "password-marker"}
    done = run("replay", recording, "--to", served, "--user", "zoe", "--record", new, env=secret)
    assert done.stdout == "Same behaviour: compared 7 requests on 1 connection.\n"
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "[11/11] close on connection 1")
    assert "password-marker" not in new.read_text()
    assert run("diff", recording, new).returncode == 0
    assert run("diff", recording, new, "--exact", "--map", "ada=zoe").returncode == 0


def test_a_filter_chooses_requests(recording, served):
    arguments = ["--filter", "type:client-tool-register", "--format", "json"]
    done = run(
        "replay", recording, "--to", served, *arguments, env=ENVIRONMENT | {"VANCE_TOKEN": "x"}
    )
    report = json.loads(done.stdout)
    assert (done.returncode, report["same"], report["requests"]) == (0, True, 2)


def test_a_difference_in_json(healthy, recording, tmp_path):
    other = [
        replace(e, text=e.text.replace('"sessionCreated":true', '"sessionCreated":false'))
        if isinstance(e, Frame)
        else e
        for e in healthy
    ]
    done = run("diff", recording, save(other, tmp_path / "b.jsonl"), "--format", "json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["differences"] == [
        {
            "kind": "value",
            "message": "the reply to session-bootstrap: payload.data.sessionCreated was true, "
            "is false",
            "connection": 1,
            "a": 7,
            "b": 7,
            "path": "payload.data.sessionCreated",
        }
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no credentials"),
        (["--user", "ada"], "set VANCE_PASSWORD"),
        (["--token", "a", "--token", "b"], "the same user twice"),
        (["--token", "a", "--map", "x"], "not OLD=NEW"),
        (["--token", "a", "--timeout", "nan"], "not a finite number"),
        (["--token", "a", "--record", "healthy.jsonl", "--force"], "would overwrite"),
    ],
)
def test_replay_refuses(recording, unused_tcp_port, arguments, cause):
    before = recording.read_bytes()
    options = {"env": ENVIRONMENT, "cwd": recording.parent, "stdin": subprocess.DEVNULL}
    target = f"http://127.0.0.1:{unused_tcp_port}"
    done = run("replay", recording, "--to", target, "--record", "new.jsonl", *arguments, **options)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert [path.read_bytes() for path in recording.parent.iterdir()] == [before]
