"""Reading a recording, also one that went through an editor, a ticket or a crash."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from vance_inspect.errors import InspectError
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.text import quote
from vance_inspect.recording.events import Damage, Event
from vance_inspect.recording.format import VERSION, from_record

MAX_UNREAD_LINES = 10_000
"""Damaged lines in all, or blank ones in a row. With more, the file is something else."""

_FENCE = re.compile(rb"\s*+(`{3,}+|~{3,}+)\w*+\s*+")

Warn = Callable[[str], None]


def is_blank(line: bytes) -> bool:
    """Whether a line is only white space, a crash's NULs, Ctrl-Z or a Markdown fence."""
    return not line.strip(b" \t\r\n\0\x1a") or bool(_FENCE.fullmatch(line))


def check_version(header: dict[str, Any], name: str) -> None:
    if (version := header.get("version")) != VERSION:
        newer = isinstance(version, int) and version > VERSION
        raise InspectError(
            f"{name} has format version {quote(version)}; this vance-inspect reads version "
            f"{VERSION}" + (". Upgrade it to open the file" if newer else "")
        )


def read_recording(lines: Iterable[bytes], first: int, name: str, warn: Warn) -> Iterator[Event]:
    """The events after the header, with a `Damage` for each line that is unreadable.

    `first` is the number of the first line.
    """
    damaged, warned, blank = 0, False, 0
    unfinished: Damage | None = None  # It is damage only if another line follows.

    for number, line in enumerate(lines, first):
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            record = None
            if is_blank(line):
                if (blank := blank + 1) >= MAX_UNREAD_LINES:
                    raise _too_many(name, "blank lines in a row", number) from None
                continue
        blank = 0
        if unfinished:
            yield unfinished
            unfinished = None
        try:
            if record is None:
                record = _parse_leniently(line)
            event = from_record(record) or _with_normalized_kind(record)
        except ValueError as error:
            event, damaged = Damage(number, str(error)), damaged + 1
            if damaged > MAX_UNREAD_LINES:
                raise _too_many(name, "damaged lines", number) from None
            if isinstance(error, _UnfinishedError):
                unfinished = event
                continue
        if event is not None:
            yield event
        elif record["kind"] == "recording":
            raise InspectError(f"{name}: a second recording begins at line {number}; split them")
        elif "from" in record and "text" in record and not warned:
            warned, kind = True, quote(record["kind"])
            warn(
                f"{name}: line {number} looks like a frame, but its kind {kind} is unknown; skipped"
            )
    if unfinished:
        warn(f"{name}: line {unfinished.line}, the last, is cut off and was left out")


class _UnfinishedError(ValueError):
    """The line begins as an event and does not end as one."""


def _parse_leniently(line: bytes) -> Any:
    try:
        return jsontext.loads(line.decode("utf-8-sig"))
    except ValueError as error:
        encoding = isinstance(error, UnicodeDecodeError)
        reason = "it is not UTF-8" if encoding else f"it is not JSON ({error})"
        begun = line.lstrip().startswith(b"{")
        raise (_UnfinishedError if begun else ValueError)(reason) from None


def _with_normalized_kind(record: dict[str, Any]) -> Event | None:
    """The event of a record whose kind was retyped, such as `"Frame "`."""
    kind = unicodedata.normalize("NFKC", record["kind"]).lower().strip(" \t.")
    return from_record(record | {"kind": kind}) if kind != record["kind"] else None


def _too_many(name: str, what: str, line: int) -> InspectError:
    return InspectError(f"{name} has over {MAX_UNREAD_LINES:,} {what}, the limit, by line {line}")
