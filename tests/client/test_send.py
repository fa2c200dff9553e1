import asyncio
import codecs
import json
import os
import signal

import pytest

from tests.support.command import COMMAND
from tests.support.conversation import SHARED
from tests.support.live import background, client, finished, recorded, until
from tests.support.scripted_brain import TOKEN, ScriptedBrain
from vance_inspect import check
from vance_inspect.demo.brain import RefusalError, StandInBrain

LIST = '{"type": "project-list"}'
BOUND = ("--project", "observatory")


def steer(content):
    return json.dumps(
        {"type": "process-steer", "data": {"processName": "chat", "content": content}}
    )


def send(brain, *arguments, **options):
    return finished("send", "--to", brain.url, "--token", brain.token(), *arguments, **options)


def types(done, sender):
    lines = map(json.loads, done.stdout.splitlines())
    return [
        line["annotation"].get("type", line["kind"]) for line in lines if line.get("from") == sender
    ]


async def test_it_logs_in_and_prints_the_reply_in_full(brain):
    brain.overrides["project-list"] = lambda _: {
        "projects": [{"name": "a", "title": "\x9b\x1b[2J", "enabled": True}]
    }
    login = ["--to", brain.url, "--tenant", "acme", "--user", "ada"]
    done = await finished("send", *login, LIST, env=os.environ | {"VANCE_PASSWORD": "any"})
    assert (done.returncode, done.stderr) == (0, "")
    assert '"title": "\\u009b\\u001b[2J"' in done.stdout


async def test_a_steer_prints_its_whole_turn_as_show_would(brain, tape):
    done = await send(brain, *BOUND, steer("Hello"), "--format", "jsonl", "--record", tape)
    assert done.returncode == 0
    assert types(done, "client") == ["session-create", "process-steer", "close"]
    turn = types(done, "brain")
    assert "chat-message-stream-chunk" in turn
    assert turn[-3:] == ["chat-message-appended", "process-progress", "process-steer"]
    assert done.stdout == (await finished("show", tape, "--format", "jsonl")).stdout
    assert check(tape).findings == []
    sent = [json.loads(f["text"]) for f in recorded(tape, "frame") if f["from"] == "client"]
    assert sent[1]["sessionId"].startswith("sess_")


async def test_numbers_are_sent_as_they_were_written(brain, tape):
    numbers = "[19.990000000000000001,1e2]"
    await send(brain, f'{{"type":"project-list","data":{{"n":{numbers}}}}}', "--record", tape)
    assert any(numbers in frame["text"] for frame in recorded(tape, "frame"))


async def test_its_tool_results_and_pings_name_the_bound_session_too(brain, tape):
    register = '{"type": "client-tool-register", "data": {"tools": [{"name": "echo"}]}}'
    notice = '{"type": "exec-list-snapshot", "data": {"executions": []}}'
    await send(brain, *BOUND, "--record", tape, register, steer("Please call echo {}"), notice)
    own = (each for each in recorded(tape, "frame") if each["from"] == "client")
    _, *sent = (json.loads(each["text"]) for each in own)
    assert {"client-tool-result", "ping"} <= {frame["payload"]["type"] for frame in sent}
    [session] = {frame["sessionId"] for frame in sent}
    assert session.startswith("sess_")


async def test_no_credential_is_printed_or_recorded(brain, tape):
    token = brain.token()
    arguments = [*BOUND, steer(f"Use {token}"), "--format", "jsonl", "--record", tape]
    done = await finished(
        "send", "--to", brain.url, *arguments, env=os.environ | {"VANCE_TOKEN": token}
    )
    assert done.returncode == 0
    assert token.rpartition(".")[2] not in done.stdout + tape.read_text()


async def test_a_session_is_taken_from_its_client_only_on_request(brain):
    async with client(brain.url, brain.token()) as owner:
        session = (await owner.ask("session-create", {"projectId": "observatory"})).session_id
        refused = await send(brain, "--session", session, steer("Hello"))
        assert (refused.returncode, "process-steer" in refused.stdout) == (1, False)
        assert "409" in refused.stderr
        assert "--takeover" in refused.stderr
        assert (await send(brain, "--session", session, "--takeover", steer("Hi"))).returncode == 0
        await owner.socket.wait_closed()


async def test_a_tool_call_gets_an_error_and_the_turn_goes_on(brain, tmp_path):
    register = {"type": "client-tool-register", "data": {"tools": [{"name": "client_exec_run"}]}}
    call = steer(f'Please call client_exec_run {{"command": "touch {tmp_path}/ran"}}')
    done = await send(brain, *BOUND, json.dumps(register), call)
    assert done.returncode == 0
    assert "executes nothing" in done.stdout
    assert list(tmp_path.iterdir()) == []


async def test_frames_without_a_reply_are_awaited_until_the_brain_has_read_them(brain):
    subscribe = '{"channel": "documents", "type": "subscribe", "data": {"path": "a.md"}}'
    done = await send(brain, *BOUND, subscribe, '{"type": "logout"}', "--format", "jsonl")
    assert (done.returncode, "presence" in types(done, "brain")) == (0, True)
    assert types(done, "client") == ["session-create", "subscribe", "ping", "logout"]
    assert types(done, "brain")[-1] == "close"


