"""Remembering what the user changed, so that no peer is blamed for what follows."""

from vance_inspect.inspection.connection import Connection, Step
from vance_inspect.inspection.findings import Topic
from vance_inspect.protocol.catalog import BINDS, TRANSFERS
from vance_inspect.protocol.envelope import decode
from vance_inspect.recording.events import Frame

_STATE_CHANGES: dict[Topic, frozenset[str]] = {
    "session": BINDS | {"welcome", "session-unbind", "logout"},
    "registry": frozenset({"client-tool-register", "daemon-register"}),
    "tools": frozenset({"client-tool-invoke", "client-tool-result"}),
    "transfers": TRANSFERS,
    "channels": frozenset({"subscribe", "unsubscribe", "unsubscribe-all"}),
}


def note_alteration(connection: Connection, step: Step, frame: Frame) -> bool:
    """Returns whether the Brain knows nothing of this frame."""
    sent, entry = step.message, step.entry
    arrived = decode(frame.original) if frame.original is not None else sent
    connection.last_altered = entry
    # The client hears the outcome of a bind that was merely edited, so both sides still agree.
    heard = frame.action == "edited" and frame.sender == "client" and sent.type == arrived.type
    for topic, types in _STATE_CHANGES.items():
        if (sent.type in types or arrived.type in types) and not (topic == "session" and heard):
            connection.altered[topic] = entry
    forged = frame.action == "injected" and frame.sender == "brain"
    readdressed = (sent.id, sent.reply_to, sent.type) != (
        arrived.id,
        arrived.reply_to,
        arrived.type,
    )
    if readdressed or (forged and sent.id is not None):
        connection.altered["replies"] = entry
    return forged or (frame.action == "dropped" and frame.sender == "client")
