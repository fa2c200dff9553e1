"""The result of `turns`: a table with totals and the slowest turns, or JSON."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from vance_inspect.conversation.timings import Span, TurnTiming
from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.text import clip, count, duration
from vance_inspect.report.paint import Paint
from vance_inspect.report.waterfall import Waterfall

_HEADINGS: tuple[str, ...] = (
    *("event", "process", "outcome"),
    *("queued", "1st chunk", "model", "tools", "total", "calls", "tokens in", "out"),
)
_ROLES = {"failed": "error", "paused": "warning", "open": "warning", "end not seen": "warning"}
_LABEL, _BAR = 30, 24


class FileTurns:
    """Every turn of a file, and those among them with an event that the user asked for."""

    def __init__(self, entries: Iterable[Entry], wanted: Callable[[Entry], bool] | None) -> None:
        self.all: dict[int, TurnTiming] = {}
        self._workers: dict[int, list[TurnTiming]] = defaultdict(list)
        matched: set[int] = set()
        transfers: dict[int | None, int] = {}
        for entry in entries:
            for milestone in entry.milestones:
                if milestone.kind in ("upload", "download"):
                    transfers[entry.number] = milestone.turn
                if milestone.turn == entry.number and milestone.kind != "message":
                    self.all.setdefault(entry.number, TurnTiming(entry.number, entry.event.at))
                if turn := self.all.get(milestone.turn):
                    turn.add(milestone, entry.number, entry.event.at)
            first = transfers.get(entry.group, entry.group)
            if wanted and first and first not in matched and wanted(entry):
                matched.add(first)
        for turn in self.all.values():
            if turn.parent:
                self._workers[turn.parent].append(turn)
        self.chosen = [turn for turn in self.all.values() if not wanted or turn.event in matched]

    def workers(self, turn: TurnTiming) -> list[TurnTiming]:
        return self._workers.get(turn.event, [])


def to_json(turns: FileTurns) -> dict[str, Any]:
    return {"turns": [_record(turn) for turn in turns.chosen]}


def _record(turn: TurnTiming) -> dict[str, Any]:
    queued, first_chunk, _, _, total, *_ = _figures(turn)
    return {
        "event": turn.event,
        "process": turn.process,
        "outcome": turn.outcome,
        "queuedMs": queued,
        "firstChunkMs": first_chunk,
        "totalMs": total,
        "modelCalls": turn.model_calls,
        "tokensIn": turn.tokens_in,
        "tokensOut": turn.tokens_out,
        "tools": [{"name": tool.name or None, "ms": ms} for tool, ms in _tool_times(turn)],
    }


def to_text(turns: FileTurns, slowest: int, paint: Paint) -> Iterator[str]:
    yield from _table(turns, paint)
    ended = [turn for turn in turns.chosen if turn.total_ms]
    ranked = sorted(ended, key=lambda turn: -(turn.total_ms or 0))[:slowest]
    unfinished = [turn for turn in turns.chosen if turn.outcome == "open"][:slowest]
    for title, shown in (("Slowest:", ranked), ("Not ended:", unfinished)):
        for turn in shown:
            yield ""
            if turn is shown[0]:
                yield paint("strong", title)
            yield from _waterfall(Waterfall(turn, turns.workers), paint)


def _table(turns: FileTurns, paint: Paint) -> Iterator[str]:
    rows, figures = [_HEADINGS], []
    for turn, depth in _nested(turns):
        name = ("  " * (depth - 1) + "└ " if depth else "") + clip(turn.process or "-", 24)
        figures.append(_figures(turn))
        rows.append((f"#{turn.event}", name, turn.outcome, *_cells(figures[-1])))
    sums = [_sum(column) for column in zip(*figures, strict=True)]
    sums[1] = None  # Times to the first chunk add up to nothing.
    totals = ["" if cell == "-" else cell for cell in _cells(sums)]
    rows.append(("total", count(len(figures), "turn"), "", *totals))
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for place, row in enumerate(rows):
        cells = [
            set_cell_size(cell, width) if column < 3 else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        cells[2] = paint(_ROLES.get(row[2], ""), cells[2])
        yield paint("strong" if place in (0, len(rows) - 1) else "", "  ".join(cells).rstrip())
    yield from _tools(turns.chosen)


def _nested(turns: FileTurns) -> Iterator[tuple[TurnTiming, int]]:
    """In order, but with each worker under the turn that started it."""
    chosen = {turn.event for turn in turns.chosen}
    pending = [(turn, 0) for turn in reversed(turns.chosen) if turn.parent not in chosen]
    while pending:
        turn, depth = pending.pop()
        yield turn, min(depth, 6)
        pending += [(w, depth + 1) for w in reversed(turns.workers(turn)) if w.event in chosen]


def _figures(turn: TurnTiming) -> list[float | None]:
    tools = turn.tools_ms if any(tool.end is not None for tool in turn.tools) else None
    times = [turn.queued_ms, turn.first_chunk_ms, turn.model_ms or None, tools, turn.total_ms]
    times = times if turn.timed else [None] * len(times)
    return [*times, turn.model_calls, turn.tokens_in, turn.tokens_out]


def _tool_times(turn: TurnTiming) -> list[tuple[Span, float | None]]:
    return [(tool, tool.ms if turn.timed else None) for tool in turn.tools]


def _cells(figures: Sequence[float | None]) -> list[str]:
    return [
        "-" if figure is None else duration(figure) if place < 5 else f"{figure:,}"
        for place, figure in enumerate(figures)
    ]


def _sum(figures: Sequence[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def _tools(turns: Sequence[TurnTiming]) -> Iterator[str]:
    times: dict[str, list[float | None]] = defaultdict(list)
    for tool, ms in (pair for turn in turns for pair in _tool_times(turn)):
        times[tool.name].append(ms)
    if times:
        yield ""
        yield "Tools:"
    for name in sorted(times, key=lambda name: -(_sum(times[name]) or 0)):
        took, unknown = _sum(times[name]), times[name].count(None)
        facts = [count(len(times[name]), "call"), "" if took is None else duration(took)]
        facts += [f"{unknown:,} of unknown length"] * bool(unknown)
        yield f"  {clip(name) or '-'}: {', '.join(filter(None, facts))}"


def _waterfall(waterfall: Waterfall, paint: Paint) -> Iterator[str]:
    digits = len(str(max(row.event for row in waterfall.rows)))
    for row in waterfall.rows:
        label = "  " * row.depth + row.label
        if cell_len(label) > _LABEL:
            label = set_cell_size(label, _LABEL - 1) + "…"
        blank, bar = waterfall.bar(row, _BAR)
        role = "error" if row.failed else {"model": "brain", "client": "client"}.get(row.kind, "")
        yield (
            f"{paint('faint', f'#{row.event:<{digits}}')} {set_cell_size(label, _LABEL)} "
            f"{blank}{paint(role, bar)}{' ' * (_BAR - len(blank) - len(bar))} {row.time:>7}  "
            f"{paint('error' if row.failed else 'faint', row.detail)}"
        ).rstrip()
