"""The verdicts. Above all, nothing is `gone` that may still be there."""

import asyncio
import itertools
from dataclasses import replace

import pytest

from tests.replay import stories
from tests.replay.stories import bound, broken, stand_in
from tests.support.conversation import SESSION, Conversation, token
from vance_inspect.client.login import Login, Logins
from vance_inspect.client.target import Target
from vance_inspect.demo.state import RefusalError
from vance_inspect.inspection.filter import parse_filter
from vance_inspect.recording.events import Http
from vance_inspect.recording.scrubbing import scrubbed
from vance_inspect.replay.brain.server import RecordedBrain
from vance_inspect.replay.options import Options
from vance_inspect.replay.reproduce.run import reproduce
from vance_inspect.replay.reproduce.selector import BugSelector

STORIES = {
    "late-pause": (stories.late_pause, "brain-stopped-reading"),
    "eviction": (stories.blocked_client, "client-blocked-by-tool"),
    "dead-turn": (stories.dead_turn, "turn-stalled"),
}


async def ask(talk, brain, selector=None, password="any", **options):
    events = talk.events if isinstance(talk, Conversation) else talk
    given = Logins(Target(brain.url), {None: Login("ada", password)}), Options(**options)
    return await reproduce("bug.jsonl", events, *given, selector or BugSelector())


async def against(recorded, now, selector=None, **options):
    """With a Brain that does what it did in `now`."""
    async with RecordedBrain(now.events, port=0, allow_tools=True) as brain:
        return await ask(recorded, brain, selector, **options)


def refusing(code, text="No."):
    def refuse(_):
        raise RefusalError(code, text)

    return refuse


def assert_undecided(result, *words):
    assert result.verdict == "undecided", result.reason
    for each in words:
        assert each in result.reason


@pytest.mark.parametrize("bug", STORIES)
async def test_a_timing_fault_is_reproduced_while_it_is_there_and_gone_once_it_is_not(bug):
    story, rule = STORIES[bug]
    async with stand_in(bug) as faulty, stand_in(*STORIES.keys() - {bug}) as mended:
        before, after = await asyncio.gather(ask(story(), faulty), ask(story(), mended))
    assert (before.verdict, [finding.rule for finding in before.findings]) == ("reproduced", [rule])
    assert (after.verdict, after.findings) == ("gone", []), after.reason
    assert ("recording it anew" in before.reason) == (bug == "eviction")


async def test_a_turn_that_is_over_before_the_pause_proves_nothing():
    async with stand_in("late-pause") as brain:
        result = await ask(stories.late_pause(prompt="Hello", after=5), brain)
    assert_undecided(result, "the turn was over before process-pause was due")


async def test_a_turn_that_ends_before_the_eviction_proves_nothing():
    talk = stories.late_pause(prompt="Think for 3 s", after=0.6)
    async with stand_in("late-pause", ping_interval=3000) as brain:
        assert_undecided(await ask(talk, brain), "read on only once the turn was over")


async def test_a_pause_that_slips_to_the_end_of_the_turn_proves_nothing():
    line = bound()
    line.steer("Think for 1 s")
    line.progress("ENGINE_TURN_START")
    line.chunk()  # The stand-in's answer begins only when it is all but done.
    line.ask("process-pause", {})
    line.talk.wait(2)
    line.close("brain", 4500)
    async with stand_in("late-pause", chunk_delay=0.02) as brain:
        assert_undecided(await ask(line.talk, brain), "the turn was over")


@pytest.mark.parametrize("bug", STORIES)
@pytest.mark.parametrize("speed", [0, 20])
async def test_hurrying_does_not_make_a_fault_go(bug, speed):
    async with stand_in(bug) as brain:
        result = await ask(STORIES[bug][0](), brain, speed=speed)
    if result.verdict != "reproduced":
        assert_undecided(result, "--speed")


