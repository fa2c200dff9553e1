"""What the conversation makes of the events, with no rule involved."""

from tests.support.conversation import PROCESS, SESSION
from vance_inspect.conversation.causes import Causes
from vance_inspect.conversation.dependencies import Dependencies
from vance_inspect.conversation.model import Conversation
from vance_inspect.recording.events import Numbered

HELPER = {"processId": PROCESS[::-1] + "1", "processName": "helper"}
ITEM = "c3" * 12


def follow(talk):
    """The linked events by number, and their dependencies."""
    conversation, causes, dependencies, linked = Conversation(), Causes(), Dependencies(), {}
    for event in talk.events:
        number = len(linked) + 1 if isinstance(event, Numbered) else 0
        each = conversation.add(number, event)
        causes.add(each)
        dependencies.add(each)
        linked |= {number: each} if number else {}
    return linked, dependencies


def test_a_turn_goes_on_across_a_reconnect(talk):
    line = talk.bound()
    steer, start = line.steer(), line.progress("ENGINE_TURN_START")
    line.close("client", 1006)
    again = talk.connect()
    again.resume()
    chunk, stored, end = again.chunk(), again.appended(), again.progress("ENGINE_TURN_END")
    linked, _ = follow(talk)
    turn = linked[steer].turn
    assert [linked[n].turn for n in (start, chunk, stored, end)] == [turn] * 4
    assert (turn.started, turn.ended, turn.chunks, linked[chunk].copy) == (start, end, 1, False)


def test_a_turn_goes_on_while_its_connection_visits_another_session(talk):
    line = talk.bound()
    steer = line.steer()
    line.progress("ENGINE_TURN_START")
    for session in ("sess_other", SESSION):
        line.ask("session-unbind")
        line.answer("session-unbind", session_id=None)
        line.resume(session)
    chunk = line.chunk()
    assert follow(talk)[0][chunk].turn.first == steer


def test_participants_see_one_turn_and_it_is_counted_once(talk):
    ada, bob = talk.bound(), talk.connect(user="bob")
    bob.resume()
    steers = [ada.steer(), ada.steer()]
    frames = {}
    for line in (ada, bob):  # Bob gets everything only after Ada has.
        for turn in (0, 1):
            line.progress("ENGINE_TURN_START")
            frames[line, turn] = line.chunk()
            line.progress("ENGINE_TURN_END")
    linked, _ = follow(talk)
    seen = [(linked[n].turn.first, linked[n].copy, linked[n].turn.chunks) for n in frames.values()]
    assert seen == [(steer, copy, 1) for copy in (False, True) for steer in steers]


def test_steers_queue_for_their_own_process(talk):
    line = talk.bound()
    first, helper, second = line.steer(), line.steer(processName="helper"), line.steer()
    starts = [line.progress("ENGINE_TURN_START"), line.progress("ENGINE_TURN_START", **HELPER)]
    line.progress("ENGINE_TURN_END")
    starts += [line.progress("ENGINE_TURN_START"), line.progress("ENGINE_TURN_START")]
    linked, _ = follow(talk)
    assert [linked[n].turn.first for n in starts] == [first, helper, second, starts[-1]]


def test_a_tool_call_belongs_to_the_turn_that_announced_the_tool(talk):
    line = talk.bound()
    steer = line.steer()
    line.progress("ENGINE_TURN_START")
    line.tool("TOOL_START", "Calling tool: client_echo")
    line.progress("ENGINE_TURN_START", **HELPER)
    invoke, result = line.invoke(), line.result()
    linked, _ = follow(talk)
    assert linked[invoke].turn.first == linked[result].turn.first == steer
    assert (linked[result].request.number, linked[result].cause.number) == (invoke, steer)


def test_frames_behind_a_bind_settle_with_its_reply(talk):
    line = talk.connect()
    line.client("session-create", {"projectId": "demo"}, id="bind")
    steer = line.steer()
    reply = line.bound_to(SESSION, "session-create", reply_to="bind")
    start = line.progress("ENGINE_TURN_START")
    linked, _ = follow(talk)
    assert [each.number for each in linked[reply].settles] == [steer]
    assert linked[start].turn.first == steer


def test_a_pause_depends_on_its_bind_and_the_running_turn_alone(talk):
    line = talk.bound()
    line.register()
    line.steer()
    line.appended()
    line.steered()
    line.idle(20)
    steer, start = line.steer(), line.progress("ENGINE_TURN_START")
    line.chunk()
    pause = line.ask("process-pause", {})
    assert follow(talk)[1].of([pause]) == {1, 2, 3, 4, steer, start, pause}


def test_a_result_depends_on_its_invoke_and_the_registration(talk):
    line = talk.bound()
    register = line.register()
    line.ask("project-list")
    steer, invoke, result = line.steer(), line.invoke(), line.result()
    needed = {1, 2, 3, 4, register, register + 1, steer, invoke, result}
    assert follow(talk)[1].of([result]) == needed


def test_an_id_depends_on_the_reply_that_named_it_and_a_resume_on_the_creation(talk):
    first = talk.bound()
    closed = first.close()
    line = talk.connect()
    line.resume()
    line.ask("process-list")
    listed = line.ask("inbox-list", {})
    line.answer("inbox-list", {"items": [{"id": ITEM}]})
    used = line.ask("inbox-archive", {"itemId": ITEM})
    assert follow(talk)[1].of([used]) == {*range(1, closed + 5), listed, listed + 1, used}
