"""Recognising the next chunk of a stream without parsing and validating it all over again.

Most frames differ from the one before only in the text of their chunk, which no rule reads.
"""

from typing import NamedTuple

import orjson

from vance_inspect.protocol.catalog import CHUNKS, MessageType
from vance_inspect.protocol.envelope import Message

_KEY, _END = '"chunk":', "}}}"
_LONGEST = 1 << 16


class Repeat(NamedTuple):
    """A faultless chunk of the Brain's, and its text up to the chunk itself."""

    start: str
    message: Message
    row: MessageType

    @classmethod
    def of(cls, text: str, message: Message, row: MessageType | None) -> "Repeat | None":
        if row is None or row.name not in CHUNKS:
            return None
        repeat = cls(text[: text.rfind(_KEY) + len(_KEY)], message, row)
        return repeat if _KEY in text and repeat.fits(text) else None

    def fits(self, text: str) -> bool:
        if len(text) > _LONGEST or not text.startswith(self.start) or not text.endswith(_END):
            return False
        try:
            return type(orjson.loads(text[len(self.start) : -len(_END)])) is str
        except orjson.JSONDecodeError:
            return False
