"""Everything that can be said of one frame without knowing the conversation."""

from vance_inspect.inspection.findings import Violation
from vance_inspect.inspection.rules import blocks, envelope, payloads
from vance_inspect.protocol.blocks import CARRIERS
from vance_inspect.protocol.catalog import MessageType, Side, lookup
from vance_inspect.protocol.envelope import Message, decode
from vance_inspect.recording.events import Frame


def row_of(message: Message, sender: Side) -> MessageType | None:
    row = lookup(message.channel, message.type)
    if row is None or row.sent_by(sender):
        return row
    # Any frame with an id may be acknowledged under its own type.
    return row if sender == "brain" and message.reply_to is not None else None


def check_frame(frame: Frame, message: Message, row: MessageType | None) -> list[Violation]:
    found = envelope.check_envelope(frame, message, row)
    if row is not None:
        found += payloads.check_payload(message, row, frame.sender)
        if row.name in CARRIERS:
            found += blocks.check_carrier(message, frame.sender)
    return found


def lint(text: str, sender: Side) -> list[Violation]:
    """What would be wrong with this text as a frame from `sender`."""
    message = decode(text)
    return check_frame(Frame(0, 0, sender, text), message, row_of(message, sender))
