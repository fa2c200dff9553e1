"""Chat turns: which frames belong together, and how long each took."""

from collections import deque
from dataclasses import dataclass

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.world import SHARED_WINDOW, Window
from vance_inspect.protocol.catalog import CHUNKS, TRANSFERS
from vance_inspect.protocol.text import count

NO_MESSAGE = Family("Tools, transfers and channels")(
    "turn-without-message",
    "note",
    "A turn streamed chunks and ended without `chat-message-appended`.",
    "The streamed text was not stored. That is usual after a pause and in plan mode.",
    "Check that the client clears or settles its streaming text at the end of a turn.",
)

_CHAT = CHUNKS | {"chat-message-appended", "process-progress"}


@dataclass(slots=True, eq=False)
class _Turn:
    first: int
    began_at: float
    name: str | None
    open_ended: bool = False
    """Nothing announced it, so its message is all that will end it."""
    process: str | None = None
    first_chunk_ms: float | None = None
    chunks: int = 0
    stored: bool = False


class Turns(Watcher):
    types = (
        _CHAT | TRANSFERS | {"process-steer", "error", "client-tool-invoke", "client-tool-result"}
    )

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._running: Window[str, _Turn] = Window(SHARED_WINDOW)
        """By process id."""
        self._steered: Window[int, _Turn] = Window(SHARED_WINDOW)
        """By the number of the steer, until it is answered."""
        self._queued: deque[_Turn] = deque(maxlen=SHARED_WINDOW)
        self._streaming: _Turn | None = None
        """The turn to which the latest chunk belongs."""

    def frame(self, step: Step) -> None:
        name, entry, connection = step.message.type, step.entry, self.connection
        if name == "process-steer" or name == "error":
            self._steer(step)
            return
        connection.last_sign, connection.last_activity = entry.number, connection.clock.now
        if name in _CHAT:
            self._chat(step, name)
        elif name == "client-tool-invoke" and self._running:
            entry.group = next(reversed(self._running.values())).first

    def repeated(self, chunk: Entry, times: int) -> None:
        connection = self.connection
        connection.last_sign, connection.last_activity = chunk.number + times, connection.clock.now
        if self._streaming and chunk.type == "chat-message-stream-chunk":
            self._streaming.chunks += times

    def gap(self) -> None:
        for turn in self._running.values():
            turn.stored = True

    def _steer(self, step: Step) -> None:
        entry = step.entry
        if step.sender == "client":
            turn = _Turn(entry.number, entry.event.at, step.message.text("processName"))
            self._queued.append(self._steered.put(entry.number, turn))
            entry.group = entry.number
        elif step.asked and (answered := self._steered.pop(step.asked.entry.number, None)):
            if answered in self._queued:
                self._queued.remove(answered)
            self._end(step, answered)

    def _chat(self, step: Step, name: str) -> None:
        message, entry = step.message, step.entry
        process = message.text("thinkProcessId") or message.text("processId") or ""
        turn = self._running.get(process)
        if name in CHUNKS:
            self._streaming = turn = turn or self._begin(step, process, announced=False)
            turn.chunks += name == "chat-message-stream-chunk"
            if turn.first_chunk_ms is None:
                turn.first_chunk_ms = entry.first_chunk_ms = _since(turn, step)
        elif name == "process-progress":
            status = message.data.get("status")
            tag = status.get("tag") if isinstance(status, dict) else None
            if tag == "ENGINE_TURN_START":
                turn = self._begin(step, process, announced=True)
            elif tag == "ENGINE_TURN_END" and turn:
                self._end(step, turn)
        elif message.text("role") != "USER":
            turn = turn or self._adopt(step, process)
            if turn:
                turn.stored = True
                if turn.open_ended:
                    self._end(step, turn)
        if turn:
            entry.group = turn.first

    def _adopt(self, step: Step, process: str) -> _Turn | None:
        """Start the turn of the oldest steer that waits for this process."""
        name = step.message.text("processName")
        turn = next((turn for turn in self._queued if turn.name == name), None)
        if turn:
            self._queued.remove(turn)
            self._running.put(process, turn).process = process
        return turn

    def _begin(self, step: Step, process: str, *, announced: bool) -> _Turn:
        entry = step.entry
        return self._adopt(step, process) or self._running.put(
            process, _Turn(entry.number, entry.event.at, None, not announced, process)
        )

    def _end(self, step: Step, turn: _Turn) -> None:
        entry = step.entry
        entry.group, entry.first_chunk_ms = turn.first, turn.first_chunk_ms
        entry.total_ms = _since(turn, step)
        if turn.process is not None and self._running.get(turn.process) is turn:
            del self._running[turn.process]
            if turn.chunks and not turn.stored:
                message = f"The turn ended after {count(turn.chunks, 'chunk')}, with no message."
                self.connection.flag(NO_MESSAGE, entry, message, related=[turn.first])


def _since(turn: _Turn, step: Step) -> float:
    return round(step.entry.event.at - turn.began_at, 1)
