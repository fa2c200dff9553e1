"""Makes the Plan of a recording: the client's steps, and a wait for what each one followed."""

import heapq
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from secrets import token_hex

from vance_inspect.protocol.closes import NORMAL
from vance_inspect.recording.events import Close, Frame, Handshake, Http
from vance_inspect.replay.activities import LONGEST_WAIT_MS, Activity, ActivityKind
from vance_inspect.replay.frames import content, with_field
from vance_inspect.replay.ids import IdMap, sample_of
from vance_inspect.replay.periods import INSTANT_MS, Period
from vance_inspect.replay.plan import (
    PUSH_SECONDS,
    SETTLE_SECONDS,
    Action,
    Answer,
    Closed,
    Connect,
    Disconnect,
    Pause,
    Plan,
    Push,
    Reply,
    Send,
    Step,
    ToolCall,
    Wait,
    Within,
    hash_of_parameters,
    is_read,
)
from vance_inspect.replay.planning.analysis import RecordingAnalysis
from vance_inspect.replay.planning.bugs import Bug, ping_behind, wait_of
from vance_inspect.replay.planning.sessions import RecordedSessions
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import PING_ID

_AT = attrgetter("at")
_GRACE_SECONDS = 0.25
"""For a push whose number varies anyway."""
_CLOSE_SECONDS = 5.0
"""For the Brain's close, on top of twice the time that it took."""
_RESULT_SECONDS = 0.5
"""A result goes so much later than it did at most: the Brain may do nothing else until then."""


@dataclass(frozen=True)
class PlannedReplay:
    plan: Plan
    analysis: RecordingAnalysis
    bugs: Sequence[Bug]
    waits: Mapping[Bug, Period]
    """How long the recorded client waited for each bug to show, if it had to."""
    end: float
    """The recorded time after which the plan only awaits outcomes."""

    @property
    def uses_an_existing_session(self) -> bool:
        """Then two runs of it must not be played side by side."""
        sends = (step.action for step in self.plan.steps if isinstance(step.action, Send))
        older = {s.session.id for s in sends if s.session} - self.analysis.transcript.created
        options = self.analysis.options
        return any(options.in_place or session in options.names for session in older)


def plan_replay(
    analysis: RecordingAnalysis, bugs: Sequence[Bug], *, whole: bool = False
) -> PlannedReplay:
    """The plan waits for `bugs` to show, and unless `whole` ends once they have."""
    found = ((bug, wait_of(bug, analysis.transcript, analysis.evictions)) for bug in bugs)
    waits = {bug: wait for bug, wait in found if wait}
    shown = [*(bug.shown_at for bug in bugs), *(wait.until for wait in waits.values())]
    end = math.inf if whole or not bugs else max(shown)
    plan = _Planner(analysis, bugs, list(waits.values()), end).plan()
    return PlannedReplay(plan, analysis, bugs, waits, end)


