"""The part of a recording that a replay plays, and what it has to say about the rest."""

from collections.abc import Collection

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import BINDS, lookup
from vance_inspect.replay.comparison import Difference
from vance_inspect.replay.steps import Line, Step
from vance_inspect.replay.transcript import Transcript

_PREPARATIONS = BINDS | {"session-unbind", "client-tool-register"}


def keep_connections(transcript: Transcript, numbers: Collection[int]) -> None:
    """Keep those connections and the REST writes of their time, or all if none is named."""
    if not transcript.lines:
        raise InspectError("the recording holds no Vancetope connection")
    if unknown := sorted(set(numbers) - transcript.lines.keys()):
        first, last = min(transcript.lines), max(transcript.lines)
        held = f"{first} to {last}" if first < last else f"only {first}"
        raise InspectError(f"the recording has no connection {unknown[0]}; it has {held}")
    if not numbers:
        return
    kept = [transcript.lines[number] for number in numbers]
    unwanted = {step for step in transcript.steps if step.line.number not in numbers}
    for write in transcript.writes.steps:
        if any(line.steps[0].at <= write.at <= line.until for line in kept):
            unwanted.remove(write)
    _leave_out(transcript, unwanted)


def keep_chosen(transcript: Transcript, numbers: Collection[int]) -> None:
    """Keep the client's frames that are, or brought about, these events, and what they need."""
    hits = [step for step in transcript.steps if step.number in numbers]
    chosen = {step.cause or step for step in hits}
    unwanted = {step for step in transcript.writes.steps if step not in chosen}
    for line in transcript.lines.values():
        if chosen.isdisjoint(line.steps):
            unwanted.update(line.steps)
            continue
        needs_session = False
        for step in reversed(line.steps):
            if step in chosen:
                row = lookup(step.message.channel, step.type)
                needs_session |= row is not None and row.needs == "bound"
            elif step.role in ("request", "notice") and not (needs_session and _prepares(step)):
                unwanted.add(step)
    _leave_out(transcript, unwanted)
    if not transcript.lines:
        raise InspectError("the filter matches nothing that a client sent or brought about")


def drop_unplayable(transcript: Transcript) -> list[Difference]:
    unwanted, notes = set(), []
    for line in transcript.lines.values():
        if _never_reached_the_brain(line):
            unwanted.update(line.steps)
            message = "skipped a connection that did not reach the Brain"
            notes.append(Difference("skipped", message, line.number, line.steps[0].number))
    for step in transcript.steps:
        if step.by_client and step.unrecorded:
            unwanted.add(step)
            message = "skipped a frame that was too large to be recorded"
            notes.append(Difference("skipped", message, step.line.number, step.number))
    _leave_out(transcript, unwanted)
    if not transcript.lines:
        raise InspectError("no connection of the recording reached the Brain")
    return notes


def _prepares(step: Step) -> bool:
    return step.type in _PREPARATIONS and not step.failed


def _never_reached_the_brain(line: Line) -> bool:
    return line.status in (None, 0, 502, 503, 504)


def _leave_out(transcript: Transcript, unwanted: set[Step]) -> None:
    transcript.keep(lambda step: step not in unwanted and step.cause not in unwanted)
