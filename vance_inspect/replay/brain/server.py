"""The server behind `serve`: logins, REST answers and a recorded connection for each live one."""

import asyncio
import contextlib
import itertools
import uuid
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from ssl import SSLContext
from typing import Self

from vance_inspect.client.clock import now
from vance_inspect.grants import Issuer
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.origins import cors_headers, is_preflight, remote_header
from vance_inspect.protocol.envelope import DecodedMessage, decode, tenant_of
from vance_inspect.protocol.handshake import Hello, read_hello, subprotocols
from vance_inspect.protocol.text import clip, count
from vance_inspect.recording.events import Comment, Event, Http
from vance_inspect.recording.tokens import REDACTED
from vance_inspect.replay.brain.fresh import FreshIds
from vance_inspect.replay.brain.headers import plain_headers
from vance_inspect.replay.brain.login import any_login
from vance_inspect.replay.brain.loop import Loop
from vance_inspect.replay.brain.once import Once
from vance_inspect.replay.brain.playback import LiveClient, Playback
from vance_inspect.replay.brain.rest import RecordedRest
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.planning.part import keep_connections
from vance_inspect.replay.traffic import ConnectionLog, is_keep_alive, role_of
from vance_inspect.replay.transcript import Transcript
from vance_inspect.replay.witness import as_client_saw
from vance_inspect.webserver import Request, Response, SocketHandler, WebServer, WithSubprotocol

NOT_RECORDED = 501
_SERVER = {"version": "0.0.0-served", "protocolVersion": 1, "pingInterval": 30, "capabilities": []}


class RecordedBrain(WebServer):
    """Serves while its `async with` block runs. `speed` 0 sends everything as soon as it is due.

    `log` gets a line, safe to print, for whatever the user should know.
    """

    def __init__(
        self,
        events: Iterable[Event],
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        speed: float = 1,
        allow_tools: bool = False,
        connections: Collection[int] = (),
        loop: bool = False,
        allow_remote: bool = False,
        ssl: SSLContext | None = None,
        log: Callable[[str], None] = lambda line: None,
    ) -> None:
        ids, fresh, self._log = IdMap(), FreshIds() if loop else None, log
        self._rest = RecordedRest(ids, log, fresh)
        transcript = self._read(events)
        keep_connections(transcript, connections)
        if transcript.pod_sockets:
            log(f"left out {count(transcript.pod_sockets, 'socket')} between pods")
        self._script = (
            Loop(transcript, ids, allow_tools, fresh)
            if fresh
            else Once(transcript, ids, allow_tools, log)
        )
        self._allow_remote, self._issuer = allow_remote, Issuer()
        self._numbers = itertools.count(1) if loop else None
        """In a loop, many clients play one recorded connection, so the log counts them itself."""
        self._playback = Playback(speed, allow_tools, log)
        super().__init__(self._answer, host, port, ssl=ssl)

    def _read(self, events: Iterable[Event]) -> Transcript:
        """REST calls are answered apart, so no push may wait for one as its cause."""
        transcript = Transcript()
        pipeline = Pipeline(transcript.add)
        for event in events:
            seen = None if isinstance(event, Http) else as_client_saw(event)
            # A blank comment replaces an omitted event, so that later ones keep their numbers.
            entry = pipeline.feed(seen or Comment(event.at, ""))
            if isinstance(event, Http):
                self._rest.calls.add(entry.number, event)
        transcript.finish()
        return transcript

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
        if not self._allow_remote and (remote := remote_header(request.headers)):
            problem = f"the {remote[0]} {clip(remote[1])} is not loopback"
            advice = "--allow-remote would serve it"
            self._log(f"refused a request with 403: {problem}; {advice}")
            return Response.text(403, f"vance-inspect serve: {problem}; {advice}\n")
        answer = self._upgrade(request) if request.wants_websocket else self._call(request)
        if not isinstance(answer, Response):
            return answer
        cors = cors_headers(request.headers, answer.headers)
        return replace(answer, headers=[*answer.headers, *cors])

    def _call(self, request: Request) -> Response:
        if is_preflight(request.method, request.headers):
            return Response(204)
        if request.path == "/" and request.method in ("GET", "HEAD"):
            return Response.text(200, "vance-inspect serve is ready\n")
        return any_login(self._issuer, request) or self._rest.answer(request)

    def _upgrade(self, request: Request) -> Response | SocketHandler:
        if tenant_of(request.target) is None:
            return Response.text(404, "vance-inspect serve has only /brain/{tenant}/ws\n")
        hello = read_hello(request.target, request.headers)
        log, ids = self._script.connection_for(hello)
        number = next(self._numbers) if self._numbers else log.number
        if log.status != 101:
            status = log.status if log.status and 400 <= log.status < 600 else 502
            self._log(f"connection {number}: refused with {status}, as recorded")
            return _refusal(status, log)
        return WithSubprotocol(
            lambda socket: self._serve(LiveClient(number, log, socket, ids), hello),
            _subprotocol(log, subprotocols(request.headers)),
        )

    async def _serve(self, client: LiveClient, hello: Hello) -> None:
        self._welcome(client, hello)
        try:
            async for text in client.socket:
                self._receive(client, decode(text if isinstance(text, str) else ""))
                await client.socket.drain()
        finally:
            self._playback.disconnect(client)
            if answer := self._script.on_disconnect(client):
                self._playback.play(answer)
            self._log(f"connection {client.number}: ended")

    def _welcome(self, client: LiveClient, hello: Hello) -> None:
        log, welcome = client.connection, client.connection.welcome
        user = hello.user or log.user or "user"
        self._log(f"connection {client.number}: serving {clip(user)} ({clip(hello.profile)})")
        tenant = welcome.message.text("tenantId") if welcome else None
        for old, new in ((log.user, user), (tenant, hello.tenant)):
            if old and new:
                client.ids.people[old] = new
        self._playback.connect(client)
        self._playback.play(self._script.on_connect(client))
        if welcome is None and (log.gaps or not log.traffic):
            identity = {"userId": user, "tenantId": hello.tenant, "editorId": str(uuid.uuid4())}
            client.send("welcome", {**identity, "displayName": user, "server": _SERVER})

    def _receive(self, client: LiveClient, message: DecodedMessage) -> None:
        if is_keep_alive(message):
            times = {"clientTimestamp": message.integer("clientTimestamp") or 0}
            client.send("pong", {**times, "serverTimestamp": int(now())}, message.id)
        elif role_of(message) == "reaction":
            self._playback.react(client, message)
        elif answer := self._script.on_frame(client, message):
            self._playback.play(answer)
        elif role_of(message) == "request":
            problem = self._script.describe_missing(client, clip(message.type or "malformed frame"))
            self._log(f"{problem}; answered with an error")
            error = {"errorCode": NOT_RECORDED, "errorMessage": f"vance-inspect serve: {problem}"}
            client.send("error", error, message.id)


def _refusal(status: int, recorded: ConnectionLog) -> Response:
    handshake = recorded.handshake
    text = Response.text(status, (handshake and handshake.body) or "")
    kept = plain_headers(handshake.response_headers) if handshake else []
    return replace(text, headers=[*text.headers, *kept])


def _subprotocol(recorded: ConnectionLog, offered: list[str]) -> str | None:
    """The recorded one, if the client offers it; its first in place of one that was redacted."""
    picked = subprotocols(recorded.handshake.response_headers if recorded.handshake else [])
    return next(
        (name for name in offered for old in picked if old == name or REDACTED in old), None
    )
