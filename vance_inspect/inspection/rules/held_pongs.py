"""A deliberate ping shows that the Brain stopped reading, even if no timeout is reached."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Turn
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.rules.duties import is_deliberate
from vance_inspect.inspection.rules.reading import BrainReading
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.text import duration

HELD_MS = 1000
"""For so long the turn must go on behind the ping. A request may be slow for its own reasons."""


class HeldPongs(Watcher):
    wants = ("keep-alive",)

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._behind: Window[int, tuple[LinkedEvent, Turn]] = Window(100)
        """By ping: the open request before it, and the turn that was running."""

    def observe(self, frame: LinkedEvent) -> None:
        if is_deliberate(frame):
            turns = (process.running for process in self.connection.session.busy)
            blocker = self.peer(BrainReading).blocker(before=frame.number)
            if blocker and (turn := next(filter(None, turns), None)):
                self._behind.put(frame.number, (blocker, turn))
        elif (ping := frame.request) and (behind := self._behind.pop(ping.number, None)):
            blocker, turn = behind
            held = self.clock.time_of(turn.ended_at or 0) - self.clock.time_of(ping.at)
            if held >= HELD_MS and blocker.answered_by > turn.ended:
                symptom = (
                    f"the ping at #{ping.number} was answered only when the turn had ended, "
                    f"{duration(held)} later"
                )
                related = [ping.number, turn.ended, frame.number]
                self.peer(BrainReading).blame(blocker, symptom, related)
