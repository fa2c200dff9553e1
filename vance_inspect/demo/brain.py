"""A stand-in for the Brain: the real one's frames, errors and closes, with no model or database.

Any tenant, user and project will do; the demo uses tenant `acme` and project `observatory`. Any
password is accepted except `wrong`, and every project exists except `none-such`. The steer
`Please call TOOL {json}` invokes that client tool, and `Think for N s` takes that long. With
no bug switched on, it meets every duty that `explore` checks.
"""

import asyncio
import re
from collections.abc import Collection, Mapping
from functools import partial
from ssl import SSLContext
from urllib.parse import unquote

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from vance_inspect.demo import channels, requests, sessions
from vance_inspect.demo.accounts import UNAUTHORIZED, Accounts
from vance_inspect.demo.bugs import BUGS, CREATE_RACE, EVICTION, LATE_PAUSE, TYPELESS_CLOSE
from vance_inspect.demo.state import BrainState, ClientState, RefusalError
from vance_inspect.protocol.catalog import lookup, traits_of
from vance_inspect.protocol.envelope import MAX_CHARACTERS, DecodedMessage, decode
from vance_inspect.protocol.handshake import PROFILE, SHIPPED_PREFIX, read_hello
from vance_inspect.webserver import Request, Response, SocketHandler, WebServer, WebSocket

__all__ = ["TENANT", "RefusalError", "StandInBrain"]

TENANT = "acme"
CLOCK_FIELD = "standInClock"
"""In `server` of the `welcome`, if the timers run fast. The scripted clients follow it."""

_ROUTE = re.compile(r"/brain/([^/]+)/(.*)")
_SERVER = {"version": "0.3.0-standin", "protocolVersion": 1, "pingInterval": 30, "capabilities": []}
_TOO_BIG = (
    "The decoded text message was too big for the output buffer and the endpoint does not "
    "support partial messages"
)
_EVICTED = "Failed to send message within the configured send limit"


