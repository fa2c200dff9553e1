"""What a command cannot do, it says; and traffic passes all the same."""

import asyncio
import gzip
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import vance_inspect
from tests.support.command import COMMAND, run
from tests.support.conversation import ROOT
from tests.support.live import RawBrain, background, proxy, recorded, until, wire

FAULTY = ROOT / "recordings" / "faulty.jsonl"


def shell(line):
    command = ["bash", "-c", f'set -o pipefail; "$0" {line}', COMMAND, FAULTY]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize("line", ["--help", "check --help", "addon", 'check "$1"', 'show "$1"'])
@pytest.mark.parametrize(("stdout", "cause"), [(">/dev/full", "No space"), (">&-", "Bad file")])
def test_output_that_cannot_be_written_is_a_failure(line, stdout, cause):
    done = shell(f"{line} {stdout}")
    assert done.returncode == 2
    assert done.stderr.startswith(f"vance-inspect: cannot write to stdout: {cause}")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("stderr", ["2>/dev/full", "2>&-"])
def test_a_lost_message_changes_no_exit_status(stderr):
    assert shell(f"check absent.jsonl {stderr}").returncode == 2
    assert shell(f"check --nonsense {stderr}").returncode == 2
    assert shell(f'show "$1" --filter absent {stderr}').returncode == 0


def test_a_closed_stdin_is_named():
    done = shell("check - <&-")
    assert (done.returncode, "cannot read stdin" in done.stderr) == (2, True)


def test_the_demo_ends_quietly_when_its_reader_leaves():
    done = shell("demo | head -1")
    assert (done.returncode, done.stderr.splitlines()[1:]) == (0, [])


@pytest.mark.parametrize("stdout", [">/dev/full", ">&-"])
async def test_traffic_passes_when_it_cannot_be_printed(tmp_path, stdout):
    line, tape = f'exec {COMMAND} proxy $0 --listen 0 --record "$1" {stdout}', tmp_path / "t.jsonl"
    async with RawBrain() as raw, background("sh", "-c", line, raw.url, tape) as running:
        near, far = await raw.pair(running.port)
        await until(lambda: "cannot write to stdout" in running.stderr)
        far.send(frame := wire("still here"))
        assert await near.receive(len(frame)) == frame
    assert (running.process.returncode, running.stderr.count("\n")) == (2, 2)
    assert [event["text"] for event in recorded(tape, "frame")] == ["still here"]


async def try_tls(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(
        bytes.fromhex("160301002d010000290303") + bytes(32) + bytes.fromhex("000002002f0100")
    )
    await reader.read()
    writer.close()


async def test_a_flood_of_warnings_is_folded():
    async with RawBrain() as raw, proxy(raw.url) as running:
        for _ in range(30):
            await try_tls(running.port)
    assert running.stderr.count("a client tried TLS") == 2
    assert running.stderr.endswith("(29 more times)\n")


async def test_warnings_that_nobody_reads_block_neither_traffic_nor_signals():
    read_end, write_end = os.pipe()
    command = [COMMAND, "proxy", "--listen", "0"]
    async with RawBrain() as raw:
        process = await asyncio.create_subprocess_exec(
            *command, raw.url, stdout=subprocess.DEVNULL, stderr=write_end
        )
        try:
            port = int((await asyncio.to_thread(os.read, read_end, 100)).rpartition(b":")[2])
            os.set_blocking(write_end, False)
            os.write(write_end, bytes(1 << 20))
            await try_tls(port)
            near, far = await raw.pair(port)
            far.send(frame := wire("still here"))
            assert await near.receive(len(frame)) == frame
        finally:
            process.terminate()
        assert await asyncio.wait_for(process.wait(), 30) == 0
    os.close(read_end)
    os.close(write_end)


@pytest.mark.parametrize("wanted", ["", "1"])
def test_an_unexpected_exception_is_one_line_unless_its_traceback_is_wanted(wanted):
    script = (
        "from vance_inspect import cli; from vance_inspect.report import checking\n"
        "checking.check = lambda *_, **__: {}['two\\nlines']\n"
        "cli.main(['check', 'x'])"
    )
    environment = os.environ | {"VANCE_INSPECT_TRACEBACK": wanted}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment, check=False
    )
    assert (done.returncode, "KeyError" in done.stderr) == (2, True)
    assert ("Traceback" in done.stderr) == bool(wanted) == (done.stderr.count("\n") > 1)


async def test_rest_failures_of_the_brain_are_warnings_and_those_of_others_are_not(tmp_path):
    async def answer(reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
        status, length = (500, 5) if path == b"/failed" else (200, 1000)
        writer.write(f"HTTP/1.1 {status} X\r\nContent-Length: {length}\r\n\r\nhello".encode())
        if path == b"/cancelled":
            await reader.read()
        writer.close()

    async def get(path, until=b"hello", stay=True):
        reader, writer = await asyncio.open_connection("127.0.0.1", running.port)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n".encode())
        await reader.readuntil(until)
        if stay:
            await reader.read()
        writer.close()

    brain, tape = await asyncio.start_server(answer, "127.0.0.1", 0), tmp_path / "t.jsonl"
    url = f"http://127.0.0.1:{brain.sockets[0].getsockname()[1]}"
    async with proxy(url, "--record", tape) as running:
        await get("/brain/acme/broken")
        await get("/failed")
        await get("/cancelled", stay=False)
        await until(lambda: len(recorded(tape, "http")) == 3)
        brain.close()
        await get("/unreachable", b"502")
    found = [(f.rule, f.event, f.blame) for f in vance_inspect.check(tape).findings]
    assert found == [("http-response-incomplete", 1, "brain"), ("http-server-error", 2, "brain")]


@pytest.mark.parametrize(
    ("raw", "output"),
    [
        *[("bug.jsonl", name) for name in ("bug.md", "out.har", "out.jsonl", "out.jsonl.gz")],
        ("bug.scrubbed.jsonl", "bug.md"),
    ],
)
def test_a_scrubbed_export_names_the_raw_file_nowhere(tmp_path, raw, output):
    (tmp_path / raw).write_bytes(FAULTY.read_bytes() + b"damaged\n{}\n")
    done = run("export", raw, "-o", output, "--scrub", cwd=tmp_path)
    written = (tmp_path / output).read_bytes()
    written += gzip.decompress(written) if output.endswith(".gz") else b""
    assert (done.returncode, raw.encode() in written) == (0, False)
    for name in re.findall(rb"vance-inspect view (\S+)", written):
        assert f"It refers to {name.decode()}" in done.stderr


def test_junit_cases_have_names_of_their_own(talk, tmp_path):
    talk.bound().steer(blocks=[{"type": "card"}, {"type": "card"}])
    file = talk.save(tmp_path / "twice.jsonl")
    root = ElementTree.fromstring(run("check", file, file, "--format", "junit").stdout)
    names = [case.get("name") for case in root.iter("testcase")]
    assert len(set(names)) == len(names) >= 4
