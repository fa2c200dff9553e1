"""The catalog and the model of the session can be out of date; the Brain's answer cannot."""

import json

import pytest

from tests.support.command import run
from tests.support.conversation import SESSION
from vance_inspect.recording.events import Handshake
from vance_inspect.replay.brain.server import RecordedBrain


def no_such_type(line, name, **options):
    data = {"errorCode": 400, "errorMessage": f"Unknown message type: {name}"}
    return line.answer("error", data, **options)


def seen(talk):
    return [(f.rule, f.event) for f in talk.findings]


@pytest.mark.parametrize("name", ["memory-search", "session-lists", "session-close"])
def test_a_type_that_the_brain_accepts_is_one_note_over_all_connections(talk, name):
    numbers = []
    for line in (talk.connect(), talk.connect(user="bob")):
        for _ in range(3):
            numbers.append(line.ask(name, {"query": "x"}))
            line.answer(name, {"hits": []})
    assert seen(talk) == [("type-new", numbers[0])]


@pytest.mark.parametrize(
    ("code", "said"), [(404, "No such memory"), (400, "query is required"), (403, "denied")]
)
def test_a_handlers_own_refusal_shows_that_the_type_exists(talk, code, said):
    line = talk.connect()
    line.ask("memory-search")
    line.answer("error", {"errorCode": code, "errorMessage": said})
    assert talk.rules == ["type-new", "error-reply"]


def test_a_typo_that_is_refused_stays_a_warning_each_time(talk):
    line = talk.connect()
    numbers = []
    for _ in range(2):
        numbers.append(line.ask("project-lst"))
        no_such_type(line, "project-lst")
    line.idle(60)
    assert talk.problems == [("type-unknown", number) for number in numbers]


def test_a_typo_stands_although_the_type_is_accepted_after_a_restart(talk):
    line = talk.connect()
    refused = line.ask("memory-search")
    no_such_type(line, "memory-search")
    line = talk.connect()
    line.ask("memory-search")
    line.answer("memory-search")
    assert talk.problems == [("type-unknown", refused)]


def test_a_type_that_one_brain_accepts_and_another_refuses(talk):
    line = talk.connect()
    line.ask("memory-search")
    line.answer("memory-search")
    refused = line.ask("memory-search")
    no_such_type(line, "memory-search")
    assert talk.problems == [("type-unknown", refused)]


@pytest.mark.parametrize("envelope", [{}, {"id": "n1"}, {"channel": "documents"}])
def test_a_notice_that_the_brain_reads_past_is_accepted(talk, envelope):
    line = talk.connect()
    first = line.client("editor-focus", {"path": "a"}, **envelope)
    line.idle(60)
    line.close("brain", 1000)
    assert [each for each in seen(talk) if each[0] != "connection-closed"] == [("type-new", first)]


def test_a_bare_refusal_goes_to_the_notice_that_it_names(talk):
    line = talk.connect()
    line.client("editor-focus")
    typo = line.client("exec-evnt")
    no_such_type(line, "exec-evnt", reply_to=None)
    line.idle(20)
    assert talk.problems == [("type-unknown", typo)]


def test_a_push_is_one_note_for_each_type(talk):
    line = talk.connect()
    for name in ["memory-changed", "quota-changed"] * 3:
        line.brain(name, {})
    assert talk.rules == ["type-new"] * 2


@pytest.mark.parametrize("channel", ["presence", "notify"])
def test_a_channel_that_the_brain_uses_is_one_note(talk, channel):
    line = talk.connect()
    first = line.client("subscribe", {}, channel=channel)
    line.brain("changed", {}, channel=channel)
    line.brain("left", {}, channel=channel)
    line.client("unsubscribe", {}, channel=channel)
    assert seen(talk) == [("channel-new", first)]


def test_a_channel_that_the_brain_refuses_stays_an_error(talk):
    line = talk.connect()
    sent = line.client("subscribe", {}, channel="presence")
    line.brain("error", {"errorCode": 400, "errorMessage": "Channel not supported: presence"})
    line.idle(20)
    assert talk.problems == [("channel-invalid", sent)]


@pytest.mark.parametrize("accepted", [True, False])
def test_an_enum_value_is_judged_by_its_answer(talk, accepted):
    line = talk.bound()
    sent = line.ask("inbox-list", {"status": "SNOOZED"})
    line.answer("inbox-list", {"items": [], "count": 0}) if accepted else line.refuse(500)
    assert seen(talk)[0] == ("enum-value-new" if accepted else "field-invalid", sent)
    assert len(talk.problems) == (not accepted)