class _Planner:
    def __init__(
        self, analysis: RecordingAnalysis, bugs: Sequence[Bug], waits: list[Period], end: float
    ) -> None:
        pace = analysis.options.pace
        self._analysis, self._transcript = analysis, analysis.transcript
        self._bugs, self._waits, self._end, self._pace = bugs, waits, end, pace
        self._silences = analysis.silences if pace else []
        self._sessions = RecordedSessions(self._transcript)
        self._paced = {wait.close for wait in waits if pace}
        """The Brain's closes that a period waits for."""
        self._outcomes: set[int] = set()
        """The requests that are bugs, or whose outcome is."""
        self._skipped_closes: set[int] = set()
        """The closes of a client that gave up waiting. They would cut the live wait short."""
        for bug in bugs:
            if item := self._transcript.item(bug.number):
                if bug.shown_at - bug.event.at < INSTANT_MS:
                    self._outcomes.add((item.cause or item).number)
                close = item.connection.close
                if close and close is not item and close.at >= end and _client_left(close):
                    self._skipped_closes.add(close.number)
        self._extra_numbers = itertools.count(-1, -1)
        self._connects: dict[ConnectionLog, int] = {}
        """The step that has opened each connection."""
        self._open: set[ConnectionLog] = set()
        self._calls: list[ToolCall] = []
        self._acted_at = self._heard_at = self._transcript.traffic[0].at
        self._silence = 0.0
        """The longest that the Brain has been silent within a request, since the client acted."""
        self._varying: set[tuple[int, str]] = set()
        """The kinds of varying pushes that have come since then."""

    def plan(self) -> Plan:
        steps = list(heapq.merge(self._steps(), self._reads(), key=_AT))
        logs = self._transcript.connections
        silences = [each for each in self._silences if each.at <= self._end]
        periods = [*map(self._cut, silences), *self._waits]
        upgrades = filter(None, (log.handshake for log in logs.values()))
        return Plan(
            steps,
            self._calls,
            sorted((each for each in periods if each.connection in logs), key=_AT),
            {log.user: log.hello.tenant for log in logs.values() if log.status != 401},
            self._sessions.any_project,
            dict(pair for each in upgrades for pair in (each.deadlines or {}).items()),
        )

    def _cut(self, silence: Period) -> Period:
        is_cut = silence.kept and silence.until > self._end
        return replace(silence, until=self._end, resumes=False) if is_cut else silence

    def _reads(self) -> list[Step]:
        """A REST call that changes nothing is played only where it is the bug."""
        calls = {bug.number: bug.event for bug in self._bugs if isinstance(bug.event, Http)}
        reads = [
            Step(number, 0, call, at=call.at - call.duration_ms)
            for number, call in calls.items()
            if is_read(call) and self._end < math.inf
        ]
        return sorted(reads, key=_AT)

    def _pings(self) -> list[Transmission]:
        """The recorded keep-alives that a bug or a silence depends on."""
        numbers = {each.number for each in self._silences}.union(*(b.numbers for b in self._bugs))
        pings = {ping for number in numbers if (ping := ping_behind(number, self._transcript))}
        logs = self._transcript.connections
        return sorted((ping for ping in pings if ping.connection.number in logs), key=_AT)

    def _is_wanted(self, item: Transmission) -> bool:
        """After the end, only the outcome of what came before it is."""
        cause = item.cause
        if item.at <= self._end:
            return item.number not in self._skipped_closes
        if cause is None or cause.at > self._end or cause.connection is not item.connection:
            return False
        if item.role == "reply":
            return cause.number in self._outcomes or "waits-for-turn" not in cause.traits
        return cause.number in self._outcomes and item.within_request

    def _steps(self) -> Iterator[Step]:
        traffic = heapq.merge(self._transcript.traffic, self._pings(), key=_AT)
        for item in filter(self._is_wanted, traffic):
            log = item.connection
            if log.number and log not in self._connects:
                yield self._connect(item)
            if not item.by_client:
                if wait := self._wait_for(item):
                    yield self._step(item, None, (wait,))
                continue
            if item.role == "close":
                yield from self._late_replies(log, item.at)
            elif item.binds:
                yield from self._close_vanished(item)
            if item.role != "handshake":
                yield self._step(item, self._action(item), self._places(item))
            self._acted_at, self._silence, self._varying = item.at, 0, set()
            if (
                item.aside
                and item.answer
                and (took := item.answer.at - item.at) < 1000 * PUSH_SECONDS
            ):
                yield self._extra(item, item.at, Reply(item.number, PUSH_SECONDS + took / 500))
        for log in self._connects:
            if not (log.close and self._is_wanted(log.close)):
                yield from self._late_replies(log, math.inf)

    def _step(self, item: Transmission, action: Action | None, after: tuple[Wait, ...]) -> Step:
        log, part_of = item.connection, None
        if not item.by_client or item.role == "reaction":
            by_step = item.cause and item.cause.role != "handshake"
            part_of = item.cause.number if item.cause and by_step else self._connects[log]
        return Step(item.number, log.number, action, after, part_of=part_of, at=item.at)

    def _extra(self, item: Transmission, at: float, wait: Wait) -> Step:
        """A wait on behalf of this step, for which the recording has no event."""
        number = next(self._extra_numbers)
        return Step(number, item.connection.number, None, (wait,), part_of=item.number, at=at)

    def _connect(self, first: Transmission) -> Step:
        """An excerpt may begin in mid-connection."""
        log = first.connection
        self._connects[log] = log.opening.number if log.opening else next(self._extra_numbers)
        self._open.add(log)
        handshake = log.handshake or Handshake(first.at, log.number, "", status=101)
        connect = Connect(log.user, log.profile, handshake, log.gaps and log.welcome is None)
        places = self._places(log.opening) if log.opening else ()
        return Step(self._connects[log], log.number, connect, places, at=first.at)

    def _action(self, item: Transmission) -> Action:
        event = item.event
        if isinstance(event, Http):
            return event
        if isinstance(event, Close):
            return Disconnect(event.code, event.reason)
        if item.opener and item.opener.answer is item:
            return Answer(item.opener.number)
        return self._send(item)

    def _send(self, item: Transmission) -> Send:
        text, as_text = content(item, IdMap())
        if item.aside and (item.message.id or "").startswith(PING_ID):
            text = with_field(str(text), "id", PING_ID + token_hex(4))  # The new run has its own.
        reply = sample_of(item.answer.message) if item.answer and not item.failed else None
        deliberate = isinstance(event := item.event, Frame) and event.deliberate
        opener = item.opener.number if item.opener and item.role == "reaction" else None
        return Send(text, deliberate, reply, self._sessions.of(item), as_text, opener)

    def _places(self, item: Transmission) -> tuple[Wait, ...]:
        if item.role == "reaction" and (opener := item.opener):
            kind: ActivityKind = "tool call" if opener.answer is item else "transfer"
            activity = Activity(kind, opener.number, opener.at, opener.session, opener.at)
            return (Within(activity, matters=False),)
        running = self._analysis.activities.during(item.number, item.at)
        return tuple(Within(each, each.session == item.session) for each in running)

    def _wait_for(self, item: Transmission) -> Wait | None:
        """What the Brain sent. A frame that the client can do without gets only so long."""
        took, cause = max(item.at - self._acted_at, 0) / 1000, item.cause
        if item.role == "reply" or item.within_request:
            quiet = min(item.at - max(self._acted_at, self._heard_at), LONGEST_WAIT_MS)
            self._silence = max(self._silence, quiet / 1000)
        self._heard_at = item.at
        if item.role == "reply":
            return Reply(cause.number, silence=self._silence) if cause else None
        if item.role == "close":
            waited_for = item.number in self._paced
            return Closed(item.connection.number, 0 if waited_for else _CLOSE_SECONDS + 2 * took)
        seconds: float | None = PUSH_SECONDS + 2 * took
        if varies := item.varies:
            if (kind := (item.connection.number, item.kind)) in self._varying:
                return None
            self._varying.add(kind)
            seconds = _GRACE_SECONDS
        elif item.traits & {"calls-tool", "transfer"} or item is item.connection.welcome:
            seconds = None
        if "calls-tool" in item.traits:
            self._calls.append(self._tool_call(item))
        sample = None if item.repeats else sample_of(item.message) or None
        opener = item.opener.number if item.opener else None
        request = cause.number if cause and (item.within_request or not cause.answer) else None
        return Push(
            item.kind, item.turn_mark, seconds, self._silence, sample, varies, opener, request
        )

    def _tool_call(self, invoke: Transmission) -> ToolCall:
        result, delay = invoke.answer, 0.0
        if result:
            took = (result.at - invoke.at) / 1000 / self._pace if self._pace else 0
            delay = took + _RESULT_SECONDS
        tool, parameters = invoke.message.text("name"), hash_of_parameters(invoke.message)
        send = self._send(result) if result and not result.unrecorded else None
        return ToolCall(invoke.number, tool, send, delay, parameters, step=invoke.number)

    def _late_replies(self, log: ConnectionLog, at: float) -> Iterator[Step]:
        """The recorded client waited for these in vain. This time they may come."""
        until = min(log.until, self._end)
        for request in filter(self._is_wanted, log.unanswered()):
            yield self._extra(request, at, Reply(request.number, (until - request.at) / 1000))

    def _close_vanished(self, bind: Transmission) -> Iterator[Step]:
        """A HAR shows no closes, but a connection that never speaks again has left its session."""
        self._open = {log for log in self._open if log.end_unknown}
        for log in sorted(self._open, key=attrgetter("number")):
            if log.traffic[-1].number < bind.number:
                self._open.remove(log)
                step = Step(0, log.number, None, part_of=self._connects[log], at=bind.at)
                yield replace(step, number=next(self._extra_numbers), action=Disconnect())
                yield replace(
                    step, number=next(self._extra_numbers), after=(Pause(SETTLE_SECONDS),)
                )


def _client_left(close: Transmission) -> bool:
    event = close.event
    return isinstance(event, Close) and close.by_client and event.code in NORMAL["client"]
