"""Redacting frames, where a model that repeats a secret streams it a few characters at a time."""

import re
from dataclasses import dataclass

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.envelope import decode
from vance_inspect.recording.redaction.content import redact_content
from vance_inspect.recording.redaction.text import HINT, PEM_BEGIN, find_secrets, replace_spans

_CONTEXT = 28
"""Characters before a hint that a pattern may need, such as the name in `subscription-key:`."""
_MAX_SECRET = 8192
_MAX_STREAMS = 1000
_CHUNK = re.compile(r'"chunk"\s*+:\s*+"((?:[^"\\]++|\\.)*+)"')
_LAST_WORDS = re.compile(r"\s*+(?:\S++\s*+){0,2}")


@dataclass(slots=True)
class _Stream:
    """The chunks of one type from one process."""

    recent: str = ""
    """The end of the text so far, as it was sent."""
    head: str = ""
    tail: str = ""
    """What surrounds the chunk in each frame."""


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
            chunk = text[len(stream.head) : -len(stream.tail)]
            if "\\" in chunk or '"' in chunk:
                chunk = _unescaped(chunk)
            if not HINT.search(recent := stream.recent + chunk):
                stream.recent = recent[-_CONTEXT:]
                return text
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
        offset, recent = len(stream.recent), stream.recent + chunk
        spans = find_secrets(recent, unfinished=True) if HINT.search(recent) else []
        stream.recent = recent[_still_needed(recent, spans) :][-_MAX_SECRET:]
        clean = replace_spans(
            chunk, ((max(a - offset, 0), b - offset) for a, b in spans if b > offset)
        )
        field = _CHUNK.search(text)
        if field is None or _unescaped(field[1]) != chunk:
            message.data["chunk"] = clean
            return text if clean == chunk else jsontext.dumps(message.root)
        head, tail = text[: field.start(1)], text[field.end(1) :]
        if (head, tail) == (stream.head, stream.tail) or not HINT.search(head + tail):
            stream.head, stream.tail, self._latest[connection] = head, tail, stream
        return text if clean == chunk else head + jsontext.dumps(clean)[1:-1] + tail


def _still_needed(text: str, spans: list[tuple[int, int]]) -> int:
    """Where the part of `text` begins in which a secret may be under way."""
    words = _LAST_WORDS.match(text[::-1])
    start = len(text) - (words.end() if words else 0)
    if (pem := text.rfind(PEM_BEGIN)) > text.rfind("-----END") and (
        len(text) - (spans[-1][1] if spans else pem) < 100
    ):
        start = min(start, pem)
    if spans and spans[-1][1] >= start:
        start = min(start, spans[-1][0])
    return max(start - _CONTEXT, 0)


def _unescaped(chunk: str) -> str:
    try:
        return str(jsontext.loads(f'"{chunk}"'))
    except ValueError:
        return PEM_BEGIN  # It is more than one string. Any hint has the frame read in full.
