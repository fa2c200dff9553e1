"""Reading a recording, also one that went through an editor, a ticket or a crash."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import orjson

from vance_inspect.errors import InspectError
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.text import byte_size, quote
from vance_inspect.recording.events import MAX_MESSAGE_BYTES, Damage, Event
from vance_inspect.recording.format import VERSION, from_record

MAX_LINE_BYTES = 6 * MAX_MESSAGE_BYTES + (1 << 20)
"""JSON escapes make a message up to six times as long."""

Warn = Callable[[str], None]


def lines_of(stream: IO[bytes], name: str) -> Iterator[bytes]:
    while line := stream.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES:
            raise InspectError(f"{name} has a line over the limit of {byte_size(MAX_LINE_BYTES)}")
        yield line


def read_recording(lines: Iterable[bytes], name: str, warn: Warn) -> Iterator[Event]:
    """The events as they stand in the file, with a `Damage` for each line that is unreadable."""
    numbered = enumerate(lines, 1)
    first = next((line for _, line in numbered if line.removeprefix(BOM_UTF8).strip()), None)
    if first is None:
        raise InspectError(f"{name} is empty")
    _check_header(first.removeprefix(BOM_UTF8), name)
    for number, line in numbered:
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            if line.isspace():
                continue
            try:
                record = jsontext.loads(line.decode())
            except ValueError as error:
                if line.endswith(b"\n") or not line.lstrip().startswith(b"{"):
                    yield Damage(number, f"it is not JSON ({error})")
                else:
                    warn(f"{name}: line {number}, the last, is cut off and was left out")
                continue
        try:
            event = from_record(record)
        except ValueError as error:
            event = Damage(number, str(error))
        if event is not None:
            yield event
        elif record["kind"] == "recording":
            raise InspectError(f"{name}: a second recording begins at line {number}; split them")


def _check_header(line: bytes, name: str) -> None:
    try:
        header: Any = orjson.loads(line)
    except orjson.JSONDecodeError:
        header = None
    if not isinstance(header, dict) or header.get("kind") != "recording":
        raise InspectError(
            f'{name} is no recording: its first line is not {{"kind":"recording","version":1}}'
        )
    if (version := header.get("version")) != VERSION:
        newer = isinstance(version, int) and version > VERSION
        raise InspectError(
            f"{name} has format version {quote(version)}; this vance-inspect reads version "
            f"{VERSION}" + (". Upgrade it to open the file" if newer else "")
        )
