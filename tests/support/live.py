"""The real command in the background, and peers that work in raw bytes."""

import asyncio
import contextlib
import json
import os
import re
import signal
import time
from pathlib import Path

from websockets.asyncio.client import connect
from websockets.frames import Frame, Opcode

from tests.support.command import BIN, COMMAND, run
from tests.support.conversation import ROOT, token
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.proxy.control.client import ControlClient
from vance_inspect.proxy.control.location import socket_folder

PATIENCE = 30


async def until(condition):
    """The first true value of `condition`, which may be a coroutine function."""
    async with asyncio.timeout(PATIENCE):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.02)


class Running:
    """A background process, with what it has printed so far."""

    def __init__(self, process):
        self.process = process
        self.stdout = self.stderr = ""
        self.pumps = [asyncio.create_task(self._pump(name)) for name in ("stdout", "stderr")]

    async def _pump(self, name):
        while data := await getattr(self.process, name).read(1 << 16):
            setattr(self, name, getattr(self, name) + data.decode(errors="replace"))

    async def ended(self):
        await asyncio.wait_for(asyncio.gather(self.process.wait(), *self.pumps), PATIENCE)
        assert "Traceback" not in self.stderr, self.stderr
        return self.process.returncode

    async def stop(self, number=signal.SIGTERM):
        if self.process.returncode is None:
            self.process.send_signal(number)
        return await self.ended()

    @property
    def control(self):
        return ControlClient(self._socket)

    @property
    def relay_pid(self):
        return int(self._socket.stem.partition("-")[2])

    @property
    def _socket(self):
        return next(socket_folder().glob(f"{self.port}-*.sock"))


@contextlib.asynccontextmanager
async def background(*command, ready=r"listening on \S+:(\d+)", **options):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *map(str, command), stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe, **options
    )
    running = Running(process)
    try:
        await until(lambda: re.search(ready, running.stderr + running.stdout) or process.returncode)
        match = re.search(ready, running.stderr + running.stdout)
        assert match, running.stderr
        running.port = int(match[1])
        running.url = f"http://127.0.0.1:{running.port}"
        yield running
    finally:
        await running.stop()
    assert "mitmproxy failed" not in running.stderr, running.stderr


async def finished(*arguments, **options):
    """Run the command while this loop serves its peers."""
    return await asyncio.to_thread(run, *arguments, **options)


def proxy(brain_url, *arguments, **options):
    return background(COMMAND, "proxy", brain_url, "--listen", "127.0.0.1:0", *arguments, **options)


def mitmdump(mode, folder, *arguments, env=os.environ, before=None, **options):
    """With the addon loaded, behind the script `before`. Each option is given with `--set`."""
    return background(
        *(BIN / "mitmdump", *(("-s", before) if before else ())),
        *("-s", ROOT / "addons" / "vance.py", "--mode", mode, *arguments),
        *("--listen-host", "127.0.0.1", "--listen-port", 0, "--set", f"confdir={folder}"),
        *(word for name, value in options.items() for word in ("--set", f"{name}={value}")),
        env=env | {"PYTHONUNBUFFERED": "1"},
        ready=r"listening at 127\.0\.0\.1:(\d+)",
    )


def recorded(path, kind=None):
    """The whole lines of a recording so far."""
    records = [json.loads(line) for line in Path(path).read_bytes().split(b"\n")[1:-1]]
    return [record for record in records if kind in (None, record["kind"])]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wire(payload, opcode=Opcode.TEXT, *, masked=False, fin=True, extensions=None):
    data = payload.encode() if isinstance(payload, str) else payload
    return Frame(Opcode(opcode), data, fin).serialize(mask=masked, extensions=extensions)


class Socket:
    def __init__(self, reader, writer, head):
        self.reader, self.writer, self.head = reader, writer, head

    def send(self, data):
        self.writer.write(data)

    async def receive(self, size):
        return await asyncio.wait_for(self.reader.readexactly(size), PATIENCE)

    async def rest(self):
        """Everything until the end of the connection."""
        return await asyncio.wait_for(self.reader.read(), PATIENCE)


class RawBrain:
    """Accepts any upgrade, and leaves the bytes to the test."""

    def __init__(self, extra_headers="", greeting=b""):
        self._accepted, self._sockets = asyncio.Queue(), []
        self._answer = (
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            f"{extra_headers}\r\n"
        ).encode() + greeting

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=512)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for socket in self._sockets:
            socket.writer.transport.abort()

    async def _accept(self, reader, writer):
        socket = Socket(reader, writer, await reader.readuntil(b"\r\n\r\n"))
        writer.write(self._answer)
        self._accepted.put_nowait(socket)

    async def pair(self, port, path="/brain/acme/ws"):
        """The client's and the Brain's end of a new connection through `port`."""
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(upgrade_request(path))
        client = Socket(reader, writer, await reader.readuntil(b"\r\n\r\n"))
        brain = await asyncio.wait_for(self._accepted.get(), PATIENCE)
        self._sockets += [client, brain]
        return client, brain


def upgrade_request(path="/brain/acme/ws"):
    return (
        f"GET {path} HTTP/1.1\r\nHost: proxy.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n"
        f"Authorization: Bearer {token(exp=4_000_000_000)}\r\nX-Vance-Client-Version: 1.0.0\r\n\r\n"
    ).encode()


class Client:
    """A well-behaved client of the stand-in, which remembers every frame."""

    def __init__(self, socket):
        self.socket, self.log, self._asked = socket, [], 0

    async def send(self, type, data=None):
        self._asked += 1
        self.log.append(("client", encode(type, data, id=f"t{self._asked}")))
        await self.socket.send(self.log[-1][1])
        return f"t{self._asked}"

    async def next(self):
        self.log.append(("brain", await asyncio.wait_for(self.socket.recv(), PATIENCE)))
        return decode(self.log[-1][1])

    async def reply(self, id):
        while (message := await self.next()).reply_to != id:
            pass
        return message

    async def ask(self, type, data=None):
        return await self.reply(await self.send(type, data))

    async def ping(self):
        return await self.ask("ping", {"clientTimestamp": int(time.time() * 1000)})


@contextlib.asynccontextmanager
async def client(url, bearer, *, bind=False, compression=None, proxy=None, **options):
    headers = {
        "Authorization": f"Bearer {bearer}",
        "X-Vance-Client-Version": "1.0.0",
        "X-Vance-Profile": "foot",
    }
    async with connect(
        f"ws{url.removeprefix('http')}/brain/acme/ws",
        additional_headers=headers,
        compression=compression,
        proxy=proxy,
        ping_interval=None,
        max_size=None,
        open_timeout=PATIENCE,
        **options,
    ) as socket:
        peer = Client(socket)
        assert (await peer.next()).type == "welcome"
        if bind:
            await peer.ask("session-create", {"projectId": "observatory"})
        yield peer
