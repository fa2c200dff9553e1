"""Writes the captures in this folder: `python -m tests.captures.generate [NAME]...`

The recordings go through the real proxy to the stand-in Brain, on the real Brain's clock, which
takes some three minutes. The HAR and flow files (`imports`) are written by plain mitmproxy, so they
hold made-up credentials for tests to find. `catalog` pins the built-in catalog as it is now.
"""

import asyncio
import json
import re
import sys
import tempfile
from pathlib import Path

from websockets.asyncio.client import connect

from tests.captures.pinned import catalog_lines
from tests.captures.scripts import RECORDINGS, chat
from tests.captures.told import TOLD
from tests.support.command import BIN
from tests.support.conversation import Conversation
from tests.support.live import background, proxy
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.demo.bugs import MISTYPED_500, TIMING_BUGS, TYPELESS_CLOSE
from vance_inspect.webserver import WebServer

HERE = Path(__file__).parent
BUGS = (*TIMING_BUGS, MISTYPED_500, TYPELESS_CLOSE)
"""As the real Brain has them."""


async def record(name, starting):
    options = ["--record", HERE / f"{name}.jsonl", "--force"]
    await starting.acquire()
    async with StandInBrain(bugs=BUGS) as brain, proxy(brain.url, *options) as running:
        starting.release()
        await RECORDINGS[name](running.url)


def tell(name):
    TOLD[name](talk := Conversation())
    (path := HERE / f"{name}.jsonl").unlink(missing_ok=True)
    talk.save(path)


async def dump(server, script, har, flows):
    """Save the traffic with plain mitmproxy, and make its tokens' signatures recognisable."""
    har.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        options = ["--mode", f"reverse:{server.url}@127.0.0.1:0", "-w", flows]
        options += ["--set", f"confdir={folder}", "--set", f"hardump={har}"]
        command = ["env", "PYTHONUNBUFFERED=1", BIN / "mitmdump", *options]
        async with background(*command, ready=r"listening at \S+:(\d+)") as running:
            await script(running.url)
            await asyncio.sleep(0.5)  # mitmproxy prints nothing when it has saved a socket.
    for path in (har, flows):
        marked = rb"\1" + b"c2lnbmF0dXJl".ljust(86, b"A")
        path.write_bytes(re.sub(rb"(eyJ[\w-]+\.eyJ[\w-]+\.)[\w-]{86}", marked, path.read_bytes()))
    har.write_text(json.dumps(json.loads(har.read_text())) + "\n")


async def echo(socket):
    async for message in socket:
        socket.send(message)


async def say_hello(url):
    async with connect(f"ws{url.removeprefix('http')}/echo", proxy=None) as socket:
        await socket.send("Hello")
        await socket.recv()


async def main(names):
    starting = asyncio.Lock()
    await asyncio.gather(*(record(name, starting) for name in names if name in RECORDINGS))
    for name in TOLD.keys() & names:
        tell(name)
    if "catalog" in names:
        (HERE / "catalog.txt").write_text("\n".join(catalog_lines()) + "\n")
    if "imports" in names:
        async with StandInBrain() as brain:
            await dump(brain, chat, HERE / "web-chat.har", HERE / "foot-chat.mitm")
        async with WebServer(lambda _: asyncio.sleep(0, echo)) as server:
            await dump(server, say_hello, HERE / "foreign/echo.har", HERE / "foreign/echo.mitm")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or [*RECORDINGS, *TOLD, "catalog", "imports"]))
