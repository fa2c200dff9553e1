"""Comparing two runs as a developer would: one cause, one difference."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import CHUNKS
from vance_inspect.protocol.text import clip, duration, quote
from vance_inspect.recording.events import Event, Frame, Http
from vance_inspect.replay.alignment import Aligned, align, align_lines, align_requests
from vance_inspect.replay.comparison import Comparison, Difference, Kind
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.outcomes import ending, only_one_was_bound, outcome, was_overdue
from vance_inspect.replay.runs import Run, changed_findings
from vance_inspect.replay.steps import Line, Step
from vance_inspect.replay.values import Values

SLOWER_FACTOR, SLOWER_MS = 3, 500
_OPTIONAL_PUSHES = {
    "process-progress": "the model",
    "chat-message-thinking-chunk": "the model",
    "inbox-pending-summary": "what the inbox holds",
}
_INHERITED_LISTS = frozenset({"session-list", "inbox-list"})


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
        if not run.transcript.lines:
            raise InspectError(f"the {name} recording holds no Vancetope connection")
    lines = align_lines([*first.transcript.lines.values()], [*second.transcript.lines.values()])
    return compare_runs(first, second, lines, criteria or Criteria())


def compare_runs(a: Run, b: Run, lines: Aligned[Line], criteria: Criteria) -> Comparison:
    return _Comparer(a, b, criteria).run(lines)


class _Comparer:
    def __init__(self, a: Run, b: Run, criteria: Criteria) -> None:
        self._a, self._b, self._exact = a, b, criteria.exact
        self._ids = IdMap(criteria.names, criteria.people)
        self._values = Values(self._ids, criteria.exact, criteria.ignore_paths)
        self._result = Comparison(findings=b.findings)
        self._partner: dict[Step | None, Step] = {}
        """From a client's step in A to its twin in B."""
        self._explained: set[Step] = set()
        """Steps that a difference or note covers, with whatever they caused."""
        self._twins: list[tuple[Step, Step]] = []
        """Frames whose values are to be compared once all ids are known."""
        self._first_chunks: list[tuple[Step, Step]] = []

    def run(self, lines: Aligned[Line]) -> Comparison:
        for line in lines.only_a + lines.only_b:
            self._report_lone("connection", "the connection is {}", line.steps[0])
            self._explained.update(line.steps)
        opened = [pair for pair in lines.pairs if self._handshakes(*pair)]
        self._writes()
        for stage in (self._requests, self._pushes, self._closes):
            for a, b in opened:
                stage(a, b)
        self._frames()
        self._result.connections = len(lines.pairs)
        self._result.differences.sort(key=lambda difference: difference.a or difference.b or 0)
        self._result.differences += changed_findings(self._a, self._b, opened, self._is_explained)
        return self._result

    def _report(
        self,
        kind: Kind,
        message: str,
        a: Step | None = None,
        b: Step | None = None,
        *,
        path: str | None = None,
        note: bool = False,
    ) -> None:
        steps = [step for step in (a, b) if step]
        line = steps[0].line.number or None
        item = Difference(
            kind, message, line, a.number if a else None, b.number if b else None, path
        )
        (self._result.notes if note else self._result.differences).append(item)

    def _report_lone(self, kind: Kind, message: str, step: Step, *, note: bool = False) -> None:
        """For a step without a twin. The last `{}` of the message is for "missing" or "new"."""
        in_a = self._a.transcript.lines.get(step.line.number) is step.line
        before, _, after = message.rpartition("{}")
        a, b = (step, None) if in_a else (None, step)
        self._report(kind, before + ("missing" if in_a else "new") + after, a, b, note=note)

    def _is_explained(self, step: Step) -> bool:
        return not self._explained.isdisjoint((step, step.cause, step.opener))

    def _handshakes(self, a: Line, b: Line) -> bool:
        if a.opening and b.opening:
            self._partner[a.opening] = b.opening
        if a.gaps or b.gaps:
            message = "a recording has gaps here; what it lacks does not count as a difference"
            self._result.notes.append(Difference("connection", message, a.number))
        if a.status != b.status:
            was, now = (line.status or "nothing" for line in (a, b))
            message = f"the upgrade was answered with {was}, now with {now}"
            self._report("handshake", message, a.opening, b.opening)
            self._explained.update(a.steps, b.steps)
        return a.status == b.status

    def _writes(self) -> None:
        writes = align_requests(self._a.transcript.writes.steps, self._b.transcript.writes.steps)
        self._explained.update(writes.only_a, writes.only_b)
        for a, b in writes.pairs:
            self._partner[a] = b
            was, now = (s.event.status if isinstance(s.event, Http) else None for s in (a, b))
            if was != now:
                message = f"{a.label} was answered with {was}, now with {now or 'nothing'}"
                self._report("reply", message, a, b)
                self._explained.update((a, b))

    def _requests(self, a: Line, b: Line) -> None:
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

    def _unpaired(self, steps: list[Step], other: Line, paired: set[Step]) -> None:
        self._explained.update(step for step in steps if step.role != "reaction")
        told = [step for step in steps if step.role == "request" or self._exact]
        if other.gaps or not told:
            return
        # What a connection that ended early never got to say is one difference.
        last = max((step.position for step in paired), default=-1)
        tail = [step for step in told if step.position > last]
        for step in [step for step in told if step.position < last] + tail[:1]:
            more = len(tail) - 1 if step.position > last else 0
            rest = f", as are the {more:,} after it" if more > 1 else ", as is the next" * more
            self._report_lone("request", f"the client's {step.label} is {{}}{rest}", step)

    def _replies(self, a: Step, b: Step) -> None:
        was, now = a.answer, b.answer
        if (was and was.label) == (now and now.label):
            if was and now:
                self._twins.append((was, now))
                self._latency(a, was.at - a.at, b, now.at - b.at)
            elif a.role == "request" and not (a.line.gaps or b.line.gaps):
                # How much of its work each run got to see is a matter of how long it waited.
                self._explained.update((a, b))
                if a.type is not None:
                    self._report("reply", f"{a.label} is unanswered in both runs", a, b, note=True)
            return
        self._explained.update((a, b))
        if (was is None and a.line.gaps) or (now is None and b.line.gaps):
            return
        message = f"{a.label} was answered with {outcome(was)}, now with {outcome(now)}"
        cut_short = was is None and not was_overdue(a)
        self._report("reply", message, was or a, now or b, note=cut_short)

    def _latency(self, a: Step, was: float, b: Step, now: float) -> None:
        if now > SLOWER_FACTOR * was and now > was + SLOWER_MS:
            message = f"{a.label} took {duration(was)}, now {duration(now)}"
            self._report("slower", message, a, b, note=True)

    def _pushes(self, a: Line, b: Line) -> None:
        old, new = _frames_of(a, by_client=False), _frames_of(b, by_client=False)

        def by_cause(step: Step) -> tuple[str, Step | None]:
            return step.label, self._partner.get(step.cause, step.cause)

        pushes = align(old, new, by_cause, lambda step: step.label)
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
        for steps, other in ((pushes.only_a, b), (pushes.only_b, a)):
            lone = [(step, by_cause(step) in answered) for step in steps]
            self._lone_pushes([] if other.gaps else lone, other)
        self._streams(old, new)
        self._turn_marks(a, b)
        self._turn_marks(b, a)

    def _turn_marks(self, line: Line, other: Line) -> None:
        """Most progress is the model's, but the start and end of a turn are the Brain's own."""
        steers = (step for step in other.steps if step.type == "process-steer" and step.answer)
        theirs = {_turn_mark(step) for step in other.steps}
        if self._exact or other.gaps or theirs == {None} or all(map(self._is_explained, steers)):
            return
        for step in line.steps:
            if (mark := _turn_mark(step)) not in theirs and not self._is_explained(step):
                theirs.add(mark)
                self._report_lone("push", f"the push process-progress {mark} is {{}}", step)

    def _lone_pushes(self, steps: list[tuple[Step, bool]], other: Line) -> None:
        """Each comes with whether its cause brought one of its kind in both runs."""
        known = {step.label for step in _frames_of(other, by_client=False)}
        for step, has_sibling in steps:
            if self._is_explained(step) or (step.repeats and step.label in known):
                continue
            if step.line.gaps and not step.within_request:
                continue  # What really caused it may have been cut out.
            known.add(step.label)
            depends = _OPTIONAL_PUSHES.get(step.type or "")
            if has_sibling and step.type == "chat-message-appended":
                depends = "the model"
            cause = f" after {step.cause.label}" if step.cause and not step.repeats else ""
            message = f"the push {step.label}{cause} is {{}}"
            message += f"; that depends on {depends}" if depends else ""
            self._report_lone("push", message, step, note=bool(depends and not self._exact))
            self._explained.add(step)

    def _streams(self, a: list[Step], b: list[Step]) -> None:
        """Where chunks are cut is chance; their form, and what they say together, are not."""
        with_text = self._exact and not self._values.ignores(("payload", "data", "chunk"))
        for kind in sorted(CHUNKS):
            old, new = ([step for step in steps if step.type == kind] for steps in (a, b))
            if old and new:
                self._first_chunks.append((old[0], new[0]))
            was, now = ("".join(s.message.text("chunk") or "" for s in x) for x in (old, new))
            if with_text and old and new and not self._values.same_text(was, now):
                message = f"{kind}: the text was {quote(was)}, is {quote(now)}"
                self._report("value", message, old[0], new[0], path="payload.data.chunk")

    def _closes(self, a: Line, b: Line) -> None:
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
        whole = [pair for pair in self._twins if pair[0].type not in CHUNKS]
        for a, b in whole + self._first_chunks:
            if not self._exact and (a.by_client or a.type == "process-progress"):
                continue
            session = a.message.session_id
            older = session is not None and session not in self._a.transcript.created
            changes = self._values.changes(a, b, inherited=older or a.type in _INHERITED_LISTS)
            name = f"the reply to {a.cause.label}" if a.role == "reply" and a.cause else a.label
            for change in changes:
                if (change.kind, change.path) == ("value", "payload.data.chunk"):
                    continue
                path = clip(change.path, 200)
                self._report(change.kind, f"{name}: {path} {change.phrase}", a, b, path=path)
                self._explained.update((a, b))
            if self._exact and a.type is None and not self._same_bytes(a, b):
                self._report("value", "the malformed frame is another", a, b)

    def _same_bytes(self, a: Step, b: Step) -> bool:
        old, new = (
            (event.text or event.base64 or "") if isinstance(event, Frame) else ""
            for event in (a.event, b.event)
        )
        return self._values.same_text(old, new)


def _turn_mark(step: Step) -> str | None:
    status = step.message.data.get("status") if step.type == "process-progress" else None
    tag = status.get("tag") if isinstance(status, dict) else None
    return str(tag) if tag in ("ENGINE_TURN_START", "ENGINE_TURN_END") else None


def _frames_of(line: Line, *, by_client: bool) -> list[Step]:
    roles = ("request", "notice", "reaction") if by_client else ("push",)
    return [step for step in line.steps if step.role in roles]
