"""Recognising the next chunk of a stream without parsing and validating it all over again.

Most frames differ from the one before only in the text of their chunk, which no rule reads.
"""

from dataclasses import dataclass
from json import JSONDecoder

from vance_inspect.protocol.catalog import CHUNKS, MessageType
from vance_inspect.protocol.envelope import Message
from vance_inspect.recording.events import Frame

_KEY, _END = '"chunk":"', "}}}"
_LONGEST = 1 << 16
# Unlike orjson, this can begin in the middle of a text and says where the string ends.
_read_string = JSONDecoder().parse_string  # type: ignore[attr-defined]


@dataclass(frozen=True, slots=True)
class Repeat:
    """A faultless chunk that the Brain pushed, and its text up to the chunk itself."""

    start: str
    message: Message
    row: MessageType

    @classmethod
    def of(cls, frame: Frame, message: Message, row: MessageType | None) -> "Repeat | None":
        if row is None or row.name not in CHUNKS or (message.id, message.reply_to) != (None, None):
            return None
        before, key, _ = (frame.text or "").rpartition(_KEY)
        repeat = cls(before + key, message, row)
        return repeat if key and repeat.fits(frame) else None

    def fits(self, frame: Frame) -> bool:
        text, start = frame.text, self.start
        if not (text and text.startswith(start)) or len(text) > _LONGEST:
            return False
        try:
            return text[_read_string(text, len(start))[1] :] == _END and frame.sender == "brain"
        except ValueError:
            return False
