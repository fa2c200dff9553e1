"""The turns: a list, the selected one's waterfall, and the chat from it on."""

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
from vance_inspect.tui.model.turns import TurnEvents
from vance_inspect.tui.panes.pane import Pane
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
        super().__init__(index)
        self._turns = index.turns
        self.waterfall = WaterfallTable()
        self.reader.set_title(line((" Chat ", "strong")))
        self._order: list[TurnEvents] = []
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
        return self._order[self.table.cursor].first if self._order else None

    @property
    def detail(self) -> Widget:
        return self.reader if self.has_class("-chat") else self.waterfall

    def reload(self) -> None:
        if not (turns := self._turns.all):
            return
        first = next((turn for turn in turns if not turn.is_message), turns[0])
        chosen = self._order[self.table.cursor] if self._order else first
        self._order = sorted(turns, key=_duration, reverse=True) if self._by_time else turns
        digits = max(len(str(turns[-1].first)), 3)
        self.table.columns = [self.COLUMNS[0]._replace(width=digits), *self.COLUMNS[1:]]
        self.table.reload(len(turns), self._order.index(chosen))

    def cells(self, row: int) -> list[Cell]:
        first = self.index.entry(self._order[row].first)
        where = [(str(first.number), "faint"), (f"c{first.event.connection}", "faint")]
        said = (first.message.text("content") or "")[:300]
        if self._order[row].is_message:
            name = first.message.text("senderUserId") or first.message.text("processName") or ""
            return [*where, (name, "faint"), (said, "faint"), *[BLANK] * 5]
        turn = self._turns.timing(first.number)
        words: list[Span] = [_OUTCOMES.get(turn.outcome, BLANK)]
        if first.sender == "client":
            words.append((said, "plain"))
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
        turns, turn = self._turns, self._order[self.table.cursor]
        self.set_class(self._chat or turn.is_message, "-chat")
        if self._drawn != (drawn := (turn, turns.latest_milestone)):
            self._drawn = drawn
            self.waterfall.show(
                None if turn.is_message else Waterfall(turns.timing(turn.first), turns.workers)
            )
        following = self._following(turn)
        state = (len(self.index.revised), *(len(each.events) for each in following))
        self.reader.show(turn, partial(self._draw, following), state)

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
        self.reload()
        self.table.move(0 if self._by_time else self.table.cursor)

    def _following(self, turn: TurnEvents) -> list[TurnEvents]:
        """This turn, and the next few of its session."""
        place = self._turns.all.index(turn)
        near = self._turns.all[place : place + _TURNS_SEARCHED]
        return [each for each in near if each.session == turn.session][:_TURNS_SHOWN]

    def _draw(self, turns: list[TurnEvents]) -> Drawing:
        for turn in turns:
            yield from draw_turn(self.index, turn)
            yield Rule(characters="┄", style="faint")


def _duration(turn: TurnEvents) -> tuple[float, bool]:
    """For sorting: open turns come after those that have ended, and lone messages last."""
    return -1 if turn.total_ms is None else turn.total_ms, not turn.is_message


def _time(turn: TurnTiming, ms: float | None) -> str:
    return duration(ms) if turn.timed and ms is not None else ""
