"""Where a turn's time went, and what it cost: its milestones, put together."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from vance_inspect.conversation.milestones import Milestone, SpanKind

Outcome = Literal["done", "failed", "paused", "open", "end not seen"]


@dataclass(slots=True, eq=False)
class Span:
    kind: SpanKind | Literal["queue", "model", "first-chunk", "status"]
    """A `tool` is the Brain's view of a tool call; `client` is the client's part in it."""
    event: int
    """The frame that shows it best."""
    start: float
    end: float | None
    """None while it runs. A moment ends where it starts."""
    name: str = ""
    error: str = ""
    part_of: "Span | None" = None
    """The tool that it serves."""
    usage: Milestone | None = None
    """Of a model call."""

    @property
    def ms(self) -> float | None:
        return None if self.end is None else _since(self.start, self.end)


@dataclass(slots=True, eq=False)
class TurnTiming:
    """A figure is None if the frames do not show it. Times count from `event`."""

    event: int
    """Its steer, or the first frame of a turn that nobody asked for."""
    began_at: float
    process: str | None = None
    parent: int = 0
    """For a worker, the turn that started it."""
    behind: int = 0
    """The turn that was ahead of it in the queue."""
    outcome: Outcome = "open"
    error: str = ""
    queued_ms: float | None = None
    first_chunk_ms: float | None = None
    total_ms: float | None = None
    last_at: float = 0
    """The time of its latest milestone."""
    spans: list[Span] = field(default_factory=list)
    """In the order of their frames."""
    _asked: bool = False
    _begun_unseen: bool = False
    _worked: bool = False
    """The model must have been called."""
    _uncounted: bool = False
    _free_at: float = 0
    """No model call that is yet to be reported can have begun before this."""
    _open: dict[int, Span] = field(default_factory=dict)

    @property
    def timed(self) -> bool:
        """False where a source without times, such as pasted frames, gives all the same."""
        return self.last_at > self.began_at

    @property
    def model_calls(self) -> int | None:
        return self._spent("calls")

    @property
    def tokens_in(self) -> int | None:
        return self._spent("tokens_in")

    @property
    def tokens_out(self) -> int | None:
        return self._spent("tokens_out")

    @property
    def model_ms(self) -> float | None:
        return None if self.model_calls is None else _covered(self._of_kind("model"))

    @property
    def tools(self) -> list[Span]:
        """Each call once, whether the Brain reports it, the client runs it, or both."""
        return [s for s in self.spans if s.kind in ("tool", "client") and s.part_of is None]

    @property
    def tools_ms(self) -> float:
        return _covered(self.tools)

    def add(self, milestone: Milestone, number: int, at: float) -> None:
        if milestone.kind == "unseen":  # Its time is that of the discovery, and says nothing.
            self._end_unseen()
            return
        self.last_at, text = max(self.last_at, at), milestone.text
        match kind := milestone.kind:
            case "asked":
                self.process, self._asked = text or None, True
                self.behind = milestone.within
                self.spans.append(Span("queue", number, at, None))
            case "started" | "running":
                self.process, self.parent = text or self.process, milestone.within
                self._start(at, announced=kind == "started")
            case "first-chunk" if number != self.event:
                self._worked, self.first_chunk_ms = True, _since(self.began_at, at)
                self.spans.append(Span("first-chunk", number, at, at))
            case "first-chunk" | "answer":
                self._worked = True
            case "model":
                self._model_call(milestone, number, at)
            case "status":
                self.spans.append(Span(kind, number, at, at, text))
            case "tool" | "client" | "upload" | "download":
                self._begin(Span(kind, number, at - (milestone.ms or 0), None, text), milestone)
            case "closed" if span := self._open.pop(milestone.within, None):
                span.end, span.error, self._free_at = at, text, at
            case "uncounted":
                self._uncounted = True
            case "done" | "failed" | "paused":
                self._end(kind, text, at)

    def _start(self, at: float, *, announced: bool) -> None:
        self._free_at = at if announced else self.began_at
        self._begun_unseen = not (announced or self._asked)
        if self._asked and announced:
            self.spans[0].end, self.queued_ms = at, _since(self.began_at, at)
        elif self._asked:
            self._forget_queue()

    def _forget_queue(self) -> None:
        """Nothing has shown where the wait ended."""
        self.spans = [span for span in self.spans if span.kind != "queue" or span.end is not None]

    def _model_call(self, usage: Milestone, number: int, at: float) -> None:
        """It is reported at its end, with the time that it took on the Brain's clock."""
        start = self._free_at if usage.ms is None else at - usage.ms
        start = start if self._begun_unseen else max(start, self.began_at)
        self.spans.append(Span("model", number, min(start, at), at, usage.text, usage=usage))
        self._free_at = at

    def _begin(self, span: Span, milestone: Milestone) -> None:
        if span.kind == "client":
            span.part_of = tool = self._open.get(milestone.within)
            if tool and not tool.name.isidentifier():  # Its text may have been scrubbed.
                tool.name = span.name or tool.name
        elif span.kind != "tool" and (latest := next(reversed(self._open.values()), None)):
            span.part_of = latest.part_of or (latest if latest.kind in ("tool", "client") else None)
        self._worked, self._open[span.event] = True, span
        self.spans.append(span)

    def _end(self, outcome: Outcome, error: str, at: float) -> None:
        """The end is announced, and then the steer answered. Only the answer shows a failure."""
        if self.total_ms is None:
            self.total_ms = _since(self.began_at, at)
            self._forget_queue()
        if self.outcome in ("open", "done", "end not seen"):
            self.outcome, self.error = outcome, error
        self._worked |= outcome == "failed" and self.queued_ms is not None

    def _end_unseen(self) -> None:
        if self.outcome == "open":
            self.outcome, self._uncounted = "end not seen", True
            self._forget_queue()

    def _of_kind(self, kind: str) -> list[Span]:
        return [span for span in self.spans if span.kind == kind]

    def _spent(self, figure: str) -> int | None:
        figures = [getattr(span.usage, figure) for span in self._of_kind("model")]
        unreported = not figures and (self._worked or self.outcome == "open")
        return None if self._uncounted or unreported or None in figures else sum(figures)


def _since(start: float, end: float) -> float:
    return round(max(end - start, 0), 1)


def _covered(spans: Iterable[Span]) -> float:
    """The time during which at least one of those that have ended was running."""
    total, reached = 0.0, float("-inf")
    for start, end in sorted((span.start, span.end) for span in spans if span.end is not None):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return round(total, 1)
