"""Redacting frames, where a model that repeats a secret streams it a few characters at a time."""

import re
from dataclasses import dataclass

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.envelope import decode
from vance_inspect.recording.redaction.content import redact_content
from vance_inspect.recording.redaction.hints import HINT, PEM_BEGIN, next_hint
from vance_inspect.recording.redaction.pairs import awaits_value
from vance_inspect.recording.redaction.text import find_secrets, replace_spans

_CONTEXT = 28
"""Characters before a hint that a pattern may need, such as the name in `subscription-key:`."""
_OPEN = 450
"""No pattern reads further past its hint before it knows whether there is a secret."""
_END_OF_SECRET = 100
"""Of a long secret, about so many characters at each end are enough to follow it."""
_MAX_STREAMS = 1000
_CHUNK = re.compile(r'"chunk"\s*+:\s*+"((?:[^"\\]++|\\.)*+)"')
_LAST_WORDS = re.compile(r"\s*+(?:\S++\s*+){0,2}")
_RUN = re.compile(r"[A-Za-z\d+/]{16}")


@dataclass(slots=True)
class _Stream:
    """The chunks of one type from one process."""

    recent: str = ""
    """The end of the text so far, as it was sent."""
    head: str = ""
    tail: str = ""
    """What surrounds the chunk in each frame."""

    def redact(self, chunk: str) -> str:
        offset, recent = len(self.recent), self.recent + chunk
        if next_hint(recent) == len(recent):
            self.recent = recent[-_CONTEXT:]
            return chunk
        spans = find_secrets(recent, unfinished=True)
        self.recent = _still_needed(recent, spans)
        own = ((max(start - offset, 0), end - offset) for start, end in spans if end > offset)
        return redact_content(replace_spans(chunk, own))


class FrameRedactor:
    """Redacts the text of frames, and remembers the end of each stream of chunks."""

    def __init__(self) -> None:
        self._streams: dict[tuple[int, str | None, str | None], _Stream] = {}
        self._latest: dict[int, _Stream] = {}
        """By connection."""

    def redact(self, connection: int, text: str) -> str:
        # Nearly every frame is like the last but for its chunk, so only that is searched.
        stream = self._latest.get(connection)
        if stream and text.startswith(stream.head) and text.endswith(stream.tail):
            chunk = _unescaped(text[len(stream.head) : -len(stream.tail)])
            if chunk is not None:
                clean = stream.redact(chunk)
                return text if clean == chunk else _framed(stream.head, clean, stream.tail)
        return redact_content(self._redact_chunk(connection, text) if '"chunk"' in text else text)

    def _redact_chunk(self, connection: int, text: str) -> str:
        message = decode(text)
        if (chunk := message.text("chunk")) is None:
            return text
        if len(self._streams) > _MAX_STREAMS:
            del self._streams[next(iter(self._streams))]
            self._latest.clear()
        key = (connection, message.type, message.text("thinkProcessId"))
        stream = self._streams[key] = self._streams.pop(key, _Stream())
        clean = stream.redact(chunk)
        field = _CHUNK.search(text)
        if field is None or _unescaped(field[1]) != chunk:
            message.data["chunk"] = clean
            return text if clean == chunk else jsontext.dumps(message.root)
        head, tail = text[: field.start(1)], text[field.end(1) :]
        if (head, tail) == (stream.head, stream.tail) or not HINT.search(head + tail):
            stream.head, stream.tail, self._latest[connection] = head, tail, stream
        return text if clean == chunk else _framed(head, clean, tail)


def _framed(head: str, chunk: str, tail: str) -> str:
    return head + jsontext.dumps(chunk)[1:-1] + tail


def _still_needed(text: str, spans: list[tuple[int, int]]) -> str:
    """The end of `text`, in which a secret may be under way. It is searched again with each
    chunk, so it is kept short.
    """
    words = _LAST_WORDS.match(text[: -_OPEN - 1 : -1])
    last_words = len(text) - (words.end() if words else 0)
    hints = [hint.start() for hint in HINT.finditer(text, last_words)]
    start = min(awaits_value(text), *hints[-2:], len(text))
    first, end = spans[-1] if spans else (0, 0)
    if (pem := text.rfind(PEM_BEGIN)) > text.rfind("-----END") and len(text) - max(pem, end) < 100:
        start = min(start, pem)
    if spans and end >= max(last_words, len(text) - _CONTEXT):
        start = min(start, first)
    start = max(start - _CONTEXT, 0)
    if end - max(first, start) < 4 * _END_OF_SECRET:
        return text[start:]
    # The two ends are joined within runs of base64, so that no line of a PEM comes out too short.
    cut, resume = max(first, start) + _END_OF_SECRET, end - _END_OF_SECRET
    before, after = _RUN.search(text, cut, cut + _END_OF_SECRET), _RUN.search(text, resume, end)
    cut, resume = before.end() if before else cut, after.start() if after else resume
    return text[start:cut] + text[resume:]


def _unescaped(chunk: str) -> str | None:
    """None if it is more than the inside of one string."""
    if "\\" not in chunk and '"' not in chunk:
        return chunk
    try:
        return str(jsontext.loads(f'"{chunk}"'))
    except ValueError:
        return None
