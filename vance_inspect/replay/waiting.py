"""Causal order: before the client's next step, wait for what it followed in the recording."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from vance_inspect.protocol.catalog import TRANSFERS
from vance_inspect.replay.live import Live
from vance_inspect.replay.steps import INVOKE, Step

GRACE_SECONDS = 0.25
"""For a push whose number varies anyway."""
PUSH_SECONDS, CLOSE_SECONDS = 1.0, 5.0
"""For any other push, and for the Brain's close, on top of twice the time that it took."""
CHATTER_FACTOR = 10
"""A Brain that keeps sending other things gets this many timeouts."""


@dataclass(frozen=True, slots=True)
class _Wait:
    step: Step
    seconds: float | None
    """None for a step that the client cannot go on without: that gets the whole timeout."""


class Waiter:
    def __init__(self, live: Live, timeout: float, is_open: Callable[[Step], bool]) -> None:
        self._live, self._timeout, self._is_open = live, timeout, is_open
        self._waits: list[_Wait] = []
        self._repeats: set[tuple[int, str]] = set()

    def expect(self, step: Step, since: float) -> None:
        """Note a recorded step of the Brain. `since` is when the client's last one was recorded."""
        took = 2 * max(step.at - since, 0) / 1000
        if step.repeats:
            if (key := (step.line.number, step.label)) in self._repeats:
                return
            self._repeats.add(key)
            seconds: float | None = GRACE_SECONDS
        elif step.role == "close":
            seconds = CLOSE_SECONDS + took
        elif step.role == "reply" or step.type in ("welcome", INVOKE) or step.type in TRANSFERS:
            seconds = None
        else:
            seconds = PUSH_SECONDS + took
        if step.role == "push" and step.type != INVOKE:
            self._live.expect(step)
        self._waits.append(_Wait(step, seconds and min(seconds, self._timeout)))

    def expect_late_reply(self, request: Step, seconds: float) -> None:
        """The recorded client waited that long in vain. This time the reply may come."""
        self._waits.append(_Wait(request, min(seconds, self._timeout)))

    async def catch_up(self, announce: Callable[[Step], None]) -> list[Step]:
        """Wait for everything noted. Returns the vital steps that did not come."""
        clock = asyncio.get_running_loop().time
        vital = [wait.step for wait in self._waits if wait.seconds is None]
        began, missed = clock(), []
        for step in vital:
            if not self._is_settled(step):
                announce(step)
            if not await self.until(partial(self._is_settled, step), began):
                missed.append(step)
        began = clock()
        for wait in self._waits:
            while wait.seconds and not self._is_settled(wait.step):
                if (left := began + wait.seconds - clock()) <= 0:
                    break
                await self._live.news(left)
        self._waits, self._repeats = [], set()
        self._live.move_on()
        return missed

    async def until(self, condition: Callable[[], bool], began: float | None = None) -> bool:
        """False once the Brain has been silent for the timeout, or has talked past it for long."""
        clock = asyncio.get_running_loop().time
        began = began or clock()
        while not condition():
            silence = max(began, self._live.heard_at) + self._timeout
            left = min(silence, began + CHATTER_FACTOR * self._timeout) - clock()
            if left <= 0:
                return False
            await self._live.news(left)
        return True

    def _is_settled(self, step: Step) -> bool:
        """It has come, or can come no more."""
        live = self._live
        if not self._is_open(step):
            return True
        if step.role in ("reply", "request"):
            request = step.cause if step.role == "reply" else step
            return request not in live.twin or live.is_answered(request)
        if step.role == "close":
            return False
        if step.opener and step.opener not in live.twin:
            return True
        if step in live.twin:
            return True
        # A roster is sent on the side, and may trail the reply that it preceded last time.
        return step.type != "session-roster" and live.is_over(step)
