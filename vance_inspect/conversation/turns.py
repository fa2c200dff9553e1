"""Follows the turns of each process, as one connection shows them.

A turn belongs to its session: it goes on across a reconnect, and every participant sees it.
"""

from typing import TYPE_CHECKING, Any

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Operation, Process, Session, Turn
from vance_inspect.conversation.window import SHARED_WINDOW, Window

if TYPE_CHECKING:
    from vance_inspect.conversation.connection import ConnectionState

_LAG_MS = 2000
"""How much later than the first participant another may get the same frame."""


def status_of(frame: LinkedEvent) -> dict[str, Any]:
    """The `status` of a progress frame, with its `tag`."""
    status = frame.message.data.get("status") if "reports-progress" in frame.traits else None
    return status if type(status) is dict else {}


class Turns:
    def __init__(self, connection: "ConnectionState") -> None:
        self._connection = connection
        self._showing: Window[Process, Turn] = Window(SHARED_WINDOW)
        """The turn that this connection is in the middle of."""
        self._asked_in: Window[int, Session] = Window()

    def queue(self, steer: LinkedEvent, turn: Turn, session: Session) -> None:
        process = turn.process = session.process(steer.message.text("processName"))
        queued = process.queued
        # The steers of a connection that is gone have most likely had their turns unseen.
        while queued and (asked_on := next(iter(queued.values())).asked_on) and asked_on.closed:
            _end_unseen(queued.popitem(last=False)[1], steer)
        queued.put(turn.first, turn)
        session.busy.setdefault(process)
        self._asked_in.put(steer.number, session)

    def answered(self, reply: LinkedEvent, turn: Turn) -> None:
        reply.turn, reply.ends = turn, True
        if (process := turn.process) and (session := self._asked_in.pop(turn.first, None)):
            process.queued.pop(turn.first, None)
            process.last_answered = max(process.last_answered, turn.first)
            turn.paused |= reply.message.text("status") == "PAUSED"
            self._end(reply, turn, process, session)

    def listed(self, reply: LinkedEvent, session: Session) -> None:
        """Take the list of the session's processes. One that is idle has no turn."""
        listed = reply.message.data.get("processes")
        for each in listed if type(listed) is list else ():
            name, status = (each.get("name"), each.get("status")) if type(each) is dict else (0, 0)
            process = session.processes.get(name) if type(name) is str else None
            if process and status not in (None, "INIT", "RUNNING"):
                for turn in filter(None, (process.running, *process.queued.values())):
                    if self._has_missed(turn):
                        _end_unseen(turn, reply)

    def follow(self, frame: LinkedEvent, session: Session) -> None:
        """Take a chunk, a stored message or a progress frame."""
        message, traits, status = frame.message, frame.traits, status_of(frame)
        if "stores-message" in traits and message.text("role") == "USER":
            return
        id = message.text("thinkProcessId") or message.text("processId")
        process = session.process(message.text("processName"), id)
        process.parent_id = message.text("parentProcessId") or process.parent_id
        sign_of_life(session, process, frame.number, frame.at)
        starts = status.get("tag") == "ENGINE_TURN_START"
        turn = self._current(frame, process, starts=starts)
        if turn is None and (starts or "streams" in traits or _is_active_worker(frame, process)):
            turn = self._start(frame, process, session)
            turn.open_ended = not starts and turn.asked_on is None
        elif turn is None and "stores-message" in traits and process.queued:
            turn = self._start(frame, process, session)
        if turn is None:
            return
        frame.turn = self._showing[process] = turn
        turn.out_of_sight = turn.end_unseen = False
        if frame.event.connection not in turn.seen_on:
            turn.seen_on.append(frame.event.connection)
        if turn.counted_on not in session.connections:
            turn.counted_on = self._connection
        frame.copy = turn.counted_on is not self._connection
        if "streams" in traits:
            self.chunk(frame, frame.number)
            turn.dropped_chunks += frame.action == "dropped"
        elif "stores-message" in traits:
            turn.stored, frame.ends, process.last_output = True, turn.open_ended, frame.number
        elif status:
            _status(frame, turn, status)
        if frame.ends:
            self._end(frame, turn, process, session)

    def chunk(self, chunk: LinkedEvent, number: int) -> None:
        """Count event `number`, which is `chunk` or one like it."""
        if (turn := chunk.turn) is None or turn.process is None:
            return
        turn.process.last_output = number
        if not (chunk.copy or "thinking" in chunk.traits):
            turn.chunks += 1
        if turn.first_chunk_ms is None:
            chunk.first_chunk, turn.first_chunk_ms = True, round(chunk.at - turn.began_at, 1)

    def mark_out_of_sight(self) -> None:
        """Frames of the running turns will go unseen on this connection."""
        for turn in self._showing.values():
            turn.stored = turn.out_of_sight = True

    def _has_missed(self, turn: Turn) -> bool:
        """Whether the end of the turn may have come when this connection could not show it."""
        if turn.started:
            return turn.out_of_sight or self._connection.number not in turn.seen_on
        return turn.asked_on is not None and turn.asked_on.closed

    def _current(self, frame: LinkedEvent, process: Process, *, starts: bool) -> Turn | None:
        """The turn that is known already, from this connection or from another."""
        shown = self._showing.get(process)
        if shown and not starts and _is_fresh(shown, frame):
            return shown
        for turn in process.recent:
            if frame.event.connection in turn.seen_on or not _is_fresh(turn, frame):
                continue
            heard_start = turn.started > self._connection.binding.changed
            if heard_start or not (starts or turn.ended):
                return turn
        return None

    def _start(self, frame: LinkedEvent, process: Process, session: Session) -> Turn:
        if process.running:
            process.running.ended = frame.number
            if self._has_missed(process.running):
                _end_unseen(process.running, frame)
        queued = process.queued
        while queued and next(iter(queued.values())).end_unseen:
            queued.popitem(last=False)
        turn = queued.popitem(last=False)[1] if queued else Turn(frame.number, frame.at)
        turn.process, turn.started, turn.started_at = process, frame.number, frame.at
        process.running = self._showing.put(process, turn)
        process.recent.append(turn)
        session.busy.put(process, None)
        return turn

    def _end(self, frame: LinkedEvent, turn: Turn, process: Process, session: Session) -> None:
        if not turn.ended:
            turn.ended, turn.ended_at = frame.number, frame.at
        if self._showing.get(process) is turn:
            del self._showing[process]
        if process.running is turn:
            process.running = None
        if not (process.running or process.queued):
            session.busy.pop(process, None)


