"""The server behind `serve`: gives each live connection the next recorded one."""

import asyncio
import contextlib
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterable
from functools import partial
from ssl import SSLContext
from typing import Self

from vance_inspect.protocol.envelope import tenant_of
from vance_inspect.protocol.handshake import Hello, read_hello, subprotocols
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Event
from vance_inspect.recording.tokens import REDACTED
from vance_inspect.replay.brain.playback import Playback
from vance_inspect.replay.brain.rest import RecordedRest
from vance_inspect.replay.part import keep_connections
from vance_inspect.replay.traffic import ConnectionLog
from vance_inspect.replay.transcript import Transcript
from vance_inspect.webserver import (
    Request,
    Response,
    SocketHandler,
    WebServer,
    WebSocket,
    WithSubprotocol,
)

_SERVER = {"version": "0.0.0-served", "protocolVersion": 1, "pingInterval": 30, "capabilities": []}


class RecordedBrain(WebServer):
    """Serves while its `async with` block runs. `speed` 0 sends everything as soon as it is due.

    `log` gets a connection, safe to print, for whatever the user should know.
    """

    def __init__(
        self,
        events: Iterable[Event],
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        ssl: SSLContext | None = None,
        speed: float = 1,
        allow_tools: bool = False,
        connections: Collection[int] = (),
        log: Callable[[str], None] = lambda connection: None,
    ) -> None:
        events = list(events)
        transcript = Transcript.of(events, "client", rest=False)
        keep_connections(transcript, connections)
        self._connections = deque(transcript.connections.values())
        self._last_number = max(transcript.connections)
        self._playback = Playback(transcript, speed, allow_tools, log)
        self._rest = RecordedRest(events, self._playback.ids, log)
        super().__init__(self._answer, host, port, ssl=ssl)
        self._log = log

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        self._running = asyncio.create_task(self._playback.run())
        return self

    async def __aexit__(self, *_: object) -> None:
        await super().__aexit__()
        self._running.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self._running

    async def _answer(self, request: Request) -> Response | SocketHandler:
        if not request.wants_websocket:
            return self._rest.answer(request)
        if tenant_of(request.target) is None:
            return Response.text(404, "vance-inspect serve has only /brain/{tenant}/ws\n")
        hello, connection = read_hello(request.target, request.headers), self._next_connection()
        if connection.status != 101:
            status = (
                connection.status if connection.status and 400 <= connection.status < 600 else 502
            )
            self._log(f"connection {connection.number}: refused with {status}, as recorded")
            return Response.text(status, (connection.handshake and connection.handshake.body) or "")
        serve = partial(self._serve_socket, connection, hello)
        return WithSubprotocol(serve, _subprotocol(connection, subprotocols(request.headers)))

    def _next_connection(self) -> ConnectionLog:
        if self._connections:
            return self._connections.popleft()
        self._last_number += 1
        self._log("the recorded connections are used up; restart serve to play them again")
        return ConnectionLog(self._last_number)

    async def _serve_socket(
        self, connection: ConnectionLog, hello: Hello, socket: WebSocket
    ) -> None:
        user = hello.user or connection.user or "user"
        self._log(f"connection {connection.number}: serving {clip(user)} ({clip(hello.profile)})")
        recorded_tenant = (
            connection.welcome.message.text("tenantId") if connection.welcome else None
        )
        for old, new in ((connection.user, user), (recorded_tenant, hello.tenant)):
            if old and new:
                self._playback.ids.people[old] = new
        client = self._playback.connect(connection, socket)
        if connection.welcome is None and (connection.gaps or not connection.traffic):
            identity = {"userId": user, "tenantId": hello.tenant, "editorId": str(uuid.uuid4())}
            client.send("welcome", {**identity, "displayName": user, "server": _SERVER})
        try:
            async for message in socket:
                self._playback.receive(client, message)
                await socket.drain()
        finally:
            self._playback.disconnect(client)
            self._log(f"connection {connection.number}: ended")


def _subprotocol(recorded: ConnectionLog, offered: list[str]) -> str | None:
    """The recorded one, if the client offers it; its first in place of one that was redacted."""
    picked = subprotocols(recorded.handshake.response_headers if recorded.handshake else [])
    return next(
        (name for name in offered for old in picked if old == name or REDACTED in old), None
    )
