"""Plain HTTP and WebSocket upgrades on one port, as a Brain serves them.

The server of `websockets` refuses request bodies, and both clients log in by POST. So h11 reads
the requests, and the sans-I/O half of `websockets` frames what follows an upgrade.
"""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from ssl import SSLContext
from typing import Any, Self

import h11
from websockets import http11
from websockets.datastructures import Headers
from websockets.extensions.permessage_deflate import ServerPerMessageDeflateFactory
from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.server import ServerProtocol

from vance_inspect.addresses import address
from vance_inspect.errors import InspectError, cause

MAX_BODY_BYTES = 64 * 2**20
MAX_MESSAGE_BYTES = 64 * 2**20
CLOSE_SECONDS = 2.0
_READ_BYTES = 2**16
_PHRASES = {status.value: status.phrase for status in HTTPStatus}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Sequence[tuple[str, str]]  # names in lower case
    body: bytes = b""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def wants_websocket(self) -> bool:
        return (self.header("upgrade") or "").lower() == "websocket"

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key == name.lower()), None)

    def cookie(self, name: str) -> str | None:
        # SimpleCookie gives up on the whole header at another site's odd cookie.
        pairs = (pair.strip().partition("=") for pair in (self.header("cookie") or "").split(";"))
        return next((value for key, _, value in pairs if key == name), None)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""

    @classmethod
    def json(cls, value: Any, status: int = 200, headers: Sequence[tuple[str, str]] = ()) -> Self:
        body = json.dumps(value, separators=(",", ":")).encode()
        return cls(status, [*headers, ("Content-Type", "application/json")], body)

    @classmethod
    def text(cls, status: int, text: str) -> Self:
        return cls(status, [("Content-Type", "text/plain;charset=UTF-8")], text.encode())


class WebSocket:
    """The server's end of one connection. Iterate over it for the client's messages.

    Sending never waits, and does nothing once the connection is closing. Control frames are read
    only while the owner iterates.
    """

    def __init__(
        self, protocol: Protocol, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._protocol, self._reader, self._writer = protocol, reader, writer
        self.pongs = 0

    @property
    def is_open(self) -> bool:
        return self._protocol.state is State.OPEN and not self._writer.is_closing()

    def send(self, message: str | bytes, *, as_text: bool = False) -> None:
        """Send text or binary. `as_text` puts bytes into a text frame, valid UTF-8 or not."""
        if not self.is_open:
            return
        if isinstance(message, str):
            self._protocol.send_text(message.encode(errors="backslashreplace"))
        elif as_text:
            self._protocol.send_text(message)
        else:
            self._protocol.send_binary(message)
        self._flush()

    def ping(self) -> None:
        if self.is_open:
            self._protocol.send_ping(b"")
            self._flush()

    async def drain(self) -> None:
        """Wait until a slow client has caught up, or has gone."""
        with contextlib.suppress(OSError):
            await self._writer.drain()

    def close(self, code: int | None = 1000, reason: str = "") -> None:
        """Begin the closing handshake; `None` sends a close frame without a code."""
        if self.is_open:
            self._protocol.send_close(code, reason)
            self._flush()
            asyncio.get_running_loop().call_later(CLOSE_SECONDS, self._writer.transport.abort)

    def drop(self) -> None:
        """End the connection without a close frame."""
        self._writer.close()

    async def __aiter__(self) -> AsyncIterator[str | bytes]:
        parts: list[Frame] = []
        while True:
            for frame in self._protocol.events_received():
                assert isinstance(frame, Frame)
                if frame.opcode is Opcode.PONG:
                    self.pongs += 1
                elif frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                    parts.append(frame)
                    if frame.fin:
                        if (message := self._assemble(parts)) is not None:
                            yield message
                        parts = []
            if not self.is_open or not await self._read():
                return

    def _assemble(self, parts: list[Frame]) -> str | bytes | None:
        data = b"".join(part.data for part in parts)
        try:
            return data.decode() if parts[0].opcode is Opcode.TEXT else data
        except UnicodeDecodeError:
            self.close(1007, "A text message was not valid UTF-8")
            return None

    async def _read(self) -> bool:
        try:
            data = await self._reader.read(_READ_BYTES)
        except OSError:
            data = b""
        if not data:
            self._writer.close()
            return False
        self._protocol.receive_data(data)
        self._flush()
        return True

    def _flush(self) -> None:
        data = b"".join(self._protocol.data_to_send())
        if data and not self._writer.is_closing():
            self._writer.write(data)

    async def _finish(self) -> None:
        """Read up to the client's close frame: closing on unread bytes would reset ours away."""
        self.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_SECONDS):
                while not self._protocol.close_rcvd and await self._read():
                    self._protocol.events_received()


