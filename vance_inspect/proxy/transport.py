"""All use of mitmproxy's private names: what the proxy needs, and no addon API offers.

They are alike in versions 11 and 12. pyproject.toml allows no later one until they are checked.
"""

import asyncio
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from mitmproxy import ctx
from mitmproxy.connection import Client, ConnectionState
from mitmproxy.proxy import commands, events, layers, tunnel
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator, Layer, NextLayer
from mitmproxy.proxy.layers.http._upstream_proxy import HttpUpstreamProxy

from vance_inspect.protocol.catalog import OTHER, Side

_TEN_YEARS = 10 * 365 * 86400


class Transport:
    """The connection handler of one client."""

    def __init__(self, client: Client) -> None:
        self.gone: list[Side] = []
        """The sides that have ended their TCP connection, in order."""
        self._client = client
        self._hooks_running = 0
        proxy_server: Any = ctx.master.addons.get("proxyserver")  # type: ignore[no-untyped-call]
        self._handler = proxy_server.connections[client.id]

    def never_time_out(self) -> None:
        """Version 11 has no option for its ten-minute idle timeout."""
        self._handler.timeout_watchdog.timeout = _TEN_YEARS

    def apply_back_pressure(self) -> None:
        """Read from a side only as fast as its bytes leave again.

        mitmproxy would queue what it reads, without limit, behind a running hook. And it would let
        a side that does not read stop that side's own frames as well.
        """
        run_hook, idle = self._handler.hook_task, asyncio.Event()
        idle.set()

        def hook_task(hook: object) -> Awaitable[None]:
            self._hooks_running += 1
            idle.clear()
            return finish_hook(hook)

        async def finish_hook(hook: object) -> None:
            try:
                await run_hook(hook)
            finally:
                self._hooks_running -= 1
                if not self._hooks_running:
                    idle.set()

        async def drain_the_other_side() -> None:
            await idle.wait()
            reading = asyncio.current_task()
            for io in list(self._handler.transports.values()):
                if io.writer is not None and io.handler is not reading:
                    try:
                        await io.writer.drain()
                    except OSError as error:
                        io.handler.cancel(f"Error sending data: {error}")

        self._handler.hook_task = hook_task
        self._handler.drain_writers = drain_the_other_side

    def watch_ends(self, before_end: Callable[[Side], Awaitable[None]]) -> None:
        """Learn which side ended first, and run `before_end` before the other side is closed."""
        handle = self._handler.server_event

        async def server_event(event: events.Event) -> None:
            if isinstance(event, events.ConnectionClosed):
                connection = event.connection
                side: Side = "client" if connection is self._client else "brain"
                if connection.state is not ConnectionState.CAN_WRITE:
                    # mitmproxy closed it, which it does when the other side has gone.
                    self.gone += [OTHER[side], side]
                else:
                    self.gone.append(side)
                    try:
                        await before_end(side)
                    except asyncio.CancelledError:
                        connection.state = ConnectionState.CLOSED
            await handle(event)

        self._handler.server_event = server_event

    def reset_on_close(self) -> None:
        """The client is to get a TCP reset, which is closest to a closed port."""
        with suppress(OSError, KeyError):  # It has gone already.
            client = self._handler.transports[self._client].writer.get_extra_info("socket")
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def cut(self) -> None:
        """End both TCP connections, after what has been written to them."""
        for connection in list(self._handler.transports):
            self._handler.close_connection(connection)


class AnswerLayer(Layer):
    """Sends an answer to the client. Then it closes, or passes what follows to a new layer."""

    def __init__(self, context: Context, answer: bytes, *, go_on: bool) -> None:
        super().__init__(context)
        self._answer, self._inner = answer, NextLayer(context) if go_on else None

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, events.Start):
            yield commands.SendData(self.context.client, self._answer)
            if self._inner is None:
                yield commands.CloseConnection(self.context.client)
        if self._inner:
            yield from self._inner.handle_event(event)


def replace_data(opening: NextLayer, data: bytes) -> None:
    """Give the chosen layer `data`, in place of all that the client has sent so far."""
    opening.events[:] = [events.Start(), events.DataReceived(opening.context.client, data)]


def undecrypted_tunnel(context: Context) -> Layer:
    """Passes the client's bytes to the server unread, through its upstream proxy if it has one."""
    stack = HttpUpstreamProxy.make(context, True) if context.server.via else tunnel.LayerStack()
    stack /= layers.TCPLayer(context, ignore=True)
    return stack[0]
