"""The one client, behind the Player, `send`, `connect` and the Python API.

It holds any number of connections, whose events go through one pipeline. By itself it sends only
what the Brain would otherwise wait for: pings, pongs, an answer to each tool call and a refusal of
each file transfer.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from functools import partial
from secrets import token_hex
from typing import Any
from urllib.parse import quote

import httpx

from vance_inspect.client.clock import Clock
from vance_inspect.client.connection import Connection, Upgrade
from vance_inspect.client.login import Logins
from vance_inspect.client.sessions import Sessions
from vance_inspect.inspection.entry import LinkedEntry
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.protocol import compose
from vance_inspect.protocol.envelope import DecodedMessage, decode, encode
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.recording.events import Close, Event, Frame

Listener = Callable[[Connection, LinkedEntry, DecodedMessage | None], bool | None]
"""Gets each event of a connection, with the Brain's frame as it came, not redacted.

It returns True if it handles a tool call or transfer, which the client would otherwise refuse.
"""

UNRECORDED = 0
"""The number of a connection whose events stay out of the pipeline."""
_TICK_SECONDS = 0.25
_BIND_SECONDS = 2
"""At the end, a bind gets so long to say which session it has created."""
_CLOSING_SECONDS, _CLOSING_SECONDS_EACH, _CLOSING_AT_ONCE = 5, 0.1, 8
_LOGOUT_SECONDS, _RETRY_SECONDS = 1, 0.2
_NO_SUCH_SESSION = (404, 501)
"""A mock answers with 501, and has no sessions."""


class Client:
    """`close` it in the end. The ids of its own requests begin with `prefix`."""

    def __init__(
        self,
        logins: Logins,
        pipeline: Pipeline,
        listener: Listener,
        *,
        timeout: float,
        prefix: str = "",
        clock: Clock | None = None,
    ) -> None:
        self.logins, self.pipeline, self.clock = logins, pipeline, clock or Clock()
        self.sessions = Sessions(logins.open_sessions)
        self.failure: BaseException | None = None
        """What has ended the connections on our side, such as a full disk."""
        self._listener, self._timeout, self._prefix = listener, timeout, prefix
        self._connections: set[Connection] = set()
        self._numbered: dict[int, Connection] = {}
        self._highest = 0
        self._replies: dict[str | None, DecodedMessage | None] = {}
        """By id, for the requests of `ask`."""
        self._tasks: set[asyncio.Task[object]] = set()
        self._ticking: asyncio.Task[object] | None = None
        self._changed = asyncio.Event()
        self._closing = False

    @property
    def connections(self) -> list[Connection]:
        """Those that are open and recorded."""
        return [each for each in self._numbered.values() if each.is_open]

    def connection(self, number: int | None) -> Connection | None:
        """While it is open."""
        connection = self._numbered.get(number or UNRECORDED)
        return connection if connection and connection.is_open else None

    async def open(self, upgrade: Upgrade, number: int | None = None) -> Connection:
        """By default it gets the next number. If it is not open, its `handshake` says why."""
        number = self._highest + 1 if number is None else number
        self._highest = max(self._highest, number)
        for ended in [each for each in self._connections if each.has_ended]:
            self._forget(ended)
        connection = Connection(
            self.logins.target,
            upgrade,
            self._arrive,
            number=number,
            timeout=self._timeout,
            ping_prefix=f"{self._prefix}ping-",
            clock=self.clock,
        )
        self._connections.add(connection)
        if number != UNRECORDED:
            self._numbered[number] = connection
        await connection.open()
        if connection.is_open:
            self.spawn(connection.run())
            if self._ticking not in self._tasks:
                self._ticking = self.spawn(self._tick())
        return connection

    async def ask(
        self, connection: Connection, type: str, data: object = None
    ) -> DecodedMessage | None:
        """Send a request of our own. Returns its reply or error, or None if neither comes."""
        id = f"{self._prefix}setup-{token_hex(4)}"
        self._replies[id] = None
        try:
            await connection.send(encode(type, data, session_id=connection.session, id=id))
            await self.wait(lambda: self._replies[id] or not connection.is_open, self._timeout)
            return self._replies[id]
        finally:
            del self._replies[id]

    async def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """False if the time ends first. Raises `failure`."""
        end = self.clock.now() + 1000 * seconds
        return await self.wait_until(condition, lambda: end)

    async def wait_until(self, condition: Callable[[], object], end: Callable[[], float]) -> bool:
        """As `wait`, with an end that may move. Both are looked at again after each event."""
        while True:
            self.check()
            if (met := bool(condition())) or (left := end() - self.clock.now()) <= 0:
                return met
            self._changed.clear()
            await self.clock.wait(self._changed, left / 1000)

    def check(self) -> None:
        if self.failure and not self._closing:
            raise self.failure

    def wake(self) -> None:
        """Have every `wait` look at its condition again."""
        self._changed.set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """It runs until `close` at most. An exception in it becomes `failure`."""

        def done(task: asyncio.Task[object]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)
        return task

    async def close(self, *, end_sessions: bool = False, delete: bool = False) -> None:
        """Cut what is still open, and if asked end the sessions that this client has created.

        With `delete` it deletes them, where the Brain allows that, in place of a `logout`.
        Nothing of that reaches the pipeline. It takes a bounded time, so cancelling waits for it.
        """
        closing = asyncio.create_task(self._close(end_sessions, delete))
        cancelled = None
        while not closing.done():
            try:
                await asyncio.wait([closing])
            except asyncio.CancelledError as error:
                cancelled = error
        if cancelled:
            raise cancelled
        closing.result()

    async def _close(self, end_sessions: bool, delete: bool) -> None:
        self._closing = True
        try:
            for connection in self._connections:
                connection.resume()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_BIND_SECONDS):
                    await self.wait(lambda: not self.sessions.awaits_a_bind, _BIND_SECONDS)
            await self._stop()
            sessions = self.sessions.still_open if end_sessions else []
            free = asyncio.Semaphore(_CLOSING_AT_ONCE)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(
                    _CLOSING_SECONDS + _CLOSING_SECONDS_EACH * len(sessions)
                ):
                    await asyncio.gather(*map(partial(self._end_session, free, delete), sessions))
        finally:
            await self._stop()
            self._closing = False

    async def _stop(self) -> None:
        for connection in list(self._connections):
            self._forget(connection)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _end_session(self, free: asyncio.Semaphore, delete: bool, session: str) -> None:
        """On a connection of its own, since the Brain may have stopped reading the others."""
        upgrade = self.sessions.created[session]
        async with free:
            if delete and await self._end_over_rest(session, upgrade):
                self.sessions.ended(session)
                return
            connection = await self.open(upgrade, UNRECORDED)
            reply = await self.ask(connection, "session-resume", {"sessionId": session})
            if reply and reply.integer("errorCode") == 409:
                await asyncio.sleep(_RETRY_SECONDS)
                data = {"sessionId": session, "takeover": self.sessions.may_be_held(session)}
                reply = await self.ask(connection, "session-resume", data)
            if connection.session == session:
                await connection.send(encode("logout", session_id=session))
                if not await self.wait(lambda: not connection.is_open, _LOGOUT_SECONDS):
                    # Through another pod the socket stays open, and only a resume shows the end.
                    connection = await self.open(upgrade, UNRECORDED)
                    reply = await self.ask(connection, "session-resume", {"sessionId": session})
            if reply and reply.integer("errorCode") in _NO_SUCH_SESSION:
                self.sessions.ended(session)
            await connection.close()

    async def _end_over_rest(self, session: str, upgrade: Upgrade) -> bool:
        """Deleting takes a right of its own. Whoever may log out may archive."""
        logins, hello, status = self.logins, read_hello(upgrade.url, upgrade.headers), None
        if logins.can_delete is not False:
            url = logins.target.rest_url(hello.tenant or "", f"sessions/{quote(session, safe='')}")
            with contextlib.suppress(httpx.HTTPError):
                async with logins.target.http_client(self._timeout) as http:
                    http.headers["Authorization"] = f"Bearer {hello.token}"
                    if (status := (await http.delete(url)).status_code) == 403:
                        status = (await http.post(f"{url}/archive")).status_code
                logins.can_delete = logins.can_delete or status == 204
        return status == 204

    def _forget(self, connection: Connection) -> None:
        self.sessions.forget(connection)
        connection.abort()
        self._changed.set()
        self._connections.discard(connection)
        if self._numbered.get(connection.number) is connection:
            del self._numbered[connection.number]

    def _arrive(self, connection: Connection, event: Event) -> None:
        self._changed.set()
        try:
            recorded = connection.number != UNRECORDED and not self._closing
            entry = self.pipeline.feed(event) if recorded else None
            message = self._follow(connection, event, entry)
            if entry and not self._listener(connection, entry, message) and message:
                self._refuse(connection, entry, message)
        except Exception as error:
            self._fail(error)

    def _follow(
        self, connection: Connection, event: Event, entry: LinkedEntry | None
    ) -> DecodedMessage | None:
        """Keep track of sessions and replies. Returns the frame, if it is the Brain's."""
        if isinstance(event, Close):
            self.sessions.closed(connection, event.code if event.sender == "brain" else None)
        if not isinstance(event, Frame):
            return None
        message = entry.message if entry and entry.event is event else decode(event.text or "")
        if event.sender == "client":
            self.sessions.sent(connection, message)
            return None
        self.sessions.received(connection, message)
        if message.reply_to in self._replies:
            self._replies[message.reply_to] = message
        return message

    def _refuse(self, connection: Connection, entry: LinkedEntry, push: DecodedMessage) -> None:
        if "calls-tool" in entry.traits:
            self.spawn(connection.post(no_result_for(push)))
        elif refusal := compose.decline_transfer(push):
            self.spawn(connection.post(refusal))

    async def _tick(self) -> None:
        """Let the rules see their deadlines pass, also while nothing comes."""
        while self.connections and not self._closing:
            if self.pipeline.next_deadline < self.clock.now():
                self.pipeline.tick(self.clock.now())
                self._changed.set()
            await self.clock.sleep(_TICK_SECONDS)

    def _fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        if not self._closing:
            for connection in self._connections:
                connection.abort()
        self._changed.set()


def no_result_for(invoke: DecodedMessage) -> compose.Inner:
    error = f"vance-inspect executes nothing, and has no result for {invoke.text('name')}"
    return compose.tool_result(invoke, error=error)
