"""Recognising the next chunk of a stream without parsing and validating it all over again.

Most frames differ from the one before only in the text of their chunk, which no rule reads.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from json.decoder import scanstring  # type: ignore[attr-defined]
from operator import methodcaller

from vance_inspect.protocol.catalog import MessageType
from vance_inspect.protocol.envelope import Message
from vance_inspect.recording.events import Frame
from vance_inspect.recording.format import FRAME_LINE_START, frame_line_after_time

_KEY, _END = '"chunk":"', "}}}"
_LONGEST = 1 << 16
_MOST_LINES = 64

# In a line of a recording, the chunk is a JSON string within a JSON string, so its escapes are
# escaped again.
_PLAIN, _ESCAPE = rb'[^"\\\0-\x1f]*+', rb'\\\\(?:[nrtbf/]|\\[\\"]|u[0-9a-fA-F]{4})'
_CHUNK = rb'%b(?:%b%b)*+\\"}}}"}\r?\n' % (_PLAIN, _ESCAPE, _PLAIN)
_WHOLE_MS = len(FRAME_LINE_START) + 13
"""Where the whole milliseconds of a line's time end."""


@lru_cache(256)
def _lines(time_ends: int, common: int) -> re.Pattern[bytes]:
    """Lines of chunks. It passes over the `common` bytes, which are quicker to compare."""
    fraction = rb"\.[0-9]{%d}" % (time_ends - _WHOLE_MS - 1) if time_ends > _WHOLE_MS + 1 else b""
    head = re.escape(FRAME_LINE_START) + rb"[1-9][0-9]{12}" + fraction
    return re.compile(rb"(?:%b,(?s:.{%d})%b)++" % (head, common - 1, _CHUNK))


@dataclass(frozen=True, slots=True)
class Repeat:
    """A faultless chunk that the Brain pushed, and its text up to the chunk itself."""

    start: str
    message: Message
    in_line: bytes
    """The same start in a line of a recording, from the end of its time on."""

    @classmethod
    def of(cls, frame: Frame, message: Message, row: MessageType | None) -> "Repeat | None":
        if row is None or "streams" not in row.traits or message.id or message.reply_to:
            return None
        before, key, _ = (frame.text or "").rpartition(_KEY)
        if not key:
            return None
        repeat = cls(before + key, message, frame_line_after_time(frame, before + key))
        return repeat if repeat.fits(frame) else None

    def lines_that_fit(self, lines: list[bytes], start: int, before: float) -> list[bytes]:
        """The lines of a recording from `start` on that are plainly such chunks, up to a time."""
        line, common = lines[start], self.in_line
        offset = line.find(b",", _WHOLE_MS, _WHOLE_MS + 10)
        if offset < 0 or not line.startswith(common, offset):
            return []
        if not (pattern := _lines(offset, len(common))).match(line):
            return []
        some = lines[start : start + _MOST_LINES]
        some = list(takewhile(methodcaller("startswith", common, offset), some))
        # Times have 13 digits, so the lines sort by them.
        if max(some) > (limit := FRAME_LINE_START + b"%013d" % min(before, 1e13 - 1)):
            some = list(takewhile(limit.__gt__, some))
        if not (match := pattern.match(text := b"".join(some), 0, _LONGEST)):
            return []
        try:
            fitting = match[0].decode()
        except UnicodeDecodeError:
            return []
        return some if match.end() == len(text) else some[: fitting.count("\n")]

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
