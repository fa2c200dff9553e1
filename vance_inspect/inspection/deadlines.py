"""Timers that run on the timestamps of the events, not on the wall clock."""

import heapq
import math
from collections.abc import Callable
from itertools import count


class Timer:
    __slots__ = ("__weakref__", "action", "subject")

    def __init__(self, action: Callable[[], None], subject: str) -> None:
        self.action: Callable[[], None] | None = action
        self.subject = subject

    def cancel(self) -> None:
        self.action = None


class Deadlines:
    def __init__(self) -> None:
        self.now = 0.0
        self.next_due = math.inf
        self._heap: list[tuple[float, int, Timer]] = []
        self._order = count()
        self._sweep_at = 256

    def add(self, due: float, timer: Timer) -> None:
        heapq.heappush(self._heap, (due, next(self._order), timer))
        if len(self._heap) > self._sweep_at:
            # Nearly all timers are cancelled long before they are due; they must not pile up.
            self._heap = [item for item in self._heap if item[2].action]
            heapq.heapify(self._heap)
            self._sweep_at = 2 * len(self._heap) + 256
        self.next_due = self._heap[0][0]

    def pop(self, until: float) -> Callable[[], None] | None:
        """The earliest action due before `until`, with the time set to that moment."""
        action = None
        while action is None and self.next_due < until:
            self.now, _, timer = heapq.heappop(self._heap)
            self.next_due = self._heap[0][0] if self._heap else math.inf
            action = timer.action
        return action
