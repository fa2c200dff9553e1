"""How the scripted clients log in, connect and talk."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from vance_inspect.demo.brain import TENANT
from vance_inspect.demo.state import Data, now_ms
from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.envelope import DecodedMessage, decode, encode

FAILURES = (OSError, httpx.HTTPError, WebSocketException)
READ_TOOL = {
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
READ_LOGBOOK = 'Please call client_file_read {"path": "logbook.md"}'
_LOGBOOK = {
    "path": "logbook.md",
    "content": "12 March: seeing 4/5. Split Castor at 180×. Dew on the finder by midnight.",
    "truncated": False,
}
_TIMEOUT_SECONDS = 600  # The user may be holding a frame in the proxy.


class ScriptedConnection:
    """Sends requests, and answers tool invokes while it waits."""

    def __init__(
        self, socket: ClientConnection, pace: float, next_id: Callable[[str], str]
    ) -> None:
        self.socket, self._pace, self._next_id = socket, pace, next_id
        self.session_id: str | None = None
        """The `sessionId` for the envelope."""
        self._answered: set[str | None] = set()

    async def send(self, type_: str, request_id: str | None = None, /, **data: Any) -> None:
        await self.socket.send(encode(type_, data, session_id=self.session_id, id=request_id))

    async def ask(self, type_: str, /, **data: Any) -> str:
        """Send a request without waiting for its reply. Returns its id."""
        await asyncio.sleep(self._pace)
        await self.send(type_, request_id := self._next_id(type_), **data)
        return request_id

    async def reply(self, request_id: str) -> DecodedMessage:
        return await self.until(lambda message: message.reply_to == request_id)

    async def request(self, type_: str, /, **data: Any) -> DecodedMessage:
        return await self.reply(await self.ask(type_, **data))

    async def ping(self) -> None:
        await self.request("ping", clientTimestamp=now_ms())

    async def expect(self, type_: str) -> DecodedMessage:
        return await self.until(lambda message: message.type == type_)

    async def listen(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.until(lambda _: False), seconds)

    async def until(self, wanted: Callable[[DecodedMessage], bool]) -> DecodedMessage:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while True:
                text = await self.socket.recv()
                message = decode(text if isinstance(text, str) else "")
                if wanted(message):
                    return message
                call = message.text("correlationId")
                if message.type == "client-tool-invoke" and call not in self._answered:
                    self._answered.add(call)
                    await self.send("client-tool-result", correlationId=call, result=_LOGBOOK)


def prompt(content: str, **more: Any) -> Data:
    """The data of a `process-steer`."""
    return {"processName": "chat", "content": content, **more}


async def login(url: str, user: str, **options: bool) -> httpx.Response:
    async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
        body = {"password": "stand-in-password", **options}
        response = await http.post(f"{url}/brain/{TENANT}/access/{user}", json=body)
    return response.raise_for_status()


def upgrade(url: str, query: str, headers: dict[str, str], *, deflate: bool) -> connect:
    return connect(
        f"ws{url.removeprefix('http')}/brain/{TENANT}/ws{query}",
        additional_headers=headers,
        compression="deflate" if deflate else None,
        user_agent_header="vance-inspect demo",
        open_timeout=30,
        ping_interval=None,
        proxy=None,
    )


@contextlib.contextmanager
def naming_failures(client: str, url: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise InspectError(
            f"the demo's {client} client at {url} stopped: {cause(error)}"
        ) from error
