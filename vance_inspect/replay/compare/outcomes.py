"""How a request or a connection turned out."""

from itertools import takewhile

from vance_inspect.protocol.text import quote
from vance_inspect.recording.events import Close
from vance_inspect.replay.traffic import ConnectionLog, Transmission

_OVERDUE_MS = 30_000


def outcome(answer: Transmission | None) -> str:
    if answer is None:
        return "nothing"
    if "error" not in answer.traits:
        usual = answer.cause is not None and answer.cause.type == answer.type
        return "success" if usual else f"a reply of type {answer.label}"
    text = answer.message.text("errorMessage")
    return f"{answer.label} {quote(text, 100)}" if text else answer.label


def only_one_was_bound(a: Transmission, b: Transmission) -> bool:
    if not (a.answer and b.answer):
        return False
    return bool(a.answer.message.session_id) != bool(b.answer.message.session_id)


def was_overdue(request: Transmission) -> bool:
    """Or did the client, or the recording, merely not stay for the answer?"""
    connection = request.connection
    if request.role != "request" or connection.until - request.at >= _OVERDUE_MS:
        return True
    if connection.close and not connection.close.by_client:
        return True
    later = takewhile(lambda item: item is not request, reversed(connection.traffic))
    answered = (item for item in later if item.role == "request" and item.answer)
    # Other requests overtake a turn.
    waits = "waits-for-turn" in request.traits
    return any(not waits or item.type == request.type for item in answered)


def ending(connection: ConnectionLog) -> str:
    event = connection.close.event if connection.close else None
    if not isinstance(event, Close):
        return "left open"
    return f"closed by the {'Brain' if event.sender == 'brain' else 'client'} with {event.code}"
