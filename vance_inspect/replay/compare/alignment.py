"""Pairing the requests and pushes of two runs, and marking the pairs that need a closer look."""

from array import array
from collections.abc import Iterator

from vance_inspect.replay.compare.pairs import (
    ODD_REPLY,
    SIBLING,
    TWIN,
    UNLIKE,
    Compared,
    Row,
    common,
)
from vance_inspect.replay.traffic import having

SLOWER_FACTOR, SLOWER_MS = 3, 500
SENT = "pair AND role IN ('request', 'notice', 'reaction', 'write')"
PUSHED = "pair AND role = 'push'"


def is_slower(was_ms: float, now_ms: float) -> bool:
    return now_ms > SLOWER_FACTOR * was_ms and now_ms > was_ms + SLOWER_MS


class Alignment:
    def __init__(self, a: Compared, b: Compared, exact: bool) -> None:
        self._a, self._b, self._exact = a, b, exact
        self._digest = "content" if exact else "shape"

    def requests(self) -> int:
        """By type and order; where one run has more of a type, by what they ask first.

        Returns how many requests the runs have in common.
        """
        counts = (
            f"SELECT pair, kind, count(*) FROM compared WHERE {SENT} GROUP BY 1, 2 ORDER BY 1, 2"
        )
        rows = ((next(old), next(new)) for old, new in self._common(counts, 2))
        uneven = {hash(old[:2]) for old, new in rows if old != new}
        paired = 0
        if uneven:
            for run in (self._a, self._b):
                run.transcript.store.define("uneven", lambda *key: hash(key) in uneven)
            paired = self._requests("sent.fingerprint", "uneven(pair, sent.kind)")
        return paired + self._requests("''", "NOT partner_of(sent.number)")

    def _requests(self, key: str, where: str) -> int:
        a, b, digest, paired = self._a, self._b, self._digest, 0
        sql = (
            f"SELECT pair, sent.kind, {key}, sent.position, sent.number, sent.role,"
            f" iif(pair < 0, sent.shape, sent.{digest}),"
            f" answer.number, answer.kind, answer.{digest}, answer.at - sent.at"
            f" FROM (SELECT * FROM compared WHERE {SENT}) sent"
            " LEFT JOIN traffic answer ON answer.number = sent.answer_number"
            f" WHERE {where} ORDER BY 1, 2, 3, 4"
        )
        for olds, news in self._common(sql, 3):
            for old, new in zip(olds, news, strict=False):
                number, role, own, answer, kind, answered, latency = old[4:]
                a.partner[number], b.partner[new[4]] = new[4], number
                paired += role == "request"
                if role == "write":
                    a.marks[number] = ODD_REPLY if own != new[6] else 0
                    continue
                marks = TWIN | UNLIKE if self._exact and own != new[6] else TWIN
                if answer and (kind, answered) == new[8:10] and not is_slower(latency, new[10]):
                    a.partner[answer], a.marks[answer] = new[7], TWIN
                elif answer or new[7] or role == "request":
                    marks |= ODD_REPLY
                a.marks[number] = marks
        return paired

    def pushes(self) -> None:
        """By type and cause, and then by type alone."""
        a, b = self._a, self._b
        columns = f"number, cause_number, opener_number, {self._digest}, repeats FROM compared"
        select = f"SELECT pair, kind, {{}}, {columns} WHERE {PUSHED} {{}} ORDER BY 1, 2, 3, 4"
        as_in_b = "iif(partner_of(cause_number), partner_of(cause_number), -cause_number)"
        sorted_a, sorted_b = (select.format(cause, "") for cause in (as_in_b, "cause_number"))
        for olds, news in common(a.query(sorted_a), b.query(sorted_b), 3):
            self._of_one_cause(olds, news)
        for olds, news in self._common(select.format("''", "AND NOT partner_of(number)"), 2):
            for old, new in zip(olds, news, strict=False):
                if marks := self._pair(old, new):
                    a.marks[old[3]] |= 0 if old[7] else marks

    def _of_one_cause(self, olds: Iterator[Row], news: Iterator[Row]) -> None:
        a, b, even = self._a, self._b, True
        repeated = array("I")
        for old in olds:
            if (new := next(news, None)) is None:
                a.marks[old[3]] |= SIBLING
                even = False
            elif old[7]:
                repeated.extend((old[3], self._pair(old, new)))
            else:
                a.marks[old[3]] |= self._pair(old, new)
        for new in news:
            b.marks[new[3]] |= SIBLING
            even = False
        # Of a repeated push, two of one cause need not tell of the same moment.
        if even and (len(repeated) == 2 or self._exact):
            for number, marks in zip(repeated[::2], repeated[1::2], strict=True):
                a.marks[number] |= marks

    def _pair(self, old: Row, new: Row) -> int:
        """Returns the marks that the pair calls for if its values are comparable."""
        a, b = self._a, self._b
        a.partner[old[3]], b.partner[new[3]] = new[3], old[3]
        if a.any_explained(*old[3:6]) or b.any_explained(*new[3:6]):
            return 0
        return TWIN if old[6] == new[6] else TWIN | UNLIKE

    def first_chunks(self) -> Iterator[tuple[int, int]]:
        """The numbers of the first chunks of each type, where they may differ."""
        sql = (
            "SELECT pair, kind, min(number), shape FROM compared"
            f" WHERE {PUSHED} AND {having('streams')} GROUP BY 1, 2 ORDER BY 1, 2"
        )
        for olds, news in self._common(sql, 2):
            old, new = next(olds), next(news)
            if self._exact or old[3] != new[3]:
                yield old[2], new[2]

    def unlike_in_turn_marks(self) -> Iterator[int]:
        """The pairs of connections on which both runs mark turns, but not with the same marks."""
        sql = (
            "SELECT pair, sum(DISTINCT fingerprint) FROM compared"
            f" WHERE {PUSHED} AND fingerprint GROUP BY 1 ORDER BY 1"
        )
        for olds, news in self._common(sql, 1):
            if (old := next(olds)) != next(news):
                yield old[0]

    def _common(self, sql: str, width: int) -> Iterator[tuple[Iterator[Row], ...]]:
        return common(self._a.query(sql), self._b.query(sql), width)
