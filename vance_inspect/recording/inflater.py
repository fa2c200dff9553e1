"""Inflating the messages of one direction under permessage-deflate (RFC 7692)."""

import zlib
from collections.abc import Iterator

_TAIL = b"\x00\x00\xff\xff"
_STEP = 1 << 20
_WINDOW = 1 << zlib.MAX_WBITS


class Inflater:
    """zlib stops for good at a block with BFINAL set, but a peer may go on and refer back past it
    (section 7.2.3.4). So the window is kept here too, to start zlib afresh with."""

    def __init__(self) -> None:
        self._window = bytearray()
        self._zlib = zlib.decompressobj(-zlib.MAX_WBITS)
        self._saw_final = False

    def inflate(self, data: bytes, *, last: bool) -> Iterator[bytes]:
        """The next part of a message, in pieces of bounded size. Raises zlib.error."""
        if last:
            data += _TAIL
        while True:
            plain = self._zlib.decompress(data, _STEP)
            self._window += plain[-_WINDOW:]
            del self._window[:-_WINDOW]
            yield plain
            if self._zlib.eof:
                data, self._saw_final = self._zlib.unused_data, True
                self._restart()
            elif not (data := self._zlib.unconsumed_tail) and len(plain) < _STEP:
                break
        if last and self._saw_final:
            # A peer that sends no empty block behind the final one has left the tail unfinished.
            self._saw_final = False
            self._restart()

    def _restart(self) -> None:
        self._zlib = zlib.decompressobj(-zlib.MAX_WBITS, zdict=bytes(self._window))
