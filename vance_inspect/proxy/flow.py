"""Connects a relay to its mitmproxy flow: feeds it bytes, runs its timers and sends its output."""

import asyncio
import logging
import math
from collections.abc import Callable

from mitmproxy import ctx, tcp

from vance_inspect.errors import explain
from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.proxy.faults.fault import ENDING, Fault
from vance_inspect.proxy.recorder import now
from vance_inspect.proxy.relay import Relay
from vance_inspect.proxy.transport import Transport
from vance_inspect.recording.events import ENDED, LOST

_CLOSE_GRACE_SECONDS = 1.0

_log = logging.getLogger(__name__)


class WebSocketFlow:
    def __init__(
        self,
        relay: Relay,
        flow: tcp.TCPFlow,
        transport: Transport,
        on_outage: Callable[[Fault], None],
    ) -> None:
        self.relay = relay
        self.ended = asyncio.Event()
        self._flow, self._transport, self._on_outage = flow, transport, on_outage
        self._timer: asyncio.TimerHandle | None = None
        self._after_pump: dict[Side, list[Callable[[], object]]] = {"client": [], "brain": []}
        self._changed = asyncio.Event()
        transport.watch_ends(self._before_end)

    def note_end(self) -> None:
        """mitmproxy saves a TCP flow without saying who ended it."""
        by = next(iter(self._transport.gone), "client")
        self._flow.metadata[ENDED] = {"by": by, "at": now()}

    def pump(self, message: tcp.TCPMessage) -> None:
        """Replace the bytes that mitmproxy has read with those that are to go on."""
        sender: Side = "client" if message.from_client else "brain"
        if not message.content and self._after_pump[sender]:
            self._after_pump[sender].pop(0)()
        try:
            message.content = self.relay.receive(sender, message.content, now())
            if self.relay.struck:
                self.flush()
            elif self.relay.directions[sender].holding:
                self._schedule()
        except Exception as error:  # A failure of ours must not end the connection.
            _log.warning("bytes passed uninspected: %s", explain(error))

    def flush(self) -> None:
        """After an action on the relay: send what it has made ready."""
        self.relay.advance(now())
        for sender in OTHER:
            self._pump_soon(sender)
        self._schedule()
        self._changed.set()
        struck, self.relay.struck = self.relay.struck, []
        for fault in struck:
            if fault.action in ENDING:
                self._disconnect(fault.code if fault.action == "close" else LOST)
            if fault.action == "outage":
                self._on_outage(fault)

    def close(self, code: int, reason: str, fault: str | None = None) -> None:
        self.relay.close(code, reason, now(), fault)
        self.flush()
        self._disconnect(code)

    def end(self) -> None:
        self.ended.set()
        if self._timer:
            self._timer.cancel()
        self.relay.end(next(iter(self._transport.gone), "client"), now())

    def _disconnect(self, code: int) -> None:
        """End TCP after a grace period; for LOST, as soon as the pending bytes are written."""
        loop = asyncio.get_running_loop()
        loop.call_later(_CLOSE_GRACE_SECONDS, self._transport.cut)
        if code == LOST:
            self._pump_soon("brain", lambda: loop.call_soon(self._transport.cut))

    def _pump_soon(self, sender: Side, then: Callable[[], object] = lambda: None) -> None:
        """An empty injection runs `pump`, behind whatever mitmproxy has already read."""
        if not self.ended.is_set():
            self._after_pump[sender].append(then)
            ctx.master.commands.call("inject.tcp", self._flow, sender == "brain", b"")

    def _schedule(self) -> None:
        if self._timer:
            self._timer.cancel()
        if (due := self.relay.next_due) < math.inf:
            self._timer = asyncio.get_running_loop().call_later((due - now()) / 1000, self.flush)

    async def _before_end(self, sender: Side) -> None:
        """The end of a TCP connection queues behind the frames that are held, delayed or frozen."""
        direction = self.relay.directions[sender]
        self.relay.directions[OTHER[sender]].receiver_gone = True
        self._changed.set()
        if not (direction.holding or direction.deframer.mid_message or self.relay.watches(now())):
            return
        await self._settled(sender)
        while direction.holding and OTHER[sender] not in self._transport.gone:
            self._changed.clear()
            await self._changed.wait()
        direction.finish(now())
        await self._settled(sender)

    async def _settled(self, sender: Side) -> None:
        if OTHER[sender] not in self._transport.gone:
            pumped = asyncio.Event()
            self._pump_soon(sender, pumped.set)
            await pumped.wait()
