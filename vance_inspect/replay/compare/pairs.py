"""What is known of each transmission while two runs are compared, and how rows are paired.

Each run sorts its own rows by a key, in SQL, and the two sorted streams are merged. So only what
differs is ever read as a frame.
"""

from array import array
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.transcript import Transcript

Row = tuple[Any, ...]

EXPLAINED = 1
"""A difference or note covers it, with whatever it caused."""
TWIN = 2
"""Its values are to be compared with its partner's."""
UNLIKE = 4
"""Its digest is not its partner's."""
ODD_REPLY = 8
"""Its answer is missing, late, or unlike that of its partner."""
SIBLING = 16
"""A push without a partner, whose cause brought one of its kind in both runs."""

WRITES = -1
"""The `pair` of the REST writes."""


class Compared:
    """One of the two runs. It takes five bytes for each event.

    Its SQL knows `partner_of(number)`, `peer_of(position)` and the view `compared`, which is
    the traffic with the `pair` of its connection.
    """

    def __init__(self, transcript: Transcript) -> None:
        self.transcript, self.query = transcript, transcript.store.query
        self.partner = array("I", [0]) * (transcript.last_number + 1)
        """By number: that of the same transmission in the other run, or 0."""
        self.marks = bytearray(transcript.last_number + 1)
        self.peer = array("I", [0]) * (transcript.last_connection + 1)
        """By the position of a connection: that of the same one in the other run, or 0."""
        self.pair = array("i", [0]) * len(self.peer)
        """By the same: its position in run A, if the traffic of the two is compared."""
        self.pair[0] = WRITES
        self._numbers = array("q", [0]) * len(self.peer)
        for position, number in self.query("SELECT position, number FROM connections"):
            self._numbers[position] = number
        for name in ("partner", "peer", "pair"):
            transcript.store.define(f"{name}_of", getattr(self, name).__getitem__)
        self.query(
            "CREATE VIEW IF NOT EXISTS compared AS"
            " SELECT traffic.*, pair_of(ifnull(connections.position, 0)) AS pair FROM traffic"
            " LEFT JOIN connections ON connections.number = connection_number WHERE traffic.kept"
        )

    def connection(self, position: int) -> ConnectionLog:
        return self.transcript.logs[self._numbers[position]]

    def items(self, where: str, order: str = "pair, number") -> Iterator[Transmission]:
        rows = self.query(f"SELECT * FROM compared WHERE {where} ORDER BY {order}")
        return (self.transcript.by_number.object_of(row[:-1]) for row in rows)

    def marked(self, mark: int) -> Iterator[Transmission]:
        numbers = (number for number, marks in enumerate(self.marks) if marks & mark == mark)
        return map(self.transcript.by_number.__getitem__, numbers)

    def explain(self, item: Transmission) -> None:
        self.marks[item.number] |= EXPLAINED

    def is_explained(self, item: Transmission) -> bool:
        return self.any_explained(item.number, item.cause_number, item.opener_number)

    def any_explained(self, number: int, cause: int, opener: int) -> bool:
        return bool((self.marks[number] | self.marks[cause] | self.marks[opener]) & EXPLAINED)


def common(a: Iterable[Row], b: Iterable[Row], width: int) -> Iterator[tuple[Iterator[Row], ...]]:
    """For each key that both have, the rows of either. They are sorted by `width` columns."""
    key = itemgetter(slice(width))
    theirs = groupby(b, key)
    other = next(theirs, None)
    for own, rows in groupby(a, key):
        while other and other[0] < own:
            other = next(theirs, None)
        if other is None:
            return
        if other[0] == own:
            yield rows, other[1]
