"""Sends the recorded Brain's frames to the live clients, in their order and at their pace."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from vance_inspect.client.connection import close_arguments
from vance_inspect.conversation.window import Window
from vance_inspect.protocol.envelope import DecodedMessage, encode
from vance_inspect.recording.events import Close
from vance_inspect.replay.brain import withholding
from vance_inspect.replay.brain.fresh import dated_now
from vance_inspect.replay.frames import content, with_field
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript
from vance_inspect.webserver import WebSocket

REACTION_SECONDS = 30
"""As long as the Brain waits for a tool's result or a transfer's next frame."""
_UNREAD_BYTES = 1 << 20
"""With more than this on its way to a client, the rest waits until that has left."""


@dataclass(eq=False)
class LiveClient:
    """A live client in the place of a recorded one."""

    number: int
    """Its number in the log."""
    connection: ConnectionLog
    socket: WebSocket
    ids: IdMap
    session: str | None = None
    played: Window[object, int] = field(default_factory=Window)
    """In a loop: for each kind of request, the number of the recorded one played last."""
    reactions: Window[object, None] = field(default_factory=Window)
    """The tool results and transfer frames that it has sent, until the recording reaches them."""
    unread: int = 0
    draining: asyncio.Task[None] | None = None

    def send(self, type_: str, data: object, reply_to: str | None = None) -> None:
        self.socket.send(encode(type_, data, session_id=self.session, reply_to=reply_to))


@dataclass(eq=False)
class RecordedAnswer:
    """What the recorded Brain sent because of one event of a client."""

    steps: Iterator[Transmission]
    recorded_at: float
    """When its cause was recorded, and later its latest step."""
    ids: IdMap
    reply_to: str | None = None
    client: LiveClient | None = None
    """The receiver of all steps. If None, each goes to the client on its recorded connection."""
    played_at: float = 0
    texts: dict[Transmission, str] = field(default_factory=dict)
    """What to send in the place of a step's recorded text."""
    dated_now: bool = False
    """Its pushes get the present time."""
    head: Transmission = field(init=False)


class Effects:
    """What the recorded Brain sent, and the client's reactions that it waited for, by cause."""

    def __init__(self, transcript: Transcript, allow_tools: bool) -> None:
        self._by_cause: dict[Transmission | ConnectionLog, list[Transmission]] = {}
        for item in transcript.traffic:
            awaited = allow_tools and item.role == "reaction" and item.opener and not item.repeats
            if awaited or not item.by_client:
                cause = None if item.cause is item.connection.opening else item.cause
                self._by_cause.setdefault(cause or item.connection, []).append(item)

    def of(self, cause: Transmission | ConnectionLog) -> Iterator[Transmission]:
        """For a connection: what the Brain sent on it before the client had sent anything."""
        return iter(self._by_cause.get(cause, ()))


def reaction_key(message: DecodedMessage, ids: IdMap | None = None) -> object:
    exchange = message.text("correlationId") or message.text("transferId") or ""
    return (
        message.type,
        ids.translate(exchange) if ids else exchange,
        message.data.get("last") is True,
    )


