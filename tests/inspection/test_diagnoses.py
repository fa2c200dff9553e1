"""One cause gives one finding, which names who is at fault and links what followed."""

import pytest

from tests.support.conversation import SESSION, token
from vance_inspect.recording.events import Comment, Gap, Hold

EVICTION = ("brain", 4500, "Failed to send message within the configured send limit")


def verdict(talk):
    (finding,) = [finding for finding in talk.findings if finding.at_least("warning")]
    return finding


def test_a_client_falls_silent_in_a_long_turn_and_loses_its_lease(talk):
    line = talk.bound()
    steer = line.steer()
    for _ in range(14):
        line.chunk()
        talk.wait(10)
    talk.connect().resume()
    talk.wait(10)
    line.ask("process-list")
    closed = line.close("brain", 1008, "Session no longer bound")
    found = verdict(talk)
    assert (found.rule, found.event, found.blame) == ("lease-lapsed", steer, "client")
    assert closed in found.related


def test_a_stale_cookie_is_retried_for_ever(talk):
    for _ in range(20):
        talk.upgrade({"Authorization": None, "Cookie": f"vance_access={token()}"}, status=401)
        talk.wait(5)
    (loop,) = [finding for finding in talk.findings if finding.level == "warning"]
    assert (loop.rule, loop.event, loop.related) == ("retry-loop", 3, [1, 2, *range(4, 21)])
    assert "a stale cookie" in talk.findings[0].message


@pytest.mark.parametrize(
    ("headers", "status", "cause"),
    [
        ({"Authorization": None}, 401, "no token"),
        ({"Authorization": f"Bearer {token(tt='refresh')}"}, 401, "refresh token"),
        ({"Authorization": f"Bearer {token(exp=1)}"}, 401, "expired"),
        ({"Authorization": f"Bearer {token(tid='other')}"}, 401, 'tenant "other"'),
        (
            {"X-Vance-Client-Version": None, "X-Vancetope-Client-Version": "1.0.0"},
            400,
            "X-Vancetope",
        ),
        ({"X-Vance-Profile": "Foot"}, 400, '"Foot"'),
        ({}, 503, "gateway"),
    ],
)
def test_a_refused_upgrade_has_one_error_with_its_cause(talk, headers, status, cause):
    talk.upgrade(headers, status=status)
    assert cause in verdict(talk).message


def test_a_turn_dies_and_more_steers_pile_up_behind_it(talk):
    line = talk.bound()
    steer, start = line.steer(), line.progress("ENGINE_TURN_START")
    line.idle(60)
    line.steer("Hello?")
    line.idle(200)
    lost = line.close("client", 1006)
    found = verdict(talk)
    assert (found.rule, found.event, found.blame) == ("turn-stalled", steer, "brain")
    assert {start, lost} <= set(found.related)


@pytest.mark.parametrize("first_ping", [1, 10, 19])
def test_a_tool_call_blocks_the_reader(talk, first_ping):
    line = talk.bound()
    line.register()
    line.steer()
    invoke = line.invoke()
    talk.wait(first_ping)
    for _ in range(2):
        line.control("brain", "ping")
        talk.wait(20)
    closed = line.close(*EVICTION)
    found = verdict(talk)
    assert (found.rule, found.event, found.blame) == ("client-blocked-by-tool", invoke, "client")
    assert closed in found.related


def test_a_huge_result_closes_the_socket(talk):
    line = talk.bound()
    line.register()
    line.steer()
    invoke, result = line.invoke(), line.result(result={"text": "x" * (8 << 20)})
    closed = line.close("brain", 1009)
    found = verdict(talk)
    assert (found.rule, found.event, found.blame) == ("frame-too-large", result, "client")
    assert {invoke, closed} <= set(found.related)


def test_a_client_goes_on_after_a_refused_bind(talk):
    line = talk.connect()
    bind, refusal = line.ask("session-resume", {"sessionId": SESSION}), line.refuse(409)
    register, denied = line.ask("client-tool-register", {"tools": []}), line.refuse(403)
    line.steer()
    line.refuse(403)
    found = verdict(talk)
    assert (found.rule, found.event, found.blame) == ("session-required", register, "client")
    assert {bind, refusal, denied} <= set(found.related)


@pytest.mark.parametrize("ending", ["evicted", "foot gives up"])
def test_the_brain_stops_reading_behind_a_pause(talk, ending):
    line = talk.bound()
    line.steer()
    pause = line.client("process-pause", {})
    line.control("brain", "ping")
    line.control("client", "pong")
    if ending != "evicted":
        line.ask("ping", {})
    talk.wait(35)
    closed = line.close(*EVICTION) if ending == "evicted" else line.close("client", 1006)
    found = verdict(talk)
    assert (found.rule, found.event, found.blame) == ("brain-stopped-reading", pause, "brain")
    assert closed in found.related


def test_a_brain_that_hangs_altogether_is_one_finding(talk):
    line = talk.bound()
    ping = line.ask("ping", {})
    line.ask("process-list")
    line.control("client", "ping")
    talk.wait(35)
    line.close("client", 1006)
    assert talk.problems == [("ping-unanswered", ping)]


