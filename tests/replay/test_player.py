"""Plans that no recording gave, played on a clock that jumps."""

from tests.replay.test_no_harm import WatchedBrain
from vance_inspect.client.login import Logins
from vance_inspect.client.target import Target
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Frame
from vance_inspect.replay.options import Options
from vance_inspect.replay.plan import Connect, Pause, Plan, Reply, Send, Step, ToolCall
from vance_inspect.replay.player.player import play
from vance_inspect.replay.player.rate import RateLimit
from vance_inspect.replay.shrink import shrink

CONNECT = Step(1, 1, Connect())


def ask(number, type, data=None, *after, needs=()):
    return Step(number, 1, Send(encode(type, data or {}, id=str(number))), after, needs)


CREATE = ask(2, "session-create", {"projectId": "observatory"})


class Heard:
    """The frames of one play, each with the seconds since it began."""

    async def of(self, plan, brain, clock, rate=None):
        logins, entries = Logins(Target(brain.url), {None: brain.token()}), []
        began = clock.now()
        self.played = await play(plan, logins, Options(), entries.append, rate=rate, clock=clock)
        events = (entry.event for entry in entries if isinstance(entry.event, Frame))
        self.frames = [((e.at - began) / 1000, e.sender, decode(e.text)) for e in events]
        return self

    def sent(self, *types):
        return [(at, m) for at, sender, m in self.frames if sender == "client" and m.type in types]

    def times(self, *types):
        return [at for at, _ in self.sent(*types)]


async def test_a_step_waits_only_for_what_it_names(brain, clock):
    steps = [CONNECT, ask(2, "project-list"), ask(3, "project-list")]
    steps.append(ask(4, "project-list", {}, Reply(3)))
    heard = await Heard().of(Plan(steps), brain, clock)
    order = [m.id or f"reply to {m.reply_to}" for _, _, m in heard.frames[1:]]
    assert order == ["2", "3", "reply to 2", "reply to 3", "4", "reply to 4"]
    assert heard.times("project-list") == [0, 0, 0]


async def test_a_missing_reply_is_given_up_after_the_timeout_in_spite_of_pongs(brain, clock):
    brain.overrides["project-list"] = None
    steps = [CONNECT, ask(2, "project-list"), ask(3, "session-list", {}, Reply(2))]
    heard = await Heard().of(Plan(steps), brain, clock)
    assert (heard.times("ping")[0], heard.times("session-list")) == (30, [60])
    [note] = heard.played.notes
    assert note.message.startswith("gave up waiting for the reply to project-list")
    [problem] = [each for each in heard.played.findings if each.at_least("warning")]
    assert (problem.rule, problem.event) == ("request-unanswered", heard.played.numbers[2])


async def test_a_reply_that_may_not_come_gets_its_own_time_and_no_note(brain, clock):
    brain.overrides["project-list"] = None
    steps = [CONNECT, ask(2, "project-list"), ask(3, "session-list", {}, Reply(2, seconds=4))]
    heard = await Heard().of(Plan(steps), brain, clock)
    assert (heard.times("session-list"), heard.played.notes) == ([4], [])


async def test_keep_alives_fill_a_pause_and_name_the_session_while_it_is_bound(brain, clock):
    unbind = ask(3, "session-unbind", {}, Reply(2), Pause(70))
    steps = [CONNECT, CREATE, unbind, ask(4, "project-list", {}, Reply(3), Pause(30))]
    heard = await Heard().of(Plan(steps), brain, clock)
    pings = [(at, ping.session_id is not None) for at, ping in heard.sent("ping")]
    assert pings == [(30, True), (60, True), (90, False)]
    assert heard.times("session-unbind", "project-list") == [70, 100]


async def test_a_rate_limit_lets_a_burst_through_and_makes_up_for_it(brain, clock):
    steps = [CONNECT, ask(2, "project-list"), ask(3, "project-list")]
    steps.append(ask(4, "project-list", {}, Reply(3)))
    heard = await Heard().of(Plan(steps), brain, clock, RateLimit(per_second=2))
    assert heard.times("project-list") == [0, 0, 1.5]


async def test_a_tool_call_is_answered_after_its_delay_and_the_session_is_closed(clock):
    register = ask(3, "client-tool-register", {"tools": [{"name": "echo"}]}, Reply(2))
    prompt = {"processName": "chat", "content": "Please call echo {}"}
    steps = [CONNECT, CREATE, register, ask(4, "process-steer", prompt, Reply(3))]
    async with WatchedBrain() as brain:
        heard = await Heard().of(Plan(steps, [ToolCall(5, "echo", {"n": 1}, 7)]), brain, clock)
        assert (len(brain.sessions), brain.open_sessions) == (1, [])
    [(at, result)] = heard.sent("client-tool-result")
    assert (at, result.data["result"]) == (7, {"n": 1})


async def test_shrinking_keeps_what_the_predicate_and_the_steps_need():
    talk = [ask(number, "project-list") for number in range(3, 20)]
    last = ask(20, "process-list", {"includeTerminated": True}, needs=(2,))

    async def holds(plan):
        return {7, 20} <= {step.number for step in plan.steps}

    async def never(plan):
        return False

    plan = Plan([CONNECT, CREATE, *talk, last])
    least = await shrink(plan, holds)
    assert [step.number for step in least.steps] == [1, 2, 7, 20]
    assert least.steps[-1].action.message.data == {}
    assert await shrink(plan, never) is None
