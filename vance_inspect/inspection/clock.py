"""A connection's own time, in which its deadlines run.

It stands still while the user holds a frame. On a `partial` connection it runs only up to the
latest event, since the connection may have closed unrecorded at any moment after that.
"""

from collections import deque
from collections.abc import Callable, Collection
from weakref import WeakSet

from vance_inspect.conversation.gaps import SUBJECTS, Subject
from vance_inspect.inspection.deadlines import Deadlines, Timer
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.inspection.limits import TimeLimits


class ConnectionClock:
    def __init__(
        self, deadlines: Deadlines, ledger: Ledger, limits: TimeLimits, *, partial: bool
    ) -> None:
        self.limits = limits
        self._last_event_at = 0.0
        self.holding = False
        self._parked: list[tuple[float, Timer]] = []
        """Timers that came due during a hold, or after the last event of a partial connection."""
        self._deadlines, self._ledger = deadlines, ledger
        self._partial = partial
        self._held_ms = 0.0
        self._holds: deque[tuple[float, float]] = deque([(0, 0)], maxlen=100)
        """When each of the latest holds ended, and how long it was."""
        self._timers: WeakSet[Timer] = WeakSet()
        self._shut = False
        self._missed: deque[tuple[float, Timer, list[Finding]]] = deque(maxlen=100)

    @property
    def now(self) -> float:
        """Traffic time less all holds so far."""
        return self._deadlines.now - self._held_ms

    @property
    def traffic_time(self) -> float:
        return self._deadlines.now

    def time_of(self, at: float) -> float:
        """What `now` was at the time of an earlier event."""
        return at - self._held_ms + sum(length for end, length in self._holds if end > at)

    def after(self, ms: float, action: Callable[[], None], subject: Subject = "anything") -> Timer:
        """Run `action` in `ms`, unless a gap comes first that may hide this subject."""
        due = self.now + ms
        deadlines = self._deadlines

        def expire() -> None:
            if self.holding or (self._partial and self._last_event_at < deadlines.now):
                self._parked.append((due, timer))
            elif due + self._held_ms > deadlines.now:
                deadlines.add(due + self._held_ms, timer)
            else:
                self._run(action, timer)

        timer = Timer(expire, subject)
        if not self._shut:
            self._timers.add(timer)
            deadlines.add(due + self._held_ms, timer)
        return timer

    def saw_event(self, at: float) -> None:
        """The connection was still open at that time."""
        self._last_event_at = at
        if self._parked:
            self.hold(self.holding)

    def hold(self, holding: bool) -> None:
        self.holding = holding
        if not holding:
            parked, self._parked = self._parked, []
            for due, timer in parked:
                self._deadlines.add(due + self._held_ms, timer)

    def held(self, since: float, until: float) -> None:
        """Discount a hold. If the recording did not announce it, take back what it caused."""
        if (length := until - max(since, self._holds[-1][0])) > 0:
            self._held_ms += length
            self._holds.append((until, length))
        while self._missed and self._missed[-1][0] >= since:
            fired_at, timer, findings = self._missed.pop()
            self._deadlines.add(fired_at, timer)
            for finding in findings:
                self._ledger.withdraw(finding)

    def stop(self, subjects: Collection[str] = SUBJECTS) -> None:
        """Cancel the timers set so far that depend on these subjects."""
        for timer in (
            [timer for timer in self._timers if timer.subject in subjects] if subjects else ()
        ):
            timer.cancel()
            self._timers.remove(timer)

    def shut(self) -> None:
        """Cancel every timer, and set no more."""
        self.stop()
        self._shut = True

    def _run(self, action: Callable[[], None], timer: Timer) -> None:
        ledger = self._ledger
        before = ledger.count
        action()
        if findings := [ledger.issued[id] for id in range(before + 1, ledger.count + 1)]:
            self._missed.append((self._deadlines.now, timer, findings))
        else:
            timer.cancel()
