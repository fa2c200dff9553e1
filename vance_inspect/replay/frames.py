"""A recorded frame, as something to send again."""

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.envelope import decode
from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.recording.events import Frame
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import Transmission


def content(item: Transmission, ids: IdMap) -> tuple[str | bytes, bool]:
    """The message, and whether it is bytes that went in a text frame."""
    frame = item.event
    assert isinstance(frame, Frame)
    if frame.text is not None:
        return ids.rewrite(frame.text), False
    return decode_base64(frame.base64 or "") or b"", frame.opcode == 1


def with_field(text: str, name: str, value: object) -> str:
    """A frame with another value for a field of its payload, or with None without that field."""
    message = decode(text)
    if message.payload.get(name) == value:
        return text
    message.payload[name] = value
    if value is None:
        del message.payload[name]
    return jsontext.dumps(message.root)


def with_data(text: str, **fields: object) -> str:
    return with_field(text, "data", decode(text).data | fields)
