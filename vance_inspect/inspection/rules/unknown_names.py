"""Types, channels and enum values that the catalog lacks. The Brain's answer decides the finding.

A client's frame is flagged at once, and one note replaces the finding if the Brain accepts it.
"""

from collections import deque
from dataclasses import dataclass

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.findings import Finding, Unknown, Violation
from vance_inspect.inspection.rules.envelope import NEW_CHANNEL, NEW_TYPE
from vance_inspect.inspection.rules.payloads import NEW_VALUE
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.error_codes import BAD_ARGUMENT, NO_HANDLER, causes_in

_NOTES = {"type": NEW_TYPE, "side": NEW_TYPE, "channel": NEW_CHANNEL, "value": NEW_VALUE}


@dataclass(slots=True)
class _UnknownUsage:
    frame: LinkedEvent
    violation: Violation
    unknown: Unknown
    finding: Finding | None
    """None where there is nothing to take back."""


class UnknownNames(Watcher):
    wants = ("reply",)
    between_pods = True

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._accepted: Window[str, Finding] = self.shared(lambda: Window(SHARED_WINDOW))
        """The note on each, by its name."""
        self._by_frame: Window[int, list[_UnknownUsage]] = Window()
        self._by_name: Window[str, deque[_UnknownUsage]] = Window(SHARED_WINDOW)
        """Those that no answer has settled."""
        self._may_be_silent: deque[_UnknownUsage] = deque(maxlen=SHARED_WINDOW)

    def take(self, frame: LinkedEvent, violation: Violation, unknown: Unknown) -> None:
        """Flag a violation that an outdated catalog would explain, until the Brain answers."""
        usage = _UnknownUsage(frame, violation, unknown, None)
        if frame.sender == "brain":
            self._accept(usage, frame)
            return
        self._by_frame.ensure(frame.number, list).append(usage)
        if unknown.name not in self._accepted:
            self._accuse(usage)
            self._by_name.ensure(unknown.name, lambda: deque(maxlen=SHARED_WINDOW)).append(usage)
            if unknown.kind in ("type", "channel") and not (unknown.near_miss and frame.awaits):
                self._may_be_silent.append(usage)

    def observe(self, reply: LinkedEvent) -> None:
        if not (self._by_frame or self._may_be_silent):
            return
        for usage in self._by_frame.pop(reply.request.number, ()) if reply.request else ():
            self._answered(usage, reply)
        # The Brain refuses an unknown type before it reads on.
        silent, last_read = self._may_be_silent, self.connection.requests.last_read
        while silent and silent[0].frame.number < last_read:
            usage = silent.popleft()
            only_error = usage.finding and self.report.first_error(usage.frame) is usage.finding
            if only_error and not usage.frame.answered_by:
                self._accept(usage, reply)

    def gap(self, hides: frozenset[str]) -> None:
        if "replies" in hides:
            self._may_be_silent.clear()

    def _answered(self, usage: _UnknownUsage, reply: LinkedEvent) -> None:
        name, said = usage.unknown.name, causes_in(reply.message.text("errorMessage"))
        handled = usage.unknown.kind in ("type", "channel") and _reached_a_handler(reply, said)
        if handled or not usage.frame.refused:
            self._accept(usage, reply)
        elif usage.finding and not usage.finding.withdrawn:
            usage.finding = None  # It stands, whatever becomes of others of its kind.
        elif NO_HANDLER in said:
            note = self._accepted.pop(name, None)
            if note and note.event == usage.frame.number:
                self.ledger.withdraw(note)
            self._accuse(usage)

    def _accuse(self, usage: _UnknownUsage) -> None:
        rule, message, path, _ = usage.violation
        usage.finding = self.report.accuse(rule, usage.frame, message, path=path, refusable=True)

    def _accept(self, usage: _UnknownUsage, proof: LinkedEvent) -> None:
        name = usage.unknown.name
        refuted = [each for each in self._by_name.pop(name, ()) if each.finding]
        for each in refuted:
            assert each.finding
            self.ledger.withdraw(each.finding, along=())
        if name in self._accepted:
            return
        first = refuted[0] if refuted else usage
        verb = "sent" if first.frame.sender == "brain" else "accepted"
        message = f"The Brain {verb} {name}, which the catalog does not have."
        if verb == "sent" and first.unknown.near_miss:
            message += f" It is close to {first.unknown.near_miss}."
        note = self.ledger.flag(
            _NOTES[first.unknown.kind],
            first.frame,
            message,
            "brain" if verb == "sent" else None,
            path=first.violation.path,
            related=[proof.number],
        )
        self._accepted.put(name, note)


def _reached_a_handler(error: LinkedEvent, said: list[str]) -> bool:
    code = error.message.integer("errorCode")
    if error.pairing == "guessed" or NO_HANDLER in said:
        return False
    if code == 400:
        return error.pairing == "by-id" and BAD_ARGUMENT in said
    return code in (403, 404, 409, 413, 429, 500)
