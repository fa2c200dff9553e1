"""Scripted clients that cause a timing bug. Their times are on the stand-in's clock."""

import asyncio
import contextlib

from websockets.exceptions import ConnectionClosed

from vance_inspect.demo.connection import READ_LOGBOOK, prompt
from vance_inspect.demo.foot import connected
from vance_inspect.demo.state import now_ms

_PING_SECONDS = 20


async def late_pause(url: str, pace: float) -> None:
    """Pause a long turn once its model call is under way, and reconnect after an eviction."""
    async with connected(url, pace) as foot:
        connection = foot.connection
        await connection.ask("process-steer", **prompt(f"Think for {90 / foot.clock:g} s"))
        await connection.expect("process-progress")
        await connection.listen(15 / foot.clock)
        try:
            await connection.request("process-pause")
        except ConnectionClosed as closed:
            await foot.reconnect(closed)
        await foot.request("process-list")


async def blocked_by_tool(url: str, pace: float) -> None:
    """Run a slow tool in place of reading the socket, so that no control ping gets its pong."""
    async with connected(url, pace) as foot:
        connection = foot.connection
        steer = await connection.ask("process-steer", **prompt(READ_LOGBOOK))
        await connection.expect("client-tool-invoke")
        connection.socket.transport.pause_reading()
        try:
            await asyncio.sleep(80 / foot.clock)
        finally:
            connection.socket.transport.resume_reading()
        with contextlib.suppress(ConnectionClosed):
            await connection.reply(steer)


async def dead_turn(url: str, pace: float) -> None:
    """Send the prompt that kills the turn, and wait for longer than a turn may be silent."""
    async with connected(url, pace) as foot:
        connection = foot.connection
        steer = await connection.ask("process-steer", **prompt("Does the dome hang?"))
        for _ in range(7):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(connection.reply(steer), _PING_SECONDS / foot.clock)
                return
            await connection.ask("ping", clientTimestamp=now_ms())
        await connection.expect("pong")


async def lease_lapse(url: str, pace: float) -> None:
    """Send no session frame during a turn that outlasts the lease, which no clock shortens."""
    async with connected(url, pace) as foot:
        await foot.request("process-steer", **prompt("Think for 130 s"))
