"""Keeps the earlier events that a recording needs if it starts while connections are open."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.entry import LinkedEntry

_KEPT = frozenset({"greets", "binds", "registers-tools"})
"""For each of these traits, the Brain's latest frame is kept, with its request."""


class History:
    def __init__(self) -> None:
        self._kept: dict[int, dict[str, LinkedEvent]] = {}
        """For each open connection: its handshake, welcome, bind and tool registration."""

    def observe(self, entry: LinkedEntry) -> None:
        if "streams" in entry.traits:  # Asking for the links of a chunk would parse it.
            return
        linked = entry.linked
        if (connection := linked.connection) is None:
            return
        if connection.closed:
            self._kept.pop(connection.number, None)
        elif linked.role == "handshake":
            self._kept[connection.number] = {"handshake": linked}
        elif linked.sender == "brain" and linked.known_to_brain:
            kept = self._kept.get(connection.number, {})
            if "unbinds" in linked.traits:
                kept.pop("binds", None)
                kept.pop("registers-tools", None)
            for trait in linked.traits & _KEPT:
                kept[trait] = linked

    def events(self) -> list[LinkedEvent]:
        """Those events and whatever is still unanswered, in order."""
        chosen: list[LinkedEvent] = []
        for kept in self._kept.values():
            chosen += [*kept.values(), *(each.request for each in kept.values() if each.request)]
            if connection := kept["handshake"].connection:
                chosen += [*connection.requests.open.values(), *connection.tools.open.values()]
        return sorted(chosen, key=lambda each: each.number)