async def test_a_late_logout_is_followed_by_no_frame():
    line = bound(clock=1)
    line.steer("Think for 600 s")
    line.progress("ENGINE_TURN_START")
    line.talk.wait(0.6)
    line.client("logout")
    line.talk.wait(1.2)
    line.close("brain", 4500)
    async with stand_in("late-pause") as faulty, stand_in() as mended:
        before, after = await asyncio.gather(ask(line.talk, faulty), ask(line.talk, mended))
    assert [finding.rule for finding in before.findings] == ["brain-stopped-reading"]
    assert before.verdict == "reproduced"
    assert after.verdict == "gone", after.reason


async def test_a_steer_that_begins_no_turn_proves_nothing():
    now = bound()
    now.steer("Now hang.")
    now.steered()
    assert_undecided(await against(stories.dead_turn(), now.talk), "began no turn")


@pytest.mark.parametrize("fault", ["welcome", "reply", "stray"])
async def test_a_frame_too_many_is_gone_once_it_stays_away(fault):
    line = bound()
    stories.small_talk(line, 1)
    if fault == "welcome":
        line.welcome()
    else:
        line.answer(
            "project-list", {"projects": []}, **{"reply_to": "x"} if fault == "stray" else {}
        )
    async with stand_in() as mended, asyncio.timeout(30):
        before, after = await asyncio.gather(against(line.talk, line.talk), ask(line.talk, mended))
    assert (before.verdict, after.verdict) == ("reproduced", "gone")


async def test_a_turn_that_dies_later_than_it_did_is_waited_for():
    later = bound()
    later.steer("Now hang.")
    later.progress("ENGINE_TURN_START")
    for _ in range(5):
        later.talk.wait(1)
        later.chunk()
    assert (await against(stories.dead_turn(), later.talk)).verdict == "reproduced"


async def test_a_close_in_the_middle_of_a_turn_is_waited_for():
    line = bound()
    line.steer("Think for 600 s")
    line.progress("ENGINE_TURN_START")
    for _ in range(8):
        line.talk.wait(0.5)
        line.chunk()
    line.close("brain", 1011)
    assert (await against(line.talk, line.talk)).verdict == "reproduced"


async def test_a_short_turn_says_nothing_of_a_close_late_in_a_long_one():
    line = bound()
    line.steer("Hello")
    line.progress("ENGINE_TURN_START")
    line.talk.wait(5.5)
    line.chunk()
    line.close("brain", 1011)
    async with stand_in() as brain:
        assert_undecided(await ask(line.talk, brain), "the turn took only")


async def test_a_refused_bind_names_the_option_that_helps():
    talk = stories.dead_turn(bound(project="none-such"))
    async with stand_in() as brain:
        assert_undecided(await ask(talk, brain), "the bind session-create (#3)", "404", "--map")
        assert (await ask(talk, brain, names={"none-such": "observatory"})).verdict == "gone"


async def test_what_keeps_the_replay_from_starting_is_undecided():
    async with stand_in() as brain:
        assert_undecided(await ask(broken(), brain, password="wrong"), "refused the login")
        assert_undecided(await ask(bound().talk, brain), "has no bug")
    assert_undecided(await ask(broken(), brain), "cannot reach")


@pytest.mark.parametrize(
    ("now", "verdict"),
    [
        (refusing(500), "reproduced"),
        (refusing(400, "limit must be a number"), "gone"),
        (refusing(400, "Unknown message type"), "undecided"),
        (refusing(403), "undecided"),
        (refusing(404), "undecided"),
        (None, "undecided"),
    ],
)
async def test_only_a_proper_answer_ends_a_server_error(now, verdict, monkeypatch):
    monkeypatch.setattr("vance_inspect.replay.reproduce.attempt._OUTCOME_SECONDS", 0)
    async with stand_in(overrides={"process-list": now}) as brain:
        assert (await ask(broken(), brain, timeout=5 if now else 1)).verdict == verdict


async def test_an_earlier_refusal_leaves_another_state_unless_it_was_a_read():
    def after(type, data):
        line = bound()
        line.ask(type, data)
        line.answer(type, {"projects": []} if type == "project-list" else None)
        return broken(line)

    refusals = dict.fromkeys(["client-tool-register", "project-list"], refusing(403))
    async with stand_in(overrides=refusals) as brain:
        assert_undecided(
            await ask(after("client-tool-register", {"tools": []}), brain), "#5", "403"
        )
        assert (await ask(after("project-list", {}), brain)).verdict == "gone"


