"""An earlier finding explains what it really caused, and nothing else."""

import pytest

from tests.support.conversation import SESSION

EVICTION = ("brain", 4500)


@pytest.fixture
def line(talk):
    """Bound, with a tool."""
    line = talk.bound()
    line.register()
    return line


def test_a_close_with_1009_may_overtake_the_result_that_caused_it(talk, line):
    invoke, closed = line.invoke(), line.close("brain", 1009)
    (found,) = talk.findings
    assert (found.rule, found.blame, found.related) == ("close-abnormal", "client", [invoke])
    result = line.result(result={"text": "x" * (8 << 20)})
    assert talk.problems == [("frame-too-large", result)]
    assert closed in talk.findings[-1].related


def test_an_old_tool_call_does_not_explain_a_later_silence(talk, line):
    forgotten = line.invoke()
    line.idle(600)
    blocking = line.invoke("ct-2")
    line.control("brain", "ping")
    talk.wait(40)
    line.close(*EVICTION)
    again = talk.connect()
    again.resume()
    again.result("ct-2")
    assert talk.problems == [("tool-unanswered", forgotten), ("client-blocked-by-tool", blocking)]


@pytest.mark.parametrize("shipped", [True, False])
def test_only_the_shipped_brain_owes_an_answer_to_a_frame_without_id(talk, shipped):
    line = talk.upgrade()
    line.welcome(editorId="e1" if shipped else None)
    asked = line.client("project-list")
    line.idle(60)
    line.close("brain")
    assert talk.problems == [("request-unanswered", asked)] * shipped


def test_each_bare_error_finds_its_own_frame(talk, line):
    line.steer()
    line.invoke(), line.invoke("ct-2"), line.result(), line.result("ct-2")
    errors = [line.brain("error", {"errorCode": 502}) for _ in range(2)]
    assert talk.problems == [("error-unexpected", error) for error in errors]


def test_a_bare_error_passes_a_running_steer(talk, line):
    line.client("process-steer", {"processName": "chat", "content": "Why?"})
    unbind, error = line.client("session-unbind"), line.brain("error", {"errorCode": 403})
    line.steered(reply_to=None)
    assert (talk.problems, talk.entries[error].request) == ([], unbind)


def test_foot_may_give_up_just_before_the_deadline(talk, line):
    pause = line.ask("process-pause", {})
    line.ask("ping", {})
    talk.wait(9.9)
    line.close("client", 1006)
    assert talk.problems == [("brain-stopped-reading", pause)]


def test_a_brain_that_answers_behind_a_pause_is_reading(talk, line):
    line.ask("process-pause", {})
    lost = line.ask("process-list")
    line.idle(40)
    assert talk.problems == [("request-unanswered", lost)]


def test_an_unrelated_mistake_hides_nothing(talk, line):
    invoke, unknown = line.invoke(), line.ask("task-rerun")
    line.refuse(400)
    steer = line.steer(voice_mode=True)
    failure = line.refuse(500)
    line.idle(40)
    assert [event for _, event in talk.problems] == [invoke, unknown, steer, failure]


def test_a_lease_that_was_retaken_explains_nothing_more(talk, line):
    talk.wait(130)
    line.idle(20)
    talk.connect().resume()
    talk.wait(10)
    assert [rule for rule, _ in talk.problems] == ["lease-lapsed", "session-bound-twice"]


def test_an_alteration_excuses_a_peer_only_for_a_while(talk, line):
    line.invoke(action="injected")
    line.result(action="withheld")
    line.idle(120)
    ignored = line.invoke("ct-2")
    line.idle(40)
    assert talk.problems == [("tool-unanswered", ignored)]


def test_a_close_after_a_long_hold_is_the_users_doing(talk, line):
    talk.wait(150)
    line.raw("client", '{"channel":"session","payload":{"type":"session-who"}}', held_ms=150_000)
    line.close("brain", 1008, "Session no longer bound")
    assert talk.problems == []


def test_a_hold_postpones_another_frames_deadline_and_no_more(talk, line):
    asked = line.ask("process-list")
    line.idle(35)
    line.brain("notify", {"text": "Hi", "severity": "INFO"}, held_ms=8000)
    assert talk.problems == []
    line.idle(5)
    assert talk.problems == [("request-unanswered", asked)]


def test_a_session_may_have_been_unbound_in_a_gap(talk, line):
    line.gap()
    line.client("exec-list-snapshot", {})
    talk.connect().resume()
    talk.wait(100)
    assert talk.problems == []


def test_a_stray_push_does_not_bind_a_refused_bootstrap(talk, line):
    line.ask("session-unbind")
    line.answer("session-unbind", session_id=None)
    line.ask("session-bootstrap", {"sessionId": "sess_b"})
    line.chunk()
    line.refuse(409, session_id=None)
    line.ask("session-bootstrap", {"sessionId": "sess_b", "takeover": True})
    assert talk.problems == []


def test_a_logout_that_the_brain_never_read_ends_no_session(talk, line):
    pause = line.ask("process-pause", {})
    line.client("logout", {})
    talk.wait(41)
    line.close(*EVICTION)
    talk.connect().resume(SESSION)
    assert talk.problems == [("brain-stopped-reading", pause)]


def test_a_reply_of_the_wrong_type_is_not_also_malformed(talk, line):
    line.ask("project-list")
    reply = line.answer("process-list", {"projects": []})
    assert talk.problems == [("reply-type-unexpected", reply)]


def test_a_failure_and_the_close_behind_it_are_one(talk, line):
    line.ask("process-list")
    failure = line.refuse(500)
    line.close("brain", 1011)
    assert talk.problems == [("error-unexpected", failure)]


def test_a_refused_pause_cancels_no_tool_call(talk, line):
    invoke = line.invoke()
    line.ask("process-pause", {"processName": "nobody"})
    line.refuse(404)
    line.idle(40)
    assert talk.problems == [("tool-unanswered", invoke)]
