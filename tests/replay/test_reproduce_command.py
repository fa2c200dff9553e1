"""`reproduce` as a command, and its `--shrink`."""

import asyncio
import json
import os
import signal
from functools import partial
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vance_inspect
from tests.replay import stories
from tests.replay.stories import bound, broken, stand_in
from tests.support.command import COMMAND, run
from tests.support.live import recorded, until
from vance_inspect.demo.state import RefusalError
from vance_inspect.protocol.envelope import decode
from vance_inspect.replay.minimising import minimise
from vance_inspect.replay.trimming import words_of

FILLER = "Some words that have nothing to do with it. " * 20


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("VANCE_PASSWORD", "password-marker")


async def reproduce(brain, *arguments):
    return await asyncio.to_thread(run, "reproduce", *arguments, "--to", brain.url, "--user", "ada")


def sent(path):
    frames = [record for record in recorded(path, "frame") if record["from"] == "client"]
    return [decode(frame["text"]) for frame in frames]


def fail(_):
    raise RefusalError(500, "broken")


async def test_a_folder_is_a_regression_suite(tmp_path):
    broken().save(tmp_path / "a.jsonl")
    broken(type="project-list").save(tmp_path / "b.jsonl")
    bound().talk.save(tmp_path / "c.jsonl")
    (tmp_path / "d.JSONL").write_text("<no \x1b recording>")
    (tmp_path / "README.md").write_text("Recordings.")
    async with stand_in(overrides={"project-list": fail}) as brain:
        text, as_json, junit = await asyncio.gather(
            *(reproduce(brain, tmp_path, "--format", form) for form in ("text", "json", "junit"))
        )
    assert (text.returncode, as_json.returncode, junit.returncode) == (1, 1, 1)
    assert f"{tmp_path}/a.jsonl: gone: error-unexpected at #6" in text.stdout
    assert text.stdout.endswith("1 reproduced, 2 undecided, 1 gone, of 4 files\n")
    files = json.loads(as_json.stdout)["files"]
    assert [file["verdict"] for file in files] == ["gone", "reproduced", "undecided", "undecided"]
    assert [finding["rule"] for finding in files[1]["findings"]] == ["error-unexpected"]
    assert {"file", "verdict", "reason", "findings"} <= files[3].keys()
    counts = ElementTree.fromstring(junit.stdout).attrib
    assert (counts["tests"], counts["failures"], counts["errors"]) == ("4", "1", "2")


async def test_exit_statuses_suit_git_bisect(tmp_path):
    bug, healthy = broken().save(tmp_path / "a.jsonl"), bound().talk.save(tmp_path / "b.jsonl")
    async with stand_in() as brain:
        runs = await asyncio.gather(
            reproduce(brain, bug, "--bisect", "--record", new := tmp_path / "new.jsonl"),
            reproduce(brain, bug, healthy),
            reproduce(brain, bug, healthy, "--bisect"),
            reproduce(brain, bug, "--rule", "typo", "--bisect"),
            reproduce(brain, bug, "--budget", "5", "--bisect"),
        )
    assert [done.returncode for done in runs] == [0, 2, 125, 125, 125]
    assert [message.type for message in sent(new)] == ["session-create", "process-list"]


async def test_a_symptom_is_counted_over_several_tries(tmp_path):
    bug, races = broken(code=409).save(tmp_path / "bug.jsonl"), iter([False, True, False])

    def racing(_):
        if next(races):
            raise RefusalError(409, "lost the race")
        return {"processes": [], "hiddenTerminated": 0}

    async with stand_in(overrides={"process-list": racing}) as brain:
        done = await reproduce(brain, bug, "--expect", "data.errorCode=409", "--tries", "3")
    assert (done.returncode, "1 of 3 tries" in done.stdout) == (1, True), done.stdout


async def test_a_regression_test_is_one_line_of_python(tmp_path):
    bug = broken(code=409).save(tmp_path / "bug.jsonl")
    async with stand_in() as brain:
        ask = partial(asyncio.to_thread, vance_inspect.reproduce, bug, to=brain.url, user="ada")
        assert (await ask(expect="data.errorCode=409")).verdict == "gone"
        assert "no bug" in (await ask()).reason
        with pytest.raises(vance_inspect.InspectError, match="typo"):
            await ask(rule="typo")
    within_a_loop = vance_inspect.reproduce(bug, brain.url, token="a", expect="type:error")
    assert (within_a_loop.verdict, "cannot reach" in within_a_loop.reason) == ("undecided", True)


async def test_twenty_requests_and_a_late_pause_come_down_to_three(talk, tmp_path):
    other = bound(talk, "sess_" + "b2" * 16)
    stories.small_talk(other, 4)
    line = bound(talk)
    line.register()
    stories.small_talk(line, 11)
    bug = stories.late_pause(line, voiceMode=False).save(tmp_path / "bug.jsonl")
    out = tmp_path / "small.jsonl"
    async with stand_in("late-pause") as faulty, stand_in() as mended:
        done = await reproduce(faulty, bug, "--shrink", out)
        again = await asyncio.gather(reproduce(faulty, out), reproduce(mended, out))
    assert done.returncode == 1
    assert "may cost model calls" in done.stderr.splitlines()[0]
    bind, steer, pause = done.stdout.splitlines()[-3:]
    assert bind == '  1. session-create {"projectId":"observatory"}'
    assert steer == '  2. process-steer {"processName":"chat","content":"Think for 3 s"}'
    assert (pause[:5], pause.partition(" into ")[2]) == ("  3. ", "the turn, process-pause")
    assert [message.type for message in sent(out)] == [
        "session-create",
        "process-steer",
        "process-pause",
    ]
    assert [f.rule for f in vance_inspect.check(out).problems] == ["brain-stopped-reading"]
    assert [each.returncode for each in again] == [1, 0]
    assert "password-marker" not in out.read_text()
    assert sorted(os.listdir(tmp_path)) == ["bug.jsonl", "small.jsonl"]