Conversation = Callable[[WebSocket], Awaitable[None]]
Handler = Callable[[Request], Awaitable[Response | Conversation]]


class WebServer:
    """Serves `handler`, which answers a request or accepts its upgrade with a conversation."""

    def __init__(
        self,
        handler: Handler,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        ssl: SSLContext | None = None,
    ) -> None:
        self.host, self.port = host, port
        self._handler, self._ssl = handler, ssl
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def address(self) -> str:
        return address(self.host, self.port)

    @property
    def url(self) -> str:
        return f"{'https' if self._ssl else 'http'}://{self.address}"

    async def __aenter__(self) -> Self:
        try:
            self._server = await asyncio.start_server(
                self._accept, self.host, self.port, ssl=self._ssl
            )
        except OSError as error:
            raise InspectError(f"cannot listen on {self.address}: {cause(error)}") from error
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop as a killed server would: open connections end without a close frame."""
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        http = h11.Connection(h11.SERVER)
        try:
            while request := await _read_request(http, reader, writer):
                answer = await self._handler(request)
                if not isinstance(answer, Response):
                    await _upgrade(request, http.trailing_data[0], answer, reader, writer)
                    return
                writer.write(_serialize(http, answer, with_body=request.method != "HEAD"))
                await writer.drain()
                if http.our_state is not h11.DONE or http.their_state is not h11.DONE:
                    return
                http.start_next_cycle()
        except h11.RemoteProtocolError as error:
            with contextlib.suppress(h11.LocalProtocolError):
                writer.write(_serialize(http, Response.text(error.error_status_hint, f"{error}\n")))
        except OSError:
            pass  # The client has gone.
        except Exception:
            log.exception("a connection to %s failed", self.address)


async def _read_request(
    http: h11.Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> Request | None:
    head, body = None, bytearray()
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                writer.write(
                    http.send(h11.InformationalResponse(status_code=100, headers=[])) or b""
                )
            http.receive_data(await reader.read(_READ_BYTES))
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
            if len(body) > MAX_BODY_BYTES:
                raise h11.RemoteProtocolError(f"body over {MAX_BODY_BYTES} bytes", 413)
        elif isinstance(event, h11.EndOfMessage) and head:
            headers = [(name.decode(), value.decode("latin-1")) for name, value in head.headers]
            return Request(head.method.decode(), head.target.decode(), headers, bytes(body))
        else:
            return None


def _serialize(http: h11.Connection, response: Response, *, with_body: bool = True) -> bytes:
    headers = [(name.encode(), value.encode()) for name, value in response.headers]
    if response.status in (204, 304):
        with_body = False
    else:
        headers.append((b"Content-Length", b"%d" % len(response.body)))
    phrase = _PHRASES.get(response.status, "")
    events: list[h11.Event] = [
        h11.Response(status_code=response.status, headers=headers, reason=phrase),
        *([h11.Data(data=response.body)] if with_body else []),
        h11.EndOfMessage(),
    ]
    return b"".join(http.send(event) or b"" for event in events)


async def _upgrade(
    request: Request,
    early_bytes: bytes,
    conversation: Conversation,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    handshake = ServerProtocol(extensions=[ServerPerMessageDeflateFactory()])
    response = handshake.accept(http11.Request(request.target, Headers(request.headers)))
    writer.write(response.serialize())
    if response.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
        return
    protocol = Protocol(Side.SERVER, state=State.OPEN, max_size=MAX_MESSAGE_BYTES)
    protocol.extensions = handshake.extensions
    protocol.receive_data(early_bytes)
    socket = WebSocket(protocol, reader, writer)
    await conversation(socket)
    await socket._finish()
