"""Recognises a chunk that needs no validation, because a valid one differed only in its text.

Most frames are such chunks, and no rule reads their text.
"""

from dataclasses import dataclass

import orjson

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.recording.events import Frame

_KEY, _END = '"chunk":', "}}}"
_LONGEST = 1 << 16


@dataclass(frozen=True, slots=True)
class ChunkForm:
    start: str
    """The frame's text up to the value of `chunk`, which is its last field."""

    @classmethod
    def of(cls, linked: LinkedEvent, frame: Frame) -> "ChunkForm | None":
        if "streams" not in linked.traits or linked.message.id or linked.message.reply_to:
            return None
        before, key, _ = (frame.text or "").rpartition(_KEY)
        form = cls(before + key)
        return form if key and form.fits(frame) else None

    def fits(self, frame: Frame) -> bool:
        text, start = frame.text, self.start
        if frame.sender != "brain" or not (text and text.startswith(start)) or len(text) > _LONGEST:
            return False
        try:
            return text.endswith(_END) and type(orjson.loads(text[len(start) : -len(_END)])) is str
        except orjson.JSONDecodeError:
            return False
