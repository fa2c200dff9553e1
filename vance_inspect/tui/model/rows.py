"""The events that the list shows. The search for them runs in slices."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter

from vance_inspect.inspection.filter import Filter
from vance_inspect.tui.model.connections import ConnectionSummary
from vance_inspect.tui.model.index import CHUNK, KEEP_ALIVE, REST, Index

_CHANGEABLE = {"is", "rule", "level", "blame"}
"""The fields whose value later events can change."""


@dataclass(frozen=True, slots=True)
class ListOptions:
    """What the user has chosen to see."""

    filter: Filter | None = None
    fold: bool = False
    fold_rest: bool = True
    hide_keep_alives: bool = False
    cleared: int = 0
    """The events up to this one are hidden."""

    @property
    def folded(self) -> int:
        """The flags of the events that fold. A filter may ask for REST calls, so it shows each."""
        return (CHUNK if self.fold else 0) | (REST if self.fold_rest and not self.filter else 0)


class Rows:
    def __init__(self, index: Index, options: ListOptions, former: "Rows | None" = None) -> None:
        self.index, self.options = index, options
        self.numbers = array("I")
        self.scanned = options.cleared
        self.matched = 0
        """The events behind the rows, of which a folded row has several."""
        self.limit: int | None = None
        """Where the user has cancelled the search."""
        self._runs: dict[ConnectionSummary | None, int] = {}
        """The first chunk of each connection's open run."""
        self._sizes: Counter[int] = Counter()
        """By event: how many more are folded into its row."""
        self._folded = options.folded
        self._filter_results = bytearray()
        """By event: 0 while it has not been tested, 1 if it failed, 2 if it passed."""
        self._revised = len(index.revised)
        if former and former.options.filter == options.filter:
            self._filter_results, self._revised = former._filter_results, former._revised
        terms = options.filter.terms if options.filter else ()
        self._changeable = any(name in _CHANGEABLE for name, _ in terms)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def backlog(self) -> int:
        return (self.index.count if self.limit is None else self.limit) - self.scanned

    def advance(self, deadline: float) -> bool:
        """Search on until the deadline. False once there is nothing more for now."""
        index, end = self.index, self.scanned + self.backlog
        self._filter_results.extend(bytes(max(end + 1 - len(self._filter_results), 0)))
        while self._revised < len(index.revised):
            if perf_counter() > deadline:
                return True
            self._reconsider(index.revised[self._revised])
            self._revised += 1
        while self.scanned < end and perf_counter() < deadline:
            self.scanned += 1
            if self._passes(self.scanned):
                self._append(self.scanned)
        return self.scanned < end

    def row_of(self, number: int) -> int | None:
        row = bisect_left(self.numbers, number)
        return row if row < len(self.numbers) and self.numbers[row] == number else None

    def nearest(self, number: int) -> int:
        """The event's row, or else the one before."""
        return max(bisect_right(self.numbers, number) - 1, 0)

    def run_size(self, number: int) -> int:
        return self._sizes[number] + 1

    def run(self, first: int) -> Iterator[int]:
        """The events that are folded into this event's row."""
        connections, left = self.index.connections.by_event, self.run_size(first)
        for number in range(first, self.scanned + 1):
            if connections[number] is connections[first] and self._passes(number):
                yield number
                if not (left := left - 1):
                    return

    def failed_in(self, first: int) -> int:
        """How many of the REST calls in this event's row have failed."""
        row, failed = bisect_right(self.numbers, first), self.index.statistics.failed_calls
        end = self.numbers[row] if row < len(self.numbers) else self.scanned + 1
        return bisect_left(failed, end) - bisect_left(failed, first)

    def next_flagged(self, number: int, *, backwards: bool) -> int | None:
        """The nearest event beyond `number` that has a finding and a row."""
        flagged, numbers = self.index.findings.flagged, self.numbers
        while True:
            found = flagged.rfind(1, 0, number) if backwards else flagged.find(1, number + 1)
            row = bisect_right(numbers, found) - 1 if backwards else bisect_left(numbers, found)
            if found < 0 or not 0 <= row < len(numbers):
                return None
            if flagged[number := numbers[row]]:
                return number

    def _passes(self, number: int) -> bool:
        index, options = self.index, self.options
        hidden = options.hide_keep_alives and index.flags[number] & KEEP_ALIVE
        if hidden and not index.findings.flagged[number]:
            return False
        if options.filter is None:
            return True
        if not self._filter_results[number]:
            self._filter_results[number] = 1 + options.filter(index.entry(number))
        return self._filter_results[number] == 2

    def _append(self, number: int) -> None:
        index = self.index
        self.matched += 1
        if index.flags[number] & self._folded == REST:
            first = self.numbers[-1] if self.numbers else 0
            flagged = index.findings.flagged
            if index.flags[first] == REST and not (flagged[first] or flagged[number]):
                self._sizes[first] += 1
                return
        elif self.options.fold:
            connection, types = index.connections.by_event[number], index.statistics.by_event
            first = self._runs.pop(connection, 0)
            if index.flags[number] & CHUNK and not index.findings.flagged[number]:
                if first and types[first] is types[number]:
                    self._sizes[first] += 1
                    self._runs[connection] = first
                    return
                self._runs[connection] = number
        self.numbers.append(number)

    def _reconsider(self, number: int) -> None:
        if self._changeable and number < len(self._filter_results):
            self._filter_results[number] = 0
        folded = self.index.flags[number] & self._folded
        if not self.options.cleared < number <= self.scanned or folded:
            return
        row, passes = self.row_of(number), self._passes(number)
        if passes and row is None:
            self.numbers.insert(bisect_left(self.numbers, number), number)
            self.matched += 1
        elif row is not None and not passes:
            del self.numbers[row]
            self.matched -= 1