async def test_the_same_fault_at_another_request_is_not_gone():
    line = bound()
    stories.small_talk(line, 1)
    async with stand_in(overrides={"project-list": refusing(500)}) as brain:
        assert_undecided(await ask(broken(line), brain), "at another place")


async def test_another_fault_in_its_place_is_not_gone():
    now = bound()
    now.ask("process-list", {})
    now.answer("session-who", {"sessionId": SESSION, "participants": []})
    assert_undecided(await against(broken(), now.talk), "reply-type-unexpected in its place")


async def test_a_session_without_its_history_is_another_state(talk):
    line = talk.connect()
    line.ask("session-resume", {"sessionId": SESSION})
    line.session = SESSION
    line.answer("session-resume", {"sessionId": SESSION, "projectId": "observatory"})
    async with stand_in() as brain:
        assert_undecided(await ask(broken(line), brain), "without the history", f"--map {SESSION}=")


async def test_a_field_cannot_be_mended_in_an_empty_list():
    def listing(projects):
        line = bound()
        line.ask("project-list", {})
        line.answer("project-list", {"projects": projects})
        return line.talk

    good, bad = {"name": "a", "enabled": True}, {"name": 7, "enabled": True}
    assert_undecided(await against(listing([bad]), listing([])), "nothing to judge")
    assert (await against(listing([bad]), listing([good, bad]))).verdict == "reproduced"
    assert (await against(listing([bad]), listing([good]))).verdict == "gone"


async def test_a_turn_that_died_behind_a_tool_needs_that_tool():
    line = bound()
    line.register()
    line.steer("Use a tool, if you like.")
    line.progress("ENGINE_TURN_START")
    line.invoke()
    line.result()
    line.talk.wait(3)
    async with stand_in() as brain:
        assert_undecided(await ask(line.talk, brain), "no client-tool-invoke")


async def test_a_scrubbed_prompt_may_have_lost_the_trigger():
    events = list(scrubbed(stories.dead_turn().events))
    later = [replace(e, at=e.at + 120_000) for e in events[-2:]]
    async with stand_in("dead-turn", overrides={}) as brain:
        bind = next(e.text for e in events if "session-create" in getattr(e, "text", ""))
        alias = bind.partition('"projectId":"')[2].partition('"')[0]
        asked = BugSelector(["turn-stalled"])
        logins = Logins(Target(brain.url, "acme"), {None: Login("ada", "any")})
        options = Options(names={alias: "observatory"})
        talk = [*events[:-2], *_pings(events[-3].at), *later]
        result = await reproduce("bug", talk, logins, options, asked)
    assert_undecided(result, "scrubbed", "--keep")


def _pings(at):
    talk = Conversation()
    line, talk.now = talk.upgrade(), at
    line._asked = 100
    line.idle(120)
    return talk.events[1:]


def rest_call(talk, method, route, status=200):
    headers = [("Authorization", f"Bearer {token()}")]
    url = f"http://localhost:9990/brain/acme/{route}"
    return talk.add(Http(talk.now, method, url, status, request_headers=headers))


async def test_a_skipped_rest_write_is_a_doubt_until_it_is_sent():
    line = bound()
    rest_call(line.talk, "POST", "follow-up/observatory")
    rest_call(line.talk, "DELETE", "documents/notes")
    talk, now = broken(line), bound()
    rest_call(now.talk, "DELETE", "documents/notes")
    now.ask("process-list", {})
    now.answer("process-list", {"processes": [], "hiddenTerminated": 0})
    assert_undecided(await against(talk, now.talk), "DELETE documents/notes (#6)", "--rest")
    assert (await against(talk, now.talk, rest=True)).verdict == "gone"
    assert (await against(talk, now.talk, only=parse_filter("not kind:http"))).verdict == "gone"


