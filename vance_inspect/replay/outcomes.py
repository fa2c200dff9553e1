"""How a request or a connection turned out."""

from itertools import takewhile

from vance_inspect.protocol.catalog import WAIT_FOR_TURN
from vance_inspect.protocol.text import quote
from vance_inspect.recording.events import Close
from vance_inspect.replay.steps import Line, Step

_OVERDUE_MS = 30_000


def outcome(answer: Step | None) -> str:
    if answer is None:
        return "nothing"
    if answer.type != "error":
        usual = answer.cause is not None and answer.cause.type == answer.type
        return "success" if usual else f"a reply of type {answer.label}"
    text = answer.message.text("errorMessage")
    return f"{answer.label} {quote(text, 100)}" if text else answer.label


def only_one_was_bound(a: Step, b: Step) -> bool:
    if not (a.answer and b.answer):
        return False
    return bool(a.answer.message.session_id) != bool(b.answer.message.session_id)


def was_overdue(request: Step) -> bool:
    """Or did the client, or the recording, merely not stay for the answer?"""
    line = request.line
    if request.role != "request" or line.until - request.at >= _OVERDUE_MS:
        return True
    if line.close and not line.close.by_client:
        return True
    later = takewhile(lambda step: step is not request, reversed(line.steps))
    answered = (step for step in later if step.role == "request" and step.answer)
    # Other requests overtake a turn.
    return any(request.type not in WAIT_FOR_TURN or step.type == request.type for step in answered)


def ending(line: Line) -> str:
    event = line.close.event if line.close else None
    if not isinstance(event, Close):
        return "left open"
    return f"closed by the {'Brain' if event.sender == 'brain' else 'client'} with {event.code}"
