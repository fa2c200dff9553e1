"""What happens next outranks what was expected, and a long turn is judged process by process."""

import pytest

from tests.support.conversation import PROCESS, SESSION
from vance_inspect.inspection.pipeline import Pipeline

HELPER = {"processId": PROCESS[::-1] + "1", "processName": "helper"}
EVICTION = ("brain", 4500)


@pytest.fixture
def line(talk):
    """In a turn that event 7 asked for, with a tool."""
    line = talk.bound()
    line.register()
    line.steer_id = (line.steer(), line.last_id)[1]
    line.progress("ENGINE_TURN_START")
    return line


STEER = 7


def finish(line):
    line.chunk()
    line.appended()
    line.progress("ENGINE_TURN_END")


def test_a_silent_turn_that_succeeds_was_slow_and_so_were_the_steers_behind_it(talk, line):
    line.steer()
    line.idle(150)
    assert talk.problems == [("turn-stalled", STEER)]
    finish(line)
    line.steered(reply_to=line.steer_id)
    assert [(f.rule, f.event) for f in talk.findings] == [("answer-slow", STEER)]


def test_the_warning_is_taken_back_live(talk, line):
    line.idle(150)
    finish(line)
    pipeline, said = Pipeline(), []
    for event in talk.events:
        said += [(found.rule, found.withdrawn) for found in pipeline.feed(event).late]
    assert said == [("turn-stalled", False), ("turn-stalled", True), ("answer-slow", False)]


def test_a_steer_behind_a_slow_turn_may_still_die(talk, line):
    second = line.steer()
    line.idle(150)
    finish(line)
    line.steered(reply_to=line.steer_id)
    line.progress("ENGINE_TURN_START")
    line.idle(150)
    assert talk.problems == [("turn-stalled", second)]


@pytest.mark.parametrize("ending", ["error", "pause"])
def test_a_silent_turn_that_fails_stays_one_warning(talk, line, ending):
    line.idle(300)
    if ending == "pause":
        line.progress("ENGINE_PAUSED")
    line.progress("ENGINE_TURN_END")
    line.refuse(500) if ending == "error" else line.steered()
    assert talk.problems == [("turn-stalled", STEER)]


def test_a_slow_turn_may_succeed_on_the_next_connection(talk, line):
    line.idle(150)
    line.close()
    again = talk.connect()
    again.resume()
    finish(again)
    assert talk.problems == []
    assert "client-left-with-open-requests" in talk.rules


def test_a_turn_left_behind_in_another_session_is_not_dead(talk, line):
    line.ask("session-unbind")
    line.answer("session-unbind", session_id=None)
    line.bind("sess_other")
    line.idle(400)
    assert talk.problems == []


@pytest.mark.parametrize(("process", "dead"), [({}, False), (HELPER, True)])
def test_signs_of_life_count_for_each_process(talk, line, process, dead):
    for _ in range(4):
        line.idle(50)
        line.progress("SEARCH", **process)
    assert talk.problems == [("turn-stalled", STEER)] * dead


@pytest.mark.parametrize("seconds", [29, 31])
def test_a_steer_is_due_30_s_after_its_turn(talk, line, seconds):
    finish(line)
    line.idle(seconds)
    assert talk.problems == [("request-unanswered", STEER)] * (seconds > 30)


def test_a_turn_that_nobody_asked_for_may_go_ahead_of_the_steer(talk, line):
    finish(line)
    line.progress("ENGINE_TURN_START")
    for _ in range(4):
        line.idle(50)
        line.chunk()
    assert talk.problems == []
    finish(line)
    line.idle(31)
    assert talk.problems == [("request-unanswered", STEER)]


def test_a_late_reply_leaves_the_request_that_never_got_one(talk):
    line = talk.bound()
    line.client("project-list", id="slow")
    lost = line.ask("process-list")
    talk.wait(35)
    line.answer("project-list", {"projects": []}, reply_to="slow")
    assert talk.problems == [("request-unanswered", lost)]


BLOCKERS = [
    "process-pause",
    "process-stop",
    "process-resume",
    "process-compact",
    "logout",
    "session-who",  # Not known to block: the symptoms have to tell.
]


