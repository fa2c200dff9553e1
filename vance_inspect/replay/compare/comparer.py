"""Comparing two runs as a developer would: one cause, one difference."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import clip, duration, quote
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Event, Frame, Http
from vance_inspect.replay.compare.alignment import Aligned, align, align_connections, align_requests
from vance_inspect.replay.compare.comparison import Comparison, Difference, Kind
from vance_inspect.replay.compare.outcomes import ending, only_one_was_bound, outcome, was_overdue
from vance_inspect.replay.compare.runs import Run, changed_findings
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.values import Values

SLOWER_FACTOR, SLOWER_MS = 3, 500
_OPTIONAL_PUSHES: dict[Trait, str] = {
    "reports-progress": "the model",
    "thinking": "the model",
    "shows-stored-state": "what the inbox holds",
}


@dataclass(frozen=True)
class Criteria:
    exact: bool = False
    ignore_paths: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    """What a name of run A is called in run B."""
    people: Mapping[str, str] = field(default_factory=dict)
    """The same for users and tenants."""


def compare(a: Iterable[Event], b: Iterable[Event], criteria: Criteria | None = None) -> Comparison:
    first, second = Run.of(a), Run.of(b)
    for run, name in ((first, "first"), (second, "second")):
        if not run.transcript.connections:
            raise InspectError(f"the {name} recording holds no Vancetope connection")
    connections = align_connections(
        [*first.transcript.connections.values()], [*second.transcript.connections.values()]
    )
    return compare_runs(first, second, connections, criteria or Criteria())


def compare_runs(
    a: Run, b: Run, connections: Aligned[ConnectionLog], criteria: Criteria
) -> Comparison:
    return _Comparer(a, b, criteria).run(connections)


class _Comparer:
    def __init__(self, a: Run, b: Run, criteria: Criteria) -> None:
        self._a, self._b, self._exact = a, b, criteria.exact
        self._ids = IdMap(criteria.names, criteria.people)
        self._values = Values(self._ids, criteria.exact, criteria.ignore_paths)
        self._result = Comparison(findings=b.findings)
        self._partner: dict[Transmission | None, Transmission] = {}
        """From what the client sent in A to its twin in B."""
        self._explained: set[Transmission] = set()
        """What a difference or note covers, with whatever that caused."""
        self._twins: list[tuple[Transmission, Transmission]] = []
        """Frames whose values are to be compared once all ids are known."""
        self._first_chunks: list[tuple[Transmission, Transmission]] = []

    def run(self, connections: Aligned[ConnectionLog]) -> Comparison:
        for connection in connections.only_a + connections.only_b:
            self._report_lone("connection", "the connection is {}", connection.traffic[0])
            self._explained.update(connection.traffic)
        opened = [pair for pair in connections.pairs if self._handshakes(*pair)]
        self._writes()
        for stage in (self._requests, self._pushes, self._closes):
            for a, b in opened:
                stage(a, b)
        self._frames()
        self._result.connections = len(connections.pairs)
        self._result.differences.sort(key=lambda difference: difference.a or difference.b or 0)
        self._result.differences += changed_findings(self._a, self._b, opened, self._is_explained)
        return self._result

    def _report(
        self,
        kind: Kind,
        message: str,
        a: Transmission | None = None,
        b: Transmission | None = None,
        *,
        path: str | None = None,
        note: bool = False,
    ) -> None:
        items = [item for item in (a, b) if item]
        connection = items[0].connection.number or None
        item = Difference(
            kind, message, connection, a.number if a else None, b.number if b else None, path
        )
        (self._result.notes if note else self._result.differences).append(item)

    def _report_lone(
        self, kind: Kind, message: str, item: Transmission, *, note: bool = False
    ) -> None:
        """For an item without a twin. The last `{}` of the message is for "missing" or "new"."""
        in_a = self._a.transcript.connections.get(item.connection.number) is item.connection
        before, _, after = message.rpartition("{}")
        a, b = (item, None) if in_a else (None, item)
        self._report(kind, before + ("missing" if in_a else "new") + after, a, b, note=note)

    def _is_explained(self, item: Transmission) -> bool:
        return not self._explained.isdisjoint((item, item.cause, item.opener))

    def _handshakes(self, a: ConnectionLog, b: ConnectionLog) -> bool:
        if a.opening and b.opening:
            self._partner[a.opening] = b.opening
        if a.gaps or b.gaps:
            message = "a recording has gaps here; what it lacks does not count as a difference"
            self._result.notes.append(Difference("connection", message, a.number))
        if a.status != b.status:
            was, now = (connection.status or "nothing" for connection in (a, b))
            message = f"the upgrade was answered with {was}, now with {now}"
            self._report("handshake", message, a.opening, b.opening)
            self._explained.update(a.traffic, b.traffic)
        return a.status == b.status

    def _writes(self) -> None:
        writes = align_requests(
            self._a.transcript.writes.traffic, self._b.transcript.writes.traffic
        )
        self._explained.update(writes.only_a, writes.only_b)
        for a, b in writes.pairs:
            self._partner[a] = b
            was, now = (s.event.status if isinstance(s.event, Http) else None for s in (a, b))
            if was != now:
                message = f"{a.label} was answered with {was}, now with {now or 'nothing'}"
                self._report("reply", message, a, b)
                self._explained.update((a, b))

    def _requests(self, a: ConnectionLog, b: ConnectionLog) -> None:
        sent = align_requests(_frames_of(a, by_client=True), _frames_of(b, by_client=True))
        bind_differed = False
        for old, new in sent.pairs:
            self._partner[old] = new
            self._twins.append((old, new))
            self._result.requests += old.role == "request"
            if bind_differed and only_one_was_bound(old, new):
                self._explained.update((old, new))
            elif old.role != "reaction":
                self._replies(old, new)
                bind_differed |= old.binds != new.binds
        self._unpaired(sent.only_a, b, {old for old, _ in sent.pairs})
        self._unpaired(sent.only_b, a, {new for _, new in sent.pairs})

    def _unpaired(
        self, items: list[Transmission], other: ConnectionLog, paired: set[Transmission]
    ) -> None:
        self._explained.update(item for item in items if item.role != "reaction")
        told = [item for item in items if item.role == "request" or self._exact]
        if other.gaps or not told:
            return
        # What a connection that ended early never got to say is one difference.
        last = max((item.position for item in paired), default=-1)
        tail = [item for item in told if item.position > last]
        for item in [item for item in told if item.position < last] + tail[:1]:
            more = len(tail) - 1 if item.position > last else 0
            rest = f", as are the {more:,} after it" if more > 1 else ", as is the next" * more
            self._report_lone("request", f"the client's {item.label} is {{}}{rest}", item)

    def _replies(self, a: Transmission, b: Transmission) -> None:
        was, now = a.answer, b.answer
        if (was and was.label) == (now and now.label):
            if was and now:
                self._twins.append((was, now))
                self._latency(a, was.at - a.at, b, now.at - b.at)
            elif a.role == "request" and not (a.connection.gaps or b.connection.gaps):
                # How much of its work each run got to see is a matter of how long it waited.
                self._explained.update((a, b))
                if a.type is not None:
                    self._report("reply", f"{a.label} is unanswered in both runs", a, b, note=True)
            return
        self._explained.update((a, b))
        if (was is None and a.connection.gaps) or (now is None and b.connection.gaps):
            return
        message = f"{a.label} was answered with {outcome(was)}, now with {outcome(now)}"
        cut_short = was is None and not was_overdue(a)
        self._report("reply", message, was or a, now or b, note=cut_short)

    def _latency(self, a: Transmission, was: float, b: Transmission, now: float) -> None:
        if now > SLOWER_FACTOR * was and now > was + SLOWER_MS:
            message = f"{a.label} took {duration(was)}, now {duration(now)}"
            self._report("slower", message, a, b, note=True)

    def _pushes(self, a: ConnectionLog, b: ConnectionLog) -> None:
        old, new = _frames_of(a, by_client=False), _frames_of(b, by_client=False)

        def by_cause(item: Transmission) -> tuple[str, Transmission | None]:
            return item.label, self._partner.get(item.cause, item.cause)

        pushes = align(old, new, by_cause, lambda item: item.label)
        in_a, in_b = Counter(map(by_cause, old)), Counter(map(by_cause, new))
        for x, y in pushes.pairs:
            # Of a repeated push, two of one cause need not tell of the same moment.
            key = by_cause(x)
            alike = (
                key == by_cause(y) and in_a[key] == in_b[key] and (in_a[key] == 1 or self._exact)
            )
            if (alike or not x.repeats) and not (self._is_explained(x) or self._is_explained(y)):
                self._twins.append((x, y))
        answered = {by_cause(x) for x, y in pushes.pairs if by_cause(x) == by_cause(y)}
        for items, other in ((pushes.only_a, b), (pushes.only_b, a)):
            lone = [(item, by_cause(item) in answered) for item in items]
            self._lone_pushes([] if other.gaps else lone, other)
        self._streams(old, new)
        self._turn_marks(a, b)
        self._turn_marks(b, a)

    def _turn_marks(self, connection: ConnectionLog, other: ConnectionLog) -> None:
        """Most progress is the model's, but the start and end of a turn are the Brain's own."""
        steers = (item for item in other.traffic if "starts-turn" in item.traits and item.answer)
        theirs = {_turn_mark(item) for item in other.traffic}
        if self._exact or other.gaps or theirs == {None} or all(map(self._is_explained, steers)):
            return
        for item in connection.traffic:
            if (mark := _turn_mark(item)) not in theirs and not self._is_explained(item):
                theirs.add(mark)
                self._report_lone("push", f"the push process-progress {mark} is {{}}", item)

    def _lone_pushes(self, items: list[tuple[Transmission, bool]], other: ConnectionLog) -> None:
        """Each comes with whether its cause brought one of its kind in both runs."""
        known = {item.label for item in _frames_of(other, by_client=False)}
        for item, has_sibling in items:
            if self._is_explained(item) or (item.repeats and item.label in known):
                continue
            if item.connection.gaps and not item.within_request:
                continue  # What really caused it may have been cut out.
            known.add(item.label)
            depends = next(filter(None, map(_OPTIONAL_PUSHES.get, item.traits)), None)
            if has_sibling and "stores-message" in item.traits:
                depends = "the model"
            cause = f" after {item.cause.label}" if item.cause and not item.repeats else ""
            message = f"the push {item.label}{cause} is {{}}"
            message += f"; that depends on {depends}" if depends else ""
            self._report_lone("push", message, item, note=bool(depends and not self._exact))
            self._explained.add(item)

    def _streams(self, a: list[Transmission], b: list[Transmission]) -> None:
        """Where chunks are cut is chance; their form, and what they say together, are not."""
        with_text = self._exact and not self._values.ignores(("payload", "data", "chunk"))
        for kind in sorted({item.type or "" for item in a if "streams" in item.traits}):
            old, new = ([item for item in items if item.type == kind] for items in (a, b))
            if old and new:
                self._first_chunks.append((old[0], new[0]))
            was, now = ("".join(s.message.text("chunk") or "" for s in x) for x in (old, new))
            if with_text and old and new and not self._values.same_text(was, now):
                message = f"{kind}: the text was {quote(was)}, is {quote(now)}"
                self._report("value", message, old[0], new[0], path="payload.data.chunk")

    def _closes(self, a: ConnectionLog, b: ConnectionLog) -> None:
        was, now = ending(a), ending(b)
        if was == now or a.end_unknown or b.end_unknown:
            return
        closes = [close for close in (a.close, b.close) if close]
        if len(closes) == 1 and closes[0].by_client:
            return  # One recording stopped before its client left.
        message = f"the connection was {was}, is now {now}"
        self._report("close", message, a.close, b.close, note=a.gaps or b.gaps)
        self._explained.update(closes)

    def _frames(self) -> None:
        self._twins.sort(key=lambda pair: pair[0].position)
        for a, b in self._twins:
            self._ids.learn_frame(a.message, b.message, "client" if a.by_client else "brain")
        whole = [pair for pair in self._twins if "streams" not in pair[0].traits]
        for a, b in whole + self._first_chunks:
            if not self._exact and (a.by_client or "reports-progress" in a.traits):
                continue
            session = a.message.session_id
            older = session is not None and session not in self._a.transcript.created
            changes = self._values.changes(
                a, b, inherited=older or "shows-stored-state" in a.traits
            )
            name = f"the reply to {a.cause.label}" if a.role == "reply" and a.cause else a.label
            for change in changes:
                if (change.kind, change.path) == ("value", "payload.data.chunk"):
                    continue
                path = clip(change.path, 200)
                self._report(change.kind, f"{name}: {path} {change.phrase}", a, b, path=path)
                self._explained.update((a, b))
            if self._exact and a.type is None and not self._same_bytes(a, b):
                self._report("value", "the malformed frame is another", a, b)

    def _same_bytes(self, a: Transmission, b: Transmission) -> bool:
        old, new = (
            (event.text or event.base64 or "") if isinstance(event, Frame) else ""
            for event in (a.event, b.event)
        )
        return self._values.same_text(old, new)


def _turn_mark(item: Transmission) -> str | None:
    status = item.message.data.get("status") if "reports-progress" in item.traits else None
    tag = status.get("tag") if isinstance(status, dict) else None
    return str(tag) if tag in ("ENGINE_TURN_START", "ENGINE_TURN_END") else None


def _frames_of(connection: ConnectionLog, *, by_client: bool) -> list[Transmission]:
    roles = ("request", "notice", "reaction") if by_client else ("push",)
    return [item for item in connection.traffic if item.role in roles]
