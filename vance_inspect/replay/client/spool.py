"""The events of a live run, kept out of memory."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator

import orjson

from vance_inspect.recording.events import Event
from vance_inspect.recording.format import from_record, to_line
from vance_inspect.recording.redaction import Redactor


class Spool:
    """A nameless file, redacted as a recording is. Write to it first, then read it."""

    def __init__(self, keep_bodies: Iterable[str] = ()) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._redact = Redactor((), keep_bodies)
        weakref.finalize(self, self._file.close)

    def write(self, event: Event) -> None:
        self._file.write(to_line(self._redact(event)))

    def close(self) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[Event]:
        self._file.seek(0)
        return filter(None, map(from_record, map(orjson.loads, self._file)))
