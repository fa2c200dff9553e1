"""Opening whatever file the user names, as redacted events. Its content says what it is."""

import io
import logging
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.text import quote
from vance_inspect.recording.events import Event
from vance_inspect.recording.imports import vancetope_only
from vance_inspect.recording.reader import (
    MAX_UNREAD_LINES,
    Warn,
    check_version,
    is_blank,
    read_recording,
)
from vance_inspect.recording.redaction import Redactor, redact_for_display
from vance_inspect.recording.streams import Idle, Input, Stream, batches_of_lines, unpacked, whole

_log = logging.getLogger(__name__)

_HEAD_BYTES = 64 << 10
_FLOW = re.compile(rb"\d{1,12}:\d{1,12}:")
_HAR = re.compile(rb'\s*\{.*?"log"\s*:\s*\{', re.DOTALL)
_HEADER = '{"kind":"recording","version":1}'
_REFUSED = {
    (BOM_UTF16_LE, BOM_UTF16_BE): "is in UTF-16; save it as UTF-8",
    (b"PK\3\4",): "is a ZIP archive; unpack it, and open the recording or HAR inside",
    (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1"): "is a packet capture, "
    "which cannot be read; record with `vance-inspect proxy --record`",
    (b"\x1f\x8b",): "is gzipped twice; gunzip it once",
}


def read_events(
    path: str | Path,
    warn: Warn = _log.warning,
    *,
    follow: Idle | None = None,
    keep_bodies: Iterable[str] = (),
) -> Iterator[Event]:
    """The events of a recording, HAR or flow file, which may be gzipped; `-` is stdin.

    With `follow`, a plain recording is read on as it grows: whenever there is no whole line,
    `follow` is called, about 20 times a second, until it returns False.
    An import is redacted as live traffic is, with `keep_bodies`; a recording stays whole.
    Raises InspectError, while iterating, if the file cannot be read.
    """
    name = "stdin" if str(path) == "-" else str(path)
    try:
        with io.BufferedReader(source := Input(str(path), name, follow), _HEAD_BYTES) as file:
            stream: Stream = file
            if file.peek(1).startswith(b"\x1f"):
                source.idle, stream = None, unpacked(file, name)
            yield from _events(source, stream, name, warn, Redactor((), keep_bodies))
    except EOFError:
        raise InspectError(f"{name} is a gzip file whose end is cut off") from None
    except zlib.error as error:
        raise InspectError(f"{name} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise InspectError(f"cannot read {name}: {cause(error)}") from None
    except MemoryError:
        raise InspectError(f"there is not enough memory to read {name}") from None


def _events(
    source: Input, stream: Stream, name: str, warn: Warn, redact: Redactor
) -> Iterator[Event]:
    number, line = _first_line(stream, name)
    record = _object(line)
    if record.get("kind") == "recording":
        check_version(record, name)
        lines = chain.from_iterable(_until_cut(stream, name, warn))
        events = map(redact_for_display, read_recording(lines, number + 1, name, warn))
        return events if source.idle else vancetope_only(events, name)
    source.idle = None
    head = b"\n" * (number - 1) + line + stream.read(_HEAD_BYTES)
    if _FLOW.match(head):
        content = whole(stream, name, head)
        from vance_inspect.recording.flows import read_flows

        return map(redact, read_flows(content, name, warn))
    if "kind" not in record and _HAR.match(head):
        folder = Path(source.name).parent if isinstance(source.name, str) else None
        content = whole(stream, name, head)
        from vance_inspect.recording.har.reader import read_har

        return map(redact, read_har(content, name, folder, warn))
    raise InspectError(f"{name} {_what_else(head, record)}")


def _first_line(stream: Stream, name: str) -> tuple[int, bytes]:
    """The number and the start of the first line that is not blank."""
    for number in range(1, MAX_UNREAD_LINES):
        line = stream.readline(_HEAD_BYTES).removeprefix(BOM_UTF8)
        if not line:
            raise InspectError(f"{name} is empty")
        if not is_blank(line):
            return number, line
    raise InspectError(f"{name} begins with nothing but blank lines")


def _object(line: bytes) -> dict[str, Any]:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        return {}
    return record if isinstance(record, dict) else {}


def _until_cut(stream: Stream, name: str, warn: Warn) -> Iterator[list[bytes]]:
    try:
        yield from batches_of_lines(stream, name)
    except EOFError:
        warn(f"{name}: the end of the gzip file is cut off; what comes before it was read")


def _what_else(head: bytes, record: dict[str, Any]) -> str:
    for starts, verdict in _REFUSED.items():
        if head.startswith(starts):
            return verdict
    if "kind" in record:
        return f"lacks the first line of a recording, {_HEADER}; put it back"
    if re.match(rb'\s*[\[{][\s{]*"kind"\s*:\s*"recording"', head):
        return (
            "is a recording that was reformatted or cut; it needs one JSON object on each "
            "line, as `jq -c` writes them, and LF or CRLF between them"
        )
    start = quote(head[:200].decode(errors="replace").strip(), 24)
    return f"is no recording, HAR or mitmproxy flow file: it begins with {start}"
