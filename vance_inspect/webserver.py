"""Plain HTTP and WebSocket upgrades on one port, as a Brain serves them, on top of Tornado."""

import asyncio
import contextlib
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from ssl import SSLContext
from typing import Any, Self

from tornado.httpserver import HTTPServer
from tornado.httputil import parse_cookie
from tornado.log import app_log
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError
from tornado.websocket import WebSocketHandler, WebSocketProtocol13

from vance_inspect.addresses import address
from vance_inspect.errors import InspectError, cause

MAX_BYTES = 64 * 2**20
"""Of a request's body, and of a WebSocket message."""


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
        return parse_cookie(self.header("cookie") or "").get(name)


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

    Sending never waits, and does nothing once the connection is closing. While the body of the
    loop runs, nothing is read from the client, not even control frames.
    """

    def __init__(self, protocol: "_Protocol") -> None:
        self._protocol = protocol
        self._received = asyncio.Queue[str | bytes | None]()
        self._handled = asyncio.Event()
        self.pongs = 0

    @property
    def is_open(self) -> bool:
        return not self._protocol.is_closing()

    def send(self, message: str | bytes, *, as_text: bool = False) -> None:
        """Send text or binary. `as_text` puts bytes into a text frame, valid UTF-8 or not."""
        if isinstance(message, str):
            message, as_text = message.encode(errors="backslashreplace"), True
        if self.is_open:
            sent = self._protocol.write_message(message, binary=not as_text)
            # A client that has gone is no error; asyncio would log it as one if nobody looked.
            sent.add_done_callback(lambda _: sent.cancelled() or sent.exception())

    def ping(self) -> None:
        if self.is_open:
            self._protocol.write_ping(b"")

    async def drain(self) -> None:
        """Wait until a slow client has caught up, or has gone."""
        with contextlib.suppress(OSError):
            await asyncio.shield(self._protocol.stream.write(b""))

    def close(self, code: int | None = 1000, reason: str = "") -> None:
        """Begin the closing handshake; `None` sends a close frame without a code."""
        self._protocol.close(code, reason or None)
        self._received.put_nowait(None)

    def drop(self) -> None:
        """End the connection without a close frame, once what was sent has left."""
        if self.is_open:
            self._protocol.server_terminated = True
            stream = self._protocol.stream
            stream.write(b"").add_done_callback(lambda _: stream.close())

    async def __aiter__(self) -> AsyncIterator[str | bytes]:
        while (message := await self._received.get()) is not None:
            yield message
            self._handled.set()


SocketHandler = Callable[[WebSocket], Awaitable[None]]
Router = Callable[[Request], Awaitable[Response | SocketHandler]]


@dataclass(frozen=True)
class WithSubprotocol:
    """A socket's handler that picks one of the subprotocols that the client has offered."""

    handle: SocketHandler
    subprotocol: str | None

    def __call__(self, socket: WebSocket) -> Awaitable[None]:
        return self.handle(socket)


class WebServer:
    """Serves while its `async with` block runs.

    `route` answers a request, or accepts its upgrade by returning a handler for the socket.
    """

    def __init__(
        self,
        route: Router,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        ssl: SSLContext | None = None,
    ) -> None:
        self.host, self.port = host, port
        self._router, self._ssl = route, ssl
        self._sockets: dict[asyncio.Task[None], WebSocket] = {}

    @property
    def address(self) -> str:
        return address(self.host, self.port)

    @property
    def url(self) -> str:
        return f"{'https' if self._ssl else 'http'}://{self.address}"

    async def __aenter__(self) -> Self:
        try:
            listeners = bind_sockets(self.port, self.host)
        except OSError as error:
            raise InspectError(f"cannot listen on {self.address}: {cause(error)}") from error
        self.port = listeners[0].getsockname()[1]
        application = Application(
            [(".*", _RoutingHandler, {"server": self})],
            log_function=lambda _: None,
            websocket_max_message_size=MAX_BYTES,
        )
        self._http = HTTPServer(application, ssl_options=self._ssl, max_body_size=MAX_BYTES)
        self._http.add_sockets(listeners)
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop as a killed server would: open connections end without a close frame."""
        self._http.stop()
        await self._http.close_all_connections()
        for task, socket in self._sockets.items():
            socket._protocol.stream.close()
            task.cancel()
        await asyncio.gather(*self._sockets, return_exceptions=True)


class _RoutingHandler(WebSocketHandler):
    """Hands every request to the server's `route`."""

    def initialize(self, server: WebServer) -> None:
        self._server = server
        methods: Any = (self.request.method,)  # Tornado 6.4 types it as seven strings.
        self.SUPPORTED_METHODS = methods

    def set_default_headers(self) -> None:
        for name in ("Server", "Date", "Content-Type"):
            self.clear_header(name)

    def log_exception(self, *error: Any) -> None:
        """Unlike Tornado's own, this leaves out the query, which may hold a token."""
        if not isinstance(error[1], HTTPError):
            app_log.error("%s failed", self.request.path, exc_info=error)

    def compute_etag(self) -> None:
        return None

    def check_origin(self, origin: str) -> bool:
        return True

    def select_subprotocol(self, subprotocols: list[str]) -> str | None:
        return self._handle.subprotocol if isinstance(self._handle, WithSubprotocol) else None

    def get_compression_options(self) -> dict[str, Any]:
        return {}

    def get_websocket_protocol(self) -> "_Protocol | None":
        stock: Any = super().get_websocket_protocol()
        return _Protocol(self, False, stock.params) if stock else None

    async def prepare(self) -> None:
        raw = self.request
        headers = [(name.lower(), value) for name, value in raw.headers.get_all()]
        request = Request(str(raw.method), str(raw.uri), headers, raw.body)
        answer = await self._server._router(request)
        if isinstance(answer, Response):
            self.set_status(answer.status)
            for name, value in answer.headers:
                self.add_header(name, value)
            self.finish(None if answer.status in (204, 304) else answer.body)
        else:
            self._handle = answer

    def open(self, *args: str, **kwargs: str) -> None:
        assert isinstance(self.ws_connection, _Protocol)
        self.set_nodelay(True)
        self._socket = WebSocket(self.ws_connection)
        task = asyncio.create_task(self._serve())
        self._server._sockets[task] = self._socket
        task.add_done_callback(self._server._sockets.pop)

    async def _serve(self) -> None:
        try:
            await self._handle(self._socket)
        except Exception:
            self.log_exception(*sys.exc_info())
        finally:
            self._socket.close()
            self._socket._handled.set()

    async def on_message(self, message: str | bytes) -> None:
        if self._socket.is_open:
            self._socket._handled.clear()
            self._socket._received.put_nowait(message)
            await self._socket._handled.wait()

    def on_pong(self, data: bytes) -> None:
        self._socket.pongs += 1

    def on_close(self) -> None:
        if hasattr(self, "_socket"):
            self._socket._received.put_nowait(None)


class _Protocol(WebSocketProtocol13):
    """Mends two places where Tornado departs from RFC 6455 and the Brain does not."""

    def _abort(self) -> None:
        """Say why a malformed frame ends the connection."""
        if not self.is_closing():
            self.close(1007 if isinstance(sys.exception(), UnicodeDecodeError) else 1002)
        super()._abort()

    async def _receive_frame(self) -> None:
        """Remember across a control frame that the message which it interrupts is compressed."""
        compressed, interrupted = self._frame_compressed, self._fragmented_message_buffer
        await super()._receive_frame()
        if interrupted is not None:
            self._frame_compressed = compressed
