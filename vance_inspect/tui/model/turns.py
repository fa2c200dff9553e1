"""The events of each turn. A chat message outside any turn is listed as one too."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass, field

from vance_inspect.conversation.timings import TurnTiming
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.entry import Entry

_TIMINGS_KEPT = 500


@dataclass(slots=True, eq=False)
class TurnEvents:
    first: int
    session: str | None
    is_message: bool
    total_ms: float | None = None
    events: "array[int]" = field(default_factory=lambda: array("I"))
    milestones: list[int] = field(default_factory=list)
    """The events that its timing is built from."""
    workers: list[int] = field(default_factory=list)
    """The first event of each turn that ran within it."""


class TurnIndex:
    def __init__(self, entry: Callable[[int], Entry]) -> None:
        self.all: list[TurnEvents] = []
        self.latest_milestone = 0
        self._entry = entry
        self._by_first: dict[int, TurnEvents] = {}
        self._timings: Window[int, tuple[TurnTiming, int]] = Window(_TIMINGS_KEPT)
        """With the number of milestone events that each has been given."""

    def add(self, entry: Entry) -> None:
        number = entry.number
        for milestone in entry.milestones:
            if milestone.turn == number and number not in self._by_first:
                self.all.append(TurnEvents(number, entry.session, milestone.kind == "message"))
                self.all[-1].events.append(number)
                self._by_first[number] = self.all[-1]
            if (turn := self._by_first.get(milestone.turn)) is None:
                continue
            if number not in turn.milestones[-1:]:
                turn.milestones.append(number)
            self.latest_milestone = number
            parent = self._by_first.get(milestone.within or 0)
            if parent and milestone.kind in ("started", "running"):
                parent.workers.append(turn.first)
            if milestone.kind in ("done", "failed", "paused") and turn.total_ms is None:
                turn.total_ms = max(entry.total_ms or 0, 0)
        if (turn := self._by_first.get(entry.group or 0)) and turn.first != number:
            turn.events.append(number)

    def timing(self, first: int) -> TurnTiming:
        milestones = self._by_first[first].milestones
        timing, done = self._timings.get(first) or (
            TurnTiming(first, self._entry(first).event.at),
            0,
        )
        for entry in map(self._entry, milestones[done:]):
            for milestone in entry.milestones:
                timing.add(milestone, entry.number, entry.event.at)
        self._timings.put(first, (timing, len(milestones)))
        return timing

    def workers(self, turn: TurnTiming) -> list[TurnTiming]:
        return list(map(self.timing, self._by_first[turn.event].workers))
