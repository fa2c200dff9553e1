"""What the steps of a comparison share: the pairs, the differences and what those explain.

It keeps two pairings. `partners` are the client's steps, through which pushes are paired by their
cause. `twins` are the frames of either side whose values are compared in the end.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from vance_inspect.replay.compare.comparison import Comparison, Criteria, Difference, Kind
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript

T = TypeVar("T")
ConnectionPairs = dict[ConnectionLog, ConnectionLog]
"""From a connection of run A to the same one of run B."""


def groups(
    olds: Iterable[T], news: Iterable[T], key: Callable[[T], Hashable]
) -> Iterable[tuple[list[T], list[T]]]:
    """For each key, the old and the new items that have it, in their order."""
    by_key: dict[Hashable, tuple[list[T], list[T]]] = {}
    for side, items in enumerate((olds, news)):
        for item in items:
            by_key.setdefault(key(item), ([], []))[side].append(item)
    return by_key.values()


class Worksheet:
    def __init__(self, a: Transcript, b: Transcript, criteria: Criteria) -> None:
        self.a, self.b, self.criteria = a, b, criteria
        self.result = Comparison()
        self.partners: dict[Transmission, Transmission] = {}
        """For what the client sent in run A, the same step of run B."""
        self._twins: list[Transmission | None] = [None] * (a.last_number + 1)
        self._explained: set[Transmission] = set()

    def add_twins(self, old: Transmission, new: Transmission) -> None:
        """Note two frames whose values are to be compared."""
        self._twins[old.number] = new

    def twins(self) -> Iterator[tuple[Transmission, Transmission]]:
        """In the order of run A."""
        return ((old, new) for old in self.a.traffic if (new := self._twins[old.number]))

    def explain(self, *items: Transmission | None) -> None:
        """A difference or note covers these, with whatever they caused."""
        self._explained.update(filter(None, items))

    def is_explained(self, item: Transmission) -> bool:
        return not self._explained.isdisjoint((item, item.cause, item.opener))

    def report(
        self,
        kind: Kind,
        message: str,
        old: Transmission | None,
        new: Transmission | None,
        *,
        path: str | None = None,
        note: bool = False,
    ) -> None:
        found = self.result.notes if note else self.result.differences
        found.append(Difference.at(kind, message, old, new, path))

    def report_unpaired(
        self, kind: Kind, what: str, item: Transmission, rest: str = "", *, note: bool = False
    ) -> None:
        """Report what only one of the runs has."""
        if self.a.item(item.number) is item:
            self.report(kind, f"{what} is missing{rest}", item, None, note=note)
        else:
            self.report(kind, f"{what} is new{rest}", None, item, note=note)
