"""Bounded memory: a faulty peer can leave anything open for ever."""

from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

WINDOW = 10_000
"""How many ids, open requests or tool calls of a connection are remembered."""
SHARED_WINDOW = 1000
"""How many sessions, processes, transfers and reconnect loops are remembered."""

K = TypeVar("K")
V = TypeVar("V")


class Window(OrderedDict[K, V]):
    """A mapping that forgets its oldest key when it outgrows `size`."""

    def __init__(self, size: int = WINDOW) -> None:
        super().__init__()
        self._size = size

    def put(self, key: K, value: V) -> V:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)
        return value

    def ensure(self, key: K, make: Callable[[], V]) -> V:
        """The value of `key`, made if there is none. It now counts as the newest."""
        return self.put(key, self[key] if key in self else make())
