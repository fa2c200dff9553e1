"""The chat: a list of turns, and the transcript from the selected one on."""

from functools import partial

from rich.rule import Rule

from vance_inspect.protocol.text import duration
from vance_inspect.tui.drawing.lines import Drawing
from vance_inspect.tui.drawing.turns import draw_turn
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.panes.pane import Pane, Reveal
from vance_inspect.tui.widgets.table import Cell, Column

_TURNS_SHOWN, _TURNS_SEARCHED = 20, 500


class ConversationPane(Pane):
    TITLE = "Conversation"
    COLUMNS = (
        Column("c", 3),
        Column("user", 8),
        Column("turn"),
        Column("1st chunk", 9, right=True),
        Column("total", 7, right=True),
    )
    EMPTY = "Nobody has said anything."

    def __init__(self, index: Index) -> None:
        super().__init__()
        self._index, self._turns = index, index.turns

    @property
    def event(self) -> int | None:
        return self._turns.firsts[self.table.cursor] if self.table.length else None

    def state(self) -> object:
        return self._index.count

    def reload(self) -> None:
        self.table.reload(len(self._turns))

    def cells(self, row: int) -> list[Cell]:
        first, last = (
            self._index.entry(ends[row]) for ends in (self._turns.firsts, self._turns.lasts)
        )
        connection, message = self._index.connections.of(first.number), first.message
        user = connection.user if connection and first.sender == "client" else ""
        said = message.text("content")
        return [
            (f"c{first.event.connection}", "faint"),
            (user or message.text("senderUserId") or message.text("processName") or "", "strong"),
            (said[:300], "plain") if said is not None else ("(begun by the Brain)", "faint"),
            ("" if last.first_chunk_ms is None else duration(last.first_chunk_ms), "number"),
            ("" if last.total_ms is None else duration(last.total_ms), "number"),
        ]

    def describe(self) -> None:
        if self.table.length:
            turns = self._following(self.table.cursor)
            state = (len(self._index.revised), *(self._turns.lasts[turn] for turn in turns))
            self.reader.show(turns[0], partial(self._draw, turns), state)

    def on_table_chosen(self) -> None:
        if self.event:
            self.post_message(Reveal(self.event))

    def _following(self, turn: int) -> list[int]:
        """This turn, and the next few of its connection."""
        places, firsts = self._index.connections.places, self._turns.firsts
        near = range(turn, min(turn + _TURNS_SEARCHED, len(firsts)))
        return [n for n in near if places[firsts[n]] == places[firsts[turn]]][:_TURNS_SHOWN]

    def _draw(self, turns: list[int]) -> Drawing:
        for turn in turns:
            yield from draw_turn(self._index, turn)
            yield Rule(characters="┄", style="faint")
