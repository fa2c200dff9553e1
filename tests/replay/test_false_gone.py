"""A Brain that is broken, frozen, silent or refusing never earns `gone`."""

import asyncio
import json

import pytest

from tests.replay import stories
from tests.replay.stories import PING, bound, broken, stand_in
from tests.replay.test_reproduce import against, ask, assert_undecided, refusing, rest_call
from tests.support.command import run
from tests.support.conversation import START, token
from tests.support.relay import BrokenRelay
from vance_inspect.inspection.limits import using_deadlines
from vance_inspect.recording.events import Control

EVICTED = "Failed to send message within the configured send limit"


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    """Runs the command. Gives the verdict and its reason."""
    monkeypatch.setenv("VANCE_PASSWORD", "any")

    async def verdict(talk, brain, *options):
        file = talk.save(tmp_path / "bug.jsonl") if hasattr(talk, "save") else talk
        given = "--to", brain.url, "--user", "ada", "--format", "json", *options
        done = await asyncio.to_thread(run, "reproduce", file, *given)
        [result] = json.loads(done.stdout)["files"]
        assert done.returncode == ["gone", "reproduced", "undecided"].index(result["verdict"])
        return f"{result['verdict']}: {result['reason']}"

    return verdict


def late(type, prompt="Think for 3 s"):
    line = bound(clock=1)
    line.steer(prompt)
    line.progress("ENGINE_TURN_START")
    line.talk.wait(0.6)
    if type == "logout":
        line.client(type)
    else:
        line.ask(type, {"processName": "chat"})
    for _ in range(2):
        line.talk.wait(PING)
        line.control("brain", "ping")
        line.control("client", "pong")
    line.close("brain", 4500, EVICTED)
    return line.talk


@pytest.mark.parametrize("type", ["process-pause", "process-stop", "process-resume", "logout"])
async def test_a_brain_that_discards_the_request(type, verdict, tmp_path):
    new, short = tmp_path / "new.jsonl", ("--deadline", "request=1,logout=0.5")
    async with stand_in(overrides={type: None}) as brain:
        said = await verdict(late(type), brain, *short, "--record", new)
    assert said.startswith("undecided: Cannot tell whether brain-stopped-reading at #7 is fixed")
    assert ("not closed" if type == "logout" else "no answer") in said
    rule = "open-after-logout" if type == "logout" else "request-unanswered"
    assert rule in run("check", new, *short).stdout


@pytest.mark.parametrize("code", [400, 403, 409, 500])
async def test_a_brain_that_refuses_the_pause(code):
    async with stand_in(overrides={"process-pause": refusing(code)}) as brain:
        assert_undecided(await ask(late("process-pause"), brain), f"refused with {code}")


async def test_a_brain_that_freezes_midway_under_expect(verdict):
    options = "--expect", "code:4500", "--deadline", "ping=0.5,request=1,turn=2"
    async with stand_in() as brain, BrokenRelay(brain.port, freezes_at="process-pause") as relay:
        said = await verdict(late("process-pause"), relay, *options)
    assert said.startswith("undecided")
    assert "not seen to read on behind process-pause" in said


async def test_a_frozen_brain_sends_no_stray_frame_either():
    line = bound()
    line.answer("project-list", {"projects": []}, reply_to="x")
    with using_deadlines({"ping": 0.5}):
        async with stand_in() as brain, BrokenRelay(brain.port, freezes_at="ping") as relay:
            assert_undecided(await ask(line.talk, relay), "answered no ping")


async def test_a_brain_that_never_greets():
    async with stand_in() as brain, BrokenRelay(brain.port, discards=["welcome"]) as relay:
        assert_undecided(await ask(broken(), relay, timeout=1), "no welcome")


async def test_a_brain_that_ignores_an_unrelated_request():
    line = bound()
    stories.small_talk(line, 1)
    async with stand_in(overrides={"project-list": None}) as brain:
        assert_undecided(await ask(broken(line), brain, timeout=1), "project-list (#5)")


