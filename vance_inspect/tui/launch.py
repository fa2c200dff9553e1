"""Running the app in the terminal."""

import asyncio
import gc
import io
import os
import sys
from typing import TYPE_CHECKING, Any

from vance_inspect.errors import InspectError
from vance_inspect.signals import stop_on_signals
from vance_inspect.tui.app import InspectApp
from vance_inspect.tui.loader import Loader
from vance_inspect.tui.main_screen import MainScreen
from vance_inspect.tui.sources import FileSource, LiveSource, Source

if TYPE_CHECKING:
    from vance_inspect.proxy.process import ProxyProcess

_FIRST_REPORT_SECONDS = 1.0


async def run_live(proxy: "ProxyProcess", stop: asyncio.Event) -> None:
    os.nice(5)  # Where the two share a core, the relay comes first.
    await run_app(LiveSource(proxy), stop)


def run_file(loader: Loader) -> None:
    """Raises InspectError if the file could not be read to its end; at once if not at all."""
    loader.listen(_FIRST_REPORT_SECONDS)
    if not loader.failed_at_once:
        asyncio.run(_run_until_signal(FileSource(loader)))
    if loader.error:
        raise InspectError(loader.error)


async def _run_until_signal(source: Source) -> None:
    await run_app(source, stop_on_signals())


async def run_app(source: Source, stop: asyncio.Event, main: type[MainScreen] = MainScreen) -> None:
    app = InspectApp(source, main)
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda task: None if task.cancelled() else app.exit())
    gc.freeze()  # A collection that walks all that was imported takes longer than a key may.
    # Textual draws on `__stderr__`, which the user may have sent to a log.
    stderr, sys.__stderr__ = sys.__stderr__, _Screen(1, "w", closefd=False).text()  # type: ignore[misc]
    try:
        await app.run_async()
    finally:
        sys.__stderr__ = stderr  # type: ignore[misc]
        stopping.cancel()
    if app.failure and not stop.is_set():
        raise app.failure


class _Screen(io.FileIO):
    """Once the terminal is gone, a failed write would end Textual's writer and hang the app."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BufferedWriter(self, 1 << 16), "utf-8", "replace")
