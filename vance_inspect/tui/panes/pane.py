"""What the tabs have in common: a table, and a reader for the row under its cursor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.message import Message
from textual.widget import Widget

from vance_inspect.tui.model.index import Index
from vance_inspect.tui.widgets.reader import Reader
from vance_inspect.tui.widgets.table import Cell, Column, Table


@dataclass
class Reveal(Message):
    """Show this event in the list of frames."""

    event: int


@dataclass
class Narrow(Message):
    """Show the list of frames with this filter."""

    filter: str


class Pane(Container):
    TITLE: ClassVar[str]
    COLUMNS: ClassVar[Sequence[Column]] = ()
    EMPTY: ClassVar[str] = ""

    def __init__(self, index: Index, table: Table | None = None) -> None:
        super().__init__(id=self.TITLE.lower())
        self.index = index
        self.table = Table(self.COLUMNS, self.cells, self.EMPTY) if table is None else table
        self.reader = Reader()
        self.table.moved = self.describe
        self._synced: object = None

    def compose(self) -> ComposeResult:
        yield self.table
        yield self.reader

    @property
    def event(self) -> int | None:
        """The event that the cursor stands for."""
        return None

    @property
    def detail(self) -> Widget:
        """What `m` maximises."""
        return self.reader

    def next_view(self) -> bool:
        """Show the detail in its next form. False if it has only one."""
        return False

    def state(self) -> object:
        """Changes whenever the rows may have."""
        return self.index.version

    def reload(self) -> None:
        raise NotImplementedError

    def cells(self, row: int) -> Sequence[Cell]:
        raise NotImplementedError

    def describe(self) -> None:
        """Fill the reader."""
        raise NotImplementedError

    def choose(self, table: Table) -> None:
        """Enter or a double click on a row."""
        if self.event:
            self.post_message(Reveal(self.event))

    def on_table_chosen(self, chosen: Table.Chosen) -> None:
        self.choose(chosen.table)

    def sync(self) -> None:
        if self._synced != (state := self.state()):
            self._synced = state
            self.reload()
        self.describe()
