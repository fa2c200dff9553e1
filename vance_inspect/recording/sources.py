"""Opening whatever file the user names, as redacted events. The content determines its format."""

import io
import logging
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import orjson

from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.text import clip, count, encoding_of, quote
from vance_inspect.recording.events import Event
from vance_inspect.recording.imports import TrafficCollector
from vance_inspect.recording.reader import (
    MAX_UNREAD_LINES,
    Warn,
    check_version,
    is_blank,
    read_recording,
)
from vance_inspect.recording.redaction import Redactor, redact_for_display
from vance_inspect.recording.redaction.routes import NamedRoutes
from vance_inspect.recording.streams import (
    MAX_IMPORT_BYTES,
    Idle,
    Input,
    Stream,
    batches_of_lines,
    gunzipped,
    in_utf8,
    read_all,
)

if TYPE_CHECKING:
    from vance_inspect.recording.archive import Archive
    from vance_inspect.recording.har.reader import SideFiles

_log = logging.getLogger(__name__)

_HEAD_BYTES = 64 << 10
_FLOW = re.compile(rb"\d{1,12}:\d{1,12}:[a-z_]")
_HAR = re.compile(rb'\s*\{.*?"log"\s*:\s*\{', re.DOTALL)
_HAR_START = re.compile(rb'\s*\{\s*"log"')
_ENVELOPE = re.compile(rb'"channel"\s*+:\s*+"\w++"|"payload"\s*+:\s*+\{')
_FRAME_START = re.compile(
    rb'^[^{"\n]{0,80}+\{\s*+"(?:channel|payload|sessionId|id|replyTo|type)"', re.MULTILINE
)
_WEBSOCAT = re.compile(rb'^[^{"\n]{0,80}(?:READ|WRITE) \d++ "\{', re.MULTILINE)
_HEADER = '{"kind":"recording","version":1}'
_GZIP, _ZIP = b"\x1f", (b"PK\3\4", b"PK\5\6")
_PCAP = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d")
_PCAPNG = re.compile(rb"\n\r\r\n.{4}(?:\x4d\x3c\x2b\x1a|\x1a\x2b\x3c\x4d)", re.DOTALL)
_REFUSED = {
    _ZIP: "is a ZIP archive that was packed again; unpack it once",
    (b"\x1f\x8b",): "is gzipped twice; gunzip it once",
}

Kind = Literal["recording", "flows", "har", "pasted"]


