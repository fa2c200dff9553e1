"""A journal's file, which one process appends to and another follows."""

import os
import tempfile
from typing import BinaryIO

from vance_inspect.errors import InspectError, cause

_READ_BYTES = 256 << 10


def create_journal() -> BinaryIO:
    """A file with no name, so that even a kill leaves nothing. Read it with `os.pread`."""
    try:
        return tempfile.TemporaryFile(buffering=0)
    except OSError as error:
        raise InspectError(f"cannot create the journal: {cause(error)}") from None


class Tail:
    """Reads a growing file's new lines by position, so it can share it with the writer."""

    def __init__(self, descriptor: int) -> None:
        self.offset = 0
        """Where the next line begins."""
        self._descriptor = descriptor

    def lines(self) -> list[bytes]:
        """The next whole lines, without their line feeds; none if there are none yet."""
        blocks = [os.pread(self._descriptor, _READ_BYTES, self.offset)]
        while len(blocks[-1]) == _READ_BYTES and b"\n" not in blocks[-1]:
            position = self.offset + _READ_BYTES * len(blocks)
            blocks.append(os.pread(self._descriptor, _READ_BYTES, position))
        data = b"".join(blocks)
        *lines, unfinished = data.split(b"\n")
        self.offset += len(data) - len(unfinished)
        return lines
