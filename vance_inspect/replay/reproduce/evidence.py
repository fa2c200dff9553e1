"""The recorded steps that a bug depends on, and those whose outcome shows whether it is fixed."""

from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import takewhile

from vance_inspect.inspection.rules.pongs import BLOCKED, NO_PONG
from vance_inspect.inspection.rules.reading import NOT_READING
from vance_inspect.inspection.rules.waiting import PING_UNANSWERED, UNANSWERED
from vance_inspect.protocol.closes import NORMAL
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Close, Frame, Http
from vance_inspect.replay.planning.analysis import SYMPTOM
from vance_inspect.replay.planning.bugs import Bug
from vance_inspect.replay.reproduce.replayed import InspectedRun
from vance_inspect.replay.traffic import ConnectionLog, Transmission

_NOT_READING = {NOT_READING.name, BLOCKED.name, NO_PONG.name}
_OVERDUE = {NOT_READING.name, UNANSWERED.name, PING_UNANSWERED.name}
_TURN_ENDING_MS = 1000
"""A turn that ends so soon after a step did not hold that step back."""


class Evidence:
    """What the recording shows about one bug.

    `causes` are the errors and warnings that a symptom or a note is a consequence of.
    """

    def __init__(self, recorded: InspectedRun, bug: Bug, causes: Iterable[Bug] = ()) -> None:
        self.bug, self.causes, self._recorded = bug, list(causes), recorded
        self.item = item = recorded.item(bug.number)
        """The event that the finding is about. None for a control frame or a REST read."""
        self.trigger = item if item is None or item.by_client else item.cause
        """The client's step that the finding is about, or that brought its event about."""
        named = [each for n in sorted(bug.numbers) if (each := recorded.item(n))]
        self.involved = [
            each
            for each in dict.fromkeys(filter(None, (self.trigger, *named)))
            if each.at <= bug.shown_at
        ]
        """The trigger, and all that the finding names, up to the moment when the bug showed."""
        self.connections = {each.connection.number for each in self.involved}
        self.connections.add(bug.event.connection or 0)
        self.close = next((e for e in named if e.role == "close" and not e.by_client), None)
        """The Brain's close, if that is part of the bug."""
        self._open_at_close = self._open_at(self.close) if self.close else []

    @property
    def is_about_reading(self) -> bool:
        """One side did not read its socket. Message content and stored state play no part."""
        return any(each.finding.rule in _NOT_READING for each in (self.bug, *self.causes))

    @property
    def is_deliberate(self) -> bool:
        return self.trigger is not None and _is_deliberate(self.trigger)

    @cached_property
    def rivals(self) -> list[Transmission]:
        """The deliberate writes that raced the trigger. A fixed Brain may refuse either."""
        trigger = self.trigger
        if trigger is None or not _can_race(trigger):
            return []
        others = (e for e in self._recorded.transcript.traffic if e is not trigger and _can_race(e))
        return [e for e in others if _is_open(e, trigger.at) and _is_open(trigger, e.at)]

    @property
    def held_back(self) -> list[Transmission]:
        """The steps that the Brain left waiting while a turn ran."""
        steps = [step for step in self._open_at_close if "blocks-reading" in step.traits]
        if self.item and self.bug.finding.rule in _OVERDUE:
            steps.append(self.item)
        return [
            step
            for step in dict.fromkeys(steps)
            if "starts-turn" not in step.traits and self._turn_ran_on(step)
        ]

    @property
    def owed(self) -> list[Transmission]:
        """The requests and logouts that a fixed Brain has to be seen to complete."""
        unfinished = [
            step
            for step in self.involved
            if _is_open(step, self.bug.shown_at)
            or (step is self.trigger and step.role == "request")
        ]
        return list(dict.fromkeys([*unfinished, *self._open_at_close, *self.rivals]))

    @property
    def needs_final_ping(self) -> bool:
        """Whether a frozen Brain would look fixed: the bug is not in an answer that has to come."""
        in_an_answer = self.item is not None and self.item.role == "reply" and not self.close
        return not (in_an_answer or isinstance(self.bug.event, Http))

    def _open_at(self, close: Transmission) -> list[Transmission]:
        return [step for step in close.connection.traffic if _is_open(step, close.at)]

    def _turn_ran_on(self, step: Transmission) -> bool:
        turns = (each for each in self._recorded.during(step) if each.kind == "turn")
        return any(not turn.ended or turn.ended_at - step.at > _TURN_ENDING_MS for turn in turns)


def _is_deliberate(step: Transmission) -> bool:
    return isinstance(step.event, Frame) and step.event.deliberate


def _can_race(step: Transmission) -> bool:
    is_write = step.traits.isdisjoint(("reads-only", "keep-alive", "starts-turn"))
    return step.role == "request" and step.answer is not None and is_write and _is_deliberate(step)


def _is_open(step: Transmission, at: float) -> bool:
    """Whether the Brain had yet to answer this request, or to close after this logout."""
    if step.role == "request":
        return step.answer is None or step.answer.at >= at
    close = step.connection.close
    return step.by_client and "ends-session" in step.traits and (close is None or close.at >= at)


def causes_of(bug: Bug, problems: Iterable[Bug]) -> list[Bug]:
    """The errors and warnings among `problems` that a symptom or a note is a consequence of."""
    if _is_problem(bug):
        return []
    return [
        each
        for each in problems
        if _is_problem(each) and (bug.number in each.numbers or each.number in bug.numbers)
    ]


def _is_problem(bug: Bug) -> bool:
    return bug.finding.at_least("warning") and bug.finding.rule != SYMPTOM


def has_logout(log: ConnectionLog) -> bool:
    return any(each.by_client and "ends-session" in each.traits for each in log.traffic)


def close_after_logout(log: ConnectionLog) -> Transmission | None:
    """The Brain's normal close, which is the only answer that a logout gets."""
    event = log.close.event if log.close and not log.close.by_client else None
    normal = isinstance(event, Close) and event.code in NORMAL["brain"]
    return log.close if normal and has_logout(log) else None


def began_a_turn(steer: Transmission) -> bool:
    return led_to(steer, {"sign-of-life"})


def led_to(steer: Transmission, traits: Collection[Trait]) -> bool:
    """Whether the Brain sent a frame with one of these traits for a steer, before answering it."""
    if "starts-turn" not in steer.traits:
        return False
    frames = takewhile(lambda each: each is not steer.answer, steer.connection.after(steer))
    return any(each.cause is steer and not each.traits.isdisjoint(traits) for each in frames)
