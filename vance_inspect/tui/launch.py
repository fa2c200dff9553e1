"""Running the app in the terminal."""

import asyncio
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from vance_inspect.errors import InspectError
from vance_inspect.tui.app import InspectApp
from vance_inspect.tui.loader import Loader
from vance_inspect.tui.sources import FileSource, LiveSource, Source

if TYPE_CHECKING:
    from vance_inspect.proxy.process import ProxyProcess

_FIRST_WORD_SECONDS = 1.0


async def run_live(proxy: "ProxyProcess", stop: asyncio.Event) -> None:
    os.nice(5)  # Where the two share a core, the relay comes first.
    await _run(LiveSource(proxy), stop)


async def run_file(loader: Loader, stop: asyncio.Event) -> None:
    """Raises InspectError if the file could not be read to its end; at once if not at all."""
    loader.listen(_FIRST_WORD_SECONDS)
    if not loader.failed_at_once:
        await _run(FileSource(loader), stop)
    if loader.error:
        raise InspectError(loader.error)


async def _run(source: Source, stop: asyncio.Event) -> None:
    app = InspectApp(source)
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda task: None if task.cancelled() else app.exit())
    gc.freeze()  # A collection that walks all that was imported takes longer than a key may.
    try:
        with _drawing_on_stdout():
            await app.run_async()
    finally:
        stopping.cancel()
    if app.return_code:
        raise InspectError("the screen has failed; that is a bug in vance-inspect")


@contextmanager
def _drawing_on_stdout() -> Iterator[None]:
    """Textual draws on stderr, which the user may have sent to a log."""
    saved = os.dup(2)
    os.dup2(1, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
