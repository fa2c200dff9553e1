"""Events in a nameless file, for work that takes several passes and no more memory for that."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator

import orjson

from vance_inspect.errors import InspectError, cause
from vance_inspect.recording.events import Event
from vance_inspect.recording.format import from_record, to_line


class Spool:
    """The events must be redacted already. Only one pass at a time may be under way."""

    def __init__(self, events: Iterable[Event]) -> None:
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.raw.close)
            self._file.writelines(map(to_line, events))
            self._file.flush()
        except OSError as error:
            raise InspectError(f"cannot use {tempfile.gettempdir()}: {cause(error)}") from None

    def lines(self) -> Iterator[bytes]:
        self._file.seek(0)
        yield from self._file

    def __iter__(self) -> Iterator[Event]:
        return filter(None, map(from_record, map(orjson.loads, self.lines())))
