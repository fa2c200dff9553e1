"""What `proxy` and `demo` share: running the proxy, and showing its journal."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import click

from vance_inspect.cli.headless import Printer
from vance_inspect.cli.output import has_terminal, painter
from vance_inspect.errors import InspectError
from vance_inspect.proxy.process import ProxyProcess
from vance_inspect.proxy.settings import Settings
from vance_inspect.signals import stop_on_signals

Traffic = Callable[[str], Coroutine[Any, Any, None]]
"""Makes traffic through the proxy at the given URL. Without a TUI, its end is the end."""


async def run_proxy(settings: Settings, *, headless: bool, traffic: Traffic | None = None) -> int:
    """Returns the exit status."""
    stop = stop_on_signals()
    async with ProxyProcess(settings) as proxy:
        click.echo(f"listening on {proxy.address}", err=True)
        making = asyncio.create_task(traffic(f"http://{proxy.address}")) if traffic else None
        try:
            if headless or not has_terminal():
                await _print_events(proxy, stop, making)
            else:
                await _show_tui(proxy, stop)
        finally:
            if making and not making.cancel():
                making.exception()  # In the TUI, the user may well have closed its connection.
        return 2 if await proxy.stop() else 0


async def _show_tui(proxy: ProxyProcess, stop: asyncio.Event) -> None:
    from vance_inspect.tui.launch import run_live

    await run_live(proxy, stop)


async def _print_events(
    proxy: ProxyProcess, stop: asyncio.Event, making: asyncio.Task[None] | None
) -> None:
    loop = asyncio.get_running_loop()
    printer = Printer(
        proxy.journal.fileno(), painter(), lambda: loop.call_soon_threadsafe(stop.set)
    )
    printer.start()
    warnings = asyncio.create_task(_print_notices(proxy))
    died, stopped = asyncio.create_task(proxy.wait()), asyncio.create_task(stop.wait())
    await asyncio.wait(filter(None, [died, stopped, making]), return_when="FIRST_COMPLETED")
    obituary = died.result() if died.done() and not stop.is_set() else None
    status = await proxy.stop()
    await asyncio.to_thread(printer.finish)
    warnings.cancel()
    if obituary and status:
        raise InspectError(obituary)
    if making and making.done():
        making.result()


async def _print_notices(proxy: ProxyProcess) -> None:
    while True:
        click.echo(f"vance-inspect: error: {await proxy.notices.get()}", err=True)
