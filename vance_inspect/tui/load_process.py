"""The process that reads and inspects a file for `view`, and writes its journal to stdout.

Its argument is the descriptor of a pipe. It reads its job from there, and sends back pairs:
`("progress", fraction or None)`, `("warning", text)` or `("error", text)`.
"""

import os
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from vance_inspect.errors import cause, explain
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.journal import journal_lines
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.protocol.catalog import install
from vance_inspect.protocol.catalog_file import parse_catalog
from vance_inspect.recording.format import to_line
from vance_inspect.recording.sources import read_events

_REPORT_SECONDS = 0.05


class _JournalWriter:
    def __init__(self, parent: Connection, path: str) -> None:
        self._parent, self._sending = parent, threading.Lock()
        self._journal = open(1, "wb", 256 << 10)  # noqa: SIM115
        # Only a plain recording is about as long as the lines that are made of it.
        self._size = (
            os.path.getsize(path) if path.endswith(".jsonl") and os.path.isfile(path) else 0
        )
        self._bytes_read, self._caught_up = 0, False

    def write(self, entry: Entry) -> None:
        line = to_line(entry.event)
        self._journal.write(journal_lines(entry, line))
        self._bytes_read += len(line)

    def flush(self) -> None:
        self._journal.flush()

    def caught_up(self) -> bool:
        """The end of a file that is followed has been reached. Returns whether to wait for more."""
        self._caught_up = True
        return True

    def report(self, kind: str, value: str | float | None) -> None:
        with self._sending:
            self._parent.send((kind, value))

    def report_progress(self) -> None:
        """For a thread: flush while the reading blocks, and exit when the parent has ended."""
        reported = (0, False)
        while not self._parent.poll(_REPORT_SECONDS):
            if reported != (reported := (self._bytes_read, self._caught_up)):
                read, caught_up = reported
                fraction = read / self._size if read < self._size else None
                with suppress(OSError):
                    self.flush()
                    self.report("progress", 1 if caught_up else fraction)
        os._exit(0)


def main() -> None:
    parent = Connection(int(sys.argv[1]))
    catalog, path, follow, ignore, webhooks = parent.recv()
    install(parse_catalog(catalog))
    writer = _JournalWriter(parent, path)
    pipeline = Pipeline(writer.write, ignore=ignore)
    os.nice(10)  # Where the two share a core, keys come first.
    threading.Thread(target=writer.report_progress, daemon=True).start()
    events = read_events(
        path,
        lambda text: writer.report("warning", text),
        follow=writer.caught_up if follow else None,
        webhooks=webhooks,
    )
    try:
        try:
            for event in events:
                pipeline.feed(event)
        finally:
            writer.flush()
    except OSError as error:
        folder = tempfile.gettempdir()
        writer.report("error", f"cannot write the journal in {folder}: {cause(error)}")
    except Exception as error:
        writer.report("error", explain(error))
    os._exit(0)  # The thread may be using the journal, which a normal exit would close.


if __name__ == "__main__":
    main()
