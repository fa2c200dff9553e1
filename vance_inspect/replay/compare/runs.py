"""A run with its findings, read in one pass."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.inspector import Inspector
from vance_inspect.inspection.repeats import Repeat
from vance_inspect.inspection.review import Outcome
from vance_inspect.recording.events import Event, Frame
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
        """For comparing only: where chunks are cut is chance, so those in a row are joined."""
        outcome = Outcome()
        transcript = Transcript.of_decoded(_inspected(events, outcome))
        return cls(transcript, [found for found in outcome.findings() if found.at_least("warning")])


def _inspected(events: Iterable[Event], outcome: Outcome) -> Iterator[Decoded]:
    """The events as the Inspector has decoded them. Chunks that it only counted become one."""
    inspector = Inspector()
    repeat: Repeat | None = None
    chunks: list[Frame] = []
    for event in events:
        last = inspector.count
        for entry in inspector.skim((event,)):
            outcome.add_findings(entry)
        linked = inspector.linked
        judged = linked is not None and linked.event is event
        if linked and not judged and type(event) is Frame and len(chunks) < _MOST_JOINED:
            if not chunks and isinstance(linked.event, Frame):
                repeat = Repeat.of(linked.event, linked.message, linked.row)
            if repeat and event.text and event.text.startswith(repeat.start):
                chunks.append(event)
                continue
        if chunks and repeat:
            yield last, _joined(chunks, repeat), repeat.message
            chunks = []
        yield inspector.count, event, linked.message if linked and judged else None
    if chunks and repeat:
        yield inspector.count, _joined(chunks, repeat), repeat.message


def _joined(chunks: list[Frame], repeat: Repeat) -> Frame:
    text = slice(len(repeat.start), -len(_END))
    pieces = [chunk.text[text] for chunk in chunks if chunk.text]
    return replace(chunks[-1], text=f"{repeat.start}{''.join(pieces)}{_END}")
