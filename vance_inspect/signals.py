"""A clean shutdown on SIGINT, SIGTERM and SIGHUP."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, Literal


def stop_on_signals() -> asyncio.Event:
    stop, numbers = asyncio.Event(), [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup asks to outlive the terminal.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def until_stopped(
    work: Coroutine[Any, Any, None], seconds: float | None = None
) -> Literal["signal", "time"] | None:
    """Returns what cut the work short, if anything did."""
    stop = stop_on_signals()
    working, stopping = asyncio.create_task(work), asyncio.create_task(stop.wait())
    await asyncio.wait([working, stopping], timeout=seconds, return_when="FIRST_COMPLETED")
    if not working.cancel():
        working.result()
        return None
    await asyncio.wait([working])
    return "signal" if stop.is_set() else "time"
