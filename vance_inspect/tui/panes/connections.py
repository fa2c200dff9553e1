"""The connections. Choosing one narrows the list of frames to it."""

from functools import partial
from itertools import islice

from rich.text import Text

from vance_inspect.tui.drawing.lines import Drawing, facts, heading, indented, line, link
from vance_inspect.tui.model.connections import ConnectionSummary
from vance_inspect.tui.model.index import Index
from vance_inspect.tui.panes.pane import Narrow, Pane
from vance_inspect.tui.widgets.table import Cell, Column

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
    EMPTY = "No connections."

    def __init__(self, index: Index) -> None:
        super().__init__()
        self._index, self._all = index, index.connections.all

    @property
    def event(self) -> int | None:
        return self._all[self.table.cursor].first if self.table.length else None

    def state(self) -> object:
        return self._index.count

    def reload(self) -> None:
        self.table.reload(len(self._all))

    def cells(self, row: int) -> list[Cell]:
        connection = self._all[row]
        return [
            (f"c{connection.number}", "strong"),
            (connection.user, "plain"),
            (connection.profile, "plain"),
            (connection.session or "", "faint"),
            (connection.state, _role(connection)),
            (f"{connection.events:,}", "number"),
            (str(len(connection.open_requests) or ""), "warning"),
        ]

    def describe(self) -> None:
        if self.table.length:
            connection = self._all[self.table.cursor]
            self.reader.show(connection.place, partial(self._draw, connection), connection.events)

    def on_table_chosen(self) -> None:
        self.post_message(Narrow(f"connection:{self._all[self.table.cursor].number}"))

    def _draw(self, connection: ConnectionSummary) -> Drawing:
        state = (connection.state, _role(connection))
        yield line((f"Connection {connection.number}  ", "strong"), state)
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
        brief = self._index.list_row(number)
        return line(link(number), f" {brief.label} ", (brief.summary, "faint"))


def _role(connection: ConnectionSummary) -> str:
    if not connection.ending:
        return "good"
    return "faint" if connection.ending.startswith("closed") else "warning"
