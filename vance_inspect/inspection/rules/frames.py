"""Runs the checks of one frame that need no earlier events."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Violation
from vance_inspect.inspection.rules import blocks, envelope, payloads
from vance_inspect.inspection.rules.unknown_names import UnknownNames
from vance_inspect.inspection.rules.unreadable import UNINSPECTED
from vance_inspect.inspection.watcher import Watchers
from vance_inspect.protocol.catalog import CATALOG, MessageType, Side, row_of
from vance_inspect.protocol.envelope import DecodedMessage, decode
from vance_inspect.protocol.problems import closest
from vance_inspect.recording.events import Frame, faults_of


def check_frame(frame: Frame, message: DecodedMessage, row: MessageType | None) -> list[Violation]:
    found = envelope.check_envelope(frame, message, row)
    if row is not None:
        found += payloads.check_payload(message, row, frame.sender)
        if "carries-blocks" in row.traits:
            found += blocks.check_carrier(message, frame.sender)
    return found


def check_linked(linked: LinkedEvent, frame: Frame) -> list[Violation]:
    if linked.request and linked.of_unexpected_type:  # Its type's model says nothing of its data.
        found = envelope.check_envelope(frame, linked.message, linked.row)
    else:
        found = check_frame(frame, linked.message, linked.row)
    if found and linked.connection and linked.connection.between_pods:
        return [violation for violation in found if violation.rule is not envelope.NO_ENVELOPE]
    return found


def lint(text: str, sender: Side) -> list[Violation]:
    """What would be wrong with this text as a frame from `sender`."""
    message = decode(text)
    row = row_of(message.channel, message.type, sender, message.reply_to is not None)
    return check_frame(Frame(0, 0, sender, text), message, row)


def flag_frame(watchers: Watchers, frame: LinkedEvent, violations: list[Violation]) -> bool:
    """Returns whether the frame could be inspected."""
    report = watchers.report
    for violation in violations:
        rule, message, path, unknown = violation
        if rule is UNINSPECTED:
            report.flag(rule, frame, message)
        elif unknown and (frame.mocked or (frame.action == "dropped" and faults_of(frame.event))):
            pass  # Only the Brain can say whether it knows the name, and it is not asked.
        elif unknown and frame.known_to_brain and not (frame.action and frame.sender == "brain"):
            watchers.of(UnknownNames).take(frame, violation, unknown)
        else:
            refusable = True if frame.row is None and rule.level == "warning" else None
            report.accuse(rule, frame, message, path=path, refusable=refusable)
    if frame.row is None:
        names = {name for rows in CATALOG.values() for name in rows}
        meant = frame.type and (closest(frame.type, names) or "")
        report.mark_unusable(frame.sender, meant, report.first_problem(frame))
    return all(violation.rule is not UNINSPECTED for violation in violations)
