"""A turn as rows of bars on one time axis, for the TUI and for `turns`."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from vance_inspect.conversation.timings import Span, TurnTiming
from vance_inspect.protocol.text import clip, count, duration

Workers = Callable[[TurnTiming], Sequence[TurnTiming]]

MAX_DEPTH = 6
"""Of workers under workers. Those below are still turns of their own."""
_IDLE_SHARE, _IDLE_MS = 0.1, 250
"""A stretch that no span explains gets a row if it is at least this much of the turn, and long."""
_SIGNS = {"queue": "░", "idle": "·", "turn": "━", "model": "█", "first-chunk": "◆", "status": "◇"}
_TOOL_SIGN = "▒"


class Row(NamedTuple):
    kind: str
    """That of its span, or `turn`, or `idle` for time that nothing explains."""
    depth: int
    event: int
    label: str
    start: float
    end: float | None
    detail: str = ""
    failed: bool = False
    end_unseen: bool = False
    """It has no `end`, but is known to be over."""

    @property
    def time(self) -> str:
        if self.end is None:
            return "?" if self.end_unseen else "open"
        return duration(self.end - self.start) if self.end > self.start else ""


class Waterfall:
    def __init__(self, turn: TurnTiming, workers: Workers) -> None:
        self.rows = list(_rows(turn, workers, 0))
        self._timed = turn.timed
        self.start = min(row.start for row in self.rows)
        latest = max(row.end or row.start for row in self.rows)
        # What is still open needs room to be seen running on.
        room = 1.25 if turn.total_ms is None else 1
        self.ms = max((latest - self.start) * room, 1)

    def bar(self, row: Row, width: int) -> tuple[str, str]:
        """The blank before the bar, and the bar. The shortest still takes a cell."""
        scale = width / self.ms
        left = min(max(math.floor((row.start - self.start) * scale + 0.5), 0), width - 1)
        right = width if row.end is None else round((row.end - self.start) * scale)
        bar = _SIGNS.get(row.kind, _TOOL_SIGN) * max(min(right, width) - left, 1)
        if row.end is None:
            bar = bar[:-1] + ("?" if row.end_unseen else "▶")
        return " " * left, bar

    def axis(self, width: int) -> str:
        """An open turn has no end to name."""
        end = duration(self.ms) if self._timed and self.rows[0].end is not None else ""
        return "0" + end.rjust(width - 1)


def tokens(tokens_in: int | None, tokens_out: int | None) -> str:
    return "" if tokens_in is None or tokens_out is None else f"{tokens_in:,} → {tokens_out:,}"


def _rows(turn: TurnTiming, workers: Workers, depth: int) -> Iterator[Row]:
    end = None if turn.total_ms is None else turn.began_at + turn.total_ms
    name = ("worker " if depth else "") + clip(turn.process or "turn", 40)
    outcome = f"{turn.outcome} {clip(turn.error, 200)}".rstrip()
    failed, unseen = bool(turn.error), turn.outcome == "end not seen"
    yield Row("turn", depth, turn.event, name, turn.began_at, end, outcome, failed, unseen)
    parts: dict[Span | None, list[Span]] = {}
    for span in turn.spans:
        parts.setdefault(span.part_of, []).append(span)
    groups = [
        [_row(each, turn, depth + 1 + (each is not span)) for each in (span, *parts.get(span, ()))]
        for span in parts.get(None, ())
    ]
    if depth < MAX_DEPTH:
        groups += [list(_rows(worker, workers, depth + 1)) for worker in workers(turn)]
    # The first chunk belongs under the model call that it came from.
    groups.sort(key=lambda rows: (rows[0].start, rows[0].kind == "first-chunk"))
    enough = max(_IDLE_MS, _IDLE_SHARE * (turn.last_at - turn.began_at))
    reached, event = turn.began_at, turn.event
    explained = bool(turn.model_calls)  # Or else the model's time would be attributed to the Brain.
    for rows in groups:
        first = rows[0]
        if first.kind not in ("first-chunk", "status"):
            if explained and first.start - reached >= enough:
                yield _idle(depth + 1, event, reached, first.start)
            reached, event = max(reached, first.end or math.inf), first.event
        yield from rows
    if explained and end is not None and end - reached >= enough:
        yield _idle(depth + 1, event, reached, end)


def _idle(depth: int, event: int, start: float, end: float) -> Row:
    return Row("idle", depth, event, "in the Brain", start, end, "no model or tool")


def _row(span: Span, turn: TurnTiming, depth: int) -> Row:
    name, detail = clip(span.name, 200), clip(span.error, 200)
    match span.kind:
        case "queue":
            label, detail = "queued", f"behind #{turn.behind}" if turn.behind else ""
        case "first-chunk":
            label = "first chunk"
            detail = f"after {duration(span.start - turn.began_at)}" if turn.timed else ""
        case "model" if usage := span.usage:
            calls = count(usage.calls, "call") if usage.calls and usage.calls > 1 else ""
            label = f"model {calls or name}".rstrip()
            detail = (spent := tokens(usage.tokens_in, usage.tokens_out)) and f"{spent} tokens"
        case "client":
            label = "on the client" if span.part_of else f"tool {name}"
            detail = detail or ("" if span.part_of else "on the client")
        case "status":
            label = name
        case _:
            label = f"{span.kind} {name}".rstrip()
    failed, unseen = bool(span.error), turn.outcome == "end not seen"
    return Row(span.kind, depth, span.event, label, span.start, span.end, detail, failed, unseen)
