"""A relay attached to a live mitmproxy flow: its timers, and waking the hook that sends."""

import asyncio
import math
from collections.abc import Callable

from mitmproxy import ctx, tcp

from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.proxy.recorder import now
from vance_inspect.proxy.relay import Relay
from vance_inspect.proxy.transport import Transport
from vance_inspect.recording.events import LOST

_CLOSE_GRACE_SECONDS = 1.0


class WebSocketFlow:
    def __init__(self, relay: Relay, flow: tcp.TCPFlow, transport: Transport) -> None:
        self.relay = relay
        self.ended = asyncio.Event()
        self._flow, self._transport = flow, transport
        self._timer: asyncio.TimerHandle | None = None
        self._woken: dict[Side, list[Callable[[], None]]] = {"client": [], "brain": []}
        self._changed = asyncio.Event()
        transport.watch_ends(self._before_end)

    def pump(self, message: tcp.TCPMessage) -> None:
        sender: Side = "client" if message.from_client else "brain"
        if not message.content and self._woken[sender]:
            self._woken[sender].pop(0)()
        message.content = self.relay.receive(sender, message.content, now())
        if self.relay.directions[sender].queue:
            self._schedule()

    def flush(self) -> None:
        """After an action on the relay: send what it has made ready."""
        self.relay.advance(now())
        for sender in OTHER:
            self._wake(sender)
        self._schedule()
        self._changed.set()

    def close(self, code: int, reason: str) -> None:
        self.relay.close(code, reason, now())
        self.flush()
        grace = 0 if code == LOST else _CLOSE_GRACE_SECONDS
        asyncio.get_running_loop().call_later(grace, self._transport.cut)

    def end(self) -> None:
        self.ended.set()
        if self._timer:
            self._timer.cancel()
        self.relay.end(next(iter(self._transport.gone), "client"), now())

    def _wake(self, sender: Side, then: Callable[[], None] = lambda: None) -> None:
        """An empty injection runs `pump`, behind whatever mitmproxy has already read."""
        if not self.ended.is_set():
            self._woken[sender].append(then)
            ctx.master.commands.call("inject.tcp", self._flow, sender == "brain", b"")

    def _schedule(self) -> None:
        if self._timer:
            self._timer.cancel()
        if (due := self.relay.next_due) < math.inf:
            self._timer = asyncio.get_running_loop().call_later((due - now()) / 1000, self.flush)

    async def _before_end(self, sender: Side) -> None:
        """The end of a TCP connection queues behind the frames that are held or delayed."""
        direction = self.relay.directions[sender]
        self._changed.set()
        if not (
            direction.queue or direction.deframer.mid_message or self.relay.watches(sender, now())
        ):
            return
        await self._settled(sender)
        while direction.queue and OTHER[sender] not in self._transport.gone:
            self._changed.clear()
            await self._changed.wait()
        direction.finish(now())
        await self._settled(sender)

    async def _settled(self, sender: Side) -> None:
        if OTHER[sender] not in self._transport.gone:
            pumped = asyncio.Event()
            self._wake(sender, pumped.set)
            await pumped.wait()
