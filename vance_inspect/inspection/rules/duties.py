"""Deliberate frames, and the answer that the Brain owes to a bad one.

What is wrong with a deliberate frame becomes a note. That note explains a 4xx or a close that
RFC 6455 prescribes, but it excuses neither a 5xx, another close, nor silence.
"""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family
from vance_inspect.protocol.fields import values_of_kind
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.recording.events import Close, Frame

rule = Family("What the Brain owes")

DELIBERATE = rule(
    "deliberate-frame",
    "note",
    "Something is wrong with a frame that was sent to test the Brain.",
    "The Brain should refuse it with a 4xx and keep the connection open.",
    "Nothing: nobody is at fault.",
)
NOT_REFUSED = rule(
    "bad-input-not-refused",
    "warning",
    "The Brain met a deliberately bad frame with a 5xx or a close, in place of a 4xx.",
    "The client takes its own mistake for a failure of the Brain, or loses its connection.",
    "Catch the error where the frame is read, and answer 400 with the name of the field.",
)


_PRESCRIBED_CLOSES = (1002, 1003, 1007, 1009)


def is_deliberate(frame: LinkedEvent) -> bool:
    return type(frame.event) is Frame and frame.event.deliberate


def is_no_refusal(reaction: LinkedEvent) -> bool:
    """Whether the Brain's error or close is one that bad input does not justify."""
    if isinstance(close := reaction.event, Close):
        logout_sent = reaction.connection and reaction.connection.binding.logout_sent
        is_due = close.code in _PRESCRIBED_CLOSES or (close.code == 1000 and logout_sent)
        return close.sender == "brain" and not is_due
    return "error" in reaction.traits and (reaction.message.integer("errorCode") or 0) >= 500


def named_processes(frame: LinkedEvent) -> list[str]:
    return [name for _, name in _strings(frame, Kind.PROCESS)]


def prompts_of(frame: LinkedEvent) -> list[str]:
    """The fields that have text for the model to answer."""
    return [field for field, text in _strings(frame, Kind.PROMPT) if text.strip()]


def _strings(frame: LinkedEvent, kind: Kind) -> list[tuple[str, str]]:
    model = frame.row.model_from(frame.sender) if frame.row else None
    found = values_of_kind(model, frame.message.data, kind)
    return [(field, value) for field, value in found if type(value) is str]
