"""A finding claims only what the recording shows, and its advice fits."""

import json

import pytest

from tests.support.command import run
from tests.support.conversation import token


def only_problem(talk):
    (found,) = [finding for finding in talk.findings if finding.at_least("warning")]
    return found


def test_a_1008_just_after_the_bind_is_not_put_down_to_the_lease(talk, tape):
    talk.bound().close("brain", 1008, "Session no longer bound")
    [file] = json.loads(run("check", talk.save(tape), "--format", "json").stdout)["files"]
    [found] = [each for each in file["findings"] if each["level"] == "warning"]
    assert (found["rule"], found["blame"]) == ("close-abnormal", None)
    assert "lease" not in found["message"]
    assert "took the session over" in found["message"]


def test_a_lapsed_lease_does_not_explain_a_1008_with_another_reason(talk):
    line = talk.bound()
    talk.wait(130)
    line.close("brain", 1008, "Account disabled")
    assert [rule for rule, _ in talk.problems] == ["lease-lapsed", "close-abnormal"]


@pytest.mark.parametrize("code", [1002, 1003, 1006, 1007, 1008, 4500])
def test_a_close_that_several_causes_fit_blames_nobody(talk, code):
    line = talk.bound()
    line.ask("process-list")
    line.close("brain", code)
    found = only_problem(talk)
    assert found.blame is None
    assert "does not show the cause" in found.message


def test_an_eviction_despite_pongs_is_the_brains_fault(talk):
    line = talk.bound()
    line.control("brain", "ping")
    line.control("client", "pong")
    line.close("brain", 4500)
    assert only_problem(talk).blame == "brain"


@pytest.mark.parametrize("reason", ["", "Failed to send message within the configured send limit"])
def test_an_evictions_reason_is_called_misleading_only_if_it_is_there(talk, reason):
    line = talk.bound()
    line.ask("process-pause", {})
    line.control("brain", "ping")
    line.control("client", "pong")
    line.close("brain", 4500, reason)
    assert ("misleading" in only_problem(talk).message) == bool(reason)


def test_a_token_without_a_tenant_is_not_called_in_order(talk):
    talk.upgrade({"Authorization": f"Bearer {token(tid=None)}"}, status=401, signature_valid=True)
    found = only_problem(talk)
    assert (found.blame, "no tid claim" in found.message) == ("client", True)


def test_a_pause_without_a_turn_is_not_said_to_wait_for_one(talk):
    line = talk.bound()
    line.ask("process-pause", {})
    line.ask("ping", {"clientTimestamp": int(talk.now)})
    talk.wait(11)
    found = only_problem(talk)
    assert (found.rule, "turn" in found.message) == ("brain-stopped-reading", False)


def test_only_a_browser_is_told_that_it_cannot_see_a_status(talk):
    for profile in ("foot", "web"):
        for _ in range(3):
            talk.upgrade(profile=profile, status=401)
    loops = [found for found in talk.findings if found.rule == "retry-loop"]
    assert ["browser" in found.message for found in loops] == [False, True]


def test_an_errors_advice_fits_its_code(talk, tape):
    advice = {500: "Brain's log", 401: "Log in again", 502: "every pod runs", 7: "should send"}
    for code in advice:
        line = talk.connect()
        line.ask("session-bootstrap", {})
        line.refuse(code)
    report = run("check", talk.save(tape), "--format", "junit").stdout
    failures = [text.partition("</failure>")[0] for text in report.split("<failure")[1:]]
    given = [[words for words in advice.values() if words in text] for text in failures]
    assert given == [[words] for words in advice.values()]
    assert "401" not in failures[0]


def test_a_missing_ping_is_pinned_to_the_client(talk, tape):
    line = talk.connect()
    asked = line.ask("project-list")
    line.answer("project-list", {"projects": []})
    talk.wait(41)
    text = run("check", talk.save(tape), "--drift").stdout
    assert f":#{asked}: drift: ping-overdue: " in text
    assert "= at fault: the client; related: #2" in text
