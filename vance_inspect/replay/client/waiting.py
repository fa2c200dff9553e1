"""Causal order: before the client's next step, wait for what it followed in the recording."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from vance_inspect.replay.activities import LONGEST_WAIT_MS
from vance_inspect.replay.client.matching import LiveRun, varies
from vance_inspect.replay.client.sockets import Sockets
from vance_inspect.replay.traffic import Transmission

GRACE_SECONDS = 0.25
"""For a push whose number varies anyway."""
PUSH_SECONDS, CLOSE_SECONDS = 1.0, 5.0
"""For any other push, and for the Brain's close, on top of twice the time that it took."""
CHATTER_FACTOR = 10
"""A Brain that keeps sending other things gets this many timeouts."""


@dataclass(frozen=True, slots=True)
class _Wait:
    step: Transmission
    seconds: float | None
    """None for a step that the client cannot go on without: that gets the whole timeout."""
    silence: float = 0
    """The longest that the Brain was silent before it, in the recording."""


class Waiter:
    def __init__(self, live: LiveRun, timeout: float, sockets: Sockets) -> None:
        self._live, self._timeout, self._sockets = live, timeout, sockets
        self._silence, self._last_at = 0.0, 0.0
        self._waits: list[_Wait] = []
        self._late: list[tuple[Transmission, float]] = []
        """Requests that had no reply, with the Unix time until which this run gives each."""
        self._repeats: set[tuple[int | None, str]] = set()

    def expect(self, step: Transmission, since: float) -> None:
        """Note a recorded step of the Brain. `since` is when the client's last one was recorded."""
        took = 2 * max(step.at - since, 0) / 1000
        if step.role == "reply" or step.within_request:
            quiet = min(step.at - max(since, self._last_at), LONGEST_WAIT_MS) / 1000
            self._silence = max(self._silence, quiet)
        self._last_at = step.at
        if varies(step):
            if (key := (step.connection_number, step.kind)) in self._repeats:
                return
            self._repeats.add(key)
            seconds: float | None = GRACE_SECONDS
        elif step.role == "close":
            seconds = CLOSE_SECONDS + took
        elif (
            step.role == "reply"
            or step.traits & {"calls-tool", "transfer"}
            or step is step.connection.welcome
        ):
            seconds = None
        else:
            seconds = PUSH_SECONDS + took
        if step.role == "push" and "calls-tool" not in step.traits:
            self._live.expect(step)
        self._waits.append(_Wait(step, seconds and min(seconds, self._timeout), self._silence))

    def expect_late_reply(self, request: Transmission, seconds: float) -> None:
        """The recorded client waited that long in vain. This time the reply may come."""
        if twin := self._live.twin(request):
            self._late.append((request, twin.at / 1000 + seconds))

    async def catch_up(self, announce: Callable[[Transmission], None]) -> list[Transmission]:
        """Wait for everything noted. Returns the vital steps that did not come."""
        clock = asyncio.get_running_loop().time
        vital = [(wait.step, wait.silence) for wait in self._waits if wait.seconds is None]
        began, missed = clock(), []
        for step, silence in vital:
            if not self._is_settled(step):
                announce(step)
            if not await self.until(partial(self._is_settled, step), began, silence):
                missed.append(step)
        began = clock()
        for request, until in self._late:
            self._waits.append(_Wait(request, min(until - time.time(), self._timeout)))
        for wait in self._waits:
            while wait.seconds and not self._is_settled(wait.step):
                if (left := began + wait.seconds - clock()) <= 0:
                    break
                await self._live.news(left)
        self._waits, self._late, self._repeats, self._silence = [], [], set(), 0
        self._live.move_on(self._sockets.get)
        return missed

    async def until(
        self, condition: Callable[[], bool], began: float | None = None, recorded: float = 0
    ) -> bool:
        """False once the Brain has been silent for the timeout, or has talked past it for long.

        Where it was silent for `recorded` seconds in the recording, it gets half as long again.
        """
        timeout = max(self._timeout, 1.5 * recorded)
        clock = asyncio.get_running_loop().time
        began = began or clock()
        while not condition():
            silence = max(began, self._live.heard_at) + timeout
            left = min(silence, began + CHATTER_FACTOR * timeout) - clock()
            if left <= 0:
                return False
            await self._live.news(left)
        return True

    def _is_settled(self, step: Transmission) -> bool:
        """It has come, or can come no more."""
        live = self._live
        if not self._sockets.get(step.connection_number):
            return True
        if step.role in ("reply", "request"):
            request = step.cause if step.role == "reply" else step
            return not live.has_twin(request) or live.is_answered(request)
        if step.role == "close":
            return False
        if step.opener and not live.has_twin(step.opener):
            return True
        if live.has_twin(step):
            return True
        # A roster is sent on the side, and may trail the reply that it preceded last time.
        return "lists-participants" not in step.traits and live.is_over(step)