class Playback:
    def __init__(self, speed: float, allow_tools: bool, log: Callable[[str], None]) -> None:
        self._speed, self._allow_tools, self._log = speed, allow_tools, log
        self._clients: dict[int | None, LiveClient] = {}
        self._pending: list[RecordedAnswer] = []
        self._changed = asyncio.Event()

    def connect(self, client: LiveClient) -> None:
        self._clients[client.connection.number] = client

    def disconnect(self, client: LiveClient) -> None:
        self._clients = {n: other for n, other in self._clients.items() if other is not client}
        self._pending = [answer for answer in self._pending if answer.client is not client]
        self._changed.set()

    def react(self, client: LiveClient, reaction: DecodedMessage) -> None:
        client.reactions.put(reaction_key(reaction), None)
        self._changed.set()

    def play(self, answer: RecordedAnswer) -> None:
        if head := next(answer.steps, None):
            answer.head, answer.played_at = head, asyncio.get_running_loop().time()
            self._pending.append(answer)
            self._changed.set()

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            self._changed.clear()
            unblocked = [answer for answer in self._pending if not self._is_blocked(answer)]
            if answer := self._next(unblocked, clock()):
                self._advance(answer, clock())
                await asyncio.sleep(0)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(min(map(self._due, unblocked), default=None)):
                    await self._changed.wait()

    def _next(self, answers: list[RecordedAnswer], time: float) -> RecordedAnswer | None:
        due = [answer for answer in answers if self._due(answer) <= time]
        first = next((answer for answer in due if answer.head.by_client), None)
        first = first or min(due, key=self._due, default=None)
        if first is None or first.client or first.head.by_client:
            return first
        # Whatever came before a due step is due as well: order matters more than pace.
        ready = (answer for answer in answers if not answer.head.by_client)
        return min(ready, key=lambda answer: answer.head.number)

    def _client(self, answer: RecordedAnswer) -> LiveClient | None:
        return answer.client or self._clients.get(answer.head.connection_number)

    def _is_blocked(self, answer: RecordedAnswer) -> bool:
        client = self._client(answer)
        return client is not None and client.draining is not None

    def _due(self, answer: RecordedAnswer) -> float:
        step = answer.head
        if not step.by_client:
            gap = max(step.at - answer.recorded_at, 0) / 1000
            return answer.played_at + (gap / self._speed if self._speed else 0)
        client = self._client(answer)
        awaited = client and reaction_key(step.message, answer.ids) not in client.reactions
        return answer.played_at + (REACTION_SECONDS if awaited else 0)

    def _advance(self, answer: RecordedAnswer, time: float) -> None:
        step, client = answer.head, self._client(answer)
        answer.played_at = time if step.by_client else min(self._due(answer), time)
        answer.recorded_at = max(answer.recorded_at, step.at)
        if client and step.by_client:
            client.reactions.pop(reaction_key(step.message, answer.ids), None)
        elif client:
            self._send(step, client, answer)
        if head := next(answer.steps, None):
            answer.head = head
        else:
            self._pending.remove(answer)

    def _send(self, step: Transmission, client: LiveClient, answer: RecordedAnswer) -> None:
        name = f"connection {client.number}"
        if isinstance(step.event, Close):
            self._log(f"{name}: closing with {step.event.code}, as recorded")
            if arguments := close_arguments(step.event.code, step.event.reason):
                client.socket.close(*arguments)
            else:
                client.socket.drop()
            return
        message, as_text = content(step, answer.ids)
        if step in answer.texts:
            message = answer.ids.rewrite(answer.texts[step])
        if answer.dated_now and step.role == "push" and isinstance(message, str):
            message = dated_now(message)
        request = step.cause if step.role == "reply" else None
        # A reply that was recorded without `replyTo` is sent without it.
        named = request and (step.message.reply_to is not None or request.message.id is None)
        if named and isinstance(message, str):
            message = with_field(message, "replyTo", answer.reply_to)
        if step.message.channel == "session":
            client.session = step.message.session_id and answer.ids.translate(
                step.message.session_id
            )
        if not self._allow_tools and withholding.would_be_executed(message):
            if not step.opener:
                notice = withholding.notice(step)
                self._log(f"{name}: {notice}")
                client.send("notify", {"text": f"vance-inspect serve {notice}", "severity": "WARN"})
        elif step.unrecorded:
            self._log(f"{name}: event {step.number} was too large to record")
        else:
            client.socket.send(message, as_text=as_text)
            client.unread += len(message)
            if client.unread > _UNREAD_BYTES:
                client.draining = asyncio.create_task(self._drain(client))

    async def _drain(self, client: LiveClient) -> None:
        await client.socket.drain()
        client.unread, client.draining = 0, None
        self._changed.set()
