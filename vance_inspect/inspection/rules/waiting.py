"""Requests that are not answered in time, and the Brain that has stopped reading."""

from functools import partial

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.protocol.catalog import WAIT_FOR_TURN
from vance_inspect.protocol.text import clip

rule = Family("Time", "replies")

PING_UNANSWERED = rule(
    "ping-unanswered",
    "error",
    "A `ping` has had no `pong` for 10 s.",
    "foot drops the connection and reconnects.",
    "Find what keeps the Brain from reading this connection.",
)
UNANSWERED = rule(
    "request-unanswered",
    "warning",
    "A request has had neither a reply nor an `error` for 30 s.",
    "The client waits, or gives up with a timeout that hides the cause.",
    "Read the Brain's log at that time: every path of a handler must answer.",
)
DEAD_TURN = rule(
    "turn-stalled",
    "warning",
    "A request waits for a turn that has given no sign of life for 2 minutes.",
    "The client waits for ever: a turn has no timeout.",
    "Look in the Brain's log for an exception or a model call that hangs; a failed turn must "
    "still be answered.",
)
NOT_READING = rule(
    "brain-stopped-reading",
    "warning",
    "The Brain reads no further frames while `process-pause` or `process-compact` waits for the "
    "running turn.",
    "Pings and the client's control pongs lie unread, so after 40 s the Brain evicts a healthy "
    "client with 4500, under a reason about a send limit.",
    "The Brain has to wait off its reading thread. Until it does, avoid pausing long turns.",
)

PING_MS, REQUEST_MS, TURN_MS = 10_000, 30_000, 120_000
_BLOCKERS = ("process-pause", "process-compact")


class Waiting(Watcher):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._reading_since = 0.0
        self._stalled_turn: tuple[Finding, float] | None = None

    def frame(self, step: Step) -> None:
        connection = self.connection
        if step.sender == "client":
            if step.entry.awaits:
                self._arm(step, connection.clock.now)
            return
        connection.last_brain_frame = step.entry.number
        if (asked := step.asked) is None:
            return
        if asked.timer:
            asked.timer.cancel()
        if asked.overdue:
            connection.world.ledger.link(asked.overdue, step.entry.number)
        if asked.message.type in _BLOCKERS:
            self._reading_since = connection.clock.now
            still_open = (r for r in connection.requests.values() if r.message.type in _BLOCKERS)
            connection.blocker = next(still_open, None)
        elif connection.blocker and asked.entry.number > connection.blocker.entry.number:
            connection.blocker = None  # This Brain reads on.
        if asked.breach:
            connection.forgive(asked.breach)

    def repeated(self, chunk: Entry, times: int) -> None:
        self.connection.last_brain_frame = chunk.number + times

    def gap(self) -> None:
        self.connection.blocker = None

    def _arm(self, step: Step, start: float) -> None:
        name, connection = step.message.type, self.connection
        if name in _BLOCKERS and connection.blocker is None:
            connection.blocker = step
        limit = PING_MS if name == "ping" else TURN_MS if name in WAIT_FOR_TURN else REQUEST_MS
        if connection.expects_answer(step):
            step.timer = connection.clock.at(start + limit, partial(self._expire, step, start))

    def _expire(self, step: Step, start: float) -> None:
        connection, waits_for_turn = self.connection, step.message.type in WAIT_FOR_TURN
        fresh = max(self._reading_since, connection.last_activity if waits_for_turn else 0)
        blocker = connection.blocker
        if step.entry.number not in connection.requests:
            return
        if step.overdue and step.overdue.withdrawn:
            step.overdue = None
        if fresh > start:
            self._arm(step, fresh)
        elif blocker and blocker.entry.number < step.entry.number:
            symptom = f"the {_name(step)} at #{step.entry.number} has gone unanswered"
            step.overdue = blame_blocker(connection, blocker, symptom, [step.entry.number])
        elif waits_for_turn:
            step.overdue = self._dead_turn(step)
        else:
            step.overdue = self._unanswered(step)

    def _dead_turn(self, step: Step) -> Finding:
        connection, number = self.connection, step.entry.number
        began = connection.last_sign > number
        cause = step.overdue or self._excuse(step, began)
        if self._stalled_turn and self._stalled_turn[1] == connection.last_activity:
            cause = cause or self._stalled_turn[0]
        state = f"since #{connection.last_sign}" if began else "at all"
        message = (
            f"{_name(step)} has had no reply and no error, and for 2 minutes no chat, progress or "
            f"tool frame {state}. The turn has died or hangs inside the Brain."
        )
        related = [connection.last_sign] if began else []
        finding = connection.flag(
            DEAD_TURN, step.entry, message, "brain", related=related, because=cause
        )
        self._stalled_turn = (cause or finding, connection.last_activity)
        return cause or finding

    def _unanswered(self, step: Step) -> Finding:
        connection, is_ping = self.connection, step.message.type == "ping"
        cause = self._excuse(step, began=False)
        message = f"{_name(step)} has had no answer for {'10' if is_ping else '30'} s."
        rule = PING_UNANSWERED if is_ping else UNANSWERED
        finding = connection.flag(rule, step.entry, message, "brain", because=cause)
        if cause is None:
            connection.mute = finding
        if is_ping:
            connection.provoke(cause or finding, "client", 60_000)
        return cause or finding

    def _excuse(self, step: Step, began: bool) -> Finding | None:
        connection, reply = self.connection, step.row.reply if step.row else None
        return (
            (None if began else step.breach)
            or connection.deaf
            or connection.explanation_from("brain", step.entry.number, reply, "error")
            or connection.silence()
        )


def blame_blocker(
    connection: Connection, blocker: Step, symptom: str, related: list[int]
) -> Finding:
    """Say, once for each blocking request, that the Brain has stopped reading behind it."""
    if blocker.overdue and not blocker.overdue.withdrawn:
        connection.world.ledger.link(blocker.overdue, *related)
    else:
        message = (
            f"The Brain has stopped reading this connection while {_name(blocker)} waits for the "
            f"running turn: {symptom}. The client is not at fault."
        )
        blocker.overdue = connection.flag(
            NOT_READING, blocker.entry, message, "brain", related=related
        )
    return blocker.overdue


def _name(step: Step) -> str:
    return clip(step.message.type or "The request")
