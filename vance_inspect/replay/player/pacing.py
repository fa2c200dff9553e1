"""Preserves the delays that can trigger the Brain's timeouts, and each step's place in a turn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from vance_inspect.client.connection import Connection
from vance_inspect.recording.events import Http
from vance_inspect.replay.activities import LONGEST_WAIT_MS, Activity, Sign
from vance_inspect.replay.periods import Period
from vance_inspect.replay.plan import PUSH_SECONDS, Connect, Moment, Step, Within
from vance_inspect.replay.player.live import LiveRun
from vance_inspect.replay.player.waiting import Waiter

Announce = Callable[[str, int, float | None, bool], None]
"""Gets what is waited for, the connection, the seconds left, and whether it was said before."""

_SAY_FROM_MS = 1000
_MARGIN_MS = 2000
_THINKING_MS = 10_000
_BACK_TO_BACK_MS = 5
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
    """`speed` divides every recorded length. With 0, none is kept."""

    def __init__(self, live: LiveRun, waiter: Waiter, speed: float, announce: Announce) -> None:
        self.waited: set[Period] = set()
        """The waits for a bug that ran to their end, or to what they were waiting for."""
        self._live, self._waiter, self._speed, self._announce = live, waiter, speed, announce
        self._client, self._now = live.client, live.client.clock.now
        self._begun: dict[Period, _Begun] = {}
        self._skipped: dict[int, Period] = {}
        """By connection: the stretch without a session frame whose time is not kept."""

    def begin(self, period: Period) -> None:
        """The play has come to its start."""
        connection = self._client.connection(period.connection)
        start_missed = period.follows_push and period.number not in self._live.numbers
        if not (self._speed and connection) or start_missed:
            return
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
            self._begun[period] = begun = _Begun(self._now())
            if period.resumes:
                self._client.spawn(self._resume_after(period, begun, connection))
        if period.kind != "bug" and (period.kept or self._live.activities.running):
            self._announce(self._purpose(period), period.connection, None, False)

    def saw_ping(self, connection: int, at: float) -> None:
        for period, begun in self._begun.items():
            if period.connection == connection:
                begun.pings.append(at)

    async def hold_until(self, at: float) -> None:
        """Wait until the periods that have begun are as far on as they were at this time."""
        for period, begun in list(self._begun.items()):
            due, over = partial(self._due, period, begun, at), partial(self._is_over, period)
            await self._wait(due, over, self._purpose(period), period.connection)
            if at >= period.until:
                del self._begun[period]
                if period.kind == "bug" and self._client.connection(period.connection):
                    self.waited.add(period)

    def played(self, step: Step) -> None:
        for number, period in list(self._skipped.items()):
            if step.at >= period.until:
                del self._skipped[number]
                if connection := self._client.connection(number):
                    connection.withhold_pings(0)

    async def reach(self, moment: Moment) -> bool:
        """False if the wait timed out."""

        def has_come() -> bool:
            steer, turn = self._live.twin(moment.step), self._live.begun_by(moment.step)
            watched = (
                steer and not steer.answer and self._client.connection(steer.connection.number)
            )
            return not (watched and turn) or moment.sign in turn.signs

        return await self._waiter.until(has_come)

    async def take_place(self, step: Step, since: float) -> None:
        """Wait for the step's place in what was running. `since` is the time of the step before."""
        running = [wait.activity for wait in step.after if isinstance(wait, Within) and self._speed]
        # A turn's pace is the model's, so within a tool call or transfer only that counts.
        for recorded in [each for each in running if each.kind != "turn"] or running:
            if recorded.unasked_in and recorded.began_at > since:
                due = self._now() + 1000 * PUSH_SECONDS + 2 * (recorded.began_at - since)
                begun = partial(self._live.activity, recorded)
                purpose = f"waiting for the turn in which {step.label} was sent"
                await self._wait(partial(float, due), begun, purpose, step.connection)
            live = self._live.activity(recorded)
            if live and (recorded.signs_before(step.at) or not _is_right_behind(step, recorded)):
                await self._take_place_in(recorded, live, step)

    async def _take_place_in(self, recorded: Activity, live: Activity, step: Step) -> None:
        signs, offset = recorded.signs_before(step.at), step.at - recorded.began_at

        def has_ended() -> bool:
            needs_socket = not isinstance(step.action, Connect | Http)
            return bool(
                live.ended or (needs_socket and not self._client.connection(step.connection))
            )

        def shown(wanted: set[Sign]) -> bool:
            return has_ended() or live.unseen_since is not None or wanted <= live.signs.keys()

        purpose = f"waiting for the turn to get as far as it was at {step.label}"
        if not (at_work := partial(shown, signs - {"text"}))():
            self._announce(purpose, step.connection, None, True)
            await self._waiter.until(at_work, silence=offset / 1000)
        # A model may think for most of its turn, and the step must not slip to the very end.
        latest = live.began_at + 2 * offset + _THINKING_MS
        await self._wait(lambda: latest, partial(shown, signs), purpose, step.connection)
        start = live.began_at
        if "start" in signs and "start" in live.signs:
            start, offset = live.signs["start"], step.at - recorded.signs["start"]
        due = start + min(offset, LONGEST_WAIT_MS) / self._speed
        purpose = f"holding {step.label} for its place in the {live.kind}"
        await self._wait(lambda: due, has_ended, purpose, step.connection)

    async def _resume_after(self, period: Period, begun: _Begun, connection: Connection) -> None:
        """Send the withheld pongs on time, whatever the play is waiting for by then."""
        await self._client.wait_until(
            lambda: connection.has_ended, lambda: self._due(period, begun)
        )
        connection.resume()

    async def _wait(
        self, due: Callable[[], float], over: Callable[[], object], purpose: str, connection: int
    ) -> None:
        said = None
        while not over() and (left := due() - self._now()) > 0:
            seconds = math.ceil(left / 1000)
            if seconds != said and (said or left > _SAY_FROM_MS):
                self._announce(purpose, connection, seconds, said is not None)
                said = seconds
            await self._client.wait_until(over, partial(_earlier, due, self._now() + 1000))

    def _due(self, period: Period, begun: _Begun, at: float = math.inf) -> float:
        start = begun.at
        if period.kind == "no-pongs" and at >= period.first_ping_at:
            # The Brain pings by its own clock, and counts from the first ping that has no pong.
            if not begun.pings:
                return start + period.ping_ms / self._speed + _MARGIN_MS
            start = begun.pings[0] - self._length(period, period.first_ping_at)
        due = start + self._length(period, at)
        if period.kind != "bug" or at < period.until:
            return due
        due += period.slack_ms / self._speed
        if len(begun.pings) < period.pings:
            last = begun.pings[-1] if begun.pings else start
            return max(due, last + period.ping_ms / self._speed + _MARGIN_MS)
        return due

    def _length(self, period: Period, at: float) -> float:
        return (min(at, period.until) - period.at) / self._speed

    def _is_over(self, period: Period) -> bool:
        live = self._live
        if not self._client.connection(period.connection) or period.push in live.numbers:
            return True
        # The Brain's close may yet come, while it is at work on anything.
        return live.is_answered(period.request) and not (period.close and live.activities.running)

    def _purpose(self, period: Period) -> str:
        if period.kind != "bug":
            return f"{_SILENCES[period.kind]}, as the recorded client did"
        if period.close:
            return "waiting for the Brain's close, as in the recording"
        request = self._live.twin(period.request)
        awaited = f"the reply to {request.label}" if request else "the bug"
        return f"waiting for {awaited}, as the recorded client did"


def _earlier(due: Callable[[], float], latest: float) -> float:
    return min(due(), latest)


def _is_right_behind(step: Step, recorded: Activity) -> bool:
    """Then even the shortest wait would let the Brain get ahead of it."""
    return step.at - recorded.began_at < _BACK_TO_BACK_MS
