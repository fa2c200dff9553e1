"""The events of each chat turn, as chains through the journal."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator

from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.catalog import CHUNKS

_OPENERS = CHUNKS | {"process-steer", "process-progress", "chat-message-appended"}


class Turns:
    def __init__(self) -> None:
        self.firsts, self.lasts = array("I"), array("I")
        self._next = array("I", [0])
        self._steered: dict[int | None, int] = {}
        """By connection: the hash of what the user last said, whose echo is no new turn."""

    def __len__(self) -> int:
        return len(self.firsts)

    def add(self, entry: Entry) -> None:
        self._next.append(0)
        number, group = entry.number, entry.group
        if group is not None and group != number:
            place = bisect_left(self.firsts, group)
            if place < len(self.firsts) and self.firsts[place] == group:
                self._next[self.lasts[place]] = self.lasts[place] = number
        elif entry.type in _OPENERS and self._opens(entry):
            self.firsts.append(number)
            self.lasts.append(number)

    def events(self, turn: int) -> Iterator[int]:
        number = self.firsts[turn]
        while number:
            yield number
            number = self._next[number]

    def _opens(self, entry: Entry) -> bool:
        connection, said = entry.event.connection, hash(entry.message.text("content"))
        if entry.type == "process-steer":
            self._steered[connection] = said
        if entry.group is not None:
            return True
        return entry.type == "chat-message-appended" and self._steered.get(connection) != said
