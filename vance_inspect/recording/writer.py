"""Creating output files, and appending events to a recording."""

import os
import stat
from pathlib import Path
from typing import BinaryIO, Self

from vance_inspect.errors import InspectError, cause
from vance_inspect.recording.events import Event
from vance_inspect.recording.format import HEADER, to_line

_BATCH_BYTES = 256 << 10


def create_private(path: str | Path, *, force: bool = False) -> BinaryIO:
    """A new unbuffered file that only its owner can read. Replaces one only with `force`."""
    flags = os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if force else os.O_EXCL)
    try:
        descriptor = os.open(path, flags, 0o600)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.fchmod(descriptor, 0o600)
    except FileExistsError:
        raise InspectError(f"{path} exists; choose another name, or --force") from None
    except OSError as error:
        raise InspectError(f"cannot write {path}: {cause(error)}") from None
    return open(descriptor, "wb", buffering=0)


class RecordingWriter:
    """Appends redacted events in batches of whole lines. A failed write is an InspectError."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self.size = 0
        """Bytes written so far."""
        self._file = file
        self._batch = bytearray(HEADER)

    @classmethod
    def create(cls, path: str | Path, *, force: bool = False) -> Self:
        return cls(create_private(path, force=force), str(path))

    def write(self, event: Event) -> None:
        self.write_line(to_line(event))

    def write_line(self, line: bytes) -> None:
        self._batch += line
        if len(self._batch) >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        rest, self._batch = memoryview(self._batch), bytearray()
        try:
            while rest:
                written = self._file.write(rest)
                self.size += written
                rest = rest[written:]
        except OSError as error:
            self._file.close()
            raise InspectError(f"cannot write {self.name}: {cause(error)}") from None

    def close(self) -> None:
        if not self._file.closed:
            self.flush()
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
