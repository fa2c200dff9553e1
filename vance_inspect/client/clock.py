"""The time by which a client stamps its events and waits. A test can pass another clock."""

import asyncio
import contextlib
import time


def now() -> float:
    """Unix milliseconds, as events have them."""
    return round(time.time() * 1000, 3)


class Clock:
    def now(self) -> float:
        return now()

    async def wait(self, event: asyncio.Event, seconds: float) -> None:
        """Until the event is set, or the time has passed."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), seconds)
