"""What a recording that begins in mid-connection needs of that connection's past."""

from collections.abc import Iterator

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.inspector import Inspector
from vance_inspect.protocol.catalog import BINDS
from vance_inspect.recording.events import Close, Gap, Handshake

_SLOTS = {
    **dict.fromkeys(BINDS, "bind"),
    "client-tool-register": "tools",
    "daemon-register": "tools",
    "welcome": "welcome",
}


class Past:
    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector
        self._kept: dict[int, dict[str, list[Entry]]] = {}
        """For each open connection: who it is, what it bound and which tools it has."""
        self._asked: dict[int, dict[str, Entry]] = {}

    def observe(self, entry: Entry) -> None:
        event = entry.event
        if entry.type is None:
            if isinstance(event, Handshake) and event.status == 101:
                self._kept[event.connection] = {"handshake": [entry]}
                self._asked[event.connection] = {}
            elif isinstance(event, Close):
                self._kept.pop(event.connection, None)
                self._asked.pop(event.connection, None)
        elif entry.type in _SLOTS or entry.type == "session-unbind":
            self._frame(entry, event.connection or 0, entry.type)

    def _frame(self, entry: Entry, connection: int, name: str) -> None:
        kept, asked = self._kept.get(connection, {}), self._asked.get(connection, {})
        if entry.sender == "client":
            asked[name] = entry
        elif name == "session-unbind":
            kept.pop("bind", None)
            kept.pop("tools", None)
        elif not entry.action or entry.action == "withheld":
            kept[_SLOTS[name]] = [asked[name], entry] if name in asked else [entry]

    def entries(self) -> Iterator[Entry]:
        """Those events and whatever is still unanswered, in order, with the gaps marked."""
        chosen: dict[int, Entry] = {}
        for number, slots in self._kept.items():
            chosen |= {entry.number: entry for entries in slots.values() for entry in entries}
            if connection := self._inspector.conversation.connections.get(number):
                for each in (*connection.requests.open.values(), *connection.tools.open.values()):
                    chosen[each.number] = Entry.of(each)
        for _, entry in sorted(chosen.items()):
            yield entry
            yield Entry(0, Gap(entry.event.connection or 0))
