"""Printing the journal as it grows, a line for each event."""

import os
import sys
import threading
from collections.abc import Callable

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.journal import read_journal_line
from vance_inspect.recording.tail import Tail
from vance_inspect.report.events import EventLines
from vance_inspect.report.paint import Paint

_POLL_SECONDS = 0.03
_STUCK_SECONDS = 2


class Printer(threading.Thread):
    """A thread, so that a pager that has stopped reading cannot keep signals from being heard."""

    def __init__(self, journal: int, paint: Paint, on_closed: Callable[[], object]) -> None:
        super().__init__(daemon=True)
        self._tail, self._lines, self._on_closed = Tail(journal), EventLines(paint), on_closed
        self._complete = threading.Event()

    def run(self) -> None:
        try:
            while True:
                complete = self._complete.is_set()
                if lines := self._tail.lines():
                    _write("".join(map(self._render, lines)).encode())
                elif complete:
                    return
                else:
                    self._complete.wait(_POLL_SECONDS)
        except OSError:
            self._on_closed()

    def finish(self) -> None:
        """The journal is complete: print the rest, for as long as someone takes it."""
        self._complete.set()
        offset = -1
        while self.is_alive() and offset != self._tail.offset:
            offset = self._tail.offset
            self.join(_STUCK_SECONDS)

    def _render(self, line: bytes) -> str:
        item = read_journal_line(line)
        if isinstance(item, Entry):
            return self._lines.entry(item)
        return self._lines.findings([item]) if item else ""


def _write(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(sys.stdout.fileno(), rest) :]
