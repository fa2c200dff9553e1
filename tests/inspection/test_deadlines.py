"""Deadlines: requests behind a turn, and a Brain with other timeouts."""

import json

import pytest

import vance_inspect
from tests.support.command import run
from tests.support.conversation import Conversation
from vance_inspect.inspection.limits import NAMES, VARIABLE
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.recording.sources import read_events

BEHIND_A_TURN = {
    "process-pause": {},
    "process-stop": {"processName": "chat"},
    "process-resume": {"processName": "chat"},
    "process-compact": {"processName": "chat"},
    "process-command": {"processName": "chat", "command": "echo"},
}


def problems(path, *options):
    [file] = json.loads(run("check", path, "--format", "json", *options).stdout)["files"]
    return [(f["rule"], f["event"]) for f in file["findings"] if f["level"] == "warning"]


def behind_a_turn(talk, type):
    line = talk.bound()
    line.steer()
    steer = line.last_id
    line.progress("ENGINE_TURN_START")
    request = line.ask(type, BEHIND_A_TURN[type])
    line.idle(60)
    line.appended()
    line.progress("ENGINE_TURN_END")
    line.steered(reply_to=steer)
    return line, request


@pytest.mark.parametrize("type", BEHIND_A_TURN)
def test_a_request_is_due_30_s_after_the_turn_that_it_waited_for(talk, type):
    line, request = behind_a_turn(talk, type)
    line.idle(29)
    assert talk.problems == []
    line.idle(2)
    assert talk.problems == [("request-unanswered", request)]


def test_check_flags_a_discarded_pause_until_its_answer_comes(talk, tmp_path):
    line, pause = behind_a_turn(talk, "process-pause")
    line.idle(31)
    assert problems(talk.save(tmp_path / "a.jsonl")) == [("request-unanswered", pause)]
    line.answer("process-pause", {"pausedProcessNames": []})
    assert (talk.problems, "answer-slow" in talk.rules) == ([], True)


def test_a_pause_may_go_on_waiting_for_the_next_turn(talk):
    line, _ = behind_a_turn(talk, "process-pause")
    line.progress("ENGINE_TURN_START")
    line.idle(100)
    assert talk.problems == []


def _steer(line):
    line.steer()
    line.progress("ENGINE_TURN_START")


def _call(line):
    line.register()
    line.invoke()


@pytest.mark.parametrize(
    ("name", "rule", "act"),
    [
        ("ping", "ping-unanswered", lambda line: line.ask("ping", {"clientTimestamp": 10**12})),
        ("request", "request-unanswered", lambda line: line.ask("process-list", {})),
        ("turn", "turn-stalled", _steer),
        ("control-ping", "control-ping-unanswered", lambda line: line.control("brain", "ping")),
        ("lease", "lease-lapsed", lambda line: None),
        ("tool", "tool-unanswered", _call),
        ("daemon-tool", "tool-unanswered", _call),
        ("logout", "open-after-logout", lambda line: line.client("logout")),
    ],
)
def test_each_deadline_can_be_changed(talk, tape, name, rule, act):
    act(talk.bound(profile="daemon" if name == "daemon-tool" else "foot"))
    talk.wait(3)
    assert talk.problems == []
    report = vance_inspect.check(talk.save(tape), deadlines={name: 2})
    assert [(f.rule, "2 s" in f.message or "2.0" in f.message) for f in report.findings] == [
        (rule, True)
    ]


def test_the_option_outranks_the_environment_which_outranks_the_recording(tape, monkeypatch):
    talk = Conversation()
    _steer(talk.bound(deadlines={"turn": 5, "newer": 1, "lease": -1}))
    talk.wait(10)
    assert problems(talk.save(tape)) == [("turn-stalled", 5)]
    monkeypatch.setenv(VARIABLE, "turn=20")
    assert problems(tape) == []
    assert problems(tape, "--deadline", "Turn=8") == [("turn-stalled", 5)]


@pytest.mark.parametrize("setting", ["turn", "turn=0", "turn=nan", "turn=2m", "trun=5"])
def test_a_wrong_deadline_is_refused(talk, tape, setting):
    done = run("check", talk.save(tape), "--deadline", setting)
    assert done.returncode == 2
    assert (", ".join(NAMES) if "trun" in setting else "must be turn=SECONDS") in done.stderr


def test_no_field_of_the_traffic_moves_a_deadline(talk):
    line = talk.upgrade()
    server = {"version": "1.0.0", "protocolVersion": 1, "pingInterval": 30, "capabilities": []}
    line.welcome(server=server | {"standInClock": 100})
    line.bind()
    _steer(line)
    talk.wait(10)
    assert talk.problems == []


def test_two_pipelines_in_one_process_keep_their_own_deadlines(talk, tape):
    _steer(talk.bound())
    talk.wait(10)
    short, usual = [], []
    pipelines = Pipeline(short.append, deadlines={"turn": 2}), Pipeline(usual.append)
    for event in read_events(talk.save(tape)):
        for pipeline in pipelines:
            pipeline.feed(event)
    late = [[found.rule for entry in entries for found in entry.late] for entries in (short, usual)]
    assert late == [["turn-stalled"], []]
