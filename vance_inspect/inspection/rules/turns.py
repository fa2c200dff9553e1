"""Turns that end without storing what they streamed."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.watcher import Watcher
from vance_inspect.protocol.text import count

NO_MESSAGE = Family("Tools, transfers and channels")(
    "turn-without-message",
    "note",
    "A turn streamed chunks and ended without `chat-message-appended`.",
    "The client gets no final text. That is usual after a pause and in plan mode.",
    "Check that the client clears or settles its streaming text at the end of a turn.",
)


class TurnWatcher(Watcher):
    wants = ("reports-progress", "reply")

    def observe(self, frame: LinkedEvent) -> None:
        turn = frame.turn
        if turn and turn.ended == frame.number and turn.chunks and not turn.stored:
            message = f"The turn ended after {count(turn.chunks, 'chunk')}, with no message."
            self.report.flag(NO_MESSAGE, frame, message, related=[turn.first])
