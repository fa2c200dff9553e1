"""A replay keeps the delays that can trigger the Brain's timeouts, and no others."""

import asyncio

import pytest

from tests.replay import stories
from tests.replay.stories import bound, stand_in
from vance_inspect.client.login import Login, Logins
from vance_inspect.client.target import Target
from vance_inspect.conversation.model import Conversation
from vance_inspect.inspection.review import inspect
from vance_inspect.protocol.envelope import decode
from vance_inspect.recording.events import Close, Control, Frame
from vance_inspect.replay.activities import Activities
from vance_inspect.replay.options import Options
from vance_inspect.replay.planning.analysis import RecordingAnalysis
from vance_inspect.replay.run import replay


async def play(talk, brain, clock=None, **options):
    events, progress = [], []
    async with asyncio.timeout(40):  # Far less than the idle time that is to be skipped.
        comparison = await replay(
            talk.events,
            Logins(Target(brain.url), {None: Login("ada", "any")}),
            Options(**options),
            on_entry=lambda entry: events.append(entry.event),
            on_progress=progress.append,
            clock=clock,
        )
    return comparison, events, progress


def first(events, sender, type):
    frames = (e for e in events if isinstance(e, Frame) and e.sender == sender)
    return next(frame for frame in frames if decode(frame.text).type == type)


def silences(talk):
    return RecordingAnalysis(talk.events, Options()).silences


def rules(events):
    return [finding.rule for finding in inspect(events)[1] if finding.at_least("warning")]


async def test_a_step_keeps_its_offset_in_the_turn_and_says_what_it_waits_for():
    async with stand_in("late-pause") as brain:
        _, events, progress = await play(stories.late_pause(prompt="Think for 9 s", after=4), brain)
    start, pause = (
        first(events, "brain", "process-progress"),
        first(events, "client", "process-pause"),
    )
    assert pause.at - start.at >= 4000
    assert rules(events) == ["brain-stopped-reading"]
    holding = [each for each in progress if "holding process-pause for its place" in each.text]
    assert "s left]" in str(holding[0])


async def test_a_step_waits_for_the_same_sign_of_progress():
    line = bound()
    line.steer("Think for 1 s")
    line.progress("ENGINE_TURN_START")
    line.chunk()
    line.ask("process-list", {})
    async with stand_in(chunk_delay=0.05) as brain:
        _, events, _ = await play(line.talk, brain)
    chunk = first(events, "brain", "chat-message-stream-chunk")
    assert events.index(chunk) < events.index(first(events, "client", "process-list"))


@pytest.mark.parametrize("thinks", [True, False])
def test_a_turn_that_runs_its_tool_is_as_far_whether_or_not_the_model_thought_first(thinks):
    line = bound()
    line.register()
    line.steer()
    line.progress("ENGINE_TURN_START")
    if thinks:
        line.brain("chat-message-thinking-chunk", {"processName": "chat", "chunk": "Hm."})
    line.invoke()
    conversation, activities = Conversation(), Activities()
    for number, event in enumerate(line.talk.events, 1):
        activities.add(conversation.add(number, event))
    assert activities.running[0].signs_before(line.talk.now) == {"start", "output", "tool"}


async def test_a_tool_result_keeps_its_offset_in_the_call(brain, clock):
    line = bound()
    line.register()
    line.steer("Please call client_echo {}")
    line.invoke()
    line.talk.wait(1.5)
    line.result()
    line.steered()
    _, events, _ = await play(line.talk, brain, clock)
    invoke = first(events, "brain", "client-tool-invoke")
    assert round(first(events, "client", "client-tool-result").at - invoke.at, -2) == 1500


async def test_a_turn_that_is_over_too_soon_is_not_waited_for_and_is_noted():
    async with stand_in("late-pause") as brain:
        comparison, _, _ = await play(stories.late_pause(prompt="Hello", after=100), brain)
    notes = [note.message for note in comparison.notes if note.kind == "timing"]
    assert notes == ["the turn was over before process-pause was due"]


async def test_speed_0_never_pauses():
    async with stand_in() as brain:
        talk = stories.late_pause(prompt="Think for 0.5 s", after=100)
        _, events, _ = await play(talk, brain, speed=0)
    assert first(events, "client", "process-pause")
    assert rules(events) == []


async def test_a_client_that_answered_neither_pings_nor_the_call_is_as_silent_again():
    async with stand_in("eviction") as brain:
        _, events, progress = await play(stories.blocked_client(), brain)
    call = events.index(first(events, "brain", "client-tool-invoke"))
    assert not [e for e in events[call:] if isinstance(e, Frame) and e.sender == "client"]
    assert next(e.code for e in events if isinstance(e, Close)) == 4500
    said = " ".join(each.text for each in progress)
    assert "answering no control ping" in said
    assert "leaving a tool call unanswered" in said


async def test_pongs_that_came_late_come_late():
    line = bound()
    line.control("brain", "ping")
    line.talk.wait(1.2)
    line.control("client", "pong")
    stories.small_talk(line, 1)
    async with stand_in() as brain:
        _, events, _ = await play(line.talk, brain)
    controls = [event for event in events if isinstance(event, Control)]
    delays = [b.at - a.at for a in controls for b in controls if (a.op, b.op) == ("ping", "pong")]
    assert "ping ping" in " ".join(control.op for control in controls)
    assert max(delays) >= 1200


async def test_it_waits_for_a_dead_turn_as_long_as_the_recorded_client_did(clock):
    async with stand_in("dead-turn") as brain:
        _, events, _ = await play(stories.dead_turn(), brain, clock, timeout=1)
    assert rules(events) == ["turn-stalled"]


async def test_a_healthy_hour_replays_in_seconds():
    line = bound()
    for _ in range(3):
        line.idle(1200)
        stories.small_talk(line, 1)
    line.close()
    async with stand_in() as brain:
        comparison, events, _ = await play(line.talk, brain)
    assert comparison.requests == 4
    assert rules(events) == []


@pytest.mark.parametrize(("seconds", "kept"), [(20, []), (60, [False]), (130, [True])])
def test_a_stretch_without_a_session_frame_is_waited_out_only_if_the_lease_lapsed(seconds, kept):
    line = bound()
    line.talk.wait(seconds)
    stories.small_talk(line, 1)
    assert [silence.kept for silence in silences(line.talk)] == kept


def test_any_participant_renews_the_lease(talk):
    quiet, lively = talk.bound(), talk.connect(user="bob")
    lively.resume()
    lively.idle(200)
    stories.small_talk(quiet, 1)
    assert [(each.connection, each.kept) for each in silences(talk)] == [(1, False)]


def test_a_lost_bind_keeps_the_silence_before_it_however_short():
    line = bound()
    line.talk.wait(5)
    line.ask("process-list", {})
    line.close("brain", 1008, "Session no longer bound")
    [silence] = silences(line.talk)
    assert (silence.kind, silence.kept, round(silence.length, -3)) == ("no-frames", True, 5000)


def test_a_gap_is_no_silence():
    line = bound()
    line.invoke()
    line.control("brain", "ping")
    line.gap()
    line.talk.wait(200)
    stories.small_talk(line, 1)
    assert silences(line.talk) == []