@pytest.mark.parametrize("picked", [(), ("--expect", "code:4500")])
@pytest.mark.parametrize("lost_by", ["export", "source"])
async def test_an_eviction_without_its_control_frames(picked, lost_by, verdict, tmp_path):
    talk, part = stories.blocked_client(), tmp_path / "part.jsonl"
    if lost_by == "export":
        run("export", talk.save(tmp_path / "all.jsonl"), "--filter", "not kind:control", "-o", part)
    else:
        talk.events = [event for event in talk.events if not isinstance(event, Control)]
        talk.save(part)
    async with stand_in("eviction") as brain:
        said = await verdict(part, brain, *picked, "--speed", "20")
    assert not said.startswith("gone")
    assert "--speed" not in said


@pytest.mark.parametrize("picked", [("--rule", "follow-on"), ("--expect", "code:4500")])
async def test_a_turn_that_is_too_short_however_the_bug_is_picked(picked, verdict):
    async with stand_in("late-pause") as brain:
        said = await verdict(late("process-pause", prompt="Hello"), brain, *picked)
    assert said.startswith("undecided")
    assert "the turn was over before process-pause was due" in said


async def test_a_consequence_is_gone_with_its_cause(verdict):
    async with stand_in() as brain:
        said = await verdict(late("process-pause"), brain, "--rule", "follow-on")
    assert said.startswith("gone: follow-on")


def turn(*, answer):
    line = bound()
    line.steer("Now hang.")
    line.progress("ENGINE_TURN_START")
    answer(line)
    return line.talk


async def test_a_turn_that_ends_with_nothing_to_show():
    now = turn(answer=lambda line: (line.progress("ENGINE_TURN_END"), line.steered()))
    assert_undecided(await against(stories.dead_turn(), now), "gave no text")


async def test_a_prompt_that_is_now_refused():
    async with stand_in(overrides={"process-steer": refusing(400)}) as brain:
        for talk in stories.dead_turn(), turn(answer=lambda line: line.refuse(500)):
            assert_undecided(await ask(talk, brain), "refused with 400")


async def test_a_brain_that_hangs_up_politely():
    was, now = bound(), bound()
    was.welcome()
    now.close("brain", 1000)
    assert_undecided(await against(was.talk, now.talk), "closed connection 1 with 1000")


async def test_a_redirect_is_no_answer_to_a_rest_call():
    talks = [bound().talk, bound().talk]
    for talk, status in zip(talks, (500, 302), strict=True):
        rest_call(talk, "GET", "profile", status)
    assert_undecided(await against(*talks), "answered with 302")


async def test_a_refusal_for_the_tenant_is_not_reproduced_by_an_expired_token(talk, verdict):
    talk.now = START - 10**11
    old = token(tid="other", exp=talk.now // 1000 + 60)
    talk.upgrade({"Authorization": f"Bearer {old}"}, status=401)
    assert "for tenant" in talk.findings[0].message
    async with stand_in() as brain:
        said = await verdict(talk, brain)
    assert said.startswith("undecided")
    assert "upgrade-refused fired again, but for another cause" in said


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        (500, "java.lang.NullPointerException in 66aa", "reproduced"),
        (500, "MongoTimeoutException: no server", "undecided"),
        (502, "NullPointerException", "undecided"),
    ],
)
async def test_another_server_error_is_another_bug(code, text, expected):
    line = bound()
    line.ask("process-list", {})
    line.answer("error", {"errorCode": 500, "errorMessage": "NullPointerException in 12ef"})
    async with stand_in(overrides={"process-list": refusing(code, text)}) as brain:
        assert (await ask(line.talk, brain)).verdict == expected


async def test_another_close_is_another_bug():
    talks = [bound(), bound()]
    for line, code in zip(talks, (1011, 1012), strict=True):
        stories.small_talk(line, 1)
        line.close("brain", code)
    assert_undecided(await against(*(line.talk for line in talks)), "for another cause")
