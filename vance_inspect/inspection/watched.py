"""A connection together with its watchers, and the run of chunks that they are spared."""

from collections.abc import Callable
from dataclasses import dataclass

from vance_inspect.inspection.connection import Connection, Step
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.repeats import Repeat
from vance_inspect.inspection.rulebook import WATCHERS


class Watched:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.watchers = [watcher(connection) for watcher in WATCHERS]
        self.repeat: Repeat | None = None
        self._by_type: dict[str | None, list[Callable[[Step], None]]] = {}

    def handlers(self, name: str | None) -> list[Callable[[Step], None]]:
        if name not in self._by_type:
            wanted = (w for w in self.watchers if w.types is None or name in w.types)
            self._by_type[name] = [watcher.frame for watcher in wanted]
        return self._by_type[name]

    def gap(self) -> None:
        self.connection.complete = False
        self.connection.last_gap = -1
        self.connection.clock.stop()
        self.connection.unponged.clear()
        for watcher in self.watchers:
            watcher.gap()


@dataclass(slots=True)
class Run:
    """Chunks in a row, each like the first, against which no rule had anything."""

    first: Entry
    repeat: Repeat
    watched: Watched

    def end(self, last: int, at: float) -> None:
        """Tell the watchers of the chunks that they have not seen, up to event `last`."""
        if more := last - self.first.number:
            self.watched.connection.clock.last_event_at = at
            for watcher in self.watched.watchers:
                watcher.repeated(self.first, more)
