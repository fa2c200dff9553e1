"""What a gateway quotes of our secrets, and a key given in place of its file, reach no output."""

import asyncio
import contextlib
import json
import os
import sys
from urllib.parse import quote

import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from tests.support.command import run
from tests.support.gateway import MockGateway
from tests.support.live import finished, proxy, recorded, until
from tests.support.scripted_brain import TOKEN
from vance_inspect.protocol.envelope import decode, encode

KEY = "sesame/4f1c+77ab90de=="
HEADERS = ["--header", f"X-Key: {KEY}", "--header", "X-Stage: session"]
LIST = '{"type": "project-list"}'


@contextlib.asynccontextmanager
async def quoting_gateway():
    """It quotes the key as a gateway might: escaped, in another case, and cut off."""

    async def talk(socket):
        key = socket.request.headers["X-Key"]
        await socket.send(encode("welcome", {"userId": "ada", "tenantId": "acme"}))
        asked = decode(await socket.recv())
        if "Authorization" in socket.request.headers:
            await socket.send(encode("notify", {"text": f"{quote(key, safe='')} expires soon"}))
        await socket.send(f"{key.upper()} is no key")
        refusal = {"errorCode": 403, "errorMessage": f"{key} is no key"}
        await socket.send(encode("error", refusal, reply_to=asked.id).replace("/", "\\/"))
        await socket.close(1008, f"no such key: {key[:14]}...")

    async with serve(talk, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def written(folder, *processes):
    files = [path.read_text() for path in folder.glob("out.*")]
    return "".join(files + [each.stdout + each.stderr for each in processes]).lower()


async def test_send_and_replay_conceal_a_quoted_header(tmp_path):
    first, second = tmp_path / "out.jsonl", tmp_path / "out.2.jsonl"
    async with quoting_gateway() as url:
        options = ["--to", url, "--token", TOKEN, *HEADERS]
        sent = await finished("send", LIST, *options, "--record", first)
        replayed = await finished("replay", first, *options, "--record", second, "--timeout", 5)
    assert "sesame" not in written(tmp_path, sent, replayed)
    for tape in (first, second):
        [error] = [m for f in recorded(tape, "frame") if (m := decode(f["text"])).type == "error"]
        assert (error.channel, error.text("errorMessage")) == ("session", "REDACTED is no key")


async def test_run_conceals_a_quoted_header(tmp_path):
    client = (
        "import contextlib, os, sys; from websockets.sync.client import connect\n"
        "url = os.environ['VANCE_BRAIN_WSBASE'] + '/brain/acme/ws'\n"
        "with connect(url, proxy=None, additional_headers={'Authorization': 'a'}) as s:\n"
        "    s.send(sys.argv[1])\n"
        "    with contextlib.suppress(Exception): list(s)"
    )
    tape, junit = tmp_path / "out.jsonl", tmp_path / "out.xml"
    async with quoting_gateway() as url:
        options = [*HEADERS, "--record", tape, "--format", "junit", "-o", junit]
        command = [sys.executable, "-c", client, encode("project-list", id="r1")]
        done = await finished("run", "--to", url, *options, "--", *command)
    assert recorded(tape, "close")[0]["reason"] == "no such key: REDACTED..."
    assert "REDACTED" in junit.read_text()
    assert "sesame" not in written(tmp_path, done)


async def test_a_clients_own_header_is_concealed_in_a_refusal(tape):
    async with quoting_gateway() as url, proxy(url, "--record", tape) as running:
        address = f"ws://127.0.0.1:{running.port}/brain/acme/ws"
        async with connect(address, proxy=None, additional_headers={"X-Key": KEY}) as socket:
            await socket.send(encode("project-list", id="r1"))
            await asyncio.wait_for(socket.wait_closed(), 30)
        [close] = await until(lambda: recorded(tape, "close"))
    assert close["reason"] == "no such key: REDACTED..."
    error = json.loads(recorded(tape, "frame")[-1]["text"])["payload"]["data"]
    assert "4f1c" not in error["errorMessage"]


@pytest.mark.parametrize(
    ("status", "quoting"), [(302, f"Location: /denied/{quote(KEY, safe='')}"), (200, KEY)]
)
async def test_the_answer_to_a_login_is_quoted_without_the_header(status, quoting):
    class Quoting(MockGateway):
        async def handle(self, head, reader, writer):
            await self.refuse(head, reader, writer, status, headers=f"{quoting}\r\n")

    async with Quoting(None) as gateway:
        login = ["--to", gateway.url, "--tenant", "acme", "--user", "ada", *HEADERS]
        done = await finished("send", LIST, *login, env=os.environ | {"VANCE_PASSWORD": "any"})
    assert (done.returncode, "REDACTED" in done.stderr) == (2, True), done.stderr
    assert "sesame" not in done.stderr


@pytest.mark.parametrize("option", ["--client-cert", "--ca-cert", "--tls-key", "--jwt-key"])
def test_a_key_in_place_of_its_file_is_not_quoted(option, pem):
    key = "sesame-4f1c" if option == "--jwt-key" else pem.key.read_text()
    listen = ["--listen", "127.0.0.1:0", "--tls-cert", pem.cert, "--tls-key", pem.key]
    done = run("proxy", "https://127.0.0.1:9", *listen, option, key)
    assert (done.returncode, f"{option}: it takes the name of a file" in done.stderr) == (2, True)
    assert max(key.split(), key=len) not in done.stderr
