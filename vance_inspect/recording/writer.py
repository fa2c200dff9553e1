"""Creating output files, and appending events to a recording.

A file is replaced only when there is something to put in it, and no empty one is left behind.
"""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from vance_inspect.errors import InspectError, cause
from vance_inspect.recording.events import Event, Tick
from vance_inspect.recording.format import HEADER, to_line

_BATCH_BYTES = 256 << 10
_PRIVATE = 0o600
_TICK_START = to_line(Tick(0)).partition(b",")[0]


class OutputFile:
    """A path that is reserved for writing, so that a bad one is refused before the work starts.

    An existing file needs `force`, and keeps its content until `begin`. Without `begin`, `close`
    removes a new file again.
    """

    def __init__(self, path: str | Path, *, force: bool = False) -> None:
        self.path, self.begun = os.path.abspath(path), False
        self.is_new = not os.path.exists(path)
        try:
            flags = os.O_WRONLY | os.O_CREAT | (0 if force else os.O_EXCL)
            self.stream: BinaryIO = open(os.open(path, flags, _PRIVATE), "wb", buffering=0)  # noqa: SIM115
        except FileExistsError:
            raise InspectError(f"{path} exists; choose another name, or --force") from None
        except OSError as error:
            raise InspectError(f"cannot write {path}: {cause(error)}") from None
        self.is_regular = stat.S_ISREG(os.fstat(self.stream.fileno()).st_mode)

    def begin(self) -> None:
        """Discard the old content, and make the file readable by its owner only."""
        self.begun = True
        if self.is_regular and not self.is_new:
            os.fchmod(self.stream.fileno(), _PRIVATE)
            self.stream.truncate(0)

    def close(self) -> None:
        if not self.stream.closed:
            self.stream.close()
            if self.is_new and not self.begun:
                with suppress(OSError):
                    os.unlink(os.path.realpath(self.path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def replacement(self, mode: int = _PRIVATE) -> Iterator[BinaryIO]:
        """A file that takes this one's place once it is complete. Raises OSError."""
        if not self.is_regular:
            with open(self.stream.fileno(), "wb", closefd=False) as device:
                yield device
            return
        final = Path(self.path).resolve()
        draft = final.with_name(f".vance-inspect-{secrets.token_hex(6)}.part")
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                yield file
            draft.replace(final)
            self.begun = True
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def whole_file(
    path: str | Path, *, force: bool = False, mode: int = _PRIVATE
) -> Iterator[BinaryIO]:
    """A file that appears complete or not at all. On any exception, `path` is as it was."""
    try:
        with OutputFile(path, force=force) as output, output.replacement(mode) as file:
            yield file
    except OSError as error:
        raise InspectError(f"cannot write {path}: {cause(error)}") from None


@contextmanager
def output_folder(path: Path | None) -> Iterator[None]:
    """Makes it if it is missing, and removes it again if nothing was put there."""
    if path is None or path.is_dir():
        yield
        return
    try:
        path.mkdir(0o700, parents=True)
    except OSError as error:
        raise InspectError(f"cannot create {path}: {cause(error)}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            os.rmdir(path)


class RecordingWriter:
    """Appends redacted events in batches of whole lines. A failed write is an InspectError."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self.size = 0
        """Bytes written so far."""
        self._file = file
        self._batch = bytearray(HEADER)
        self._unused: OutputFile | None = None
        """The file of `create`, until the first event comes. A tick does not count."""

    @classmethod
    def create(cls, path: str | Path, *, force: bool = False) -> Self:
        output = OutputFile(path, force=force)
        writer = cls(output.stream, str(path))
        writer._unused = output
        return writer

    def write(self, event: Event) -> None:
        self.write_line(to_line(event))

    def write_line(self, line: bytes) -> None:
        if self._unused:
            if all(each.startswith(_TICK_START) for each in line.splitlines()):
                return
            output, self._unused = self._unused, None
            with self._naming_failures():
                output.begin()
        self._batch += line
        if len(self._batch) >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._unused and self._unused.is_regular and not self._unused.is_new:
            return
        rest, self._batch = memoryview(self._batch), bytearray()
        with self._naming_failures():
            while rest:
                written = self._file.write(rest)
                self.size += written
                rest = rest[written:]

    def close(self) -> None:
        if not (self._file.closed or self._unused):
            self.flush()
        (self._unused or self._file).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            (self._unused or self._file).close()
            raise InspectError(f"cannot write {self.name}: {cause(error)}") from None