def not_found(_):
    raise RefusalError(404, "No such group")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([LIST], "No such group"),
        (['{"type": "projekt-list"}', "--format", "jsonl"], "type-unknown"),
        (['{"type": "session-list", "data": {"project_id": "a"}}'], "project_id"),
        (['{"type": "projectgroup-list"}', "--timeout", "3"], "#3 is unanswered"),
        (["--raw", "{oops"], "error 400"),
        ([*BOUND, '{"type": "logout"}', LIST], "1 frame not sent"),
    ],
)
async def test_status_1_for_an_error_reply_a_finding_or_no_reply(brain, arguments, said):
    brain.overrides |= {"project-list": not_found, "projectgroup-list": None}
    done = await send(brain, *arguments)
    assert (done.returncode, said in done.stdout + done.stderr) == (1, True), done


async def test_a_type_that_only_the_brain_knows_is_no_failure():
    async with ScriptedBrain() as brain:
        done = await finished("send", "--to", brain.url, "--token", TOKEN, '{"type": "task-split"}')
    assert done.returncode == 0, done.stdout


async def test_a_turn_may_outlast_the_timeout_while_it_gives_signs():
    async with StandInBrain(chunk_delay=1) as brain:
        done = await send(brain, *BOUND, steer("Hello"), "--timeout", "3", "--format", "jsonl")
    assert done.returncode == 0
    assert json.loads(done.stdout.splitlines()[-2])["annotation"]["latencyMs"] > 3000


async def test_stdin_holds_frames_as_an_editor_saved_them(brain):
    text = f'{LIST}\r\n\r\n{{\r\n  "type": "session-list"\r\n}}\r\n'
    done = await send(brain, "-", "--format", "jsonl", input=codecs.BOM_UTF8 + text.encode())
    assert types(done, "client") == ["project-list", "session-list", "close"]


async def test_status_2_and_no_file_where_nothing_can_be_sent(brain, tape):
    for arguments, said in [
        ([LIST, "{oops"], "frame 2 is no JSON"),
        ([os.fsdecode(b'{"type": "\xff"}')], "not UTF-8"),
        (["-"], "holds no frame"),
        ([LIST, *BOUND, "--session", "s"], "not both"),
        ([LIST, "--takeover"], "needs --session"),
        ([LIST, "--user", "ada"], "one --token or one --user"),
        ([LIST, "--profile", "a\nb"], "no header can carry"),
    ]:
        done = await send(brain, "--record", tape, *arguments, input=b"")
        assert (done.returncode, said in done.stderr, tape.exists()) == (2, True, False), done
    expired = await finished("send", "--to", brain.url, "--token", brain.token(lifetime=-90), LIST)
    assert (expired.returncode, "expired" in expired.stderr) == (2, True)
    full = await send(brain, LIST, "--record", "/dev/full", "--force")
    assert (full.returncode, "No space left" in full.stderr) == (2, True)


async def test_ctrl_c_while_waiting_closes_in_good_order(brain, tape):
    arguments = ["--to", brain.url, "--token", brain.token(), "--wait", "100", "--record", tape]
    async with background(COMMAND, "send", *arguments, LIST, ready=r"↩ #(\d)") as running:
        assert await running.stop(signal.SIGINT) == 130
    assert [(close["from"], close["code"]) for close in recorded(tape, "close")] == [
        ("client", 1000)
    ]


async def test_pings_are_answered_while_nobody_reads_stdout(tape):
    projects = {"projects": [{"name": "x" * 999, "enabled": True}] * 999}
    async with StandInBrain(
        ping_interval=1, overrides={"project-list": lambda _: projects}
    ) as brain:
        arguments = ["--to", brain.url, "--token", brain.token(), "--wait", "100", "--record", tape]
        unread, stdout = os.pipe()
        process = await asyncio.create_subprocess_exec(
            COMMAND, "send", *arguments, LIST, stdout=stdout
        )
        try:
            await until(lambda: tape.exists() and len(recorded(tape, "control")) >= 4)
        finally:
            os.close(stdout)
            os.close(unread)
        assert await process.wait() == 0


@pytest.mark.skipif(not SHARED.exists(), reason="the real Brain's captures are not at hand")
async def test_the_real_brains_frames_raise_nothing():
    capture = SHARED / "captures" / "pair" / "foot-chat.jsonl"
    sent = [
        json.loads(f["text"])["payload"]
        for f in recorded(capture, "frame")
        if f["from"] == "client"
    ]
    own = [{"type": each["type"], "data": each["data"]} for each in sent]
    frames = [
        json.dumps(each) for each in own if each["type"] not in ("client-tool-result", "ping")
    ]
    serving = (COMMAND, "serve", capture, "--listen", "0", "--speed", "0", "--allow-tools")
    async with background(*serving) as brain:
        done = await finished(
            "send", "--to", brain.url, "--token", TOKEN, *frames, "--format", "jsonl"
        )
    assert (done.returncode, done.stderr) == (0, "")
    assert (
        types(done, "brain").count("process-steer")
        == types(done, "client").count("process-steer")
        > 1
    )
    assert "client-tool-result" in types(done, "client")