@pytest.mark.parametrize("jobs", [1, 4])
async def test_it_finds_the_request_the_field_and_the_words_that_matter(jobs, tmp_path):
    """The Brain breaks only after a certain tool was registered, which no id gives away."""
    poisoned = []

    def register(data):
        tools = data["tools"]
        poisoned[:] = [any("poison" in tool.get("description", "") for tool in tools)]

    def listing(_):
        if poisoned and poisoned.pop():
            fail(None)
        return {"processes": [], "hiddenTerminated": 0}

    line = bound()
    stories.small_talk(line, 5)
    tools = [{"name": f"tool{n}", "description": FILLER, "primary": True} for n in range(6)]
    tools[4]["description"] = f"{FILLER}poison {FILLER}"
    line.ask("client-tool-register", {"tools": tools})
    line.answer("client-tool-register")
    stories.small_talk(line, 5)
    bug, out = broken(line).save(tmp_path / "bug.jsonl"), tmp_path / "small.jsonl"
    overrides = {"client-tool-register": register, "process-list": listing}
    async with stand_in(overrides=overrides) as brain:
        done = await reproduce(brain, bug, "--shrink", out, "--jobs", jobs, "--format", "json")
    assert len(json.loads(done.stdout)["files"][0]["shrunk"]["steps"]) == 3
    [tool] = sent(out)[1].data["tools"]
    assert tool.keys() == {"name", "description"}
    assert "poison" in tool["description"]
    assert len(tool["description"]) <= 80


@pytest.mark.parametrize("how", ["budget", "interrupt"])
async def test_stopping_early_keeps_the_best_so_far(how, tmp_path):
    bug = stories.dead_turn(prompt=f"{FILLER * 40} hang").save(tmp_path / "bug.jsonl")
    out, budget = tmp_path / "small.jsonl", "12" if how == "budget" else "600"
    options = ("--user", "ada", "--shrink", out, "--jobs", "1", "--budget", budget)
    async with stand_in("dead-turn") as brain:
        process = await asyncio.create_subprocess_exec(
            COMMAND, "reproduce", bug, "--to", brain.url, *options, stdout=-1, stderr=-1
        )
        if how == "interrupt":
            await until(lambda: out.exists() and out.stat().st_size)
            process.send_signal(signal.SIGINT)
        stdout, _ = await process.communicate()
    assert process.returncode == 1
    assert (
        f"the best so far, as {'the --budget' if how == 'budget' else 'it was interrupted'}"
        in stdout.decode()
    )
    assert [finding.rule for finding in vance_inspect.check(out).problems] == ["turn-stalled"]


async def test_what_does_not_reproduce_is_not_shrunk_and_no_file_is_lost(tmp_path):
    bug, out = broken().save(tmp_path / "bug.jsonl"), tmp_path / "small.jsonl"
    (kept := tmp_path / "kept").write_text("mine")
    async with stand_in() as brain:
        gone, exists, itself = await asyncio.gather(
            reproduce(brain, bug, "--shrink", out),
            reproduce(brain, bug, "--shrink", kept),
            reproduce(brain, bug, "--shrink", bug, "--force"),
        )
    assert (gone.returncode, out.exists()) == (0, False)
    assert (exists.returncode, "--force" in exists.stderr, kept.read_text()) == (2, True, "mine")
    assert (itself.returncode, "would overwrite" in itself.stderr) == (2, True)


@given(st.sets(st.integers(0, 29), max_size=4), st.integers(1, 5))
def test_minimising_finds_just_the_units_that_are_needed(needed, width):
    async def first(candidates):
        return next((n for n, each in enumerate(candidates) if needed <= set(each)), None)

    with pytest.raises(StopIteration) as end:  # It never really waits.
        minimise(range(30), first, width=width).send(None)
    assert end.value.value == sorted(needed)


@given(st.text(), st.sampled_from([1, 9000]))
def test_words_give_the_text_when_joined(text, times):
    assert "".join(words_of(text * times)) == text * times


async def test_a_key_in_an_older_recording_is_in_no_file_that_a_replay_writes(tmp_path):
    key, line = "sk-ant-api03-" + "Zq7xR9fT3kLp0aB2" * 2, bound()
    line.ask("session-list", {"projectId": key})
    line.refuse(500)
    bug = line.talk.save(tmp_path / "bug.jsonl")
    assert key in bug.read_text()
    small, again = tmp_path / "small.jsonl", tmp_path / "again.jsonl"
    async with stand_in(overrides={"session-list": fail}) as brain:
        runs = await asyncio.gather(
            reproduce(brain, bug, "--shrink", small), reproduce(brain, bug, "--record", again)
        )
    assert [done.returncode for done in runs] == [1, 1]
    assert sent(again)[-1].data == {"projectId": "REDACTED"}
    assert sent(small)[-1].type == "session-list"
    assert key[-16:] not in small.read_text() + again.read_text()
