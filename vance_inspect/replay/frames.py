"""A recorded frame or close, as something to send again."""

from websockets.exceptions import ProtocolError
from websockets.frames import Close as CloseFrame

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.envelope import decode
from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.recording.events import Frame
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.steps import Step

_NO_CODE = 1005
_REASON_BYTES = 123


def content(step: Step, ids: IdMap) -> tuple[str | bytes, bool]:
    """The message, and whether it is bytes that went in a text frame."""
    frame = step.event
    assert isinstance(frame, Frame)
    if frame.text is not None:
        return ids.rewrite(frame.text), False
    return decode_base64(frame.base64 or "") or b"", frame.opcode == 1


def close_arguments(code: int, reason: str) -> tuple[int | None, str] | None:
    """None where no close frame can carry the code, so that the connection has to be cut."""
    if code == _NO_CODE:
        return None, ""
    try:
        CloseFrame(code, "").check()
    except ProtocolError:
        return None
    return code, reason.encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore")


def with_field(text: str, name: str, value: str | None) -> str:
    """A frame with another `id` or `replyTo`, or without one."""
    message = decode(text)
    if message.payload.get(name) == value:
        return text
    message.payload[name] = value
    if value is None:
        del message.payload[name]
    return jsontext.dumps(message.root)
