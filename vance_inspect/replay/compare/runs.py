"""A run with its findings, read in one pass.

Where chunks are cut is chance, so those that the Inspector merely counts become one frame. Such a
transcript is good for comparing only.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import orjson

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.inspector import Inspector
from vance_inspect.inspection.repeats import Repeat
from vance_inspect.inspection.review import Outcome
from vance_inspect.recording.events import Event, Frame
from vance_inspect.recording.format import from_record
from vance_inspect.recording.sources import read_events
from vance_inspect.replay.transcript import Decoded, Transcript

_END = '"}}}'
_MOST_JOINED = 200


@dataclass
class Run:
    transcript: Transcript
    findings: list[Finding]
    """Errors and warnings only."""

    @classmethod
    def of(cls, events: Iterable[Event]) -> Self:
        return cls(*_Reader().read(events))

    @classmethod
    def of_file(cls, path: str, *, exact: bool) -> Self:
        """Unless `exact`, the text of chunks does not count, and most are not even parsed."""
        reader = _Reader()
        return cls(*reader.read(read_events(path, skip=None if exact else reader.skip)))


class _Reader:
    def __init__(self) -> None:
        self._inspector, self._outcome = Inspector(), Outcome()
        self._chunks: list[Frame] = []
        self._repeat: Repeat | None = None
        self._skipped = b""
        """The latest line, if it was skipped."""

    def read(self, events: Iterable[Event]) -> tuple[Transcript, list[Finding]]:
        transcript = Transcript.of_decoded(self._inspected(events))
        return transcript, [f for f in self._outcome.findings() if f.at_least("warning")]

    def skip(self, lines: list[bytes], start: int) -> int:
        if count := self._inspector.count_repeats(lines, start):
            self._skipped = lines[start + count - 1]
        return count

    def _inspected(self, events: Iterable[Event]) -> Iterator[Decoded]:
        """The events, as the Inspector has decoded them."""
        inspector = self._inspector
        for event in events:
            if self._skipped:
                self._end_skipping(event)
            last = inspector.count
            for entry in inspector.skim((event,)):
                self._outcome.add_findings(entry)
            linked = inspector.linked
            message = linked.message if linked and linked.event is event else None
            if message or len(self._chunks) >= _MOST_JOINED or not self._gather(event):
                if self._chunks:
                    yield self._joined(last)
                yield inspector.count, event, message
        if self._skipped:
            self._end_skipping(None)
        if self._chunks:
            yield self._joined(inspector.count)

    def _end_skipping(self, following: Event | None) -> None:
        """The last chunk shows how long its connection lived, unless a frame of that follows."""
        line, self._skipped, first = self._skipped, b"", self._inspector.linked
        if not (
            first and type(following) is Frame and following.connection == first.event.connection
        ):
            self._gather(from_record(orjson.loads(line)))

    def _gather(self, event: Event | None) -> bool:
        first = self._inspector.linked
        if not (type(event) is Frame and event.text and first and type(first.event) is Frame):
            return False
        if not self._chunks:
            self._repeat = Repeat.of(first.event, first.message, first.row)
        if fits := self._repeat is not None and event.text.startswith(self._repeat.start):
            self._chunks.append(event)
        return fits

    def _joined(self, number: int) -> Decoded:
        chunks, self._chunks, repeat = self._chunks, [], self._repeat
        assert repeat is not None
        text = "".join(chunk.text[len(repeat.start) : -len(_END)] for chunk in chunks if chunk.text)
        return number, replace(chunks[-1], text=f"{repeat.start}{text}{_END}"), repeat.message
