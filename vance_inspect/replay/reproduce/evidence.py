"""The steps of a recording on which a fault hangs."""

from collections.abc import Iterable, Sequence

from vance_inspect.inspection.rules.pongs import BLOCKED, NO_PONG
from vance_inspect.inspection.rules.reading import NOT_READING
from vance_inspect.inspection.rules.waiting import PING_UNANSWERED, UNANSWERED
from vance_inspect.protocol.closes import NORMAL
from vance_inspect.recording.events import Close
from vance_inspect.replay.client.faults import Fault
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.survey import SYMPTOM
from vance_inspect.replay.traffic import Transmission

_OF_THE_SOCKET = {NOT_READING.name, BLOCKED.name, NO_PONG.name}
_OVERDUE = {NOT_READING.name, UNANSWERED.name, PING_UNANSWERED.name}


def is_of_the_socket(fault: Fault) -> bool:
    """One side did not read. What was said, or is stored, has no part in that."""
    return fault.finding.rule in _OF_THE_SOCKET


def item_of(script: Script, fault: Fault) -> Transmission | None:
    """None for a control frame or a REST read."""
    return script.transcript.by_number.get(fault.number)


def root_of(script: Script, fault: Fault) -> Transmission | None:
    """The client's step that is at fault, or that brought the faulty event about."""
    item = item_of(script, fault)
    return item if item is None or item.by_client else item.cause


def involved(script: Script, fault: Fault) -> list[Transmission]:
    """The root, and all that the finding names, as far as it had happened when the fault showed."""
    named = map(script.transcript.by_number.get, sorted(fault.numbers))
    items = dict.fromkeys(filter(None, (root_of(script, fault), *named)))
    return [item for item in items if item.at <= fault.shown_at]


def held_back(script: Script, fault: Fault) -> Transmission | None:
    """The frame that the Brain left lying while a turn ran, if that is the fault.

    Only a Brain that is seen to read on during the turn is free of it: a shorter turn hides it.
    """
    step = item_of(script, fault)
    if step is None or fault.finding.rule not in _OVERDUE:
        return None
    turns = (each for each in script.during(step) if each.kind == "turn")
    ran_on = any(not turn.ended or turn.ended_at - step.at > 1000 for turn in turns)
    return step if ran_on and "starts-turn" not in step.traits else None


def open_requests(script: Script, fault: Fault) -> list[Transmission]:
    """Those whose outcome has to be seen before the fault can be called gone."""
    root = root_of(script, fault)
    if is_of_the_socket(fault):
        return [step] if (step := held_back(script, fault)) else []
    return [
        item
        for item in involved(script, fault)
        if item.role == "request"
        and (item is root or item.answer is None or item.answer.at >= fault.shown_at)
    ]


def asked(faults: Sequence[Fault]) -> Sequence[Fault]:
    """Beside a symptom, the findings are played only because it is a part of them."""
    return [fault for fault in faults if fault.finding.rule == SYMPTOM] or faults


def behind(symptom: Fault, faults: Iterable[Fault]) -> list[Fault]:
    """The findings of which a symptom is a part."""
    if symptom.finding.rule != SYMPTOM:
        return []
    return [
        each for each in faults if each.finding.rule != SYMPTOM and symptom.number in each.numbers
    ]


def goodbye(step: Transmission | None) -> Transmission | None:
    """The Brain's normal close, which is all the answer that the end of a session gets."""
    close = step.connection.close if step and "ends-session" in step.traits else None
    event = close.event if close and not close.by_client else None
    return close if isinstance(event, Close) and event.code in NORMAL["brain"] else None
