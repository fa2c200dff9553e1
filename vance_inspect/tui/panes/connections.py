"""The connections. Choosing one narrows the list of frames to it."""

from functools import partial
from itertools import islice

from rich.text import Text

from vance_inspect.tui.drawing.findings import draw_interruption, recovery_state
from vance_inspect.tui.drawing.lines import Drawing, facts, heading, indented, line, link
from vance_inspect.tui.model.connections import ConnectionSummary
from vance_inspect.tui.panes.pane import Narrow, Pane
from vance_inspect.tui.widgets.table import BLANK, Cell, Column, Table

_MAX_LISTED = 50


class ConnectionsPane(Pane):
    TITLE = "Connections"
    COLUMNS = (
        Column("c", 6),
        Column("user", 12),
        Column("profile", 7),
        Column("session"),
        Column("state", 21),
        Column("events", 7, right=True),
        Column("open", 4, right=True),
    )
    COLUMNS_WITH_RECOVERY = (
        Column("c", 4),
        Column("user", 12, needs=100),
        Column("profile", 7),
        Column("interruption"),
        Column("state", 21),
        Column("events", 7, right=True, needs=100),
        Column("open", 4, right=True),
    )
    """Once there has been an interruption, it takes the session's place."""
    EMPTY = "No connections."

    @property
    def _selected(self) -> ConnectionSummary:
        return self.index.connections.all[self.table.cursor]

    @property
    def event(self) -> int | None:
        return self._selected.first if self.table.length else None

    def reload(self) -> None:
        if self.index.connections.interruptions:
            self.table.columns = self.COLUMNS_WITH_RECOVERY
        self.table.reload(len(self.index.connections.all))

    def cells(self, row: int) -> list[Cell]:
        connection = self.index.connections.all[row]
        session = (connection.session or "", "faint")
        return [
            (f"c{connection.number}", "strong"),
            (connection.user, "plain"),
            (connection.profile, "plain"),
            _recovery(connection) if self.table.columns != self.COLUMNS else session,
            (connection.state, _role(connection)),
            (f"{connection.events:,}", "number"),
            (str(len(connection.open_requests) or ""), "warning"),
        ]

    def describe(self) -> None:
        if self.table.length:
            connection = self._selected
            state = (connection.events, *connection.interruptions.values())
            self.reader.show(connection, partial(self._draw, connection), state)

    def choose(self, table: Table) -> None:
        self.post_message(Narrow(f"connection:{self._selected.number}"))

    def _draw(self, connection: ConnectionSummary) -> Drawing:
        state = (connection.state, _role(connection))
        yield line((f"Connection {connection.number}  ", "strong"), state)
        for interruption in islice(reversed(connection.interruptions.values()), _MAX_LISTED):
            yield indented(draw_interruption(interruption))
        yield from facts(
            [
                ("session", connection.session or "none"),
                ("first", self._event(connection.first)),
                ("latest", self._event(connection.last)),
            ]
        )
        yield indented(line(("Enter shows its frames.", "faint")))
        if waiting := list(islice(connection.open_requests, _MAX_LISTED)):
            yield from heading("Never answered" if connection.ending else "Open requests")
            yield from (indented(self._event(number)) for number in waiting)

    def _event(self, number: int) -> Text:
        listed = self.index.list_row(number)
        return line(link(number), f" {listed.label} ", (listed.summary, "faint"))


def _recovery(connection: ConnectionSummary) -> Cell:
    """The latest interruption."""
    if latest := next(reversed(connection.interruptions.values()), None):
        return [recovery_state(latest), (f": {latest.summary}", "plain")]
    return BLANK


def _role(connection: ConnectionSummary) -> str:
    if not connection.ending:
        return "good"
    return "faint" if connection.ending.startswith("closed") else "warning"
