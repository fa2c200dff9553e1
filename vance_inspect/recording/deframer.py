"""WebSocket framing (RFC 6455, RFC 7692) for one direction, keeping hold of the original bytes.

`websockets` parses a frame only once all of it has arrived, and forgets how it looked. A relay
has to pass on a large frame while it is still arriving, and exactly as it came. So the headers are
read here, and the library is left to unmask and to write frames.
"""

import zlib
from dataclasses import dataclass

from websockets.frames import Frame, Opcode
from websockets.speedups import apply_mask

from vance_inspect.recording.events import MAX_MESSAGE_BYTES
from vance_inspect.recording.inflater import Inflater
from vance_inspect.recording.messages import (
    BINARY,
    BROKEN,
    CLOSE,
    CONTINUATION,
    OVERSIZE,
    PART,
    PING,
    PONG,
    TEXT,
)

_FIN, _COMPRESSED, _RESERVED = 0x80, 0x40, 0x30


@dataclass(slots=True)
class Segment:
    """Bytes to pass on, and what they complete. All `raw` in a row equal the input.

    The exception is a control frame inside a message that is kept back: it comes out first.
    """

    kind: int
    """An opcode; or PART for bytes that complete nothing, OVERSIZE or BROKEN."""
    raw: bytes
    payload: bytes = b""
    """Unmasked and inflated. For OVERSIZE the size, for BROKEN the reason, as text."""
    whole: bool = False
    """None of its bytes have come out before."""
    compressed: bool = False
    boundary: bool = True
    """After these bytes, another message may be put in."""


class _BrokenError(Exception):
    pass


def serialize(opcode: int, payload: bytes, *, masked: bool, fin: bool = True) -> bytes:
    return Frame(Opcode(opcode), payload, fin).serialize(mask=masked)