class StandInBrain(WebServer):
    """Serves while its `async with` block runs. Times are in seconds.

    `chunk_delay` precedes each stream chunk and `reply_delay` the handling of each request. A
    control ping goes out every `ping_interval`; two intervals without a pong evict the client.
    The model call of each turn takes `turn`. `bugs` names the bugs to switch on.

    `clock` divides `ping_interval` and `tool_timeout`. Without a bug that calls for it, eviction
    does not come any sooner.

    `overrides` replaces the handling of a session request, by its type. The function takes the
    request's data and returns the reply's, or raises `RefusalError` for an `error` frame. `None`
    in place of a function leaves the request unanswered. It may be changed while serving.
    """

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        ssl: SSLContext | None = None,
        chunk_delay: float = 0.0,
        reply_delay: float = 0.0,
        ping_interval: float = 20.0,
        tool_timeout: float = 30.0,
        turn: float = 0.0,
        clock: int = 1,
        bugs: Collection[str] = (),
        overrides: Mapping[str, requests.Override | None] | None = None,
    ) -> None:
        if unknown := set(bugs).difference(BUGS):
            raise ValueError(f"the stand-in has no bug {min(unknown)!r}")
        self.overrides = dict(overrides or {})
        self._reply_delay, self._ping_interval = reply_delay, ping_interval / clock
        self._accounts = Accounts()
        self._state = BrainState(chunk_delay, tool_timeout / clock, turn, clock, frozenset(bugs))
        self._server = _SERVER if clock == 1 else {**_SERVER, CLOCK_FIELD: clock}
        super().__init__(self._route, host, port, ssl=ssl)

    @property
    def public_key_pem(self) -> str:
        key = self._accounts.public_key
        return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()

    def token(
        self,
        user: str = "ada",
        *,
        tenant: str = TENANT,
        kind: str = "access",
        lifetime: float | None = None,
    ) -> str:
        """An ES256 token of `kind` access or refresh. A negative lifetime gives an expired one."""
        return self._accounts.token(user, tenant, kind, lifetime)

    async def __aexit__(self, *_: object) -> None:
        await super().__aexit__()
        for task in self._state.tasks:
            task.cancel()
        await asyncio.gather(*self._state.tasks, return_exceptions=True)

    async def _route(self, request: Request) -> Response | SocketHandler:
        match = _ROUTE.fullmatch(request.path)
        if match is None:
            return Response.text(404, "This is the stand-in Brain. It serves /brain/{tenant}/ws.\n")
        tenant, route = unquote(match[1]), match[2]
        if route != "ws":
            return self._accounts.answer(request, tenant, route)
        user = self._accounts.user_of(request, tenant)
        if user is None:
            return UNAUTHORIZED
        # Like the shipped Brain, the stand-in ignores the written spec's header names.
        shipped = [pair for pair in request.headers if pair[0].startswith(SHIPPED_PREFIX.lower())]
        hello = read_hello(request.target, shipped)
        if not (request.wants_websocket and hello.version and PROFILE.fullmatch(hello.profile)):
            return Response(400)
        return partial(self._serve_socket, tenant, user, hello.profile)

    async def _serve_socket(self, tenant: str, user: str, profile: str, socket: WebSocket) -> None:
        client = ClientState(self._state, socket, tenant, user, profile)
        self._state.clients.append(client)
        pinging = asyncio.create_task(self._ping_or_evict(client))
        client.send("welcome", {**client.identity, "tenantId": tenant, "server": self._server})
        try:
            async for text in socket:
                if isinstance(text, bytes):
                    socket.close(1003, "Binary messages not supported")
                elif len(text) > MAX_CHARACTERS:
                    socket.close(1009, _TOO_BIG)
                elif socket.is_open:
                    await self._receive(client, decode(text), pinging)
                    await socket.drain()
        finally:
            pinging.cancel()
            self._state.clients.remove(client)
            sessions.unbind(client)
            channels.leave_all(client)

    async def _ping_or_evict(self, client: ClientState) -> None:
        socket, state, unanswered = client.socket, self._state, 0
        await asyncio.sleep(self._ping_interval)
        while unanswered < (2 if client.unread or EVICTION in state.bugs else 2 * state.clock):
            pongs = socket.pongs
            socket.ping()
            await asyncio.sleep(self._ping_interval)
            unanswered = 0 if socket.pongs > pongs else unanswered + 1
        socket.close(4500, _EVICTED)

    async def _receive(
        self, client: ClientState, message: DecodedMessage, pinging: asyncio.Task[None]
    ) -> None:
        traits, bugs = traits_of(message.channel, message.type), self._state.bugs
        waits = "waits-for-turn" in traits or ("creates-process" in traits and CREATE_RACE in bugs)
        blocks = "blocks-reading" in traits and client.session and client.session.busy
        if TYPELESS_CLOSE in bugs and requests.is_typeless(message):
            client.socket.close(1011)
        elif blocks and LATE_PAUSE in bugs:
            client.unread = True
            answering = self._answer_aside(client, message)
            await asyncio.wait([answering, pinging], return_when=asyncio.FIRST_COMPLETED)
            client.unread = False
        elif waits:
            self._answer_aside(client, message)
            await asyncio.sleep(0)  # It runs up to its first wait before the next frame is read.
        else:
            await self._answer(client, message)

    def _answer_aside(self, client: ClientState, message: DecodedMessage) -> asyncio.Task[None]:
        task = self._state.spawn(self._answer(client, message))
        client.answering.add(task)
        task.add_done_callback(client.answering.discard)
        return task

    async def _answer(self, client: ClientState, message: DecodedMessage) -> None:
        row = lookup(message.channel, message.type)
        if self._reply_delay and row and row.reply:
            await asyncio.sleep(self._reply_delay)
        await requests.answer(client, message, self.overrides)
