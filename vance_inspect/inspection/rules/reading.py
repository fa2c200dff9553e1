"""Detects that the Brain has stopped reading behind a frame that waits for the turn."""

from collections import deque

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Operation
from vance_inspect.conversation.turns import status_of
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.text import clip

NOT_READING = Family("Time", "replies")(
    "brain-stopped-reading",
    "warning",
    "The Brain reads no further frames while one waits for the running turn, as `process-pause`, "
    "`-stop`, `-resume`, `-compact` and `logout` do.",
    "Pings, tool results and control pongs lie unread. So a tool call times out, and after 40 s "
    "the Brain evicts a healthy client with 4500, under a reason about a send limit.",
    "The Brain has to wait off its reading thread. Until it does, avoid pausing long turns.",
)

_READ_MS = 250
"""A Brain that reads has taken a tool result within this time."""
_TIMED_OUT = 0.96
"""A failed call that took this share of the tool deadline has timed out."""


class BrainReading(Watcher):
    wants = ("request", "ends-session", "reports-progress")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._known: deque[LinkedEvent] = deque(maxlen=200)
        """Frames of a type that is known to block."""
        self._suspects: deque[LinkedEvent] = deque(maxlen=200)
        """Other requests that were sent during a turn."""

    def observe(self, frame: LinkedEvent) -> None:
        traits, busy = frame.traits, self.connection.session.busy
        if frame.sender == "brain":
            if frame.operation and frame.operation.ended:
                self._tool_ended(frame, frame.operation)
        elif "blocks-reading" in traits and (busy or frame.role == "request"):
            self._drop_read(self._known).append(frame)
        elif busy and frame.role == "request" and traits.isdisjoint(("keep-alive", "starts-turn")):
            self._drop_read(self._suspects).append(frame)

    def gap(self, hides: frozenset[str]) -> None:
        if "reading" in hides or "replies" in hides:
            self._known.clear()
            self._suspects.clear()

    def blocker(self, before: float = float("inf")) -> LinkedEvent | None:
        """An open frame, sent before that event, behind which the Brain has answered nothing."""
        heads = (
            frames[0] for frames in map(self._drop_read, (self._known, self._suspects)) if frames
        )
        return next((frame for frame in heads if frame.number < before), None)

    def blame(self, blocker: LinkedEvent, symptom: str, related: list[int]) -> Finding:
        """Flag, once for each blocker, that the Brain has stopped reading behind it."""
        earlier = self.report.overdue(blocker)
        if earlier and earlier.rule != "request-unanswered":
            self.ledger.link(earlier, *related)
            return earlier
        if earlier:
            self.ledger.withdraw(earlier)
        name = clip(blocker.type or "")
        waits = "blocks-reading" in blocker.traits and self.connection.session.busy
        where = f"while {name} waits for the running turn" if waits else f"behind this {name}"
        message = f"The Brain has stopped reading this connection {where}: {symptom}."
        finding = self.report.flag(NOT_READING, blocker, message, "brain", related=related)
        self.report.mark_overdue(blocker, finding)
        return finding

    def _drop_read(self, frames: deque[LinkedEvent]) -> deque[LinkedEvent]:
        last_read = self.connection.requests.last_read
        while frames and (frames[0].answered_by or frames[0].number < last_read):
            frames.popleft()
        return frames

    def _tool_ended(self, end: LinkedEvent, operation: Operation) -> None:
        if operation.result is None or not operation.failed:
            return
        result, connection, sent_at = operation.result
        timed_out = "timed out" in str(status_of(end).get("detail"))
        timed_out |= end.at - operation.began_at > 1000 * _TIMED_OUT * self.limits.tool
        unread = connection == self.connection.number and end.at - sent_at > _READ_MS
        if timed_out and unread and (blocker := self.blocker(before=result)):
            symptom = f"the tool result at #{result} lay unread until the call timed out"
            began = [end.turn.started, operation.began] if end.turn else []
            self.blame(blocker, symptom, [*began, operation.invoke, result, end.number])
