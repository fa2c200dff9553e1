import json
import subprocess
from xml.etree import ElementTree

import pytest

import vance_inspect
from tests.support.command import COMMAND, run
from tests.support.conversation import OWN

HOSTILE = "\x1b[2J\x9b[/x]<a>]]>\x00\uffff"


@pytest.fixture
def faulty(talk, tmp_path):
    line = talk.bound()
    for _ in range(3):
        line.steer(blocks=[{"type": "buttons", "buttons": [{"payload": "A"}]}])
    line.ask(HOSTILE)
    line.refuse(400)
    return talk.save(tmp_path / "faulty.jsonl")


def test_text_reads_like_a_compiler_and_folds_repeats(faulty):
    done = run("check", faulty.name, cwd=faulty.parent)
    lines = done.stdout.splitlines()
    assert done.returncode == 1
    assert lines[:3] == [
        "faulty.jsonl:#5: error: block-invalid: payload.data.blocks.0.buttons.0.title is missing.",
        '    | {"payload": "A"}',
        "    = at fault: the client; 2 more times: #6, #7",
    ]
    assert lines[-1] == "3 errors, 1 warning, 0 drifts, 1 note in 9 events"
    assert all(line.isprintable() for line in lines)


def test_json_is_complete(faulty):
    (report,) = json.loads(run("check", faulty, "--format", "json").stdout)["files"]
    assert (report["file"], report["events"], len(report["findings"])) == (str(faulty), 9, 5)
    assert report["findings"][2] == {
        "rule": "block-invalid",
        "level": "error",
        "event": 7,
        "connection": 1,
        "message": "payload.data.blocks.0.buttons.0.title is missing.",
        "path": "payload.data.blocks.0.buttons.0.title",
        "blame": "client",
        "related": [],
    }


def test_junit_is_well_formed_whatever_the_traffic_holds(faulty):
    done = run("check", faulty, "absent.jsonl", "--format", "junit", "--fail-on", "error")
    root = ElementTree.fromstring(done.stdout)
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["6", "3", "1"]
    assert done.returncode == 2
    assert "absent.jsonl" in done.stderr


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--ignore", "block-invalid"], 1),
        (["--ignore", "block-invalid", "--fail-on", "ERROR"], 0),
        (["--ignore", "block-invalid,type-unknown"], 0),
        (["--ignore", "block-invalid", "--ignore", "type-unknown", "--fail-on", "note"], 1),
        (["--ignore", "block-invalide"], 2),
    ],
)
def test_exit_status(faulty, options, status):
    assert run("check", faulty, *options).returncode == status


def test_a_closed_pipe_is_no_error_and_hides_no_failure(faulty):
    for command, status in (("show", 0), ("check", 1)):
        with subprocess.Popen(
            [COMMAND, command, faulty], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            process.stdout.close()
            assert (process.stderr.read(), process.wait()) == (b"", status)


def test_the_python_api(faulty):
    report = vance_inspect.check(faulty, ignore=["block-invalid"])
    assert [(finding.rule, finding.event) for finding in report.problems] == [("type-unknown", 8)]
    assert (report.events, len(report.findings)) == (9, 2)
    with pytest.raises(vance_inspect.InspectError, match="absent"):
        vance_inspect.check("absent.jsonl")


def test_show_prints_a_safe_line_for_each_event(faulty):
    lines = run("show", faulty).stdout.splitlines()
    assert (
        lines[3] == "    4     0.030 c1  ← brain  session-create sess_a1a1a1a1… in demo ↩ #3 10 ms"
    )
    assert lines[5].strip().startswith("error: block-invalid: ")
    assert len(lines) == 9 + 5
    assert all(line.isprintable() for line in lines)


def test_show_filters_by_what_only_later_events_reveal(talk, tmp_path):
    line = talk.connect()
    line.ask("project-list", {"projectGroupId": HOSTILE})
    line.idle(40)
    path = talk.save(tmp_path / "late.jsonl")
    done = run("show", path, "--format", "jsonl", "--filter", "is:unanswered level>=warning")
    (event,) = map(json.loads, done.stdout.splitlines())
    assert done.stdout.rstrip().isprintable()
    assert (event["text"], event["annotation"]["number"]) == (talk.events[2].text, 3)
    assert event["annotation"]["findings"][0]["rule"] == "request-unanswered"
    assert "matches none of 7 events" in run("show", path, "--filter", "moon").stderr
    mistake = run("show", path, "--filter", "x level>warn")
    assert (mistake.returncode, mistake.stdout, "column 9" in mistake.stderr) == (2, "", True)


def test_show_explains_blocked_in_a_healthy_steers_reply():
    lines = run("show", OWN / "pods/pod-chat.jsonl").stdout.splitlines()
    (reply,) = [line for line in lines if "BLOCKED" in line]
    assert "process-steer chat BLOCKED = waits for the user" in reply
