"""Standard streams that may be closed, full or abandoned by their reader."""

import io
import os
import select
import sys
from typing import Any

from vance_inspect.errors import InspectError, cause


class StdoutClosedError(Exception):
    """The reader of stdout has left, as `head` does. That is no failure."""


class _Output(io.FileIO):
    """Discards all output after the first failed write. Only stdout raises for that write."""

    _failed = False

    def write(self, data: Any, /) -> int:
        try:
            while not self._failed:
                if (written := super().write(data)) is not None:
                    return written
                select.select([], [self], [])  # Another process has made it non-blocking.
        except OSError as error:
            self._failed = True
            if self.fileno() == 1 and isinstance(error, BrokenPipeError):
                raise StdoutClosedError from None
            if self.fileno() == 1:
                raise InspectError(f"cannot write to stdout: {cause(error)}") from None
        return len(data)


def guard_streams() -> None:
    """Make a failed write to stdout raise a clear error, and ignore a failed write to stderr."""
    for descriptor, mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_RDONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            # It still fails when used, but no file of ours can take its number.
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    if sys.stdout is sys.__stdout__:
        sys.stdout = _text(1, by_line=os.isatty(1) or "PYTHONUNBUFFERED" in os.environ)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _text(2, by_line=True)


def read_stdin(*, raw: bool) -> str:
    """All of it. A BOM is kept only if `raw`."""
    try:
        return sys.stdin.buffer.read().decode("utf-8" if raw else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InspectError(f"stdin is not UTF-8: {error}") from None


def write_unbuffered(descriptor: int, text: str) -> None:
    """For a thread that may block for good: it holds no lock that Python's exit would wait for."""
    file, rest = _Output(descriptor, "w", closefd=False), memoryview(text.encode(errors="replace"))
    while rest:
        rest = rest[file.write(rest) :]


def _text(descriptor: int, *, by_line: bool) -> io.TextIOWrapper:
    file = io.BufferedWriter(_Output(descriptor, "w", closefd=False))
    return io.TextIOWrapper(file, "utf-8", "backslashreplace", line_buffering=by_line)
