"""The connection of `send`, `connect` and Python: it sends what it is given, and awaits replies."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vance_inspect.client.client import Client
from vance_inspect.client.connection import Connection, Upgrade, own_headers
from vance_inspect.client.log import TrafficLog
from vance_inspect.client.login import Logins
from vance_inspect.errors import InspectError
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol import compose, jsontext
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Close, Handshake

Tool = Callable[[dict[str, Any]], Mapping[str, Any]]

DEFAULT_PROFILE = "foot"
REPLY_SECONDS = 60
TURN_SECONDS = 900
"""The Brain lets a model call be silent for so long."""
_REFUSAL_SECONDS = 5.5
"""For a frame that has no reply. By then a `logout` that left the socket open is a finding."""


class BindError(InspectError):
    """The Brain did not bind the connection to the session."""


@dataclass(eq=False)
class Sent:
    """A frame of ours, and what has become of it."""

    text: str
    entry: Entry | None = None
    """None if the connection had ended."""
    reply: DecodedMessage | None = None
    """As it came, not redacted."""
    reply_entry: Entry | None = None
    pushes: list[DecodedMessage] = field(default_factory=list)
    """What else the Brain sent before the reply, if the caller keeps pushes."""

    @property
    def refused(self) -> bool:
        return self.reply_entry is not None and "error" in self.reply_entry.traits


class Caller:
    """`timeout` replaces REPLY_SECONDS and TURN_SECONDS. Its sessions stay open."""

    def __init__(
        self,
        logins: Logins,
        log: TrafficLog,
        *,
        profile: str = DEFAULT_PROFILE,
        timeout: float | None = None,
        tools: Mapping[str, Tool] | None = None,
    ) -> None:
        self.target, self.log, self.profile = logins.target, log, profile
        self.on_push: Callable[[DecodedMessage], None] | None = None
        """Gets the Brain's frames but the awaited replies. Only with it is `Sent.pushes` kept."""
        self.token: str | None = None
        self.user: str | None = None
        self.number = 0
        """Of the latest connection."""
        self._client = Client(logins, log.pipeline, self._arrive, timeout=timeout or REPLY_SECONDS)
        self._timeout, self._tools = timeout, dict(tools or {})
        self._waiting: dict[int, Sent] = {}
        self._ending: Close | None = None
        self._heard_at = 0.0
        """When the Brain last sent more than a keep-alive."""

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    @property
    def session(self) -> str | None:
        return self._connection.session if self._connection else None

    @property
    def failure(self) -> BaseException | None:
        return self._client.failure

    @property
    def ending(self) -> str:
        """How the connection ended, for a message."""
        if (close := self._ending) is None or close.sender == "client":
            return "the connection is closed"
        reason = f" ({quote(close.reason, 120)})" if close.reason else ""
        return f"the Brain's side has ended the connection with {close.code}{reason}"

    @property
    def _connection(self) -> Connection | None:
        return self._client.connection(self.number)

    async def open(
        self, project: str | None = None, session: str | None = None, takeover: bool = False
    ) -> None:
        """Log in, connect, await `welcome` and bind, if asked. After an end, it connects anew."""
        if not (self.profile.isascii() and self.profile.isprintable()):
            raise InspectError(f"no header can carry the profile {quote(self.profile)}")
        seconds, logins = self._timeout or REPLY_SECONDS, self._client.logins
        identity = await logins.identity(None, None, seconds)
        self.token, self.user = identity.token, identity.user
        self._ending, self._heard_at, self._client.failure = None, 0, None
        headers = [("Authorization", f"Bearer {identity.token}"), *own_headers(self.profile)]
        upgrade = Upgrade(self.target.socket_url(identity.tenant), headers, user=identity.user)
        connection = await self._client.open(upgrade)
        self.number = connection.number
        if connection.handshake and not connection.is_open:
            logins.forget()  # The Brain may have restarted with other keys.
            raise self._refusal(connection.handshake)
        if not await self.wait(lambda: self._heard_at > 0, seconds):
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
        if (connection := self._connection) is None:
            return sent
        number = self.log.pipeline.count + 1  # `send` reports it before anything is awaited.
        self._waiting[number], timeout = sent, timeout or self._timeout
        try:
            with contextlib.suppress(TimeoutError):  # The Brain may have stopped reading.
                async with asyncio.timeout(timeout):
                    await connection.send(sent.text)
            if (entry := sent.entry) is None:
                raise self.failure or InspectError(self.ending)
            await self._await_reply(sent, entry, timeout)
        finally:
            del self._waiting[number]
            self._client.wake()
        if self._tools and sent.reply and not sent.refused and "binds" in entry.traits:
            about = {name: (tool.__doc__ or name).strip() for name, tool in self._tools.items()}
            await self.exchange(jsontext.dumps(compose.register_tools(about)), timeout=timeout)
        return sent

    async def post(self, text: str) -> bool:
        """Send a frame, completed, and wait for nothing. False if the connection has ended."""
        if (connection := self._connection) is None:
            return False
        await connection.send(compose.compose(text, "brain", self.session))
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
        await self._client.wait(lambda: condition() or not self.is_open, seconds)
        return bool(condition())

    async def close(self, code: int = 1000, reason: str = "") -> None:
        try:
            if connection := self._connection:
                await connection.close(code, reason)
                if self.failure:
                    raise self.failure
        finally:
            await self._client.close()

    async def _await_reply(self, sent: Sent, entry: Entry, timeout: float | None) -> None:
        """The time counts from when the sending began."""

        def left(seconds: float) -> float:
            return seconds - (self._client.clock.now() - entry.event.at) / 1000

        if "ends-session" in entry.traits:
            await self.wait(lambda: sent.reply, left(timeout or _REFUSAL_SECONDS))
        elif not entry.awaits:
            # The Brain reads in order, so by its pong it has refused the frame if it ever will.
            if (seconds := left(timeout or _REFUSAL_SECONDS)) > 0:
                ping = jsontext.dumps(compose.ping(self._client.clock.now()))
                await self.exchange(ping, timeout=seconds)
        elif entry.traits.isdisjoint({"waits-for-turn", "blocks-reading"}):
            await self.wait(lambda: sent.reply, left(timeout or REPLY_SECONDS))
        else:
            await self._client.wait_until(
                lambda: sent.reply or not self.is_open,
                lambda: max(entry.event.at, self._heard_at) + 1000 * (timeout or TURN_SECONDS),
            )

    def _arrive(self, connection: Connection, entry: Entry, message: DecodedMessage | None) -> bool:
        if isinstance(entry.event, Close):
            self._ending = entry.event
        if sent := self._waiting.get(entry.number):
            sent.entry = entry
        if message is None or (entry.is_keep_alive and entry.request not in self._waiting):
            return False
        self._heard_at = entry.event.at
        if sent := self._waiting.get(entry.request or 0):
            sent.reply, sent.reply_entry = message, entry
        elif self.on_push:
            for each in self._waiting.values():
                if each.reply is None:
                    each.pushes.append(message)
            self.on_push(message)
        if "calls-tool" in entry.traits and (tool := self._tools.get(message.text("name") or "")):
            self._client.spawn(_run_tool(tool, message, connection))
            return True
        return False

    def _refusal(self, handshake: Handshake) -> BaseException:
        if self.failure:
            return self.failure
        if handshake.status is None:
            return self.target.unreachable(handshake.error or "")
        found = self.log.outcome.of(self.log.pipeline.count)
        fallback = f"{self.target.base} refused the upgrade with {handshake.status}"
        return InspectError(found[0].message if found else fallback)


async def _run_tool(tool: Tool, invoke: DecodedMessage, connection: Connection) -> None:
    try:
        # In a thread, for the Brain evicts a client that stops answering its pings.
        result = await asyncio.to_thread(tool, invoke.data.get("params") or {})
        await connection.post(compose.tool_result(invoke, result=dict(result)))
    except Exception as error:
        await connection.post(compose.tool_result(invoke, error=str(error) or repr(error)))
