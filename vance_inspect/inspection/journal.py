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

_OPTIONAL = {
    "request": "request",
    "latency_ms": "latencyMs",
    "group": "group",
    "first_chunk_ms": "firstChunkMs",
    "total_ms": "totalMs",
}


def annotation_of(entry: Entry) -> dict[str, Any]:
    """All but the findings and milestones."""
    notes: dict[str, Any] = {"number": entry.number}
    if entry.type is not None:
        notes["type"] = entry.type
    if entry.channel is not None:
        notes["channel"] = entry.channel
    if entry.session is not None:
        notes["session"] = entry.session
    if entry.awaits:
        notes["awaits"] = True
    if entry.copy:
        notes["copy"] = True
    if entry.request is not None or entry.first_chunk_ms is not None or entry.total_ms is not None:
        for name, key in _OPTIONAL.items():
            if (value := getattr(entry, name)) is not None:
                notes[key] = value
    elif entry.group is not None:
        notes["group"] = entry.group
    return notes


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
    get = notes.get
    return Entry(
        notes["number"],
        event,
        get("type"),
        get("channel"),
        get("session"),
        get("request"),
        get("latencyMs"),
        "awaits" in notes,
        False,
        get("group"),
        get("firstChunkMs"),
        get("totalMs"),
        [Finding(**finding) for finding in notes["findings"]] if "findings" in notes else (),
        copy="copy" in notes,
        milestones=list(map(Milestone._make, notes["milestones"])) if "milestones" in notes else (),
    )
