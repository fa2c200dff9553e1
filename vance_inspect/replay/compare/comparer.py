"""Comparing two runs as a developer would: one cause, one difference."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import count, duration
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Event, Http
from vance_inspect.replay.compare.alignment import PUSHED, SENT, Alignment, is_slower
from vance_inspect.replay.compare.comparison import Comparison, Criteria, Difference, Kind
from vance_inspect.replay.compare.connections import pair_by_number, pair_by_work
from vance_inspect.replay.compare.contents import Contents
from vance_inspect.replay.compare.findings import changed_findings
from vance_inspect.replay.compare.outcomes import ending, only_one_was_bound, outcome, was_overdue
from vance_inspect.replay.compare.pairs import (
    EXPLAINED,
    ODD_REPLY,
    SIBLING,
    TWIN,
    UNLIKE,
    Compared,
)
from vance_inspect.replay.compare.reading import read_both
from vance_inspect.replay.compare.runs import Run
from vance_inspect.replay.traffic import ConnectionLog, Transmission, having
from vance_inspect.replay.transcript import TURN_MARKS

__all__ = ["Criteria", "compare", "compare_files", "compare_runs"]

_OPTIONAL_PUSHES: dict[Trait, str] = {
    "reports-progress": "the model",
    "thinking": "the model",
    "shows-stored-state": "what the inbox holds",
}


def compare(a: Iterable[Event], b: Iterable[Event], criteria: Criteria | None = None) -> Comparison:
    return _compare_whole(Run.of(a), Run.of(b), criteria or Criteria())


def compare_files(a: str, b: str, criteria: Criteria) -> Comparison:
    """As `compare`, but the two are read side by side. For a process without threads."""
    return _compare_whole(*read_both(a, b, criteria.exact), criteria)


def _compare_whole(first: Run, second: Run, criteria: Criteria) -> Comparison:
    for run, name in ((first, "first"), (second, "second")):
        if not run.transcript.connections.rows:
            raise InspectError(
                f"the {name} recording holds no Vancetope connection of a client; "
                "sockets between pods are not compared"
            )
    return compare_runs(first, second, criteria)


def compare_runs(a: Run, b: Run, criteria: Criteria, *, by_number: bool = False) -> Comparison:
    """`by_number`: a connection has the same number in both runs, as after a replay."""
    old, new = Compared(a.transcript), Compared(b.transcript)
    (pair_by_number if by_number else pair_by_work)(old, new)
    result = _Comparer(old, new, criteria).run()
    result.differences += changed_findings(old, a.findings, new, b.findings)
    result.findings = b.findings
    if sockets := max(a.transcript.pod_sockets, b.transcript.pod_sockets):
        message = f"left out {count(sockets, 'socket')} between pods"
        result.notes.append(Difference("skipped", message))
    return result


class _Comparer:
    def __init__(self, a: Compared, b: Compared, criteria: Criteria) -> None:
        self._a, self._b, self._exact = a, b, criteria.exact
        self._alignment = Alignment(a, b, criteria.exact)
        self._contents = Contents(a, b, criteria)
        self._result = Comparison()

    def run(self) -> Comparison:
        result, runs = self._result, (self._a, self._b)
        self._connections()
        result.requests = self._alignment.requests()
        self._odd_replies()
        for run in runs:
            for log, items in _by_connection(run.items(f"{SENT} AND NOT partner_of(number)")):
                self._unpaired(run, log, items)
        self._alignment.pushes()
        self._lone_pushes()
        for pair in self._alignment.unlike_in_turn_marks():
            self._turn_marks(self._a, self._a.connection(pair))
            self._turn_marks(self._b, self._b.connection(self._a.peer[pair]))
        self._closes()
        result.differences += self._contents.differences(self._alignment.first_chunks())
        result.differences.sort(key=lambda difference: difference.a or difference.b or 0)
        return result

    def _report(
        self,
        kind: Kind,
        message: str,
        a: Transmission | None = None,
        b: Transmission | None = None,
        *,
        note: bool = False,
    ) -> None:
        found = self._result.notes if note else self._result.differences
        found.append(Difference.at(kind, message, a, b))

    def _report_lone(
        self, kind: Kind, message: str, item: Transmission, *, note: bool = False
    ) -> None:
        """For an item without a twin. The last `{}` of the message is for "missing" or "new"."""
        in_a = item.transcript is self._a.transcript
        before, _, after = message.rpartition("{}")
        a, b = (item, None) if in_a else (None, item)
        self._report(kind, before + ("missing" if in_a else "new") + after, a, b, note=note)

    def _explain(self, a: Transmission, b: Transmission) -> None:
        self._a.explain(a)
        self._b.explain(b)

    def _peer(self, run: Compared, log: ConnectionLog) -> ConnectionLog:
        return (self._b if run is self._a else self._a).connection(run.peer[log.position])

    def _connections(self) -> None:
        a, b = self._a, self._b
        for run in (a, b):
            for log in run.transcript.connections.rows.where("NOT peer_of(position)"):
                self._report_lone("connection", "the connection is {}", log.traffic[0])
        sql = (
            "SELECT {}, position, opening_number, status, gaps FROM connections"
            " WHERE peer_of(position) ORDER BY 1"
        )
        rows = a.query(sql.format("position")), b.query(sql.format("peer_of(position)"))
        for (_, old, first, was, gaps), (_, new, second, now, more) in zip(*rows, strict=True):
            self._result.connections += 1
            if first and second:
                a.partner[first] = second
            if gaps or more:
                message = "a recording has gaps here; what it lacks does not count as a difference"
                self._result.notes.append(
                    Difference("connection", message, a.connection(old).number)
                )
            if was == now:
                a.pair[old] = b.pair[new] = old
            else:
                message = (
                    f"the upgrade was answered with {was or 'nothing'}, now with {now or 'nothing'}"
                )
                self._report(
                    "handshake", message, a.transcript.item(first), b.transcript.item(second)
                )
        for run in (a, b):
            if 0 in run.pair:
                for (number,) in run.query("SELECT number FROM compared WHERE NOT pair"):
                    run.marks[number] |= EXPLAINED

    def _odd_replies(self) -> None:
        bind_differed = bytearray(len(self._a.peer))
        for old in self._a.marked(ODD_REPLY):
            new = self._b.transcript.by_number[self._a.partner[old.number]]
            if old.role == "write":
                was, now = (
                    s.event.status if isinstance(s.event, Http) else None for s in (old, new)
                )
                message = f"{old.label} was answered with {was}, now with {now or 'nothing'}"
                self._report("reply", message, old, new)
                self._explain(old, new)
            elif bind_differed[old.connection.position] and only_one_was_bound(old, new):
                self._explain(old, new)
            elif old.role != "reaction":
                self._replies(old, new)
                bind_differed[old.connection.position] |= old.binds != new.binds

    def _unpaired(self, run: Compared, log: ConnectionLog, items: Iterator[Transmission]) -> None:
        quiet = log is run.transcript.writes or self._peer(run, log).gaps
        paired = log.traffic.where("role != 'handshake' AND by_client AND partner_of(number)")
        last = next((item.position for item in reversed(paired)), -1)
        # What a connection that ended early never got to say is one difference.
        tail, more = None, -1
        for item in items:
            if item.role != "reaction":
                run.explain(item)
            if quiet or not (item.role == "request" or self._exact):
                continue
            if item.position < last:
                self._report_lone("request", f"the client's {item.label} is {{}}", item)
            else:
                tail, more = tail or item, more + 1
        if tail:
            rest = f", as are the {more:,} after it" if more > 1 else ", as is the next" * more
            self._report_lone("request", f"the client's {tail.label} is {{}}{rest}", tail)

    def _replies(self, a: Transmission, b: Transmission) -> None:
        was, now = a.answer, b.answer
        if was and now and was.kind == now.kind:
            self._a.partner[was.number] = now.number
            self._a.marks[was.number] |= TWIN | UNLIKE
            if is_slower(took := was.at - a.at, takes := now.at - b.at):
                message = f"{a.label} took {duration(took)}, now {duration(takes)}"
                self._report("slower", message, a, b, note=True)
        elif was or now:
            self._explain(a, b)
            if (was is None and a.connection.gaps) or (now is None and b.connection.gaps):
                return
            message = f"{a.label} was answered with {outcome(was)}, now with {outcome(now)}"
            cut_short = was is None and not was_overdue(a)
            self._report("reply", message, was or a, now or b, note=cut_short)
        elif not (a.connection.gaps or b.connection.gaps):
            # How much of its work each run got to see is a matter of how long it waited.
            self._explain(a, b)
            if a.type is not None:
                self._report("reply", f"{a.label} is unanswered in both runs", a, b, note=True)

    def _lone_pushes(self) -> None:
        for run in (self._a, self._b):
            for log, items in _by_connection(run.items(f"{PUSHED} AND NOT partner_of(number)")):
                if not (peer := self._peer(run, log)).gaps:
                    known = peer.traffic.where("role = 'push'").distinct("kind")
                    for item in items:
                        self._lone_push(run, item, known)

    def _lone_push(self, run: Compared, item: Transmission, known: set[int]) -> None:
        """`known` are the kinds that the other run has, or that were reported."""
        if run.is_explained(item) or (item.repeats and item.kind in known):
            return
        if item.connection.gaps and not item.within_request:
            return  # What really caused it may have been cut out.
        known.add(item.kind)
        depends = next(filter(None, map(_OPTIONAL_PUSHES.get, item.traits)), None)
        if run.marks[item.number] & SIBLING and "stores-message" in item.traits:
            depends = "the model"
        cause = f" after {item.cause.label}" if item.cause and not item.repeats else ""
        message = f"the push {item.label}{cause} is {{}}"
        message += f"; that depends on {depends}" if depends else ""
        self._report_lone("push", message, item, note=bool(depends and not self._exact))
        run.explain(item)

    def _turn_marks(self, run: Compared, log: ConnectionLog) -> None:
        """Most progress is the model's, but the start and end of a turn are the Brain's own."""
        other, peer = self._b if run is self._a else self._a, self._peer(run, log)
        steers = peer.traffic.where(f"answer_number AND {having('starts-turn')}")
        if self._exact or peer.gaps or all(map(other.is_explained, steers)):
            return
        marks = "role = 'push' AND fingerprint"
        theirs = peer.traffic.where(marks).distinct("fingerprint")
        for item in log.traffic.where(marks):
            if item.fingerprint not in theirs and not run.is_explained(item):
                theirs.add(item.fingerprint)
                tag = TURN_MARKS[item.fingerprint - 1]
                self._report_lone("push", f"the push process-progress {tag} is {{}}", item)

    def _closes(self) -> None:
        sql = (
            "SELECT pair_of(position), (SELECT shape FROM traffic WHERE number = close_number)"
            " FROM connections WHERE pair_of(position) ORDER BY 1"
        )
        for (pair, was), (_, now) in zip(self._a.query(sql), self._b.query(sql), strict=True):
            if was != now:
                log = self._a.connection(pair)
                self._close(log, self._peer(self._a, log))

    def _close(self, a: ConnectionLog, b: ConnectionLog) -> None:
        closes = [close for close in (a.close, b.close) if close]
        if a.end_unknown or b.end_unknown or (len(closes) == 1 and closes[0].by_client):
            return  # One recording stopped before its client left.
        message = f"the connection was {ending(a)}, is now {ending(b)}"
        self._report("close", message, a.close, b.close, note=bool(a.gaps or b.gaps))
        for run, log in ((self._a, a), (self._b, b)):
            if log.close:
                run.explain(log.close)


def _by_connection(
    items: Iterable[Transmission],
) -> Iterator[tuple[ConnectionLog, Iterator[Transmission]]]:
    return groupby(items, attrgetter("connection"))
