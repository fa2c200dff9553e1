"""Recognising the next chunk of a stream without parsing and validating it all over again.

Most frames differ from the one before only in the text of their chunk, which no rule reads.
"""

from dataclasses import dataclass
from json.decoder import scanstring  # type: ignore[attr-defined]

from vance_inspect.protocol.catalog import MessageType
from vance_inspect.protocol.envelope import Message
from vance_inspect.recording.events import Frame

_KEY, _END = '"chunk":"', "}}}"
_LONGEST = 1 << 16


@dataclass(frozen=True, slots=True)
class Repeat:
    """A faultless chunk that the Brain pushed, and its text up to the chunk itself."""

    start: str
    message: Message

    @classmethod
    def of(cls, frame: Frame, message: Message, row: MessageType | None) -> "Repeat | None":
        if row is None or "streams" not in row.traits or message.id or message.reply_to:
            return None
        before, key, _ = (frame.text or "").rpartition(_KEY)
        repeat = cls(before + key, message)
        return repeat if key and repeat.fits(frame) else None

    def fits(self, frame: Frame) -> bool:
        text, start = frame.text, self.start
        if frame.sender != "brain" or not (text and text.startswith(start)) or len(text) > _LONGEST:
            return False
        try:
            # Unlike orjson, this begins in the middle of a text and says where the string ends.
            _, end = scanstring(text, len(start))
        except ValueError:
            return False
        return text[end:] == _END
