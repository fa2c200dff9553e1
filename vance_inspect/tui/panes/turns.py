"""The turns: a list, the selected one's waterfall, and the chat from it on."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.rule import Rule
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from vance_inspect.conversation.timings import TurnTiming
from vance_inspect.protocol.text import duration
from vance_inspect.report.waterfall import Waterfall, tokens
from vance_inspect.tui.drawing.chat import draw_turn
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, Span, line
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.panes.pane import Pane, Reveal
from vance_inspect.tui.widgets.table import BLANK, Cell, Column
from vance_inspect.tui.widgets.waterfall import WaterfallTable

_TURNS_SHOWN, _TURNS_SEARCHED = 10, 500
_OUTCOMES = {
    "failed": (f"{SIGNS['error']} failed ", "error"),
    "paused": ("‖ paused ", "warning"),
    "end not seen": ("end not seen ", "warning"),
}


class TurnsPane(Pane):
    TITLE = "Turns"
    COLUMNS = (
        Column("#", 3, right=True),
        Column("c", 3, needs=100),
        Column("process", 10),
        Column("turn"),
        Column("queued", 7, right=True, needs=100),
        Column("1st chunk", 9, right=True),
        Column("total", 7, right=True),
        Column("calls", 5, right=True, needs=100),
        Column("tokens in → out", 15, right=True),
    )
    EMPTY = "No chat messages yet."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "cycle(1)", "Waterfall, chat"),
        Binding("shift+tab", "cycle(-1)", show=False),
        Binding("S", "sort", "Slowest", tooltip="The slowest turns first, or all in order"),
    ]

    def __init__(self, index: Index) -> None:
        super().__init__()
        self._index, self._turns = index, index.turns
        self.waterfall = WaterfallTable()
        self.reader.entitle(line((" Chat ", "strong")))
        self._order: Sequence[int] = ()
        self._by_time = self._chat = False
        self._drawn: object = None

    def compose(self) -> ComposeResult:
        yield self.table
        yield self.waterfall
        yield self.reader

    @property
    def event(self) -> int | None:
        if self.screen.focused is self.waterfall:
            return self.waterfall.event
        return self._turns.firsts[self._order[self.table.cursor]] if self._order else None

    @property
    def detail(self) -> Widget:
        return self.reader if self.has_class("-chat") else self.waterfall

    def state(self) -> object:
        return self._index.count, self._by_time

    def reload(self) -> None:
        turns, order = self._turns, range(len(self._turns))
        first = next((place for place in order if not turns.is_message(place)), 0)
        chosen = self._order[self.table.cursor] if self._order else first
        by_time = partial(sorted, key=turns.totals.__getitem__, reverse=True)
        self._order = by_time(order) if self._by_time else order
        digits = max(len(str(turns.firsts[-1])) if order else 0, 3)
        self.table.columns = [self.COLUMNS[0]._replace(width=digits), *self.COLUMNS[1:]]
        self.table.reload(len(order), self._order.index(chosen) if order else 0)

    def cells(self, row: int) -> list[Cell]:
        place = self._order[row]
        first = self._index.entry(self._turns.firsts[place])
        where = [(str(first.number), "faint"), (f"c{first.event.connection}", "faint")]
        said = first.message.text("content")
        if self._turns.is_message(place):
            name = first.message.text("senderUserId") or first.message.text("processName") or ""
            return [*where, (name, "faint"), ((said or "")[:300], "faint"), *[BLANK] * 5]
        turn = self._turns.timing(place)
        words: list[Span] = [_OUTCOMES.get(turn.outcome, BLANK)]
        if first.sender == "client":
            words.append(((said or "")[:300], "plain"))
        else:
            words.append((f"(for #{turn.parent})" if turn.parent else "(unasked)", "faint"))
        return [
            *where,
            ("└ " * bool(turn.parent) + (turn.process or ""), "strong"),
            words,
            *((_time(turn, ms), "number") for ms in (turn.queued_ms, turn.first_chunk_ms)),
            ("open", "warning")
            if turn.outcome == "open"
            else (_time(turn, turn.total_ms), "number"),
            (str(turn.model_calls or ""), "plain"),
            (tokens(turn.tokens_in, turn.tokens_out) if turn.model_calls else "", "plain"),
        ]

    def describe(self) -> None:
        if not self._order:
            return
        turns, place = self._turns, self._order[self.table.cursor]
        self.set_class(self._chat or turns.is_message(place), "-chat")
        if self._drawn != (drawn := (place, turns.latest_milestone)):
            self._drawn, lone = drawn, turns.is_message(place)
            self.waterfall.empty = "This message belongs to no turn."
            self.waterfall.show(None if lone else Waterfall(turns.timing(place), turns.workers))
        following = self._following(place)
        state = (len(self._index.revised), *map(turns.last, following))
        self.reader.show(place, partial(self._draw, following), state)

    def next_view(self) -> bool:
        self._chat = not self._chat
        self.describe()
        if self.screen.focused is not self.table:
            self.screen.set_focus(self.detail)
        return True

    def action_cycle(self, by: int) -> None:
        """A small screen shows either the waterfall or the chat: the one that has the focus."""
        parts: list[Widget] = [self.table] if self.table.display else []
        parts += [self.waterfall, self.reader] if self.waterfall.length else [self.reader]
        focused = self.screen.focused
        part = parts[(parts.index(focused) + by) % len(parts)] if focused in parts else parts[0]
        self._chat = part is self.reader
        self.describe()
        self.screen.set_focus(part)

    def action_sort(self) -> None:
        self._by_time = not self._by_time
        self.sync()
        self.table.move(0 if self._by_time else self.table.cursor)

    def on_table_chosen(self) -> None:
        if self.event:
            self.post_message(Reveal(self.event))

    def _following(self, place: int) -> list[int]:
        """This turn, and the next few of its session."""
        sessions = self._turns.sessions
        near = range(place, min(place + _TURNS_SEARCHED, len(sessions)))
        return [each for each in near if sessions[each] == sessions[place]][:_TURNS_SHOWN]

    def _draw(self, places: list[int]) -> Drawing:
        for place in places:
            yield from draw_turn(self._index, place)
            yield Rule(characters="┄", style="faint")


def _time(turn: TurnTiming, ms: float | None) -> str:
    return duration(ms) if turn.timed and ms is not None else ""
