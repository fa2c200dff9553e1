"""A client's clock on which waiting takes no time, however busy the machine is."""

import asyncio
import contextlib

from vance_inspect.client.clock import Clock, now

_QUIET_ROUNDS = 50
"""Of the event loop. A server in the same loop needs far fewer to answer."""


class JumpingClock(Clock):
    """It stands still while anything happens, and then jumps to the end of the shortest wait.

    It runs within `async with`. The server must be in the same loop, and must not sleep.
    """

    def __init__(self):
        self._now, self._quiet_rounds, self._alarms = round(now()), 0, {}

    async def __aenter__(self):
        self._jumping = asyncio.create_task(self._jump())
        return self

    async def __aexit__(self, *_):
        self._jumping.cancel()
        await asyncio.wait([self._jumping])

    def now(self):
        self._quiet_rounds = 0
        return self._now

    async def wait(self, event, seconds):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as alarm:
                self._alarms[alarm] = self.now() + 1000 * seconds
                try:
                    await event.wait()
                finally:
                    del self._alarms[alarm]

    async def _jump(self):
        while True:
            await asyncio.sleep(0 if self._alarms else 0.01)
            self._quiet_rounds += 1
            if self._alarms and self._quiet_rounds > _QUIET_ROUNDS:
                alarm = min(self._alarms, key=self._alarms.get)
                self._now = max(self.now(), self._alarms[alarm])
                alarm.reschedule(0)
