"""The event for a WebSocket message, whether it comes from the relay or from an imported file."""

import base64

from vance_inspect.protocol.catalog import Side
from vance_inspect.recording.events import MAX_MESSAGE_BYTES, Close, Control, Frame, Framing

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
PART, OVERSIZE, BROKEN = -1, -2, -3
"""Not opcodes, but further kinds of a deframer's `Segment`."""
NO_CODE = 1005
"""Stands for a close frame without a code."""
MAX_REASON_BYTES = 123


def frame_of(at: float, connection: int, sender: Side, opcode: int, payload: bytes) -> Frame:
    if len(payload) > MAX_MESSAGE_BYTES:
        return Frame(at, connection, sender, size=len(payload))
    if opcode == TEXT:
        try:
            return Frame(at, connection, sender, payload.decode())
        except UnicodeDecodeError:
            pass
    return Frame(at, connection, sender, base64=base64.b64encode(payload).decode(), opcode=opcode)


def event_of(
    at: float, connection: int, sender: Side, kind: int, payload: bytes
) -> Frame | Control | Close | Framing | None:
    """None for a PART."""
    if kind in (TEXT, BINARY):
        return frame_of(at, connection, sender, kind, payload)
    if kind in (PING, PONG):
        return Control(at, connection, sender, "ping" if kind == PING else "pong")
    if kind == CLOSE:
        code = int.from_bytes(payload[:2]) if len(payload) > 1 else NO_CODE
        return Close(at, connection, sender, code, payload[2:].decode(errors="replace"))
    if kind == OVERSIZE:
        return Frame(at, connection, sender, size=int(payload))
    return Framing(at, connection, sender, payload.decode()) if kind == BROKEN else None
