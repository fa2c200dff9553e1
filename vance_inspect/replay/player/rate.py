"""A bound on how fast steps go out, which several plays can share."""

from vance_inspect.client.clock import Clock


class RateLimit:
    """Steps that go back to back are not held. Those that come after them make up for it."""

    def __init__(self, per_second: float) -> None:
        self._spacing_ms, self._free_at = 1000 / per_second, 0.0

    async def admit(self, clock: Clock, *, wait: bool) -> None:
        due = max(self._free_at, now := clock.now())
        self._free_at = due + self._spacing_ms
        if wait and due > now:
            await clock.sleep((due - now) / 1000)
