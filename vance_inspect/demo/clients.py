"""Scripted clients: a foot that does everything right, and a web client that does not."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from vance_inspect.demo.brain import TENANT
from vance_inspect.demo.sessions import PROJECT
from vance_inspect.demo.state import Data, now_ms
from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.envelope import Message, decode, encode

_TIMEOUT_SECONDS = 600  # The user may be holding a frame in the proxy.
_PING_SECONDS = 30
_LOGBOOK = {
    "path": "logbook.md",
    "content": "12 March: seeing 4/5. Split Castor at 180×. Dew on the finder by midnight.",
    "truncated": False,
}
_READ_TOOL = {
    "name": "client_file_read",
    "description": "Read a text file on the user's machine.",
    "primary": True,
    "source": "client",
    "paramsSchema": {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    },
}
_PHOTO_BLOCKS = [
    {"type": "text", "text": "Andromeda, 20 × 90 s from the garden"},
    {
        "type": "image",
        "url": "https://observatory.example/uploads/m31.jpg",
        "alt": "The Andromeda galaxy",
        "width": 1600,
        "height": 1067,
    },
]


async def play(url: str, clients: str, *, pace: float, stay: bool) -> None:
    """The demo: the `healthy` client, the `faulty` one, or `all`."""
    foot = foot_conversation(url, pace=pace, stay=stay) if clients != "faulty" else None
    web = _after(4 * pace, url, pace) if clients != "healthy" else None
    # Each is on its own: the user may close one's connection from the TUI.
    for outcome in await asyncio.gather(*filter(None, [foot, web]), return_exceptions=True):
        if outcome is not None:
            raise outcome


async def _after(seconds: float, url: str, pace: float) -> None:
    await asyncio.sleep(seconds)
    await web_mistakes(url, pace=pace)


async def foot_conversation(url: str, *, pace: float, stay: bool = False) -> None:
    """Log in, bind, register a tool and chat, with all seven block types and no mistake.

    With `stay` it then remains connected, for the user to inject into.
    """
    with _naming_failures("foot", url):
        grant = await _login(url, "ada")
        headers = {
            "Authorization": f"Bearer {grant.json()['token']}",
            "X-Vance-Client-Version": "0.3.0",
            "X-Vance-Profile": "foot",
            "X-Vance-Client-Name": "ada",
        }
        async with _open(url, "", headers, deflate=False) as socket:
            foot = _ScriptedClient(socket, pace, "{type}_{n}")
            await foot.expect("welcome")
            await foot.request("session-bootstrap", projectId=PROJECT, processes=[], takeover=False)
            await foot.request("client-tool-register", tools=[_READ_TOOL])
            await foot.send("exec-list-snapshot", executions=[])
            await foot.steer("What is worth observing tonight?")
            await foot.steer('Please call client_file_read {"path": "logbook.md"}')
            await foot.steer("How is my photo from last week?", blocks=_PHOTO_BLOCKS)
            await foot.request("ping", clientTimestamp=now_ms())
            await foot.steer("How do I wish a friend clear skies in Japanese?")
            while stay:
                await foot.listen(_PING_SECONDS)
                await foot.request("ping", clientTimestamp=now_ms())
            await asyncio.sleep(pace)
            await socket.close(1000, "shutdown")


async def web_mistakes(url: str, *, pace: float) -> None:
    """Behave like the web UI, but for six mistakes that give one finding each."""
    with _naming_failures("web", url):
        grant = await _login(url, "grace", requestRefreshToken=True, requestCookies=True)
        cookies = "; ".join(f"{name}={value}" for name, value in grant.cookies.items())
        headers = {"Cookie": cookies, "Origin": url}

        # 1. No client version: the Brain refuses the upgrade and does not say why.
        with contextlib.suppress(InvalidStatus):
            async with _open(url, "?profile=web", headers, deflate=True):
                pass
        await asyncio.sleep(pace)

        async with _open(url, "?profile=web&clientVersion=0.1.0", headers, deflate=True) as socket:
            web = _ScriptedClient(socket, pace, "req_{n}")
            await web.expect("welcome")
            await _send_mistakes(web)
            await asyncio.sleep(pace)
            await socket.close(1001)


async def _send_mistakes(web: "_ScriptedClient") -> None:
    # 2. A command that needs a session, before the bind.
    await web.request("process-list")
    # 3. A field in the wrong spelling.
    await web.request("session-create", project_id=PROJECT)
    bound = await web.request("session-create", projectId=PROJECT)
    session_id = web.session_id = bound.get("sessionId")
    # 4. A mistyped message type.
    await web.request("proces-list")
    # 5. A button without a title.
    buttons = [{"title": "Jupiter", "payload": "JUPITER"}, {"payload": "SATURN"}]
    await web.steer("Which one tonight?", blocks=[{"type": "buttons", "buttons": buttons}])
    # 6. The id of an earlier session on the envelope.
    web.session_id = f"sess_{secrets.token_hex(16)}"
    await web.request("session-who")
    web.session_id = session_id
    await web.request("ping", clientTimestamp=now_ms())


class _ScriptedClient:
    """One request at a time, answering tool invokes while it waits."""

    def __init__(self, socket: ClientConnection, pace: float, id_format: str) -> None:
        self._socket, self._pace, self._id_format = socket, pace, id_format
        self._numbers = itertools.count(1)
        self.session_id: str | None = None

    async def send(self, type_: str, request_id: str | None = None, /, **data: Any) -> None:
        await self._socket.send(encode(type_, data, session_id=self.session_id, id=request_id))

    async def request(self, type_: str, /, **data: Any) -> Data:
        await asyncio.sleep(self._pace)
        request_id = self._id_format.format(type=type_, n=next(self._numbers))
        await self.send(type_, request_id, **data)
        return await self._until(lambda message: message.reply_to == request_id)

    async def steer(self, content: str, **more: Any) -> None:
        await self.request("process-steer", processName="chat", content=content, **more)

    async def expect(self, type_: str) -> None:
        await self._until(lambda message: message.type == type_)

    async def listen(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._until(lambda _: False), seconds)

    async def _until(self, wanted: Callable[[Message], bool]) -> Data:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while True:
                text = await self._socket.recv()
                message = decode(text if isinstance(text, str) else "")
                if wanted(message):
                    return message.data
                if message.type == "client-tool-invoke":
                    invoke = message.text("correlationId")
                    await self.send("client-tool-result", correlationId=invoke, result=_LOGBOOK)


async def _login(url: str, user: str, **options: bool) -> httpx.Response:
    async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
        body = {"password": "stand-in-password", **options}
        response = await http.post(f"{url}/brain/{TENANT}/access/{user}", json=body)
    return response.raise_for_status()


@contextlib.asynccontextmanager
async def _open(
    url: str, query: str, headers: dict[str, str], *, deflate: bool
) -> AsyncIterator[ClientConnection]:
    async with connect(
        f"ws{url.removeprefix('http')}/brain/{TENANT}/ws{query}",
        additional_headers=headers,
        compression="deflate" if deflate else None,
        user_agent_header="vance-inspect demo",
        open_timeout=30,
        ping_interval=None,
        proxy=None,
    ) as socket:
        yield socket


@contextlib.contextmanager
def _naming_failures(client: str, url: str) -> Iterator[None]:
    try:
        yield
    except (OSError, httpx.HTTPError, WebSocketException) as error:
        raise InspectError(
            f"the demo's {client} client at {url} stopped: {cause(error)}"
        ) from error
