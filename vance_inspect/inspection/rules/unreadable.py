"""Flags what could not be read: by the peer, by the Inspector, or from the file."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.inspection.reporter import Reporter
from vance_inspect.protocol.catalog import OTHER
from vance_inspect.protocol.jsontext import MAX_DEPTH
from vance_inspect.protocol.text import byte_size, clip
from vance_inspect.recording.events import MAX_MESSAGE_BYTES, Damage, Framing

BROKEN_FRAMING = Family("Envelope")(
    "framing-broken",
    "error",
    "The stream breaks the WebSocket framing rules. Its bytes were forwarded as they came, and "
    "the rest of that direction cannot be read.",
    "The peer closes with 1002 or drops the connection.",
    "Look at the sender's WebSocket library, and for two threads writing to one socket.",
)

rule = Family("The Inspector's own limits")

UNINSPECTED = rule(
    "frame-uninspected",
    "note",
    f"A frame is larger than {byte_size(MAX_MESSAGE_BYTES)} or nested deeper than {MAX_DEPTH} "
    "levels.",
    "It reached the peer unchanged; whatever it might explain is not flagged.",
    "Nothing, unless the frame itself is a surprise.",
)
DAMAGED = rule(
    "line-damaged",
    "warning",
    "A line of the file cannot be read.",
    "The rest is read; whatever the lost event might explain is not flagged.",
    "Get the file again, as an attachment rather than pasted text.",
)
FAILED = rule(
    "inspector-failed",
    "warning",
    "A rule raised an exception. That is a bug in vance-inspect, not in the traffic.",
    "The traffic passed unchanged, but findings about it may be missing.",
    "Please report it, with the recording.",
)


def flag_framing(report: Reporter, linked: LinkedEvent, event: Framing) -> None:
    message = f"The WebSocket framing is broken: {clip(event.error, 200)}."
    finding = report.flag(BROKEN_FRAMING, linked, message, event.sender)
    for closer in OTHER:
        report.may_close(finding, closer, float("inf"))


def flag_damage(ledger: Ledger, linked: LinkedEvent, event: Damage) -> None:
    ledger.flag(DAMAGED, linked, f"Line {event.line} was left out: {clip(event.reason, 200)}.")


def flag_failure(ledger: Ledger, linked: LinkedEvent, error: Exception) -> None:
    # Describing the real event may be what failed.
    blank = LinkedEvent(linked.number, Damage(0, ""))
    finding = ledger.flag(FAILED, blank, f"A rule failed: {clip(repr(error), 200)}")
    finding.connection, finding.excerpt = linked.event.connection, ""
