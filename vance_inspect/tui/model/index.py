"""Where each event lies in the journal, and the little that is kept of it in memory.

Arrays and lists are indexed by the event's number. The rest is read when it is shown.
"""

import os
from array import array
from collections import deque
from functools import lru_cache
from time import perf_counter
from typing import NamedTuple

from vance_inspect.inspection.describe import Party, alteration, label, route, summary
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.journal import read_journal_line
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.text import byte_size
from vance_inspect.recording.events import Comment, Frame, Http
from vance_inspect.recording.tail import Tail
from vance_inspect.tui.model.connections import Connections
from vance_inspect.tui.model.findings import Findings
from vance_inspect.tui.model.statistics import Statistics
from vance_inspect.tui.model.turns import TurnIndex

CHUNK, KEEP_ALIVE, AWAITS, REST = 1, 2, 4, 8
MAX_PARSED = 1 << 20
"""A longer frame can take a second to parse, so it is listed and drawn without that."""
_LARGE_BYTES = 128 << 10


class ListRow(NamedTuple):
    """What a list shows of an event, but for its findings, which may yet change."""

    at: float
    connection: int | None
    sender: Side | None
    label: str
    summary: str
    latency_ms: float | None
    action: str | None
    held_ms: float | None
    route: tuple[Party, Party] | None


class Index:
    def __init__(self, descriptor: int) -> None:
        self.count = 0
        self.origin = 0.0
        """The time of the first event."""
        self.version = 0
        """Grows whenever anything changes."""
        self.stopped = False
        self.flags = bytearray(1)
        self.replies = array("I", [0])
        """The event that answers each, or 0."""
        self.revised = array("I")
        """A log of the events that have since been answered, or whose findings have changed."""
        self.comments: dict[int, list[str]] = {}
        self.findings = Findings()
        self.connections = Connections()
        self.statistics = Statistics()
        self.turns = TurnIndex(self.entry)
        self._descriptor, self._tail = descriptor, Tail(descriptor)
        self._offsets, self._lengths = array("Q", [0]), array("I", [0])
        self._lines: deque[bytes] = deque()
        self._offset = 0
        self._large: dict[int, ListRow] = {}
        self.list_row = lru_cache(1000)(self._list_row)

    @property
    def progress(self) -> float:
        """The part of the journal that has been read."""
        size = os.fstat(self._descriptor).st_size
        return self._offset / size if size else 1

    def advance(self, deadline: float) -> bool:
        """Read on until the deadline. False once there is nothing more for now."""
        lines = self._lines
        if self.stopped:
            return False
        while perf_counter() < deadline:
            if not lines:
                lines.extend(self._tail.lines())
                if not lines:
                    return False
            line = lines.popleft()
            read = read_journal_line(line)
            if isinstance(read, Entry):
                self._add(read, len(line))
            elif isinstance(read, Finding):
                self._revise(read)
            elif isinstance(read, Interruption):
                self.connections.interrupted(read)
            self._offset += len(line) + 1
            self.version += 1
        return True

    def entry(self, number: int) -> Entry:
        """The event, with all that is known of it by now."""
        line = os.pread(self._descriptor, self._lengths[number], self._offsets[number])
        entry = read_journal_line(line)
        assert isinstance(entry, Entry)
        entry.findings = self.findings.of(number, entry.findings)
        entry.unanswered = self.unanswered(number)
        return entry

    def unanswered(self, number: int) -> bool:
        return bool(self.flags[number] & AWAITS) and not self.replies[number]

    def findings_of(self, number: int) -> list[Finding]:
        """Those of 0 are about damaged lines."""
        return list(self.entry(number).findings if number else self.findings.of(0, ()))

    def add_comment(self, comment: Comment) -> None:
        if comment.event:
            self.comments.setdefault(comment.event, []).append(comment.text)
            self.version += 1

    def _add(self, entry: Entry, length: int) -> None:
        self.count += 1
        if self.count == 1:
            self.origin = entry.event.at
        self._offsets.append(self._offset)
        self._lengths.append(length)
        self.flags.append(_flags_of(entry))
        self.replies.append(0)
        if (request := entry.answers) and not self.replies[request]:
            self.replies[request] = entry.number
            self.revised.append(request)
        self.findings.add(entry)
        self.connections.add(entry)
        self.statistics.add(entry)
        self.turns.add(entry)
        if type(entry.event) is Comment:
            self.add_comment(entry.event)
        if length > _LARGE_BYTES:  # A screenful of these would take seconds to read again.
            self._large[entry.number] = _row_of(entry)

    def _revise(self, finding: Finding) -> None:
        self.findings.revise(finding)
        if finding.event:
            self.findings.mark(finding.event, self.findings_of(finding.event))
            self.revised.append(finding.event)

    def _list_row(self, number: int) -> ListRow:
        return self._large.get(number) or _row_of(self.entry(number))


def _flags_of(entry: Entry) -> int:
    """What the user has altered is never folded away."""
    if "streams" in entry.traits and not (entry.action or entry.fault):
        return CHUNK
    if type(entry.event) is Http and not (entry.action or entry.fault):
        return REST
    return (KEEP_ALIVE if entry.is_keep_alive else 0) | (AWAITS if entry.awaits else 0)


def _row_of(entry: Entry) -> ListRow:
    event = entry.event
    latency = getattr(event, "duration_ms", None) or entry.latency_ms
    held = getattr(event, "held_ms", None)
    size = event.byte_count if isinstance(event, Frame) and event.text else 0
    words = label(entry), byte_size(size) if size > MAX_PARSED else summary(entry)
    return ListRow(
        event.at,
        event.connection,
        entry.sender,
        *words,
        latency,
        alteration(entry),
        held,
        route(entry),
    )
