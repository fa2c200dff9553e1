"""The turns that were open at an interruption, and whether their answers reach the client."""

from collections.abc import Iterable

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.recovery.client_view import TURNS_KEPT, OpenTurn


class Answers:
    def __init__(self) -> None:
        self.fetched = 0
        """The event by which the client has fetched the history."""
        self.delivered = False
        """An answer that was awaited has come."""
        self._turns: list[OpenTurn] = []

    @property
    def awaited(self) -> list[OpenTurn]:
        """A fetch does not cover a turn that is seen at work after it."""
        return [
            each
            for each in self._turns
            if not (each.delivered or each.stopped or each.turn.paused)
            and (not self.fetched or self._runs(each))
        ]

    @property
    def lost(self) -> OpenTurn | None:
        """A turn that is over, and whose answer the client lacks."""
        lost = [each for each in self.awaited if each.over]
        return next((each for each in lost if each.turn.started), lost[0] if lost else None)

    def interrupt(self, turns: Iterable[OpenTurn]) -> None:
        known = {each.turn: each for each in (*turns, *self.awaited)}
        self._turns = list(known.values())[-TURNS_KEPT:]
        self.fetched, self.delivered = 0, False

    def repeated_by(self, steer: LinkedEvent) -> OpenTurn | None:
        """The turn that this steer asks for again. One that had not begun is replaced."""
        for each in self._turns:
            if each.steer and _words(each.steer) == _words(steer) and steer.turn:
                if each.turn.started:
                    return each
                each.turn, each.steer, each.over = steer.turn, None, None
        return None

    def add(self, frame: LinkedEvent, bound_since: int) -> None:
        """Take a frame of the new connection."""
        for each in list(self._turns):
            turn, process = each.turn, each.turn.process
            if each.delivered or process is None:
                continue
            if frame.sender == "client":
                if "cancels-tools" in frame.traits:
                    each.note_stop(frame)
            elif frame.turn is turn and "stores-message" in frame.traits:
                each.delivered = self.delivered = True
                each.steer = None  # The same words are now a new question.
            elif frame.turn is turn and frame.ends and process.last_output > bound_since:
                self._turns.remove(each)  # The client saw it go on and end, with no message.
            elif turn.ended or turn.end_unseen:
                each.over = each.over or frame

    def _runs(self, each: OpenTurn) -> bool:
        process = each.turn.process
        running = process and process.running is each.turn and not each.over
        return bool(running and process and process.last_sign > self.fetched)


def _words(steer: LinkedEvent) -> tuple[object, ...]:
    return tuple(map(steer.message.data.get, ("processName", "content", "blocks")))
