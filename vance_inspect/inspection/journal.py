"""The journal's lines: a recording in which each event carries its annotation.

What the pipeline says later about an earlier event has a line of its own, of kind `finding`,
which replaces any finding with the same `id`. So has each change of an interruption, of kind
`interruption`, which replaces the one with the same `event`.
"""

from dataclasses import asdict
from typing import Any

import orjson

from vance_inspect.conversation.milestones import Milestone
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import Finding
from vance_inspect.inspection.recovery.interruption import Interruption
from vance_inspect.recording.events import FaultStart
from vance_inspect.recording.format import from_record, to_line

JournalItem = Entry | Finding | Interruption | FaultStart

_KEYS = {
    "number": "number",
    "type": "type",
    "channel": "channel",
    "session": "session",
    "awaits": "awaits",
    "copy": "copy",
    "request": "request",
    "latency_ms": "latencyMs",
    "group": "group",
    "first_chunk_ms": "firstChunkMs",
    "total_ms": "totalMs",
}
"""The annotation's key for each field of an entry."""


def annotation_of(entry: Entry) -> dict[str, Any]:
    """All but the findings and milestones. A field that is None or false is left out."""
    return {
        key: value
        for name, key in _KEYS.items()
        if (value := getattr(entry, name)) is not None and value is not False
    }


def journal_lines(entry: Entry, line: bytes | None = None) -> bytes:
    """The entry's line, then its late findings. `line` is the bare event's, if it is at hand."""
    line = line or to_line(entry.event)
    if entry.number:
        notes = annotation_of(entry)
        if entry.findings:
            notes["findings"] = list(map(asdict, entry.findings))
        if entry.milestones:
            notes["milestones"] = list(map(tuple, entry.milestones))
        line = b'%b,"annotation":%b}\n' % (line[:-2], orjson.dumps(notes))
    for finding in entry.late:
        line += orjson.dumps({"kind": "finding"} | asdict(finding)) + b"\n"
    for interruption in entry.interruptions:
        line += orjson.dumps({"kind": "interruption"} | asdict(interruption)) + b"\n"
    return line


def read_journal_line(line: bytes) -> JournalItem | None:
    """None for the header, and for any marker but a `FaultStart`."""
    record = orjson.loads(line)
    if record["kind"] in ("finding", "interruption"):
        return Finding(**record) if record.pop("kind") == "finding" else Interruption(**record)
    event, notes = from_record(record), record.get("annotation")
    if notes is None or event is None:
        return event if isinstance(event, FaultStart) else None
    entry = Entry(event=event, **{name: notes[key] for name, key in _KEYS.items() if key in notes})
    entry.findings = [Finding(**finding) for finding in notes.get("findings", ())]
    entry.milestones = [Milestone(*fields) for fields in notes.get("milestones", ())]
    return entry
