"""The events of each turn, as chains through the journal. A lone chat message counts as one."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator

from vance_inspect.conversation.timings import TurnTiming
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.entry import Entry

_TIMINGS_KEPT = 500


class _Chains:
    """Lists of event numbers, at 4 bytes for each event of the journal."""

    def __init__(self) -> None:
        self.lasts = array("I")
        self.next = array("I", [0])
        """By event: the next in its list, or 0."""

    def extend(self, place: int, number: int) -> None:
        if place == len(self.lasts):
            self.lasts.append(number)
        elif self.lasts[place] != number:
            self.next[self.lasts[place]] = self.lasts[place] = number

    def after(self, number: int) -> Iterator[int]:
        while number := self.next[number]:
            yield number


class TurnIndex:
    """A turn is known by its place in `firsts`."""

    def __init__(self, entry: Callable[[int], Entry]) -> None:
        self.firsts = array("I")
        self.totals = array("f")
        """Milliseconds; -1 for a turn that has not ended, and -2 for a lone message."""
        self.sessions = array("q")
        """A hash of each one's session."""
        self.latest_milestone = 0
        self._entry = entry
        self._events, self._milestones = _Chains(), _Chains()
        self._workers: dict[int, list[int]] = {}
        self._timings: Window[int, tuple[TurnTiming, int]] = Window(_TIMINGS_KEPT)
        """With the latest event that each has been given."""

    def __len__(self) -> int:
        return len(self.firsts)

    def add(self, entry: Entry) -> None:
        self._events.next.append(0)
        self._milestones.next.append(0)
        number = entry.number
        for milestone in entry.milestones:
            if milestone.turn == number and self._place(number) is None:
                self.firsts.append(number)
                self.totals.append(-2 if milestone.kind == "message" else -1)
                self.sessions.append(hash(entry.session))
                self._events.extend(len(self.firsts) - 1, number)
            if (place := self._place(milestone.turn)) is None:
                continue
            self._milestones.extend(place, number)
            self.latest_milestone = number
            if milestone.kind in ("started", "running") and milestone.within:
                self._workers.setdefault(milestone.within, []).append(place)
            if milestone.kind in ("done", "failed", "paused") and self.totals[place] < 0:
                self.totals[place] = max(entry.total_ms or 0, 0)
        if entry.group and (place := self._place(entry.group)) is not None:
            self._events.extend(place, number)

    def is_message(self, place: int) -> bool:
        return self.totals[place] == -2

    def events(self, place: int) -> Iterator[int]:
        yield self.firsts[place]
        yield from self._events.after(self.firsts[place])

    def last(self, place: int) -> int:
        return self._events.lasts[place]

    def timing(self, place: int) -> TurnTiming:
        first = self.firsts[place]
        timing, last = self._timings.get(place) or (None, 0)
        unread = list(self._milestones.after(last or first))
        for entry in map(self._entry, unread if last else [first, *unread]):
            timing, last = timing or TurnTiming(first, entry.event.at), entry.number
            for milestone in entry.milestones:
                timing.add(milestone, last, entry.event.at)
        assert timing is not None
        return self._timings.put(place, (timing, last))[0]

    def workers(self, turn: TurnTiming) -> list[TurnTiming]:
        return [self.timing(place) for place in self._workers.get(turn.event, ())]

    def _place(self, first: int) -> int | None:
        place = bisect_left(self.firsts, first)
        return place if place < len(self.firsts) and self.firsts[place] == first else None
