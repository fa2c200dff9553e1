"""A run that reproduces, as steps that a person can read and follow."""

from collections.abc import Iterator

from vance_inspect.inspection.filter import Filter
from vance_inspect.protocol.text import clip, duration, quote
from vance_inspect.recording.events import Close, Frame
from vance_inspect.replay.client.script import RestRead, Script
from vance_inspect.replay.client.sockets import PING_ID
from vance_inspect.replay.client.survey import Survey
from vance_inspect.replay.options import Options
from vance_inspect.replay.periods import INSTANT_MS, Period
from vance_inspect.replay.reproduce.attempt import Attempt
from vance_inspect.replay.traffic import Transmission

_SILENCES = {
    "no-pongs": "answer no control ping for {}",
    "no-frames": "send no session frame for {}",
    "no-result": "leave the tool call unanswered",
}


def steps_of(run: Attempt, expect: Filter | None) -> list[str]:
    """Safe to print. Connecting is a step only where there is more to it than one plain socket."""
    survey = Survey(run.events, symptom=expect)
    places = {(fault.rule, fault.live_event) for fault in run.faults}
    found = (*survey.symptoms, *survey.faults(survey.findings))
    faults = [fault for fault in found if (fault.finding.rule, fault.number) in places]
    script = Script(survey, faults, Options())
    return list(_lines(script.up_to(faults) if faults else script))


def _lines(script: Script) -> Iterator[str]:
    several = len(script.transcript.connections) > 1
    for step in script:
        if isinstance(step, RestRead):
            yield clip(f"{step.event.method} {step.event.url.partition('?')[0]}", 120)
        elif isinstance(step, Period):
            if step.kind == "no-result" or (step.kind != "fault" and step.kept):
                place = f"connection {step.connection}: " if several else ""
                yield place + _SILENCES[step.kind].format(duration(step.length))
        elif step.by_client and (text := _action(step, script, several=several)):
            place = (
                f"connection {step.connection.number}: " if several and step.role != "write" else ""
            )
            yield f"{place}{_moment(step, script)}{text}"


def _action(step: Transmission, script: Script, *, several: bool) -> str | None:
    event, log = step.event, step.connection
    numbers = step.number, (step.answer or step).number
    at_fault = any(fault.number in numbers for fault in script.faults)
    if step.role == "handshake":
        who = clip(f"{log.user or 'an unknown user'} ({log.hello.profile})")
        return f"connect as {who}" if several or at_fault or log.status != 101 else None
    if isinstance(event, Close):
        return f"close with {event.code}"
    if not isinstance(event, Frame):
        return step.label
    if step.type is None or step.message.bare:
        return f"send {quote(event.text, 100)}" if event.text is not None else "send a binary frame"
    if step.repeats and step.role == "reaction":
        return None
    if (step.message.id or "").startswith(PING_ID) and not at_fault:
        return None  # The replay's own keep-alive, which at most showed the fault.
    return f"{step.label} {quote(step.message.data, 120)}" if step.message.data else step.label


def _moment(step: Transmission, script: Script) -> str:
    if not (running := script.during(step)):
        return ""
    offset = step.at - running[-1].began_at
    when = f"{duration(offset)} into" if offset >= INSTANT_MS else "during"
    return f"{when} the {running[-1].kind}, "
