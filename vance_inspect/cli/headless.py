"""Printing the journal as it grows, a line for each event, and the proxy's warnings."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from vance_inspect.cli.streams import StdoutClosedError, write_unbuffered
from vance_inspect.errors import explain
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.journal import read_journal_line
from vance_inspect.recording.events import FaultStart
from vance_inspect.recording.tail import Tail
from vance_inspect.report.events import EventLines
from vance_inspect.report.paint import Paint

_POLL_SECONDS = 0.03
_STUCK_SECONDS = 2


class EventPrinter(threading.Thread):
    """A thread, so that a pager that has stopped reading cannot block signal handling."""

    def __init__(
        self,
        journal: int,
        paint: Paint,
        warn: Callable[[str], None],
        closed: Callable[[], object],
        output: int = 1,
        *,
        drift: bool,
    ) -> None:
        super().__init__(daemon=True)
        self.failed = False
        self._tail = Tail(journal)
        self._lines = EventLines(paint, drift_option=None if drift else "--drift")
        self._warn, self._closed, self._output = warn, closed, output
        self._complete = threading.Event()

    def run(self) -> None:
        try:
            while True:
                complete = self._complete.is_set()
                if lines := self._tail.lines():
                    write_unbuffered(self._output, "".join(map(self._render, lines)))
                elif complete:
                    return
                else:
                    self._complete.wait(_POLL_SECONDS)
        except StdoutClosedError:
            self._closed()
        except Exception as error:
            self.failed = True
            self._warn(f"{explain(error)}. Traffic still passes, but is no longer printed.")

    def finish(self) -> None:
        """The journal is complete: print the rest, as long as the reader accepts it."""
        self._complete.set()
        offset = -1
        while self.is_alive() and offset != self._tail.offset:
            offset = self._tail.offset
            self.join(_STUCK_SECONDS)

    def _render(self, line: bytes) -> str:
        item = read_journal_line(line)
        if isinstance(item, Entry):
            return self._lines.entry(item)
        if isinstance(item, Finding):
            return self._lines.findings([item])
        if isinstance(item, FaultStart):
            return self._lines.entry(Entry(0, item))
        return self._lines.interruption(item) if item else ""


class WarningPrinter(threading.Thread):
    """Writes to stderr, in a thread for the same reason."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._waiting: SimpleQueue[str | None] = SimpleQueue()

    def warn(self, text: str) -> None:
        self._waiting.put(text)

    def run(self) -> None:
        for text in iter(self._waiting.get, None):
            write_unbuffered(2, f"vance-inspect: warning: {text}\n")

    def finish(self) -> None:
        self._waiting.put(None)
        self.join(_STUCK_SECONDS)
