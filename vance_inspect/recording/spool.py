"""Events in a nameless file, for work that takes several passes and no more memory for that."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import orjson

from vance_inspect.errors import InspectError, cause
from vance_inspect.recording.events import Event
from vance_inspect.recording.format import from_record, to_line

_BLOCK_BYTES = 64 << 10


class Spool:
    """The events must be redacted already. Writes and any number of passes may alternate."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            raise _unusable(error) from None
        weakref.finalize(self, self._file.raw.close)
        self._size, self._at_end = 0, True
        for event in events:
            self.append(event)

    def append(self, event: Event) -> int:
        """Returns the offset at which `event_at` finds the event."""
        offset = self._size
        try:
            if not self._at_end:
                self._file.seek(0, os.SEEK_END)
                self._at_end = True
            self._size += self._file.write(to_line(event))
        except OSError as error:
            raise _unusable(error) from None
        return offset

    def event_at(self, offset: int) -> Event:
        return _parse(self._lines_from(offset, 1)[0])

    def lines(self) -> Iterator[bytes]:
        offset = 0
        while lines := self._lines_from(offset, _BLOCK_BYTES):
            offset += sum(map(len, lines))
            yield from lines

    def __iter__(self) -> Iterator[Event]:
        return map(_parse, self.lines())

    def _lines_from(self, offset: int, size: int) -> list[bytes]:
        self._at_end = False
        try:
            self._file.seek(offset)
            return self._file.readlines(size)
        except OSError as error:
            raise _unusable(error) from None


def _parse(line: bytes) -> Event:
    event = from_record(orjson.loads(line))
    assert event is not None
    return event


def _unusable(error: OSError) -> InspectError:
    return InspectError(f"cannot use {tempfile.gettempdir()}: {cause(error)}")
