"""Several pods: a client dials one, and its session lives on another."""

import json

import pytest

from tests.captures.told import UNBOUND, through_another_pod
from tests.support.command import run
from tests.support.conversation import SESSION, own_and_shared
from vance_inspect.recording.sources import read_events
from vance_inspect.report.export import export

# Model-labelled: the level, rule and blame of each finding, and words of its message.
EXPECTED = {
    "pod-bootstrap": [
        ("warning", "error-unexpected", "brain", "session-create is routed there and session-boot")
    ],
    "pod-chat": [],
    "pod-logout": [("warning", "open-after-logout", "brain", "tunnel")],
    "pod-no-session-id": [
        ("warning", "session-id-missing", "client", "no sessionId"),
        ("note", "follow-on", None, "Follows from session-id-missing"),
    ],
    "pod-takeover": [
        ("error", "session-bound-twice", "brain", "neither closed connection 1 nor told it"),
        ("note", "follow-on", None, "Follows from session-bound-twice"),
    ],
}


@pytest.mark.parametrize("scrub", [False, True])
@pytest.mark.parametrize("folder", own_and_shared("pods", "pods"))
def test_each_capture_of_two_pods_gives_its_findings(folder, scrub, tmp_path):
    if scrub:
        for name in EXPECTED:
            export(read_events(folder / f"{name}.jsonl"), tmp_path / f"{name}.jsonl", scrub=True)
        folder = tmp_path
    done = run("check", *(folder / f"{name}.jsonl" for name in EXPECTED), "--format", "json")
    for file, expected in zip(json.loads(done.stdout)["files"], EXPECTED.values(), strict=True):
        found = file["findings"]
        assert [(f["level"], f["rule"], f["blame"]) for f in found] == [e[:3] for e in expected]
        for finding, (*_, words) in zip(found, expected, strict=True):
            assert words in finding["message"]


def refused(line, **envelope):
    return line.ask("process-list", **envelope), line.answer("error", UNBOUND)


@pytest.mark.parametrize("seconds", [0, 10])
@pytest.mark.parametrize("session_id", [SESSION, None])
def test_the_403_after_a_takeover_follows_from_it_whenever_it_comes(talk, seconds, session_id):
    old, _ = through_another_pod(talk), through_another_pod(talk, takeover=True)
    taken = talk.count
    talk.wait(seconds)
    refused(old, session_id=session_id)
    old.ask("session-create", {"projectId": "demo"})
    old.bound_to("sess_2", "session-create")
    talk.wait(10)
    assert talk.problems == [("session-bound-twice", taken)]


def test_a_403_just_before_the_takeovers_close_is_no_fault(talk):
    old, _ = through_another_pod(talk), through_another_pod(talk, takeover=True)
    refused(old, session_id=SESSION)
    old.close("brain", 1008, "Replaced by newer connection of the same user")
    assert talk.rules == ["session-taken-over"]


def test_a_missing_id_is_flagged_once(talk):
    line = through_another_pod(talk)
    (first, _), _ = refused(line), refused(line)
    assert talk.problems == [("session-id-missing", first)]


def test_a_missing_id_is_not_the_cause_on_a_brain_that_has_done_without_it(talk):
    line = talk.bound()
    line.register()
    _, refusal = refused(line)
    assert talk.problems == [("bind-lost", refusal)]


def test_nor_if_the_id_does_not_help(talk):
    line = through_another_pod(talk)
    refused(line)
    _, refusal = refused(line, session_id=SESSION)
    assert talk.problems == [("bind-lost", refusal)]


def test_nor_if_the_session_can_be_bound_again(talk):
    line = through_another_pod(talk)
    _, refusal = refused(line)
    line.resume()
    assert talk.problems == [("bind-lost", refusal)]


def test_nobody_is_advised_to_leave_the_id_out():
    advice = run("rules", "session-id-mismatch").stdout.partition("What to change")[2]
    assert advice.strip() == "Set it to the id of the bound session after every bind."
