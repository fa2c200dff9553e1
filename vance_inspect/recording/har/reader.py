"""Importing a HAR, as Chrome, Playwright, mitmproxy, HTTP Toolkit, Fiddler or `export` wrote it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.envelope import is_brain_socket
from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.protocol.text import byte_size, count, quote
from vance_inspect.recording.events import (
    LOST,
    MAX_BODY_BYTES,
    Event,
    Gap,
    Handshake,
    Http,
)
from vance_inspect.recording.har.model import (
    Content,
    Har,
    HarEntry,
    HarMessage,
    HarResponse,
    SocketClose,
)
from vance_inspect.recording.har.parsing import har_document, json_value, validated
from vance_inspect.recording.har.restore import restore
from vance_inspect.recording.har.sanitized import without_placeholders
from vance_inspect.recording.har.times import align, start_of
from vance_inspect.recording.imports import (
    SocketEvent,
    TrafficCollector,
    body_of,
    close_of,
    refusal_of,
    socket_url,
)
from vance_inspect.recording.messages import BINARY, NO_CODE, PING, PONG, TEXT, event_of
from vance_inspect.recording.streams import MAX_IMPORT_BYTES

SideFiles = Callable[[str, int], bytes]
"""Reads a file that the HAR names, of at most so many bytes. Raises OSError or ValueError."""

_ADVICE = "A browser records only the sockets that open after DevTools: open it, then reload"
# A browser shows no response to a refused upgrade, only one of these errors.
_REFUSAL = re.compile(r"Unexpected response code: (\d{3})|HTTP Authentication failed")


def read_har(content: bytes, imported: TrafficCollector, side_files: SideFiles) -> Iterator[Event]:
    try:
        log = validated(Har, har_document(content, imported.name, imported.warn)).log
    except ValueError as error:
        raise InspectError(f"{imported.name} is not a valid HAR: {error}") from None
    if log.extension is not None:
        return imported.checked(restore(log, imported.name))
    return _HarReader(imported, side_files).read(log.entries)


def read_trace(
    lines: Iterable[bytes], imported: TrafficCollector, side_files: SideFiles
) -> Iterator[Event]:
    """Import a Playwright trace's network log, which has a HAR's entry on each line."""
    entries = {}
    for line in filter(bytes.strip, lines):
        try:
            entry = json_value(line, imported.name)["snapshot"]
            # One that was still open when a part of the trace ended is written again.
            key = (entry["startedDateTime"], entry.get("_monotonicTime"), entry["request"]["url"])
            entries[key] = entry
        except (InspectError, KeyError, TypeError):
            imported.warn(f"{imported.name}: a damaged line of its network log was left out")
    advice = "Only recent versions of Playwright put the frames into a trace"
    return _HarReader(imported, side_files).read(entries.values(), advice)


def side_files_of(har: str | int) -> SideFiles:
    """The side files of a HAR that was opened by its path, or by a descriptor."""

    def read(name: str, limit: int) -> bytes:
        if not isinstance(har, str):
            raise ValueError("name the HAR as a file, with that one beside it")
        # A stranger's HAR must not be able to pull the user's other files into a report.
        folder = Path(har).parent.resolve()
        if not (path := (folder / name).resolve()).is_relative_to(folder):
            raise ValueError("it is outside the HAR's folder")
        if path.stat().st_size > limit:
            raise ValueError(f"it is over the limit of {byte_size(limit)}")
        if not path.is_file():
            raise ValueError("it is not a regular file")
        return path.read_bytes()

    return read


class _HarReader:
    """Turns a HAR's entries into events."""

    def __init__(self, imported: TrafficCollector, side_files: SideFiles) -> None:
        self._imported, self._side_files = imported, side_files
        self._name, self._warn = imported.name, imported.warn
        self._room = MAX_IMPORT_BYTES

    def read(self, written: Iterable[Any], advice: str = _ADVICE) -> Iterator[Event]:
        entries = list(self._entries(written))
        if not align(entries):
            self._warn(
                f"{self._name} has times without a zone, so they may all be off by some hours"
            )
        for entry in entries:
            self._add(entry)
        return self._imported.events(advice)

    def _entries(self, written: Iterable[Any]) -> Iterator[HarEntry]:
        """The Brain's entries, with their frames. Those of other sites are not validated."""
        problems, found = list[str](), False
        for index, each in enumerate(written):
            exchange = _outline(each)
            if exchange and not self._imported.accepts(exchange):
                self._imported.other.add_exchange(exchange)
                continue
            try:
                entry = validated(HarEntry, each, f"log.entries.{index}")
            except ValueError as error:
                problems.append(str(error))
                continue
            if isinstance(exchange, Handshake):
                content = entry.response.content if entry.response else None
                entry.messages = entry.messages or list(self._side_messages(content))
            found = True
            yield entry
        if problems and not found:
            raise InspectError(f"{self._name} is not a valid HAR: {problems[0]}")
        if problems:
            malformed = count(len(problems), "malformed request")
            self._warn(f"{self._name}: left out {malformed}, first at {problems[0]}")

    def _add(self, entry: HarEntry) -> None:
        request, response = entry.request, entry.response or HarResponse()
        sent, received = request.headers, response.headers
        status = response.status if (response.status or 0) > 0 else None
        start, error = max(start_of(entry), 0), response.error or response.failure_text
        if entry.messages is not None and is_brain_socket(request.url):
            # No HAR has control frames, and browsers leave out the close and the credentials.
            handshake = Handshake(
                start, 0, socket_url(request.url), sent, received, status, error=error, partial=True
            )
            events = list(self._socket(entry, response, handshake))
            self._imported.add_socket(without_placeholders(handshake), events)
            return
        took = round(max(entry.time or 0, 0), 1)
        bodies = self._body(request.post_data), self._body(response.content)
        end = round(start + took, 3)
        self._imported.add_call(
            Http(end, request.method, request.url, status, took, sent, received, *bodies, error)
        )

    def _socket(
        self, entry: HarEntry, response: HarResponse, opening: Handshake
    ) -> Iterator[SocketEvent]:
        """The socket's events. Also sets the handshake's status and error from its messages."""
        messages = entry.messages or []
        errors = [message.data for message in messages if message and message.type == "error"]
        if len(errors) < len(messages):
            # Frames prove the upgrade, whose status may be missing, or 200 over HTTP/2.
            opening.status = 101
        if opening.status != 101:
            _explain_failure(opening, response, errors)
            return
        for error in dict.fromkeys(errors):
            self._warn(f"{self._name}: the browser reported an error: {quote(error, 200)}")
        events = [_event(each) for each in messages if not each or each.type != "error"]
        if malformed := events.count(None):
            self._warn(f"{self._name}: left out {count(malformed, 'malformed frame')}")
        yield from (event or Gap(0) for event in events)
        if entry.closing is not None:
            yield from _close(entry.closing, opening.at + max(entry.time or 0, 0))

    def _side_messages(self, content: Content | None) -> Iterator[HarMessage | None]:
        """The messages that Playwright's `content: "attach"` puts in a file of JSON Lines."""
        if content is None or not (name := content.side_file):
            return
        try:
            lines = self._side_file(name, self._room)
        except (OSError, ValueError) as error:
            side = f"{self._name} keeps its frames in {quote(name, 100)}"
            raise InspectError(f"{side}, which cannot be read: {cause(error)}") from None
        for line in filter(bytes.strip, lines.splitlines()):
            try:
                yield validated(HarMessage, json_value(line, name))
            except (InspectError, ValueError):
                yield None

    def _side_file(self, name: str, limit: int) -> bytes:
        content = self._side_files(name, min(limit, self._room))
        self._room -= len(content)
        return content

    def _body(self, content: Content | None) -> str | None:
        if content is None or len(content.text or "") > 2 * MAX_BODY_BYTES:
            return None
        body, media_type = _bytes(content), content.mime_type or ""
        if not body and content.side_file and "json" in media_type.lower():
            with suppress(OSError, ValueError):  # Many HARs have no bodies at all.
                body = self._side_file(content.side_file, MAX_BODY_BYTES)
        return body_of(body, media_type)


