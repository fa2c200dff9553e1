"""What `proxy` and `demo` share: running the proxy, and showing its journal."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import click

from vance_inspect.cli.headless import EventPrinter, WarningPrinter
from vance_inspect.cli.output import has_terminal, painter
from vance_inspect.errors import InspectError
from vance_inspect.proxy.process import ProxyProcess
from vance_inspect.proxy.settings import Settings
from vance_inspect.signals import stop_on_signals

Traffic = Callable[[str], Coroutine[Any, Any, None]]
"""Makes traffic through the proxy at the given URL. Without a TUI, the proxy stops after it."""


async def run_proxy(
    settings: Settings, *, headless: bool, drift: bool, traffic: Traffic | None = None
) -> int:
    """Returns the exit status."""
    stop = stop_on_signals()
    async with ProxyProcess(settings) as proxy:
        click.echo(f"listening on {proxy.url if settings.certificate else proxy.address}", err=True)
        clients = asyncio.create_task(traffic(f"http://{proxy.address}")) if traffic else None
        try:
            if headless or not has_terminal():
                return await _print_events(proxy, stop, clients, drift)
            from vance_inspect.tui.launch import run_live

            await run_live(proxy, stop)
        finally:
            if clients and not clients.cancel() and not clients.cancelled():
                clients.exception()  # In the TUI, the user may well have closed its connection.
        return 2 if await proxy.stop() else 0


async def _print_events(
    proxy: ProxyProcess, stop: asyncio.Event, clients: asyncio.Task[None] | None, drift: bool
) -> int:
    loop, warnings = asyncio.get_running_loop(), WarningPrinter()

    def reader_left() -> None:
        if not (clients or stop.is_set()):
            warnings.warn("the reader of stdout has left, so the proxy ends")
        loop.call_soon_threadsafe(stop.set)

    printer = EventPrinter(
        proxy.journal.fileno(), painter(), warnings.warn, reader_left, drift=drift
    )
    proxy.on_warning(warnings.warn)
    warnings.start()
    printer.start()
    ended, stopped = asyncio.create_task(proxy.wait()), asyncio.create_task(stop.wait())
    await asyncio.wait(filter(None, [ended, stopped, clients]), return_when="FIRST_COMPLETED")
    how_it_ended = ended.result() if ended.done() and not stop.is_set() else None
    clients_finished = clients and not clients.cancel() and not stop.is_set()
    status = await proxy.stop()
    await asyncio.to_thread(printer.finish)
    await asyncio.to_thread(warnings.finish)
    if how_it_ended and status:
        raise InspectError(how_it_ended)
    if clients and clients_finished:
        clients.result()
    if status < 0:
        raise InspectError(await ended)
    return 2 if status or printer.failed else 0