@pytest.mark.parametrize(
    ("now", "verdict"), [(500, "reproduced"), (200, "gone"), (404, "undecided")]
)
async def test_a_rest_read_that_failed_is_made_again(now, verdict):
    talks = [bound().talk, bound().talk]
    for talk, status in zip(talks, (500, now), strict=True):
        rest_call(talk, "GET", "profile", status)
    assert (await against(*talks)).verdict == verdict


async def test_a_client_s_own_fault_comes_back_with_what_to_do_about_it():
    async with stand_in() as brain:
        result = await ask(
            broken(type="process-messages", data={"name": "chat", "limit": "x"}), brain
        )
    assert result.verdict == "reproduced"
    assert "a mended client is tested by recording it anew" in result.reason


async def test_a_client_s_fault_that_a_replay_cannot_commit_is_not_gone(talk):
    talk.connect(headers={"Authorization": f"Bearer {token(exp=1)}"})
    async with stand_in() as brain:
        assert_undecided(await ask(talk, brain), "token-expired", "recording it anew")


async def test_a_rule_or_an_event_picks_the_fault():
    line = bound()
    broken(line)
    own = line.ask("project-list", {}, session_id="sess_" + "0" * 32)
    line.answer("project-list", {"projects": []})
    async with stand_in() as brain:
        every = await ask(line.talk, brain)
        assert [fault.verdict for fault in every.faults] == ["gone", "reproduced"]
        assert every.verdict == "reproduced"
        assert (await ask(line.talk, brain, BugSelector(["error-unexpected"]))).verdict == "gone"
        assert (await ask(line.talk, brain, BugSelector(event=own))).verdict == "reproduced"
        assert_undecided(await ask(line.talk, brain, BugSelector(event=2)), "no finding at #2")
        assert_undecided(await ask(line.talk, brain, BugSelector(["retry-loop"])), "no retry-loop")


async def test_the_close_that_a_fault_led_to_picks_that_fault():
    talk = stories.late_pause()
    async with stand_in("late-pause") as brain:
        result = await ask(talk, brain, BugSelector(event=talk.count))
    assert [(f.rule, f.verdict) for f in result.faults] == [("brain-stopped-reading", "reproduced")]


@pytest.mark.parametrize(
    ("now", "verdict"),
    [
        ({"process-list": refusing(409)}, "reproduced"),
        ({}, "gone"),
        ({"process-list": refusing(404)}, "undecided"),
    ],
)
async def test_a_symptom_that_no_rule_knows(now, verdict):
    selector = BugSelector(expect=parse_filter("data.errorCode=409"))
    async with stand_in(overrides=now) as brain:
        assert (await ask(broken(code=409), brain, selector)).verdict == verdict
        assert_undecided(await ask(broken(code=404), brain, selector), "no event matches")


async def test_a_symptom_of_a_known_fault_is_held_to_that_fault_s_proof(monkeypatch):
    monkeypatch.setattr("vance_inspect.replay.planning.bugs.CONTROL_PING_MS", 0)
    selector = BugSelector(expect=parse_filter("kind:close from:brain"))
    async with stand_in("late-pause", ping_interval=3000) as brain:
        result = await ask(stories.late_pause(), brain, selector)
    assert_undecided(result, "read on only once the turn was over")


async def test_tries_say_how_often_a_race_came():
    calls = itertools.count()

    def every_third(_):
        if next(calls) % 3 == 1:
            raise RefusalError(500, "lost the race")
        return {"processes": [], "hiddenTerminated": 0}

    async with stand_in(overrides={"process-list": every_third}) as brain:
        result = await ask(broken(), brain, tries=6)
    assert (result.verdict, result.hits, result.tries) == ("reproduced", 2, 6)
    assert "2 of 6 tries" in result.reason


async def test_a_fault_that_the_options_leave_out_is_not_gone(talk):
    bound(talk)
    broken(bound(talk, "sess_" + "b2" * 16))
    async with stand_in() as brain:
        assert_undecided(await ask(talk, brain, connections=[1]), "--connection")
