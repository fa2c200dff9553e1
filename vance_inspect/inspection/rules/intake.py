"""Flagging what could not be read: by the peer, by the Inspector, or from the file."""

from vance_inspect.inspection.connection import Connection, Step
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Family, Finding, Violation
from vance_inspect.inspection.ledger import FOLLOW_ON
from vance_inspect.inspection.world import World
from vance_inspect.protocol.catalog import CATALOG, OTHER
from vance_inspect.protocol.jsontext import MAX_DEPTH
from vance_inspect.protocol.problems import closest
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

_TYPES = {name for rows in CATALOG.values() for name in rows}


def flag_frame(connection: Connection, step: Step, violations: list[Violation]) -> None:
    for rule, message, path in violations:
        if rule is UNINSPECTED:
            connection.flag(rule, step.entry, message)
        else:
            connection.accuse(rule, step, message, path=path)
    if step.row is None and step.flaw:
        step.breach = step.breach or step.flaw
        name = step.message.type
        meant = name and (closest(name, _TYPES) or "")
        connection.garbled[step.sender, meant] = step.flaw
    if connection.refusal and step.sender == "client" and step.breach:
        _explain_refusal(connection, connection.refusal, step.breach)


def _explain_refusal(connection: Connection, close: Entry, cause: Finding) -> None:
    """The Brain closes as soon as a message passes its limit, so the close may overtake it."""
    ledger, connection.refusal = connection.world.ledger, None
    for finding in close.findings:
        ledger.withdraw(finding)
    ledger.flag(FOLLOW_ON, close, "The Brain closed with 1009.", because=cause)


def flag_framing(connection: Connection, entry: Entry, event: Framing) -> None:
    message = f"The WebSocket framing is broken: {clip(event.error, 200)}."
    finding = connection.flag(BROKEN_FRAMING, entry, message, event.sender)
    for closer in OTHER:
        connection.provoke(finding, closer, float("inf"))


def flag_damage(world: World, entry: Entry, event: Damage) -> None:
    world.ledger.flag(DAMAGED, entry, f"Line {event.line} was left out: {clip(event.reason, 200)}.")


def flag_failure(world: World, entry: Entry, error: Exception) -> None:
    blank = Entry(entry.number, Damage(0, ""))  # Describing the real event may be what failed.
    finding = world.ledger.flag(FAILED, blank, f"A rule failed: {clip(repr(error), 200)}")
    finding.connection, finding.excerpt = entry.event.connection, ""
