"""Answers each frame of a live client with the frames that it caused in the recording.

A real client never repeats itself exactly, so nothing waits for a step that is not its cause.
"""

import asyncio
import contextlib
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from vance_inspect.client.connection import close_arguments, now
from vance_inspect.protocol.envelope import Message, decode, encode
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Close, Frame
from vance_inspect.replay.brain import withholding
from vance_inspect.replay.frames import content, with_field
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import ConnectionLog, Transmission, is_keep_alive, role_of
from vance_inspect.replay.transcript import Transcript
from vance_inspect.webserver import WebSocket

REACTION_SECONDS = 30
"""As long as the Brain waits for a tool's result or a transfer's next frame."""
NOT_RECORDED = 501


@dataclass(eq=False)
class LiveClient:
    """A live client in the place of a recorded one."""

    connection: ConnectionLog
    socket: WebSocket
    session: str | None = None
    unplayed: dict[object, deque[Transmission]] = field(default_factory=lambda: defaultdict(deque))
    ids: dict[Transmission, str | None] = field(default_factory=dict)
    """The live id of each recorded step that the client has taken."""

    def send(self, type_: str, data: object, reply_to: str | None = None) -> None:
        self.socket.send(encode(type_, data, session_id=self.session, reply_to=reply_to))


@dataclass(eq=False)
class _Pending:
    """The frames still to send for one frame of the client, and when the last one was sent."""

    steps: deque[Transmission]
    recorded_at: float
    played_at: float


class Playback:
    """Sends the recorded Brain's frames to all live clients, in their order and at their pace."""

    def __init__(
        self, transcript: Transcript, speed: float, allow_tools: bool, log: Callable[[str], None]
    ) -> None:
        self.ids = IdMap()
        self._speed, self._allow_tools, self._log = speed, allow_tools, log
        self._clients: dict[ConnectionLog, LiveClient] = {}
        self._pending: list[_Pending] = []
        self._changed = asyncio.Event()
        self._effects: dict[Transmission | ConnectionLog, list[Transmission]] = defaultdict(list)
        for step in transcript.traffic:
            awaited = step.role == "reaction" and step.opener and allow_tools and not step.repeats
            if awaited or not step.by_client:
                cause = (
                    step.cause if step.cause and step.cause.role != "handshake" else step.connection
                )
                self._effects[cause].append(step)

    def connect(self, connection: ConnectionLog, socket: WebSocket) -> LiveClient:
        client = self._clients[connection] = LiveClient(connection, socket)
        for step in connection.traffic:
            if step.by_client and isinstance(step.event, Frame):
                client.unplayed[_key(step.message)].append(step)
        if connection.traffic:
            self._schedule(connection, connection.traffic[0].at)
        return client

    def disconnect(self, client: LiveClient) -> None:
        del self._clients[client.connection]
        if (close := client.connection.close) and close.by_client:
            self._schedule(close, close.at)
        self._changed.set()

    def receive(self, client: LiveClient, text: str | bytes) -> None:
        message = decode(text if isinstance(text, str) else "")
        if is_keep_alive(message):
            times = {"clientTimestamp": message.integer("clientTimestamp") or 0}
            client.send("pong", {**times, "serverTimestamp": int(now())}, message.id)
        elif steps := client.unplayed.get(_key(message)):
            step = steps.popleft()
            client.ids[step] = None if message.bare else message.id
            if step.binds:
                self._learn_bind(step.message, message)
            self._schedule(step, step.at)
        elif role_of(message) == "request":
            name = clip(message.type or "malformed frame")
            problem = (
                f"the recording holds no further {name} on connection {client.connection.number}"
            )
            self._log(f"{problem}; answered with an error")
            error = {"errorCode": NOT_RECORDED, "errorMessage": f"vance-inspect serve: {problem}"}
            client.send("error", error, message.id)

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            self._changed.clear()
            for pending in self._pending:
                self._skip_reactions(pending, clock())
            self._pending = [pending for pending in self._pending if pending.steps]
            ready = [pending for pending in self._pending if not pending.steps[0].by_client]
            if any(self._due(pending) <= clock() for pending in ready):
                # Whatever came before a due step is due as well: order counts for more than pace.
                await self._advance(min(ready, key=lambda p: p.steps[0].position), clock())
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(min(map(self._due, self._pending), default=None)):
                    await self._changed.wait()

    def _schedule(self, cause: Transmission | ConnectionLog, at: float) -> None:
        if effects := self._effects.get(cause):
            self._pending.append(_Pending(deque(effects), at, asyncio.get_running_loop().time()))
        self._changed.set()

    def _due(self, pending: _Pending) -> float:
        if pending.steps[0].by_client:
            return pending.played_at + REACTION_SECONDS
        gap = max(pending.steps[0].at - pending.recorded_at, 0) / 1000
        return pending.played_at + (gap / self._speed if self._speed else 0)

    def _skip_reactions(self, pending: _Pending, time: float) -> None:
        while pending.steps and (step := pending.steps[0]).by_client:
            client = self._clients.get(step.connection)
            if client and step not in client.ids and self._due(pending) > time:
                return
            pending.recorded_at, pending.played_at = pending.steps.popleft().at, time

    async def _advance(self, pending: _Pending, time: float) -> None:
        pending.played_at = min(self._due(pending), time)
        step = pending.steps.popleft()
        pending.recorded_at = step.at
        if client := self._clients.get(step.connection):
            self._send(step, client)
        await asyncio.sleep(0)

    def _send(self, step: Transmission, client: LiveClient) -> None:
        name = f"connection {client.connection.number}"
        if isinstance(step.event, Close):
            self._log(f"{name}: closing with {step.event.code}, as recorded")
            if arguments := close_arguments(step.event.code, step.event.reason):
                client.socket.close(*arguments)
            else:
                client.socket.drop()
            return
        message, as_text = content(step, self.ids)
        if step.role == "reply" and step.cause and isinstance(message, str):
            live_id = client.ids.get(step.cause)
            # Where the Brain failed to name the request, it fails to again.
            if step.message.reply_to is not None or step.cause.message.id is None:
                message = with_field(message, "replyTo", live_id)
        if step.message.channel == "session":
            client.session = step.message.session_id and self.ids.translate(step.message.session_id)
        if not self._allow_tools and withholding.would_be_executed(message):
            if step.opener is None:
                notice = withholding.notice(step)
                self._log(f"{name}: {notice}")
                client.send("notify", {"text": f"vance-inspect serve {notice}", "severity": "WARN"})
        elif step.unrecorded:
            self._log(f"{name}: event {step.number} was too large to record")
        else:
            client.socket.send(message, as_text=as_text)

    def _learn_bind(self, recorded: Message, live: Message) -> None:
        """Map the recorded session and project to those that the live client asked for."""
        self.ids.learn_frame(recorded, live, "client", certain=True)
        old, new = recorded.text("projectId"), live.text("projectId")
        if old and new:
            self.ids.names[old] = new


def _key(message: Message) -> object:
    if role_of(message) == "reaction":
        exchange = message.text("correlationId") or message.text("transferId")
        return message.type, exchange, message.data.get("last") is True
    return message.channel, message.type, message.bare