@pytest.mark.parametrize("name", BLOCKERS)
@pytest.mark.parametrize("symptom", ["ping", "eviction", "tool"])
def test_the_frame_behind_which_the_brain_stops_reading_is_the_one_warning(
    talk, line, name, symptom
):
    if symptom == "tool":
        line.tool("TOOL_START", "Calling tool: client_echo")
        line.invoke()
    blocker = line.ask(name, {"processName": "chat"} if name.startswith("process") else {})
    if symptom == "ping":
        line.ask("ping", {})
        talk.wait(11)
    elif symptom == "tool":
        line.result()
        talk.wait(30.3)
        line.tool("TOOL_END", "Tool client_echo failed", detail="Client tool timed out")
    else:
        for _ in range(2):
            line.control("brain", "ping")
            line.control("client", "pong")
            talk.wait(21)
        line.close(*EVICTION)
    problems = [(f.rule, f.event, f.blame) for f in talk.findings if f.at_least("warning")]
    assert problems == [("brain-stopped-reading", blocker, "brain")]


def test_a_tool_that_fails_at_once_behind_a_pause_was_read(talk, line):
    line.tool("TOOL_START", "Calling tool: client_echo")
    line.invoke()
    line.ask("process-pause", {})
    line.result()
    talk.wait(1)
    line.tool("TOOL_END", "Tool client_echo failed", detail="No such file")
    assert talk.findings == []


@pytest.mark.parametrize("taken", [True, False])
def test_a_late_tool_result_is_a_note_if_the_turn_goes_on_with_it(talk, line, taken):
    line.tool("TOOL_START", "Calling tool: client_echo")
    invoke = line.invoke()
    line.idle(31)
    if not taken:
        line.tool("TOOL_END", "Tool client_echo failed", detail="Client tool timed out")
    line.idle(10)
    line.result()
    if taken:
        line.tool("TOOL_END", "Tool client_echo done")
    finish(line)
    assert talk.problems == [("tool-unanswered", invoke)] * (not taken)


def test_a_daemons_late_result_is_judged_by_the_turn_on_another_connection(talk, line):
    daemon = talk.connect(profile="daemon")
    daemon.ask("daemon-register", {"projectId": "p", "daemonName": "d", "tools": [{"name": "t"}]})
    daemon.answer("daemon-register")
    line.tool("TOOL_START", "Calling tool: d__t")
    invoke = daemon.invoke("dt-1", "t")
    line.idle(70)
    daemon.result("dt-1")
    assert talk.problems == [("tool-unanswered", invoke)]
    line.tool("TOOL_END", "Tool d__t done")
    assert talk.problems == []


@pytest.mark.parametrize(("seconds", "stays"), [(25, False), (45, True)])
def test_a_control_pong_within_the_brains_limit_was_slow(talk, seconds, stays):
    line = talk.connect()
    ping = line.control("brain", "ping")
    line.idle(seconds)
    line.control("client", "pong")
    assert talk.problems == [("control-ping-unanswered", ping)] * stays


def test_any_participant_renews_the_lease_and_its_lapse_is_one_finding(talk):
    talk.bound()
    bob = talk.connect(user="bob")
    bob.resume()
    bob.idle(300)
    assert talk.problems == []
    talk.wait(121)
    assert [rule for rule, _ in talk.problems] == ["lease-lapsed"]


def test_a_participant_outside_the_recording_may_renew_the_lease(talk):
    line = talk.bound()
    both = [{"editorId": name, "userId": name} for name in ("ada", "bob")]
    line.brain("session-roster", {"sessionId": SESSION, "participants": both})
    talk.wait(200)
    assert talk.problems == []


def test_steers_that_are_never_answered_cost_no_more_as_they_pile_up(talk):
    line, pipeline = talk.bound(), Pipeline()
    for _ in range(120):
        line.steer()
        line.progress("ENGINE_TURN_START")
        talk.wait(130)
        finish(line)
    issued = [len(pipeline.feed(event).late) for event in talk.events]
    third = len(issued) // 3
    assert sum(issued[-third:]) <= 1.1 * sum(issued[third:-third])
