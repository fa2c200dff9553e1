"""Long work in short slices, so that a key never waits for it."""

import asyncio
from time import perf_counter

_SLICE_SECONDS = 0.004
_REST_SECONDS = 0.0005
_KEY_SECONDS = 0.04


class TimeSlicer:
    def __init__(self) -> None:
        self._resume_at = 0.0

    def deadline(self) -> float:
        """When, by `perf_counter`, a slice that begins now is to end."""
        return perf_counter() + _SLICE_SECONDS

    def pause_for_key(self) -> None:
        """Run no slices for a moment: a key needs dozens of turns of the loop to be drawn."""
        now = perf_counter()
        # A key that is held down must not stop the work altogether.
        if now > self._resume_at + 2 * _SLICE_SECONDS:
            self._resume_at = now + _KEY_SECONDS

    async def rest(self) -> None:
        await asyncio.sleep(_REST_SECONDS)
        if (wait := self._resume_at - perf_counter()) > 0:
            await asyncio.sleep(wait)


SLICER = TimeSlicer()
