"""The first step of a recovery: the client's logins and upgrades, until one succeeds."""

from collections import deque

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.deadlines import Deadlines, Timer
from vance_inspect.inspection.recovery.progress import Failure, RecoveryProgress
from vance_inspect.inspection.recovery.rules import NEVER_RECONNECTED
from vance_inspect.protocol.text import count, duration

_SAME_ATTEMPT_MS = 250
"""A login and an upgrade that follow each other this closely are one attempt."""


class Reconnection:
    def __init__(self, progress: RecoveryProgress, deadlines: Deadlines, step_ms: float) -> None:
        self._progress, self._deadlines, self._step_ms = progress, deadlines, step_ms
        self._timer: Timer | None = None
        self._failures = 0
        self._attempt_has_failed = False
        self._latest_at = progress.cause.event.at
        self._waits: deque[float] = deque(maxlen=3)
        """Before each of the latest requests. The longest is the wait before the last attempt."""

    def expect(self, since: float) -> None:
        progress = self._progress
        limit = self._step_ms + (2 * max(self._waits) if self._failures else 0)

        def expire() -> None:
            further = "further " if self._waits else ""
            message = f"the client tried no {further}login or upgrade for {duration(limit)}."
            phrase = f"gave up{self._after_failures}" if self._failures else "never came back"
            about = progress.cause.event
            failure = Failure(NEVER_RECONNECTED, about, phrase, message, since + limit)
            progress.fail("reconnect", failure)
            progress.publish()

        self.stop_timing()
        progress.begin("reconnect", f"not back{self._after_failures}")
        self._timer = Timer(expire, "anything")
        self._deadlines.add(since + limit, self._timer)

    def attempted(self, request: LinkedEvent, ended_at: float, *, failed: bool) -> None:
        self._progress.mark_attempted("reconnect", request, "tried to reconnect")
        self._waits.append(wait := max(request.at - self._latest_at, 0))
        self._latest_at = ended_at
        self._attempt_has_failed &= wait <= _SAME_ATTEMPT_MS
        self._failures += failed and not self._attempt_has_failed
        self._attempt_has_failed |= failed
        self.expect(ended_at)

    def succeeded(self, by: LinkedEvent) -> None:
        self.stop_timing()
        self._progress.mark_attempted("reconnect", by, "reconnected")
        lost = self._progress.cause.event
        when = f"on connection {by.event.connection}"
        if by.number > lost.number:
            when = f"in {duration(max(by.at - lost.at, 0))}"
        self._progress.finish("reconnect", f"back {when}{self._after_failures}")

    def stop_timing(self) -> None:
        if self._timer:
            self._timer.cancel()

    @property
    def _after_failures(self) -> str:
        return f" after {count(self._failures, 'failed attempt')}" if self._failures else ""