def test_a_command_that_no_longer_needs_a_session(talk):
    line = talk.connect()
    line.ask("process-list")
    line.answer("process-list", {"processes": []})
    assert talk.problems == []


def test_a_new_type_that_binds(talk):
    line = talk.connect()
    line.ask("session-join", {"invite": "x"})
    line.bound_to(SESSION, "session-join")
    steer = line.steer()
    assert talk.problems == []
    assert talk.entries[steer].session == SESSION


@pytest.mark.parametrize("accepted", [True, False])
def test_a_second_bind_is_judged_by_its_answer(talk, accepted):
    line = talk.bound()
    again = line.ask("session-create", {"projectId": "demo"})
    line.bound_to("sess_2", "session-create") if accepted else line.refuse(403)
    assert talk.problems == ([] if accepted else [("session-already-bound", again)])


def denied(line, said):
    line.ask("process-list", session_id=SESSION)
    return line.answer("error", {"errorCode": 403, "errorMessage": said}, session_id=None)


@pytest.mark.parametrize("said", ["Message type 'process-list' requires a bound session", "No."])
def test_a_lost_bind_is_the_brains_fault_and_the_new_bind_is_right(talk, said):
    line = talk.bound()
    first = denied(line, said)
    denied(line, said)
    line.resume()
    assert [(f.rule, f.event, f.blame) for f in talk.findings if f.at_least("warning")] == [
        ("bind-lost", first, "brain")
    ]
    again = line.ask("session-create", {"projectId": "demo"})
    line.refuse(403)
    assert talk.problems[1:] == [("session-already-bound", again)]


def test_a_missing_permission_is_no_lost_bind(talk):
    denied(talk.bound(), "permission_denied")
    assert talk.rules == ["error-reply"]


def between_pods(talk, path):
    line = talk.upgrade()
    headers = [("X-Vance-Internal-Token", "REDACTED")]
    talk.events[-1] = Handshake(talk.now, line.number, f"ws://pod:9990{path}", headers, [], 101)
    return line


def test_the_tunnel_between_pods_is_paired_and_needs_no_envelope_or_token(talk):
    line = between_pods(talk, "/internal/acme/ws/chat?profile=foot")
    asked = line.raw("client", {"id": "1", "type": "project-list"})
    answer = line.raw("brain", {"replyTo": "1", "type": "project-list", "data": {"projects": []}})
    talk.wait(600)
    assert talk.findings == []
    assert (talk.entries[answer].type, talk.entries[answer].request) == ("project-list", asked)
    bad = line.raw("client", {"id": "2", "type": "session-resume", "data": {"sessionId": 5}})
    assert talk.problems == [("field-invalid", bad)]


def test_the_engines_socket_is_only_shown(talk):
    line = between_pods(talk, "/internal/engine-bind")
    sent = line.raw("client", {"messageId": "m", "type": "STEER"})
    assert talk.findings == []
    assert json.loads(talk.entries[sent].event.text)["messageId"] == "m"


@pytest.mark.parametrize("path", ["/internal/acme/ws/chat", "/internal/engine-bind"])
def test_a_socket_between_pods_is_still_one_after_scrubbing(talk, tmp_path, path):
    between_pods(talk, path)
    scrubbed = tmp_path / "scrubbed.jsonl"
    assert run("export", talk.save(tmp_path / "a.jsonl"), "--scrub", "-o", scrubbed).returncode == 0
    assert "acme" not in scrubbed.read_text()
    assert run("check", scrubbed, "--fail-on", "note").returncode == 0
    assert "between pods are not compared" in run("diff", scrubbed, scrubbed).stderr


@pytest.mark.parametrize("path", ["/internal/acme/ws/chat", "/internal/engine-bind"])
def test_diff_and_serve_say_that_they_leave_out_a_socket_between_pods(talk, tmp_path, path):
    talk.bound()
    without = talk.save(tmp_path / "without.jsonl")
    between_pods(talk, path)
    mixed = talk.save(tmp_path / "mixed.jsonl")
    for files in ((without, mixed), (mixed, without)):
        done = run("diff", *files)
        assert done.returncode == 0
        assert "note: left out 1 socket between pods" in done.stdout
    assert "pods" not in run("diff", without, without).stdout
    said = []
    RecordedBrain(talk.events, log=said.append)
    assert said == ["left out 1 socket between pods"]
