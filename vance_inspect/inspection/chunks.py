"""Recognises a chunk that needs no validation, because a valid one differed only in its text.

Most frames are such chunks, and no rule reads their text.
"""

from json import JSONDecoder
from typing import NamedTuple

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.recording.events import Frame

_KEY, _END = '"chunk":', "}}}"
_LONGEST = 1 << 16
_read_value = JSONDecoder().raw_decode
"""Unlike orjson, this begins in the middle of a text and says where the value ends."""


class ChunkForm(NamedTuple):
    start: str
    """The frame's text up to the quote that opens the chunk, which is its last field."""

    @classmethod
    def of(cls, linked: LinkedEvent, frame: Frame) -> "ChunkForm | None":
        if "streams" not in linked.traits or linked.message.id or linked.message.reply_to:
            return None
        before, key, _ = (frame.text or "").rpartition(f'{_KEY}"')
        form = cls(before + key)
        return form if key and form.fits(frame) else None

    def fits(self, frame: Frame) -> bool:
        text, start = frame.text, self.start
        if frame.sender != "brain" or not (text and text.startswith(start)) or len(text) > _LONGEST:
            return False
        try:
            _, end = _read_value(text, len(start) - 1)
        except ValueError:
            return False
        return text[end:] == _END
