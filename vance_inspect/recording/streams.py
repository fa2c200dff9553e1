"""The bytes of an input: from a file or stdin, unpacked, followed as they grow, within limits."""

import codecs
import gzip
import io
import os
import select
import stat
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import byte_size
from vance_inspect.recording.events import MAX_MESSAGE_BYTES

MAX_LINE_BYTES = 6 * MAX_MESSAGE_BYTES + (1 << 20)
"""JSON escapes make a message up to six times as long."""
MAX_IMPORT_BYTES = 512 << 20
"""A HAR or flow file is read whole. A recording is streamed, and may have any size."""
UNPACKED_ALLOWANCE, UNPACKED_RATIO = 128 << 20, 150
"""A gzip or ZIP file may unpack to the allowance plus this many times its own size."""

_BLOCK, _LINES_BLOCK = 1 << 20, 1 << 18
_POLL_SECONDS = 0.05
_GZIP = zlib.MAX_WBITS | 16

Stream = io.BufferedIOBase
Idle = Callable[[], bool]
"""Called whenever there is nothing to read. Returns whether to go on waiting."""


class Input(io.FileIO):
    """A file, or stdin for `-`. While `idle` is set, reading waits at its end."""

    # FileIO would serve these two without asking `readinto`.
    read, readall = io.RawIOBase.read, io.RawIOBase.readall  # type: ignore[assignment]

    def __init__(self, path: str, name: str, idle: Idle | None) -> None:
        super().__init__(0 if path == "-" else path, closefd=path != "-")
        self.idle = idle
        self._name = name
        self._regular = stat.S_ISREG(os.fstat(self.fileno()).st_mode)

    def readinto(self, buffer: Any) -> int:
        while self.idle and not self._has_more():
            if not self.idle():
                return 0
            time.sleep(_POLL_SECONDS)
        return super().readinto(buffer) or 0

    def _has_more(self) -> bool:
        if not self._regular:
            return bool(select.select([self], [], [], _POLL_SECONDS)[0])
        unread = os.fstat(self.fileno()).st_size - self.tell()
        if unread < 0:
            raise InspectError(f"{self._name} was overwritten while it was followed")
        return unread > 0


class _GzipLimiter(io.RawIOBase):
    """Passes gzip data on, a large block at a time, once it has measured what that unpacks to.

    So a bomb is refused before the time and memory are spent on its content.
    """

    def __init__(self, packed: Stream, name: str) -> None:
        self._packed, self._name = packed, name
        self._inflater = zlib.decompressobj(_GZIP)
        self._room = UNPACKED_ALLOWANCE

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._packed.readinto(buffer)
        self._room += UNPACKED_RATIO * size
        rest = bytes(buffer[:size])
        while rest:
            self._room -= len(self._inflater.decompress(rest, _BLOCK))
            if self._room < 0:
                raise InspectError(
                    f"{self._name} unpacks to over {UNPACKED_RATIO} times its size, which is the "
                    "limit for a gzip file; if you trust it, gunzip it first"
                )
            rest = self._inflater.unconsumed_tail
            if self._inflater.eof:
                rest, self._inflater = (
                    self._inflater.unused_data.lstrip(b"\0"),
                    zlib.decompressobj(_GZIP),
                )
        return size


class _Blocks(io.RawIOBase):
    """A stream of the blocks that an iterator yields."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def gunzipped(packed: Stream, name: str, warn: Callable[[str], None]) -> Stream:
    """What the stream unpacks to; if its end is missing, what comes before that."""
    file = gzip.GzipFile(fileobj=io.BufferedReader(_GzipLimiter(packed, name), _BLOCK), mode="rb")

    def blocks() -> Iterator[bytes]:
        try:
            while block := file.read1(_LINES_BLOCK):
                yield block
        except EOFError:
            warn(f"{name}: the end of the gzip file is cut off; what comes before it was read")

    return io.BufferedReader(_Blocks(blocks()), _LINES_BLOCK)


def in_utf8(stream: Stream, encoding: str, name: str) -> Stream:
    decoder = codecs.getincrementaldecoder(encoding)()

    def blocks() -> Iterator[bytes]:
        try:
            while block := stream.read1(_LINES_BLOCK):
                yield decoder.decode(block).encode()
        except UnicodeError:
            damaged = f"{name} is damaged {encoding[:6].upper()}"
            raise InspectError(f"{damaged}; save it as UTF-8") from None

    return io.BufferedReader(_Blocks(blocks()), _LINES_BLOCK)


def batches_of_lines(stream: Stream, name: str) -> Iterator[list[bytes]]:
    """The lines, a block at a time, which is several times as fast as one by one."""
    too_long = f"{name} has a line over the limit of {byte_size(MAX_LINE_BYTES)}"
    while lines := io.BytesIO(stream.read1(_LINES_BLOCK)).readlines():
        begun = None if lines[-1].endswith(b"\n") else lines.pop()
        yield lines
        if begun:
            line = begun + (rest := stream.readline(_LINES_BLOCK))
            if len(rest) == _LINES_BLOCK and not rest.endswith(b"\n"):
                line = _read_limited(stream, line, MAX_LINE_BYTES, too_long, one_line=True)
            yield [line]


def read_all(stream: Stream, name: str, start: bytes = b"") -> bytes:
    """`start`, which was read already, and all that follows."""
    too_large = f"{name} is over the limit of {byte_size(MAX_IMPORT_BYTES)} for an import"
    return _read_limited(stream, start, MAX_IMPORT_BYTES, too_large, one_line=False)


def _read_limited(
    stream: Stream, start: bytes, limit: int, refusal: str, *, one_line: bool
) -> bytes:
    def blocks() -> Iterator[bytes]:
        size = len(start)
        while block := stream.readline(_BLOCK) if one_line else stream.read(_BLOCK):
            size += len(block)
            if size > limit:
                raise InspectError(refusal)
            yield block
            if one_line and block.endswith(b"\n"):
                return

    if isinstance(stream, io.BufferedReader) and stream.seekable():
        # Measuring first costs little, and then a refusal takes no memory.
        position = stream.tell()
        if one_line:
            deque(blocks(), maxlen=0)
        elif stream.seek(0, os.SEEK_END) > limit:
            raise InspectError(refusal)
        stream.seek(position)
    gathered = io.BytesIO()
    gathered.write(start)
    gathered.writelines(blocks())
    return gathered.getvalue()
