"""`run` and `fault`, as a client's CI would use them."""

import asyncio
import json
import os
import pty
import re
import signal
import sys
from xml.etree import ElementTree

import pytest

from tests.support.command import COMMAND, run
from tests.support.live import background, client, proxy, until
from vance_inspect.demo.brain import StandInBrain

NOWHERE = ("--to", "http://127.0.0.1:1")
SECOND_CHUNK = "type:chat-message-stream-chunk nth:2"


def command(*arguments, **options):
    return asyncio.to_thread(run, *arguments, **options)


async def demo(clients, *arguments):
    async with StandInBrain() as brain:
        argv = (COMMAND, "demo", "--clients-only", "--clients", clients)
        return await command("run", "--to", brain.url, *arguments, "--", *argv)


async def test_the_healthy_client_survives_a_cut_an_outage_and_failed_requests(tmp_path):
    done = await demo(
        "healthy",
        *("--cut", SECOND_CHUNK),
        *("--outage", 800, "type:process-steer from:client nth:3"),
        *("--fail", 503, "type:project-list nth:1"),
        *("--fail", 401, "kind:handshake nth:1"),
        *("--record", tmp_path / "run.jsonl"),
    )
    assert (done.returncode, "warning:" in done.stderr) == (0, False), done.stderr
    assert re.search(r"cut at #\d+: back in .*bound again, 1 tool registered", done.stderr)
    shown = run("show", tmp_path / "run.jsonl", "--filter", "is:fault").stdout
    for label in ("cut", "outage 800 ms", "fail 503", "fail 401"):
        assert f"[fault: {label}]" in shown


async def test_a_careless_client_gets_status_1_and_the_right_rule(tmp_path):
    report = tmp_path / "report.json"
    done = await demo("careless", "--cut", SECOND_CHUNK, "--format", "json", "-o", report)
    found = json.loads(report.read_text())["files"][0]["findings"]
    assert [f["rule"] for f in found if f["level"] != "note"] == ["session-required"]
    assert done.returncode == 1
    (interruption,) = json.loads(report.read_text())["files"][0]["interruptions"]
    assert (interruption["state"], interruption["step"]) == ("failed", "bind")


def test_the_command_has_the_variables_stdin_stdout_and_its_status():
    script = (
        "cat; echo $VANCE_BRAIN_WSBASE $VANCE_BRAIN_HTTPBASE $VANCE_INSPECT_URL $BRAIN_PORT; "
        f"{COMMAND} fault --cut type:ping >&2; exit 7"
    )
    done = run("run", *NOWHERE, "sh", "-c", script, input=b"typed\n")
    *words, port = done.stdout.split()
    assert words == ["typed", *(f"{s}://127.0.0.1:{port}" for s in ("ws", "http", "http"))]
    assert (done.returncode, "--cut type:ping never struck" in done.stderr) == (7, True)


def test_a_fault_that_never_struck_is_named_without_its_secret():
    done = run("run", *NOWHERE, "--respond", '{"apiKey": "a1b2c3"}', "kind:http", "--", "true")
    assert """--respond '{"apiKey": "REDACTED"}' kind:http never struck""" in done.stderr


def test_no_traffic_is_a_failure_with_its_likely_cause(tmp_path):
    (tmp_path / ".vancetope").mkdir()
    (tmp_path / ".vancetope" / "project.eddie.yaml").touch()
    done = run("run", *NOWHERE, "--format", "junit", "-o", "r.xml", "--", "true", cwd=tmp_path)
    assert (done.returncode, ".vancetope/project.eddie.yaml" in done.stderr) == (2, True)
    assert ElementTree.parse(tmp_path / "r.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_goes_on_to_the_command(number):
    argv = (COMMAND, "run", *NOWHERE, "--", "sh", "-c", "echo port $BRAIN_PORT; exec sleep 60")
    async with background(*argv, ready=r"port (\d+)") as running:
        assert await running.stop(number) == 128 + number
    assert "0 errors" in running.stderr


async def test_the_terminal_is_the_commands_and_each_interrupt_comes_once():
    script = (
        "import os, signal, sys\n"
        "signal.signal(2, lambda *_: os.write(1, b'<interrupt>'))\n"
        "signal.signal(15, lambda *_: sys.exit(5))\n"
        "print('<ready>', os.tcgetpgrp(0) == os.getpgrp())\n"
        "while True: input()"
    )
    ours, theirs = pty.openpty()
    seen = bytearray()
    asyncio.get_running_loop().add_reader(ours, lambda: seen.extend(os.read(ours, 4096)))
    process = await asyncio.create_subprocess_exec(
        *(COMMAND, "run", *NOWHERE, "--", sys.executable, "-c", script),
        preexec_fn=lambda: os.login_tty(theirs),
    )
    try:
        await until(lambda: b"<ready> True" in seen)
        os.write(ours, b"\x03")
        await until(lambda: b"<interrupt>" in seen)
        os.kill(process.pid, signal.SIGINT)
        await until(lambda: seen.count(b"<interrupt>") >= 2)
        os.killpg(process.pid, signal.SIGINT)
        await until(lambda: seen.count(b"<interrupt>") >= 3)
    finally:
        process.terminate()
    assert await process.wait() == 5
    await until(lambda: b"no traffic" in seen)
    asyncio.get_running_loop().remove_reader(ours)
    os.close(ours)
    os.close(theirs)
    assert seen.count(b"<interrupt>") == 3


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--fail", "200", "type:ping"), "400 to 599"),
        (("--fail", "type:ping", "--force"), "a value is missing"),
        (("--respond", "{oops", "type:ping"), "not JSON"),
        (("--close", "1004", "type:ping"), "not a close code"),
        (("--cut", "nth:0"), "count from 1"),
        (("--fail", "503", "type:welcome"), "only what the client sends"),
        (("-o", "taken"), "taken exists"),
        (("--jwt-key", "absent", "-o", "report"), "cannot read --jwt-key"),
        (("no-such-program",), "no such command"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_starts(tmp_path, flags, complaint):
    (tmp_path / "taken").touch()
    done = run("run", *NOWHERE, "--record", "tape", *flags, "--", "touch", "ran", cwd=tmp_path)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr
    assert os.listdir(tmp_path) == ["taken"]


async def test_fault_lists_adds_and_removes():
    async with StandInBrain() as brain, proxy(brain.url, "--drop", "type:logout") as running:

        def fault(*arguments):
            return command("fault", "--control", running.control.path, *arguments)

        added = await fault("--fail", 503, "type:project-list from:client")
        assert added.stdout.splitlines() == [
            "   1 --drop type:logout (0 hits)",
            "   2 --fail 503 'type:project-list from:client' (0 hits)",
        ]
        refused = await fault("--remove", "all", "--cut", "kind:close")
        assert (refused.returncode, "can never match" in refused.stderr) == (2, True)
        async with client(running.url, brain.token()) as peer:
            assert (await peer.ask("project-list")).type == "error"
            (left,) = json.loads((await fault("--remove", 1, "--format", "json")).stdout)["faults"]
            assert (left["id"], left["action"], left["argument"], left["hits"]) == (
                2,
                "fail",
                "503",
                1,
            )
            assert (await fault("--remove", "all")).stdout == ""
            assert (await peer.ask("project-list")).type == "project-list"