class Deframer:
    def __init__(self, *, masked: bool, deflate: bool, limit: int = MAX_MESSAGE_BYTES) -> None:
        self.window_broken = False
        """The receiver has missed a compressed message, so it can inflate no later one."""
        self._masked, self._limit = masked, limit
        self._inflater = Inflater() if deflate else None
        self._broken = False
        self._rest = b""  # An incomplete header or control frame,
        self._sent = 0  # and how much of it has come out.
        self._left: int | None = None  # The frame being read: payload to come,
        self._mask, self._fin = b"", False
        self._opcode: int | None = None  # The message being read.
        self._compressed = self._passing = self._reframed = False
        self._payload, self._kept = bytearray(), bytearray()
        self._size = 0

    @property
    def mid_message(self) -> bool:
        return not self._broken and (self._opcode is not None or bool(self._rest))

    def feed(self, data: bytes, *, keep: bool) -> list[Segment]:
        """With `keep`, a message that begins now comes out only once it is whole."""
        if self._broken:
            return [Segment(PART, data, boundary=False)]
        self._buffer, self._mark = self._rest + data, self._sent
        self._segments: list[Segment] = []
        try:
            position = self._scan(keep)
        except (_BrokenError, zlib.error) as error:
            self._broken = True
            raw, self._kept = bytes(self._kept) + self._buffer[self._mark :], bytearray()
            return [*self._segments, Segment(BROKEN, raw, str(error).encode(), boundary=False)]
        if self._passing if self._opcode is not None else not keep:
            self._pass(len(self._buffer))
        self._rest, self._sent = self._buffer[position:], max(self._mark - position, 0)
        return self._segments

    def finish(self) -> bytes:
        """The sender has gone: what is still kept back of an unfinished message."""
        raw = b"" if self._broken else bytes(self._kept) + self._rest[self._sent :]
        self._kept, self._sent = bytearray(), len(self._rest)
        return raw

    def _scan(self, keep: bool) -> int:
        buffer, position, size = self._buffer, 0, len(self._buffer)
        while True:
            if self._left is not None:
                position = self._read_payload(position, self._left)
                if self._left is not None:
                    return position
            if size - position < 2:
                return position
            first, second = buffer[position], buffer[position + 1]
            if (second > 127) != self._masked:
                raise _BrokenError("a client's frame must be masked, and the server's must not")
            length, start = second & 127, position + 2
            if length > 125:
                start += 2 if length == 126 else 8
                length = int.from_bytes(buffer[position + 2 : start])
            mask = buffer[start : start + 4] if self._masked else b""
            start += 4 * self._masked
            end = start + length
            if (
                first == _FIN | TEXT
                and end <= size
                and self._opcode is None
                and length <= self._limit
            ):
                # A small, plain text message: nearly all traffic.
                payload = apply_mask(buffer[start:end], mask) if mask else buffer[start:end]
                mark = self._mark
                self._segments.append(Segment(TEXT, buffer[mark:end], payload, mark == position))
                position = self._mark = end
                continue
            self._validate(first, second)
            if start > size or (first & 8 and end > size):
                return position
            if first & 8:
                self._control(first & 15, position, start, end, mask)
                position = end
            else:
                self._begin_frame(first, length, mask, keep=keep and self._mark == position)
                position = start

    def _validate(self, first: int, second: int) -> None:
        opcode = first & 15
        if opcode not in (CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG):
            raise _BrokenError(f"opcode {opcode} is not defined")
        may_compress = self._inflater is not None and opcode in (TEXT, BINARY)
        if first & _RESERVED or (first & _COMPRESSED and not may_compress):
            raise _BrokenError("a reserved bit is set")
        if opcode >= CLOSE:
            if not first & _FIN or second & 127 > 125:
                raise _BrokenError("a control frame is fragmented or longer than 125 bytes")
        elif opcode == CONTINUATION and self._opcode is None:
            raise _BrokenError("a continuation frame continues no message")
        elif opcode != CONTINUATION and self._opcode is not None:
            raise _BrokenError("a message begins inside another")

    def _control(self, opcode: int, position: int, start: int, end: int, mask: bytes) -> None:
        payload = apply_mask(self._buffer[start:end], mask) if mask else self._buffer[start:end]
        inside = self._opcode is not None and (self._passing or self._reframed)
        raw, whole = self._buffer[self._mark : end], self._mark == position
        self._segments.append(Segment(opcode, raw, payload, whole, boundary=not inside))
        self._mark = end

    def _begin_frame(self, first: int, length: int, mask: bytes, *, keep: bool) -> None:
        if length >> 63:
            raise _BrokenError("a frame's length has its top bit set")
        if self._opcode is None:
            self._opcode, self._compressed = first & 15, bool(first & _COMPRESSED)
            self._passing, self._reframed, self._size = not keep, False, 0
        self._left, self._mask, self._fin = length, mask, bool(first & _FIN)

    def _read_payload(self, position: int, left: int) -> int:
        piece = self._buffer[position : position + left]
        end, self._left = position + len(piece), left - len(piece) or None
        if self._mask:
            piece, turn = apply_mask(piece, self._mask), len(piece) % 4
            self._mask = self._mask[turn:] + self._mask[:turn]
        if not self._passing:
            self._kept += b"" if self._reframed else self._buffer[self._mark : end]
            self._mark = end
        last = self._left is None and self._fin
        inflater = self._inflater if self._compressed else None
        for plain in inflater.inflate(piece, last=last) if inflater else (piece,):
            self._collect(plain)
        if last:
            self._end_message(end)
        return end

    def _collect(self, plain: bytes) -> None:
        self._size += len(plain)
        self._payload += plain
        if self._size <= self._limit and len(self._kept) <= 2 * self._limit:
            return
        # Past the limit, nothing more is kept.
        if self._compressed and self.window_broken:
            self._reframe(fin=False)
        elif not self._passing:
            self._segments.append(Segment(PART, bytes(self._kept), boundary=False))
            self._passing = True
        self._size = max(self._size, self._limit + 1)
        self._payload, self._kept = bytearray(), bytearray()

    def _reframe(self, *, fin: bool) -> None:
        opcode = CONTINUATION if self._reframed else self._opcode or TEXT
        raw = serialize(opcode, bytes(self._payload), masked=self._masked, fin=fin)
        self._segments.append(Segment(PART, raw, boundary=False))
        self._reframed = True

    def _end_message(self, end: int) -> None:
        assert self._opcode is not None
        if self._reframed:
            self._reframe(fin=True)
        raw = self._buffer[self._mark : end] if self._passing else bytes(self._kept)
        if self._size > self._limit:
            self._segments.append(Segment(OVERSIZE, raw, str(self._size).encode()))
        else:
            payload, whole = bytes(self._payload), not self._passing
            self._segments.append(Segment(self._opcode, raw, payload, whole, self._compressed))
        self._opcode, self._mark = None, end
        self._payload, self._kept = bytearray(), bytearray()

    def _pass(self, end: int) -> None:
        if end > self._mark:
            self._segments.append(Segment(PART, self._buffer[self._mark : end], boundary=False))
            self._mark = end
