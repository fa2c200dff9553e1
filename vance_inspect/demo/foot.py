"""A scripted client that logs in, binds and recovers as foot does."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator
from typing import Any

import httpx
from websockets.exceptions import ConnectionClosed

from vance_inspect.demo import defects
from vance_inspect.demo.brain import CLOCK_FIELD
from vance_inspect.demo.connection import (
    FAILURES,
    READ_TOOL,
    ScriptedConnection,
    login,
    naming_failures,
    upgrade,
)
from vance_inspect.demo.sessions import PROJECT
from vance_inspect.errors import cause
from vance_inspect.protocol.closes import REPLACED
from vance_inspect.protocol.envelope import DecodedMessage

_PATIENCE_SECONDS = 120
_LONGEST_WAIT_SECONDS = 8
_TRIES = 3
_POLL_SECONDS = 0.25
_STUCK_SECONDS = 20
"""How long a defective client does nothing: longer than the recovery rules wait."""


class GaveUpError(Exception):
    """Ends a client with a defect. It exits with 0, so only the traffic shows the defect."""


class Foot:
    """Stays connected and bound. A `defect` makes it get one step of its recovery wrong."""

    connection: ScriptedConnection

    def __init__(self, url: str, pace: float, defect: str | None = None) -> None:
        self._url, self._pace, self._defect = url, pace, defect
        self._numbers = itertools.count(1)
        self._session: str | None = None
        self.clock = 1
        """How many times as fast as the real Brain's the stand-in's timers run."""

    async def request(self, type_: str, /, **data: Any) -> DecodedMessage | None:
        """The answer, or None if the connection was lost and is now back."""
        try:
            return await self._with_retries(type_, **data)
        except ConnectionClosed as closed:
            await self.reconnect(closed)
        # The Brain may have got the request, so sending it again could do the work twice.
        if self._defect in (defects.CARELESS, defects.STEER_REPEATED):
            return await self._with_retries(type_, **data)
        if type_ == "process-steer":
            await self._catch_up(data["processName"])
        return None

    async def _catch_up(self, process: str) -> None:
        """Wait for the end of the interrupted turn, and fetch the answer that may be missing."""
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < give_up:
            listing = await self.request("process-list")
            if listing and not _is_running(process, listing):
                break
            await asyncio.sleep(_POLL_SECONDS)
        while self._defect != defects.ANSWER_LOST and time.monotonic() < give_up:
            if await self.request("process-messages", name=process):
                break

    async def reconnect(self, closed: ConnectionClosed) -> None:
        if closed.rcvd and closed.rcvd.reason.startswith(REPLACED):
            raise closed  # Taking the session back would start a takeover loop.
        if self._defect == defects.NEVER_RECONNECTED:
            await asyncio.sleep(_STUCK_SECONDS)
            raise GaveUpError
        await self.connect()

    async def connect(self) -> None:
        """Log in, upgrade and bind, with a growing pause between attempts."""
        give_up = time.monotonic() + _PATIENCE_SECONDS
        for attempt in itertools.count():
            try:
                await self._attempt()
                return
            except FAILURES as error:
                await self.close()
                if self._is_permanent(error, attempt) or time.monotonic() > give_up:
                    raise
            await asyncio.sleep(min(0.25 * 2**attempt, _LONGEST_WAIT_SECONDS))

    def _is_permanent(self, error: Exception, attempt: int) -> bool:
        """True if the first connection was refused, or the login is refused repeatedly."""
        if isinstance(error, httpx.HTTPStatusError):
            return not error.response.is_server_error and attempt + 1 >= _TRIES
        return isinstance(error, httpx.ConnectError) and not (attempt or self._session)

    async def close(self) -> None:
        if hasattr(self, "connection"):
            await self.connection.socket.close(1000, "shutdown")

    async def _attempt(self) -> None:
        grant = await login(self._url, "ada")
        try:
            token = grant.json()["token"]
        except (ValueError, LookupError, TypeError) as error:
            raise ConnectionError(f"the login gave no token ({cause(error)})") from error
        headers = {
            "Authorization": f"Bearer {token}",
            "X-Vance-Client-Version": "0.3.0",
            "X-Vance-Profile": "foot",
            "X-Vance-Client-Name": "ada",
        }
        socket = await upgrade(self._url, "", headers, deflate=False)
        self.connection = ScriptedConnection(
            socket, self._pace, lambda type_: f"{type_}_{next(self._numbers)}"
        )
        self.clock = _clock(await self.connection.expect("welcome"))
        if self._session and self._defect == defects.SESSION_NOT_RESUMED:
            await self.connection.listen(_STUCK_SECONDS)
            raise GaveUpError
        if not (self._session and self._defect == defects.CARELESS):
            await self._bind()

    async def _bind(self) -> None:
        answer, is_back = None, self._session is not None
        if is_back:
            answer = await self._with_retries(
                "session-resume", sessionId=self._session, takeover=True
            )
        if answer is None or answer.type == "error":
            answer = await self._with_retries(
                "session-bootstrap", projectId=PROJECT, processes=[], takeover=False
            )
        if answer.type == "error":
            raise ConnectionError(f"the bind was refused with {answer.integer('errorCode')}")
        self._session = answer.text("sessionId")
        if not (is_back and self._defect == defects.TOOLS_NOT_RESTORED):
            await self._with_retries("client-tool-register", tools=[READ_TOOL])
        await self.connection.send("exec-list-snapshot", executions=[])

    async def _with_retries(self, type_: str, /, **data: Any) -> DecodedMessage:
        """Send a request, and repeat it after a 429 or a 5xx."""
        for attempt in range(_TRIES):
            await asyncio.sleep(0.25 * attempt)
            answer = await self.connection.request(type_, **data)
            code = answer.integer("errorCode") or 0
            if answer.type != "error" or (code < 500 and code != 429):
                break
        return answer


def _clock(welcome: DecodedMessage) -> int:
    server = welcome.data.get("server")
    clock = server.get(CLOCK_FIELD) if isinstance(server, dict) else None
    return clock if type(clock) is int and clock > 1 else 1


def _is_running(process: str, listing: DecodedMessage) -> bool:
    processes = listing.data.get("processes")
    return any(
        isinstance(each, dict) and (each.get("name"), each.get("status")) == (process, "RUNNING")
        for each in (processes if isinstance(processes, list) else ())
    )


@contextlib.asynccontextmanager
async def connected(url: str, pace: float, defect: str | None = None) -> AsyncIterator[Foot]:
    foot = Foot(url, pace, defect)
    with naming_failures("foot", url), contextlib.suppress(GaveUpError):
        await foot.connect()
        try:
            yield foot
        finally:
            await foot.close()
