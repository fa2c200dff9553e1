"""`nth:`, which picks among the matches of the rest of a filter."""

import math
import re
from array import array
from bisect import bisect_left

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter.terms import Predicate, Term

_RANGE = re.compile(r"(\d{1,15})(?:(-)(\d{1,15})?)?", re.ASCII)


class Nth:
    """An event that has yet to pass has no number, and counts each time that it is tested.

    A numbered one counts once, as a view may test it again and again.
    """

    def __init__(self, rest: Predicate, sign: Term, value: Term) -> None:
        match = _RANGE.fullmatch(value.text)
        if sign.text not in (":", "=") or match is None:
            raise value.mistake("Write nth:2 for one match, nth:2-4 for some, nth:3- for the rest.")
        self._first = int(match[1])
        self._last = int(match[3]) if match[3] else math.inf if match[2] else self._first
        if not 1 <= self._first <= self._last:
            raise value.mistake("Matches count from 1, and a range runs upwards, as in nth:2-4.")
        self._rest, self._count = rest, 0
        self._earliest = array("Q")
        """The numbers of the first matches: as many as it takes to decide."""

    def __call__(self, entry: Entry) -> bool:
        if not self._rest(entry):
            return False
        if entry.number:
            before = bisect_left(self._earliest, entry.number)
            known = before < len(self._earliest) and self._earliest[before] == entry.number
            if not known and before < (self._first if self._last == math.inf else self._last):
                self._earliest.insert(before, entry.number)
        else:
            before, self._count = self._count, self._count + 1
        return self._first <= before + 1 <= self._last