def _end_unseen(turn: Turn, shown_by: LinkedEvent) -> None:
    if not turn.end_unseen:
        turn.end_unseen, shown_by.ended_unseen = True, (*shown_by.ended_unseen, turn.first)


def sign_of_life(session: Session, process: Process | None, number: int, at: float) -> None:
    session.last_sign, session.last_sign_at = number, at
    if process:
        process.last_sign, process.last_sign_at = number, at


def _is_active_worker(frame: LinkedEvent, process: Process) -> bool:
    """A worker that its parent steers directly announces no turn."""
    active = "metrics" in frame.message.data or status_of(frame).get("tag") == "TOOL_START"
    return active and process.parent_id is not None


def _is_fresh(turn: Turn, frame: LinkedEvent) -> bool:
    return not turn.ended or (turn.ended_at is not None and frame.at - turn.ended_at < _LAG_MS)


def _status(frame: LinkedEvent, turn: Turn, status: dict[str, Any]) -> None:
    tag, id, text = status.get("tag"), str(status.get("operationId")), str(status.get("text"))
    if tag == "ENGINE_TURN_END":
        frame.ends = True
    elif tag == "ENGINE_PAUSED":
        turn.paused = True
    elif tag == "TOOL_START" and not frame.copy:
        frame.operation = turn.operations.put(id, Operation(frame.number, frame.at, text))
    elif tag == "TOOL_END" and (operation := turn.operations.pop(id, None)):
        frame.operation, operation.ended = operation, frame.number
        operation.failed = status.get("detail") is not None or " failed" in text