def read_events(
    path: str | Path,
    warn: Warn = _log.warning,
    *,
    follow: Idle | None = None,
    keep_bodies: Iterable[str] = (),
    webhooks: Iterable[str] = (),
) -> Iterator[Event]:
    """The events of a recording, HAR, flow file or pasted frames, also in a gzip or ZIP file.

    `-` is stdin. With `follow`, a plain recording is read on as it grows: whenever there is no
    whole line, `follow` is called, about 20 times a second, until it returns False.
    An import is redacted as live traffic is; a recording stays whole.
    Raises InspectError, while iterating, if the file cannot be read.
    """
    name = "stdin" if str(path) == "-" else str(path)
    routes = NamedRoutes(keep_bodies, webhooks)
    try:
        with io.BufferedReader(source := Input(str(path), name, follow), _HEAD_BYTES) as file:
            try:
                yield from _FileReader(source, name, warn, routes).file(file)
            finally:
                for path in routes.blanked:
                    warn(f"{name} was recorded without --webhook {path}, so its blocks are lost")
        for path in routes.unseen:
            warn(f"{name} holds nothing that was posted to the webhook {path}")
    except zlib.error as error:
        raise InspectError(f"{name} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise InspectError(f"cannot read {name}: {cause(error)}") from None
    except MemoryError:
        raise InspectError(f"there is not enough memory to read {name}") from None


class _FileReader:
    """Unpacks a file and hands it to the reader of its kind. Those are imported when needed."""

    def __init__(self, source: Input, name: str, warn: Warn, routes: NamedRoutes) -> None:
        self._source, self._name, self._warn, self._routes = source, name, warn, routes

    def file(self, file: Stream) -> Iterator[Event]:
        if _peek(file).startswith(_ZIP):
            self._source.idle = None
            return self._archive(read_all(file, self._name))
        return self._stream(file, None)

    def _archive(self, content: bytes) -> Iterator[Event]:
        from vance_inspect.recording.archive import Archive
        from vance_inspect.recording.har.reader import read_trace

        archive = Archive(content, self._name)
        if logs := [name for name in archive.names if name.endswith("trace.network")]:
            room = MAX_IMPORT_BYTES // len(logs)
            lines = (line for log in logs for line in archive.read(log, room).splitlines())
            side_files = partial(archive.read_beside, logs[0])
            yield from map(Redactor(), read_trace(lines, self._import(), side_files))
            return
        member = _only_capture(archive)
        self._name += f" ({clip(member, 100)})"
        with archive.open(member) as stream:
            yield from self._stream(stream, partial(archive.read_beside, member))

    def _stream(self, stream: Stream, side_files: "SideFiles | None") -> Iterator[Event]:
        name, warn = self._name, self._warn
        if _peek(stream).startswith(_GZIP):
            self._source.idle, stream = None, gunzipped(stream, name, warn)
        if (start := _peek(stream)).startswith(_PCAP) or _PCAPNG.match(start):
            raise InspectError(
                f"{name} is a packet capture (pcap), which cannot be read; record with "
                "`vance-inspect proxy --record`, or save a HAR in the browser's DevTools"
            )
        if not (encoding := encoding_of(start)).startswith("utf-8"):
            stream = in_utf8(stream, encoding, name)
        number, line = _first_line(stream, name)
        record = _object(line)
        if record.get("kind") == "recording":
            check_version(record, name)
            lines = chain.from_iterable(batches_of_lines(stream, name))
            recorded = map(redact_for_display, read_recording(lines, number + 1, name, warn))
            if self._source.idle:
                return self._routes.mark_all(recorded)
            return self._import().checked(recorded)
        self._source.idle = None
        head = b"\n" * (number - 1) + line + stream.read(_HEAD_BYTES)
        if "kind" in record or not (kind := _kind(head)) or kind == "recording":
            raise InspectError(f"{name} {_why_unreadable(head, record)}")
        return map(Redactor(), self._imported(kind, read_all(stream, name, head), side_files))

    def _imported(
        self, kind: Kind, content: bytes, side_files: "SideFiles | None"
    ) -> Iterator[Event]:
        if kind == "flows":
            from vance_inspect.recording.flows import read_flows

            return read_flows(content, self._import())
        if kind == "har":
            from vance_inspect.recording.har.reader import read_har, side_files_of

            return read_har(content, self._import(), side_files or side_files_of(self._source.name))
        from vance_inspect.recording.pasted import read_pasted

        return read_pasted(content, self._name, self._warn)

    def _import(self) -> TrafficCollector:
        return TrafficCollector(self._name, self._warn, self._routes)


def _peek(stream: Stream) -> bytes:
    return cast(io.BufferedReader, stream).peek(12)


def _kind(head: bytes) -> Kind | None:
    if re.match(rb'\s*[\[{][\s{]*"kind"\s*:\s*"recording"', head):
        return "recording"
    if _FLOW.match(head):
        return "flows"
    if _HAR_START.match(head):
        return "har"
    if (_ENVELOPE.search(head) and _FRAME_START.search(head)) or _WEBSOCAT.search(head):
        return "pasted"
    return "har" if _HAR.match(head) else None


def _only_capture(archive: "Archive") -> str:
    """The member to read. Beside it there may be side files, screenshots and notes."""
    kinds: dict[str, Kind | None] = {}
    for member in archive.names:
        with archive.open(member) as stream:
            head = stream.read(4096)
        text = head.decode(encoding_of(head), "replace").encode()
        kinds[member] = "recording" if head.startswith(_GZIP) else _kind(text)
    found = [member for member, kind in kinds.items() if kind and kind != "pasted"]
    found = found or [member for member, kind in kinds.items() if kind or len(kinds) == 1]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(quote(name, 60) for name in (found or archive.names)[:5])
    if found:
        raise InspectError(f"{archive.name} holds {len(found)} captures ({listed}); unpack one")
    held = f"only {count(len(kinds), 'other file')} ({listed})" if kinds else "nor anything else"
    raise InspectError(f"{archive.name} is a ZIP archive with no recording or HAR in it, {held}")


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


def _why_unreadable(head: bytes, record: dict[str, Any]) -> str:
    for starts, refusal in _REFUSED.items():
        if head.startswith(starts):
            return refusal
    if "kind" in record:
        return f"lacks the first line of a recording, {_HEADER}; put it back"
    if _kind(head) == "recording":
        return (
            "is a recording that was reformatted or cut; it needs one JSON object on each "
            "line, as `jq -c` writes them, and LF or CRLF between them"
        )
    start = quote(head[:200].decode(errors="replace").strip(), 24)
    return f"is not a recording, HAR or mitmproxy flow file: it begins with {start}"
