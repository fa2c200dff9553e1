"""A client of our own, behind `send`, `connect` and the Python API.

It sends what it is given, and beyond that only what the Brain would otherwise wait for: pings,
pongs, an answer to each tool call and a refusal of each file transfer.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from vance_inspect.client.connection import Connection, now
from vance_inspect.client.log import TrafficLog
from vance_inspect.client.login import Login, sign_in
from vance_inspect.client.target import Target
from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol import compose, jsontext
from vance_inspect.protocol.envelope import Message, decode
from vance_inspect.protocol.handshake import SHIPPED_PREFIX
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Close, Event, Frame, Handshake, Tick

Tool = Callable[[dict[str, Any]], Mapping[str, Any]]

DEFAULT_PROFILE = "foot"
REPLY_SECONDS = 60
TURN_SECONDS = 900
"""The Brain lets a model call be silent for so long."""
_REFUSAL_SECONDS = 5.5
"""For a frame that has no reply. By then a `logout` that left the socket open is a finding."""
_TICK_SECONDS = 0.25


@dataclass(eq=False)
class Sent:
    """A frame of ours, and what has become of it."""

    text: str
    entry: Entry | None = None
    """None if the connection had ended."""
    reply: Message | None = None
    """As it came, not redacted."""
    reply_entry: Entry | None = None
    pushes: list[Message] = field(default_factory=list)
    """What else the Brain sent before the reply, if the client keeps pushes."""

    @property
    def refused(self) -> bool:
        return self.reply_entry is not None and "error" in self.reply_entry.traits


class Client:
    """`timeout` replaces REPLY_SECONDS and TURN_SECONDS."""

    def __init__(
        self,
        target: Target,
        credential: str | Login,
        log: TrafficLog,
        *,
        profile: str = DEFAULT_PROFILE,
        timeout: float | None = None,
        tools: Mapping[str, Tool] | None = None,
    ) -> None:
        self.target, self.log, self.profile = target, log, profile
        self.on_push: Callable[[Message], None] | None = None
        """Gets the Brain's frames but the awaited replies. Only with it is `Sent.pushes` kept."""
        self.token: str | None = None
        self.user: str | None = None
        self.number = 0
        """Of the latest connection."""
        self.failure: BaseException | None = None
        """What has ended the connection on our side, such as a full disk."""
        self._credential, self._timeout = credential, timeout
        self._tools = dict(tools or {})
        self._connection: Connection | None = None
        self._tasks: set[asyncio.Task[object]] = set()
        self._waiting: dict[int, Sent] = {}
        self._latest: Entry | None = None
        self._ending: Close | None = None
        self._last_sign = 0.0
        """When the Brain last sent more than a keep-alive."""
        self._news = asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self._connection is not None and self._connection.is_open

    @property
    def session(self) -> str | None:
        known = self.log.inspector.conversation.connections.get(self.number)
        return known.session.id if known and self.is_open else None

    @property
    def ending(self) -> str:
        """How the connection ended, for a message."""
        if (close := self._ending) is None or close.sender == "client":
            return "the connection is closed"
        reason = f" ({quote(close.reason, 120)})" if close.reason else ""
        return f"the Brain's side has ended the connection with {close.code}{reason}"

    async def open(
        self, project: str | None = None, session: str | None = None, takeover: bool = False
    ) -> None:
        """Log in, connect, await `welcome` and bind, if asked. After an end, it connects anew."""
        if not (self.profile.isascii() and self.profile.isprintable()):
            raise InspectError(f"no header can carry the profile {quote(self.profile)}")
        seconds = self._timeout or REPLY_SECONDS
        async with self.target.http_client(seconds) as http:
            identity = await sign_in(self.target, http, self._credential, None)
        self.token, self.user, self.number = identity.token, identity.user, self.number + 1
        self._ending, self._last_sign, self.failure = None, 0, None
        self._connection = Connection(
            self.target, self._arrive, number=self.number, timeout=seconds
        )
        headers = [
            ("Authorization", f"Bearer {identity.token}"),
            (f"{SHIPPED_PREFIX}Client-Version", version("vance-inspect")),
            (f"{SHIPPED_PREFIX}Client-Name", "vance-inspect"),
            (f"{SHIPPED_PREFIX}Profile", self.profile),
        ]
        handshake = await self._connection.open(self.target.socket_url(identity.tenant), headers)
        if not self.is_open:
            raise self._refusal(handshake)
        self._spawn(self._connection.run())
        self._spawn(self._watch_deadlines(self._connection))
        if not await self.wait(lambda: self._last_sign > 0, seconds):
            why = f"nothing came within {seconds:g} s" if self.is_open else self.ending
            raise InspectError(f"{self.target.base} sent no welcome: {why}")
        if project is None and session is None:
            return
        sent = await self.exchange(jsontext.dumps(compose.bind(project, session, takeover)))
        if sent.reply is None or sent.refused:
            what = f"project {quote(project)}" if session is None else f"session {quote(session)}"
            raise BindError(f"cannot bind to {what}: {self.explain(sent)}")

    async def exchange(self, text: str, *, raw: bool = False, timeout: float | None = None) -> Sent:
        """Send a frame, completed unless `raw`, and wait until the Brain has dealt with it."""
        sent = Sent(text if raw else compose.compose(text, "brain", self.session))
        if not (self._connection and self.is_open):
            return sent
        number = self.log.inspector.count + 1  # `send` reports it before anything is awaited.
        self._waiting[number] = sent
        try:
            await self._connection.send(sent.text)
            if (entry := sent.entry) is None:
                raise self.failure or InspectError(self.ending)
            await self._await_reply(sent, entry, timeout or self._timeout)
        finally:
            del self._waiting[number]
            self._news.set()
        if self._tools and sent.reply and not sent.refused and "binds" in entry.traits:
            about = {name: (tool.__doc__ or name).strip() for name, tool in self._tools.items()}
            await self.exchange(jsontext.dumps(compose.register_tools(about)))
        return sent

    async def post(self, text: str) -> bool:
        """Send a frame, completed, and wait for nothing. False if the connection has ended."""
        if not (self._connection and self.is_open):
            return False
        await self._connection.send(compose.compose(text, "brain", self.session))
        return True

    async def settled(self, number: int, seconds: float) -> None:
        """Wait, for so long at most, until no exchange waits for the answer to this event."""
        await self.wait(lambda: number not in self._waiting, seconds)

    def explain(self, sent: Sent) -> str:
        """Why a frame did not succeed."""
        if sent.reply is None:
            return "no reply came in time" if self.is_open else self.ending
        text = self.log.redact(sent.reply.text("errorMessage") or "")
        taken = sent.reply.text("reason") == "session_bound_elsewhere"
        advice = "; --takeover closes that connection" if taken else ""
        return f"error {sent.reply.integer('errorCode')}, {clip(text, 300)}{advice}"

    async def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """False if the time or the connection ends first."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.is_open and not condition():
                    self._news.clear()
                    await self._news.wait()
        if self.failure:
            raise self.failure
        return bool(condition())

    async def close(self, code: int = 1000, reason: str = "") -> None:
        try:
            if self._connection and self.is_open:
                await self._connection.close(code, reason)
                if self.failure:
                    raise self.failure
        finally:
            if self._connection:
                self._connection.abort()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _await_reply(self, sent: Sent, entry: Entry, timeout: float | None) -> None:
        if "ends-session" in entry.traits:
            await self.wait(lambda: sent.reply, timeout or _REFUSAL_SECONDS)
        elif not entry.awaits:
            # The Brain reads in order, so by its pong it has refused the frame if it ever will.
            ping = jsontext.dumps(compose.ping(now()))
            await self.exchange(ping, timeout=timeout or _REFUSAL_SECONDS)
        elif entry.traits.isdisjoint({"waits-for-turn", "blocks-reading"}):
            await self.wait(lambda: sent.reply, timeout or REPLY_SECONDS)
        else:
            left = silence = timeout or TURN_SECONDS
            while left > 0 and not await self.wait(lambda: sent.reply, left) and self.is_open:
                left = self._last_sign + silence - time.monotonic()

    def _arrive(self, event: Event) -> None:
        self._news.set()
        if isinstance(event, Close):
            self._ending = event
        try:
            self._latest = entry = self.log.add(event)
        except Exception as error:
            self._fail(error)
            return
        if sent := self._waiting.get(entry.number):
            sent.entry = entry
        elif isinstance(event, Frame) and event.sender == "brain":
            self._from_brain(entry, decode(event.text or ""))

    def _from_brain(self, entry: Entry, message: Message) -> None:
        if entry.is_keep_alive and entry.request not in self._waiting:
            return
        self._last_sign = time.monotonic()
        if sent := self._waiting.get(entry.request or 0):
            sent.reply, sent.reply_entry = message, entry
        elif self.on_push:
            for each in self._waiting.values():
                if each.reply is None:
                    each.pushes.append(message)
            self.on_push(message)
        if "calls-tool" in entry.traits:
            self._spawn(self._answer_tool(message))
        elif refusal := compose.decline_transfer(message):
            self._spawn(self.post(jsontext.dumps(refusal)))

    async def _answer_tool(self, invoke: Message) -> None:
        name, params = invoke.text("name") or "", invoke.data.get("params")
        try:
            if name not in self._tools:
                raise InspectError(f"vance-inspect executes nothing, and has no answer for {name}")
            # In a thread, for the Brain evicts a client that stops answering its pings.
            result = await asyncio.to_thread(self._tools[name], params or {})
            text = jsontext.dumps(compose.tool_result(invoke, result=dict(result)))
        except Exception as error:
            text = jsontext.dumps(compose.tool_result(invoke, error=str(error) or repr(error)))
        await self.post(text)

    async def _watch_deadlines(self, connection: Connection) -> None:
        while connection.is_open:
            if self.log.inspector.next_deadline < now():
                self.log.add(Tick(now()))
            await asyncio.sleep(_TICK_SECONDS)

    def _refusal(self, handshake: Handshake) -> BaseException:
        if self.failure:
            return self.failure
        if handshake.status is None:
            return self.target.unreachable(handshake.error or "")
        found = self.log.outcome.of(self._latest.number) if self._latest else []
        fallback = f"{self.target.base} refused the upgrade with {handshake.status}"
        return InspectError(found[0].message if found else fallback)

    def _spawn(self, work: Coroutine[Any, Any, object]) -> None:
        def done(task: asyncio.Task[object]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)

    def _fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        if self._connection:
            self._connection.abort()
        self._news.set()


class BindError(InspectError):
    """The Brain did not bind the connection to the session."""