def test_a_revoked_token_is_one_finding(talk):
    line = talk.bound()
    line.steer()
    error = line.brain("error", {"errorCode": 401})
    line.close("brain", 1008)
    assert talk.problems == [("error-unexpected", error)]


@pytest.mark.parametrize("text", ["", "[]", "{}", "{oops", '{"channel": "session"}'])
def test_a_frame_that_cannot_be_unwrapped_owns_the_bare_error(talk, text):
    line = talk.bound()
    line.steer()
    broken, error = line.raw("client", text), line.brain("error", {"errorCode": 400})
    line.steered()
    assert (verdict(talk).event, verdict(talk).related) == (broken, [error])


def test_a_garbled_reply_is_not_also_a_missing_one(talk):
    line = talk.connect()
    line.ask("project-list")
    garbled = line.raw("brain", '{"channel": "session", "payload": {"replyTo": "r1"')
    line.idle(60)
    assert talk.problems == [("frame-not-json", garbled)]


def test_a_misspelt_reply_to_is_one_finding(talk):
    line = talk.connect()
    line.ask("project-list")
    payload = {"replyto": "r1", "type": "project-list", "data": {"projects": []}}
    reply = line.raw("brain", {"channel": "session", "payload": payload})
    line.idle(60)
    assert talk.problems == [("field-misspelt", reply)]


def test_a_drift_is_said_once_for_each_connection(talk):
    for line in (talk.connect(), talk.connect()):
        for _ in range(3):
            line.client("session-unbind")
            line.brain("error", {"errorCode": 403})
    assert talk.rules.count("unbound-cleanup") == talk.rules.count("request-without-id") == 2


def test_the_end_of_a_recording_is_no_close_and_a_later_comment_is_no_silence(talk):
    talk.bound().steer()
    talk.add(Comment(talk.now + 86_400_000, "It hung here."))
    assert talk.findings == []


def test_a_partial_connection_is_open_only_up_to_its_last_event(talk):
    left = talk.bound(partial=True)
    asked = left.ask("process-list")
    talk.connect(partial=True).resume()
    talk.wait(600)
    assert talk.findings == []
    left.close()
    assert ("request-unanswered", asked) in talk.problems


def test_what_a_gap_could_explain_is_not_flagged(talk):
    line = talk.connect()
    line.ask("project-list")
    line.gap()
    talk.wait(600)
    line.ask("process-list")
    line.answer("process-list", {"processes": []}, session_id=SESSION)
    line.brain("error", {"errorCode": 500}, reply_to="cut")
    line.result("cut")
    line.client("transfer-chunk", {"transferId": "cut", "seq": 7, "bytes": ""})
    line.client("pointer-move", {"path": "cut"}, channel="pointers")
    assert talk.problems == []
    stale = line.ask("session-who", session_id="sess_other")
    assert talk.problems == [("session-id-mismatch", stale)]


def test_a_gap_reaches_slow_closes_loops_and_other_connections(talk):
    pausing, tooling = talk.bound(user="bob"), talk.connect()
    tooling.resume()
    tooling.register()
    tooling.invoke()
    talk.upgrade(user="eve", status=401)
    talk.upgrade(user="eve", status=401)
    pausing.gap()
    talk.add(Gap(99))
    talk.upgrade(user="eve", status=401)
    pausing.idle(40)
    pausing.close(*EVICTION)
    assert {rule for rule, _ in talk.problems} == {"upgrade-refused"}


@pytest.mark.parametrize("announced", [True, False])
def test_time_that_a_frame_was_held_is_nobodys_fault(talk, announced):
    line = talk.connect()
    line.ask("project-list")
    since = talk.now
    if announced:
        talk.add(Hold(talk.now, 1, True))
    line.idle(300)
    if announced:
        assert talk.findings == []
    reply = line.answer("project-list", {"projects": []}, held_ms=talk.now - since)
    talk.add(Hold(talk.now, 1, False))
    assert talk.findings == []
    assert talk.entries[reply].latency_ms == 10
    asked = line.ask("project-list")
    line.idle(40)
    assert talk.problems == [("request-unanswered", asked)]


def test_what_the_user_altered_is_blamed_on_no_peer(talk):
    line = talk.bound()
    line.register()
    line.ask("process-list", action="dropped")
    line.invoke(action="dropped")
    line.invoke("made-up", "no_such_tool", action="injected")
    line.result("made-up", action="withheld")
    line.ask("session-unbind", action="injected")
    line.answer("session-unbind", action="withheld", session_id=None)
    line.steer()
    line.refuse(403)
    line.idle(200)
    line.raw("client", '{"channel": "session", "payload": {}}', action="injected")
    line.close("brain", 1011)
    assert talk.problems == []
    assert {finding.blame for finding in talk.findings} == {None}


def test_a_peer_still_answers_for_its_own_part_in_an_injected_request(talk):
    line = talk.connect()
    line.ask("project-list", action="injected")
    line.refuse(500, action="withheld")
    assert (verdict(talk).rule, verdict(talk).blame) == ("error-unexpected", "brain")
