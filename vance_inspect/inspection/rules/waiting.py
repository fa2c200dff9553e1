"""Requests that are not answered in time."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Process, Session, Turn
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.deadlines import Timer
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.limits import in_words
from vance_inspect.inspection.rules.pongs import ControlPings
from vance_inspect.inspection.rules.reading import BrainReading
from vance_inspect.inspection.rules.slow import SLOW
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.text import clip, duration, quote

rule = Family("Time", "replies")

PING_UNANSWERED = rule(
    "ping-unanswered",
    "error",
    "A `ping` has had no `pong` for 10 s.",
    "foot drops the connection and reconnects.",
    "Find what keeps the Brain from reading this connection.",
)
UNANSWERED = rule(
    "request-unanswered",
    "warning",
    "A request has had neither a reply nor an `error` for 30 s. For one that "
    "waits for a turn, such as a steer or a pause, the time counts from the end of that turn.",
    "The client waits, or gives up with a timeout that hides the cause.",
    "Read the Brain's log at that time: every path of a handler must answer.",
)
DEAD_TURN = rule(
    "turn-stalled",
    "warning",
    "A request waits for a process that has given no sign of life for 2 minutes.",
    "If the turn has died, the client waits for ever. A slow model may still answer.",
    "Look in the Brain's log for an exception or a model call that never returns; a failed turn "
    "must still be answered.",
)

MAX_WAITING = 100
"""How many of a connection's requests that wait for a turn are timed at once. Their deadlines
move with each sign of life, so timing all would cost the square of their number."""


class Waiting(Watcher):
    wants = ("request", "reply", "reports-progress")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._timers: Window[int, Timer] = Window()
        """By request."""
        self._for_a_turn: set[int] = set()
        """Those that wait for a turn."""
        self._given_up: Window[int, LinkedEvent] = Window(MAX_WAITING)
        """Those that are no longer timed because their turn seemed dead."""
        self._reading_since = 0.0
        self._stalls: Window[Process | Session, tuple[Finding, int, LinkedEvent]] = self.shared(
            lambda: Window(SHARED_WINDOW)
        )
        """For each silence: its finding, the last sign of life, and the request that waited."""

    def observe(self, frame: LinkedEvent) -> None:
        if frame.role == "request":
            if self.connection.expects_answer(frame):
                self._wait(frame, frame.at)
        elif frame.request:
            self._answered(frame, frame.request)
        elif frame.ends and frame.turn:
            self._turn_ended(frame, frame.turn)
        if (turn := frame.turn) and turn.ended == frame.number and turn.process:
            self._release_waiters(frame, turn.process)

    def gap(self, hides: frozenset[str]) -> None:
        if "turns" in hides or "replies" in hides:
            silent = () if "replies" in hides else self.connection.gaps.silent
            for number in self._for_a_turn.difference(silent):
                self._stop_timing(number)

    def _stop_timing(self, number: int) -> None:
        self._for_a_turn.discard(number)
        if timer := self._timers.pop(number, None):
            timer.cancel()

    def _wait(self, request: LinkedEvent, since: float) -> None:
        limit = self._limit_of(request)
        if "waits-for-turn" in request.traits:
            if len(self._for_a_turn) >= MAX_WAITING:
                return
            limit = self.limits.turn
            self._for_a_turn.add(request.number)
        left = self.clock.time_of(since) + 1000 * limit - self.clock.now
        expire = partial(self._expire, request, since)
        self._timers.put(request.number, self.clock.after(left, expire, "replies"))

    def _limit_of(self, request: LinkedEvent) -> float:
        return self.limits.ping if "keep-alive" in request.traits else self.limits.request

    def _time_after_turn(self, request: LinkedEvent, expire: Callable[[], None]) -> None:
        self._stop_timing(request.number)
        self._for_a_turn.add(request.number)
        timer = self.clock.after(1000 * self.limits.request, expire, "replies")
        self._timers.put(request.number, timer)

    def _answered(self, reply: LinkedEvent, request: LinkedEvent) -> None:
        report = self.report
        self._stop_timing(request.number)
        if "blocks-reading" in request.traits:
            self._reading_since = reply.at
        if error := report.first_error(request):
            report.forget_close_reason(error)
        if (cause := report.overdue(request)) is None:
            return
        self.ledger.link(cause, reply.number)
        own = report.overdue(request, own=True)
        if request.refused or "keep-alive" in request.traits or own is None:
            return
        if cause.rule == DEAD_TURN.name:
            self._only_slow(reply, self._awaited(request), reply.message.text("status"))
        elif cause.rule == UNANSWERED.name and own.event == request.number:
            self.ledger.withdraw(own, along=())
            text = f"{_name(request)} was answered after {duration(reply.latency_ms or 0)}."
            report.flag(SLOW, request, text, related=[reply.number])

    def _turn_ended(self, end: LinkedEvent, turn: Turn) -> None:
        def expire() -> None:
            self._for_a_turn.discard(steer.number)
            if process and process.running and process.last_answered < steer.number:
                self._wait(steer, process.last_sign_at)
            elif not (steer.answered_by or self.report.overdue(steer)):
                self._unanswered(steer, end.number)

        if (process := turn.process) is None:
            return
        if turn.stored and not turn.paused:
            self._only_slow(end, process, None)
        # A turn that nobody asked for may have gone first, and been taken for the steer's. The
        # steer's real turn then seems to be the one that nobody asked for.
        earlier = [each.first for each in process.recent if each.asked_on and not turn.asked_on]
        asked = self.connection.requests.open.get(earlier[-1] if earlier else turn.first)
        if asked and self.connection.expects_answer(steer := asked):
            self._given_up.pop(steer.number, None)
            self._time_after_turn(steer, expire)

    def _release_waiters(self, end: LinkedEvent, process: Process) -> None:
        """A pause, a stop and the like are due their answer once the turn has ended."""
        for number in list(self._for_a_turn):
            request = self.connection.requests.open.get(number)
            if request and "starts-turn" not in request.traits:
                awaited = self._awaited(request)
                if awaited is process or awaited is self.connection.session:
                    expire = partial(self._still_unanswered, request, awaited, end.number)
                    self._time_after_turn(request, expire)

    def _still_unanswered(self, request: LinkedEvent, awaited: Process | Session, end: int) -> None:
        self._for_a_turn.discard(request.number)
        busy = awaited.busy if isinstance(awaited, Session) else awaited.running
        if busy or self.peer(BrainReading).blocker(before=request.number):
            self._wait(request, awaited.last_sign_at)
        elif not self.report.overdue(request):
            self._unanswered(request, end)

    def _only_slow(self, end: LinkedEvent, silent: Process | Session, status: str | None) -> None:
        """Take back `turn-stalled` if the turn has ended normally."""
        finding, since, first = self._stalls.get(silent, (None, 0, end))
        stopped = status in ("PAUSED", "CLOSED") or bool(end.turn and end.turn.paused)
        if finding is None or finding.withdrawn or finding.rule != DEAD_TURN.name:
            return
        if stopped and not (isinstance(silent, Process) and silent.last_output > since):
            return
        self.ledger.withdraw(finding, along=[DEAD_TURN])
        text = f"The turn gave no sign for over {in_words(self.limits.turn)}, "
        text += f"but went on and ended at #{end.number}."
        self.ledger.flag(SLOW, first, text, related=filter(None, [since, end.number]))
        while self._given_up:
            if not (request := self._given_up.popitem(last=False)[1]).answered_by:
                self._wait(request, end.at)

    def _awaited(self, request: LinkedEvent) -> Process | Session:
        """The process, or else the session, whose activity a waiting request depends on."""
        session = self.connection.session_named(request.session)
        named = session.processes.get(request.message.text("processName") or "")
        return (request.turn and request.turn.process) or named or session

    def _expire(self, request: LinkedEvent, since: float) -> None:
        self._for_a_turn.discard(request.number)
        if request.number not in self.connection.requests.open:
            return
        fresh = self._reading_since
        waits = "waits-for-turn" in request.traits and not _long_over(request.turn)
        if waits:
            binding, session = self.connection.binding, self.connection.session
            fresh = max(fresh, self._awaited(request).last_sign_at, binding.changed_at)
            if binding.changed > request.number and request.session not in (None, session.id):
                fresh = self.clock.traffic_time  # The turn goes on unseen, in the session it left.
        reading = self.peer(BrainReading)
        if fresh > since:
            self._wait(request, fresh)
        elif self.report.overdue(request):
            return
        elif blocker := reading.blocker(before=request.number):
            symptom = f"the {_name(request)} at #{request.number} has gone unanswered"
            self.report.mark_overdue(request, reading.blame(blocker, symptom, [request.number]))
        elif waits:
            self._stalled(request, self._awaited(request))
        else:
            self._unanswered(request)

    def _stalled(self, request: LinkedEvent, silent: Process | Session) -> None:
        self._given_up.put(request.number, request)
        sign, began = silent.last_sign, silent.last_sign > request.number
        cause = self._earlier_cause(request, began=began)
        processes = islice(silent.busy, MAX_WAITING) if isinstance(silent, Session) else ()
        for waited_for in (silent, *processes):
            earlier, at_sign, _ = self._stalls.get(waited_for, (None, 0, None))
            if at_sign == sign:
                cause = cause or self.ledger.root(earlier)
        who = f"process {quote(silent.name)}" if isinstance(silent, Process) else "the session"
        message = (
            f"{_name(request)} has had no reply and no error, and for {in_words(self.limits.turn)} "
            f"{who} has sent no chat, progress or tool frame "
        )
        if began:
            message += f"since #{sign}. The turn has died, or waits for a slow model or tool."
        else:
            message += "at all. The Brain has lost the request, or the turn is stuck."
        related = [sign] if began else []
        finding = self.report.flag(
            DEAD_TURN, request, message, "brain", related=related, because=cause
        )
        self.report.mark_overdue(request, finding)
        if cause is None or cause.rule != DEAD_TURN.name:
            self._stalls.put(silent, (cause or finding, sign, request))

    def _unanswered(self, request: LinkedEvent, turn_end: int = 0) -> None:
        limit, related = in_words(self._limit_of(request)), [turn_end] if turn_end else []
        how_long = f"{limit} after the turn ended at #{turn_end}" if turn_end else f"for {limit}"
        is_ping, cause = "keep-alive" in request.traits, self._earlier_cause(request, began=False)
        rule = PING_UNANSWERED if is_ping else UNANSWERED
        message = f"{_name(request)} has had no answer {how_long}."
        finding = self.report.flag(rule, request, message, "brain", related=related, because=cause)
        self.report.mark_overdue(request, finding)
        if cause is None:
            self.report.mark_brain_silent(finding)
        if is_ping:
            self.report.may_close(finding, "client", 60_000)

    def _earlier_cause(self, request: LinkedEvent, *, began: bool) -> Finding | None:
        report, reply = self.report, request.row.reply if request.row else None
        return (
            (None if began else report.first_error(request))
            or self.peer(ControlPings).client_not_reading
            or report.unusable("brain", request.number, reply, "error")
            or report.brain_silent()
        )


def _long_over(turn: Turn | None) -> bool:
    """So many turns have followed that none of them can be this one, mistaken for another."""
    return bool(turn and turn.ended and turn.process and turn not in turn.process.recent)


def _name(request: LinkedEvent) -> str:
    return clip(request.type or "The request")
