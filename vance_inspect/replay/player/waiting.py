"""Waits for the Brain's replies, pushes and closes. Those before one action share their time."""

from collections.abc import Callable, Container
from functools import partial

from vance_inspect.protocol.catalog import traits_of
from vance_inspect.replay.plan import Closed, Push, Reply, Step
from vance_inspect.replay.player.live import LiveRun

Awaited = Reply | Push | Closed
_CHATTER_FACTOR = 10
"""A Brain that keeps sending other things gets this many timeouts."""


class Waiter:
    """`calls` are the steps that wait for a tool call. `Reactions` finds the twins of those."""

    def __init__(self, live: LiveRun, timeout: float, calls: Container[int]) -> None:
        self._live, self._client, self._timeout, self._calls = live, live.client, timeout, calls
        self._waits: list[tuple[Step, Awaited]] = []

    def expect(self, step: Step) -> None:
        for wait in step.after:
            if isinstance(wait, Awaited):
                self._waits.append((step, wait))
            if isinstance(wait, Push) and step.number not in self._calls:
                self._live.expect(step, wait)

    async def catch_up(self, announce: Callable[[str, int], None]) -> list[tuple[Step, str]]:
        """Returns the step and the purpose of each wait that timed out."""
        began, missed = self._client.clock.now(), []
        for step, wait in self._waits:
            is_over = partial(self._is_over, step, wait)
            if wait.seconds is None and not isinstance(wait, Closed) and not is_over():
                announce(purpose := self._purpose(wait), step.connection)
                if not await self.until(is_over, began, wait.silence):
                    missed.append((step, purpose))
        began = self._client.clock.now()
        for step, wait in self._waits:
            end = partial(self._end_of, wait, began)
            await self._client.wait_until(partial(self._is_over, step, wait), end)
        self._waits.clear()
        self._live.move_on()
        return missed

    async def until(
        self, condition: Callable[[], object], began: float | None = None, silence: float = 0
    ) -> bool:
        """False once the Brain has been silent for the timeout, or has talked past it for long.

        Where it was silent for `silence` seconds in the recording, it gets half as long again.
        """
        timeout, start = 1000 * max(self._timeout, 1.5 * silence), began or self._client.clock.now()
        latest = start + _CHATTER_FACTOR * timeout
        return await self._client.wait_until(
            condition, lambda: min(max(start, self._live.heard_at) + timeout, latest)
        )

    def _end_of(self, wait: Awaited, began: float) -> float:
        """For a wait that the play can do without."""
        latest = began + 1000 * self._timeout
        if wait.seconds is None:
            return latest if isinstance(wait, Closed) else began
        request = self._live.twin(wait.step) if isinstance(wait, Reply) else None
        return min((request.at if request else began) + 1000 * wait.seconds, latest)

    def _is_over(self, step: Step, wait: Awaited) -> bool:
        """It has come, or can come no more."""
        live, is_open = self._live, self._client.connection
        match wait:
            case Closed(connection):
                return not is_open(connection)
            case Reply():
                request = live.twin(wait.step)
                return not request or bool(request.answer) or not is_open(request.connection.number)
        if step.number in live.numbers or not is_open(step.connection):
            return True
        if wait.opener and wait.opener not in live.numbers:
            return True
        # A roster is sent on the side, and may trail the reply that it preceded last time.
        may_trail = "lists-participants" in traits_of("session", wait.kind)
        return live.is_answered(wait.request) and not may_trail

    def _purpose(self, wait: Reply | Push) -> str:
        if isinstance(wait, Push):
            return f"waiting for {wait.kind}"
        request = self._live.twin(wait.step)
        return f"waiting for the reply to {request.label if request else 'a request'}"