def _outline(entry: Any) -> Handshake | Http | None:
    """An entry's method and URL, which show whether it is the Brain's; None if it has no URL."""
    request = entry.get("request") if isinstance(entry, dict) else None
    if not isinstance(request, dict) or not isinstance(url := request.get("url"), str):
        return None
    headers = request.get("headers") if isinstance(request.get("headers"), list) else None
    if (
        entry.get("_webSocketMessages") is not None
        or entry.get("_resourceType") == "websocket"
        or url.startswith(("ws:", "wss:"))
        or any(
            (str(each.get("name")).lower(), str(each.get("value")).lower())
            == ("upgrade", "websocket")
            for each in headers or ()
            if isinstance(each, dict)
        )
    ):
        return Handshake(0, 0, url)
    return Http(0, str(request.get("method")), url)


def _event(message: HarMessage | None) -> SocketEvent | None:
    """The message's event; None if it is malformed."""
    if message is None:
        return None
    sender: Side = "client" if message.type == "send" else "brain"
    if message.opcode not in (TEXT, BINARY, PING, PONG):
        return Gap(0, message.time)
    content = decode_base64(message.data) if message.opcode == BINARY else message.data.encode()
    return None if content is None else event_of(message.time, 0, sender, message.opcode, content)


def _explain_failure(handshake: Handshake, response: HarResponse, errors: list[str]) -> None:
    if handshake.status is None:
        handshake.error = next(iter(errors), handshake.error)
        if refusal := _REFUSAL.search(handshake.error or ""):
            handshake.status = int(refusal[1] or 401)
    if response.content:
        handshake.body = refusal_of(_bytes(response.content))


def _close(closing: SocketClose | str, end: float) -> Iterator[SocketEvent]:
    if isinstance(closing, str):
        closing = SocketClose(code=LOST)
    # Its `timestamp` may count from the tool's start, but the entry lasts until the close.
    at = round(max(closing.timestamp, end), 3)
    return close_of(at, closing.code or NO_CODE, closing.reason or "")


def _bytes(content: Content) -> bytes | None:
    text = content.text or ""
    return decode_base64(text) if content.encoding == "base64" else text.encode()
