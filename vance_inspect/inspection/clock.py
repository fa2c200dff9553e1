"""A connection's own time, in which its deadlines run.

It stands still while the user holds a frame. On a `partial` connection it runs only up to the
latest event, since the connection may have closed unrecorded at any moment after that.
"""

from collections import deque
from collections.abc import Callable
from weakref import WeakSet

from vance_inspect.inspection.deadlines import Timer
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.world import World


class Clock:
    def __init__(self, world: World, *, partial: bool) -> None:
        self.last_event_at = 0.0
        self.holding = False
        self.parked: list[tuple[float, Timer]] = []
        """Timers that came due while it could not be said whether they should fire."""
        self._world = world
        self._partial = partial
        self._held_ms = 0.0
        self._released_at = 0.0
        self._timers: WeakSet[Timer] = WeakSet()
        self._shut = False
        self._missed: deque[tuple[float, Timer, list[Finding]]] = deque(maxlen=100)

    @property
    def now(self) -> float:
        """Traffic time less all holds so far."""
        return self._world.deadlines.now - self._held_ms

    def at(self, due: float, action: Callable[[], None]) -> Timer:
        """Run `action` once `now` has passed `due`, unless `stop` comes first."""
        deadlines = self._world.deadlines

        def expire() -> None:
            if self.holding or (self._partial and self.last_event_at < deadlines.now):
                self.parked.append((due, timer))
            elif due + self._held_ms > deadlines.now:
                deadlines.add(due + self._held_ms, timer)
            else:
                self._run(action, timer)

        timer = Timer(expire)
        if not self._shut:
            self._timers.add(timer)
            deadlines.add(due + self._held_ms, timer)
        return timer

    def resume(self) -> None:
        if not self.holding:
            parked, self.parked = self.parked, []
            for due, timer in parked:
                self._world.deadlines.add(due + self._held_ms, timer)

    def held(self, since: float, until: float) -> None:
        """Discount a hold. If the recording did not announce it, take back what it caused."""
        self._held_ms += max(until - max(since, self._released_at), 0)
        self._released_at = max(until, self._released_at)
        while self._missed and self._missed[-1][0] >= since:
            fired_at, timer, findings = self._missed.pop()
            self._world.deadlines.add(fired_at, timer)
            for finding in findings:
                self._world.ledger.withdraw(finding)

    def stop(self) -> None:
        """Cancel every timer set so far."""
        for timer in self._timers:
            timer.cancel()
        self._timers.clear()
        self.parked = []

    def shut(self) -> None:
        """Cancel every timer, and set no more."""
        self.stop()
        self._shut = True

    def _run(self, action: Callable[[], None], timer: Timer) -> None:
        ledger = self._world.ledger
        before = ledger.count
        action()
        if findings := [ledger.issued[id] for id in range(before + 1, ledger.count + 1)]:
            self._missed.append((self._world.deadlines.now, timer, findings))
        else:
            timer.cancel()
