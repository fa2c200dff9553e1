"""Keeping the time that the Brain can feel. All other time is skipped."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from vance_inspect.client.clock import now
from vance_inspect.replay.activities import LONGEST_WAIT_MS, Activity, Sign
from vance_inspect.replay.client.matching import LiveRun
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.sockets import Sockets
from vance_inspect.replay.client.waiting import PUSH_SECONDS, Waiter
from vance_inspect.replay.periods import Period
from vance_inspect.replay.traffic import Transmission

Announce = Callable[[str, int, float | None, bool], None]
"""Gets what is waited for, the connection, the seconds left, and whether it was said before."""

_SAY_FROM_MS = 1000
_MARGIN_MS = 2000
_THINKING_MS = 10_000
_SILENCES = {
    "no-pongs": "answering no control ping",
    "no-frames": "sending no session frame",
    "no-result": "leaving a tool call unanswered",
}


@dataclass(eq=False, slots=True)
class _Begun:
    at: float
    """By the live clock, as are the control pings since."""
    pings: list[float] = field(default_factory=list)


class Pacer:
    """`speed` divides every recorded length."""

    def __init__(
        self,
        script: Script,
        live: LiveRun,
        waiter: Waiter,
        sockets: Sockets,
        speed: float,
        announce: Announce,
    ) -> None:
        self.waited: set[Period] = set()
        """The waits for a fault that ran to their end, or to what they were waiting for."""
        self._script, self._live, self._waiter = script, live, waiter
        self._sockets, self._speed, self._announce = sockets, speed, announce
        self._begun: dict[Period, _Begun] = {}
        self._skipped: dict[int, Period] = {}
        """By connection: the stretch without a session frame whose time is not kept."""

    def begin(self, period: Period) -> bool:
        """The replay has come to its start. False if there is nothing to keep this time."""
        connection = self._sockets.get(period.connection)
        if not (self._speed and connection) or self._missed_start(period):
            return False
        if period.kind == "no-frames":
            connection.withhold_pings((self._length(period, period.until) + _MARGIN_MS) / 1000)
            self._skipped.pop(period.connection, None)
            if not period.kept:
                self._skipped[period.connection] = period
        elif period.kind == "no-pongs" and period.bytes_read is not None:
            connection.stop_reading(period.bytes_read)
        elif period.kind == "no-pongs":
            connection.withhold_pongs()
        if period.kept:
            self._begun[period] = _Begun(now())
        if period.kind != "fault" and (period.kept or self._live.observer.activities.running):
            self._announce(self._purpose(period), period.connection, None, False)
        return True

    def saw_ping(self, connection: int, at: float) -> None:
        for period, begun in self._begun.items():
            if period.connection == connection:
                begun.pings.append(at)

    async def resume_after(self, period: Period) -> None:
        """Send the withheld pongs on time, whatever the replay is waiting for by then."""
        begun, connection = self._begun.get(period), self._sockets.get(period.connection)
        if not (begun and connection):
            return
        while connection.is_open and (left := self._due(period, begun) - now()) > 0:
            await self._live.news(left / 1000)
        connection.resume()

    async def hold_until(self, at: float) -> None:
        """Wait until the periods that have begun are as far on as they were at this time."""
        for period, begun in list(self._begun.items()):
            due, over = partial(self._due, period, begun, at), partial(self._is_over, period)
            await self._wait(due, over, self._purpose(period), period.connection)
            if at >= period.until:
                del self._begun[period]
                if period.kind == "fault" and self._sockets.get(period.connection):
                    self.waited.add(period)

    def played(self, step: Transmission) -> None:
        for number, period in list(self._skipped.items()):
            if step.at >= period.until:
                del self._skipped[number]
                if connection := self._sockets.get(number):
                    connection.withhold_pings(0)

    async def take_place(self, step: Transmission, previous: Transmission) -> None:
        """Wait for the step's place in whatever was running when it was sent."""
        if step.role == "reaction":
            await self._take_place_after(step.opener, step)
            return
        running = self._script.during(step)
        # A turn's pace is the model's, so within a tool call or transfer only that counts.
        for recorded in [each for each in running if each.kind != "turn"] or running:
            if recorded.unasked_in and recorded.began_at > previous.at:
                due = now() + 1000 * PUSH_SECONDS + 2 * (recorded.began_at - previous.at)
                begun = partial(self._live.activity, recorded)
                purpose = f"waiting for the turn in which {step.label} was sent"
                await self._wait(partial(float, due), begun, purpose, step.connection.number)
            if live := self._live.activity(recorded):
                await self._take_place_in(recorded, live, step)

    async def _take_place_after(self, opener: Transmission | None, step: Transmission) -> None:
        if opener and (twin := self._live.twin(opener)):
            running = self._live.observer.activities.running
            if live := next((each for each in running if each.first == twin.number), None):
                await self._hold(step, live, twin.at, opener.at)

    async def _take_place_in(self, recorded: Activity, live: Activity, step: Transmission) -> None:
        signs = recorded.signs_before(step.at)

        def shown(wanted: set[Sign]) -> bool:
            unseen = live.unseen_since is not None
            return self._has_ended(live, step) or unseen or wanted <= live.signs.keys()

        purpose = f"waiting for the turn to get as far as it was at {step.label}"
        if not (at_work := partial(shown, signs - {"text"}))():
            self._announce(purpose, step.connection.number, None, True)
            await self._waiter.until(at_work, recorded=(step.at - recorded.began_at) / 1000)
        # A model may think for most of its turn, and the step must not slip to the very end.
        latest = live.began_at + 2 * (step.at - recorded.began_at) + _THINKING_MS
        await self._wait(lambda: latest, partial(shown, signs), purpose, step.connection.number)
        if "start" in signs and "start" in live.signs:
            await self._hold(step, live, live.signs["start"], recorded.signs["start"])
        else:
            await self._hold(step, live, live.began_at, recorded.began_at)

    async def _hold(self, step: Transmission, live: Activity, start: float, was: float) -> None:
        due = start + min(step.at - was, LONGEST_WAIT_MS) / self._speed
        purpose = f"holding {step.label} for its place in the {live.kind}"
        over = partial(self._has_ended, live, step)
        await self._wait(lambda: due, over, purpose, step.connection.number)

    def _has_ended(self, live: Activity, step: Transmission) -> bool:
        needs_socket = step.role not in ("handshake", "write")
        return bool(live.ended or (needs_socket and not self._sockets.get(step.connection_number)))

    async def _wait(
        self, due: Callable[[], float], over: Callable[[], object], purpose: str, connection: int
    ) -> None:
        said = None
        while not over() and (left := due() - now()) > 0:
            seconds = math.ceil(left / 1000)
            if seconds != said and (said or left > _SAY_FROM_MS):
                self._announce(purpose, connection, seconds, said is not None)
                said = seconds
            await self._live.news(min(left / 1000, 1))

    def _due(self, period: Period, begun: _Begun, at: float = math.inf) -> float:
        start = begun.at
        if period.kind == "no-pongs" and at >= period.first_ping_at:
            # The Brain pings by its own clock, and counts from the first ping that has no pong.
            if not begun.pings:
                return start + period.ping_ms / self._speed + _MARGIN_MS
            start = begun.pings[0] - self._length(period, period.first_ping_at)
        due = start + self._length(period, at)
        if period.kind != "fault" or at < period.until:
            return due
        due += period.slack_ms / self._speed
        if len(begun.pings) < period.pings:
            last = begun.pings[-1] if begun.pings else start
            return max(due, last + period.ping_ms / self._speed + _MARGIN_MS)
        return due

    def _length(self, period: Period, at: float) -> float:
        return (min(at, period.until) - period.at) / self._speed

    def _missed_start(self, period: Period) -> bool:
        first = self._script.transcript.item(period.number)
        if period.kind != "fault" or period.close or first is None or first.repeats:
            return False
        return first.number != period.push and not first.by_client and not self._live.twin(first)

    def _is_over(self, period: Period) -> bool:
        live = self._live
        if not self._sockets.get(period.connection) or live.numbers[period.push]:
            return True
        request = self._script.transcript.item(period.request)
        # The Brain's close may yet come, while it is at work on anything.
        return live.is_answered(request) and not (period.close and live.observer.activities.running)

    def _purpose(self, period: Period) -> str:
        if period.kind != "fault":
            return f"{_SILENCES[period.kind]}, as the recorded client did"
        if period.close:
            return "waiting for the Brain's close, as in the recording"
        request = self._script.transcript.item(period.request)
        awaited = f"the reply to {request.label}" if request else "the fault"
        return f"waiting for {awaited}, as the recorded client did"
