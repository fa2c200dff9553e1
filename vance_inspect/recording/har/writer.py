"""Writing events as a HAR in Chrome's dialect. `restore` describes the extension keys."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from http.client import responses
from importlib.metadata import version
from typing import Any
from urllib.parse import parse_qsl

import orjson

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import byte_size
from vance_inspect.recording.events import Event, Frame, Handshake, Headers, Http
from vance_inspect.recording.format import VERSION, to_record
from vance_inspect.recording.har.model import EXTENSION
from vance_inspect.recording.imports import BINARY, TEXT
from vance_inspect.recording.streams import MAX_IMPORT_BYTES

_IN_THE_HAR = {
    *("method", "url", "status", "requestHeaders", "responseHeaders", "error"),
    *("body", "requestBody", "responseBody", "text", "base64", "from"),
}
_UNKNOWN_SOCKET = "ws://unknown.invalid/brain/unknown/ws"


def har_pieces(events: Iterable[Event]) -> Iterator[bytes]:
    """The file, with a line for each entry and message."""
    har = _Har()
    for position, event in enumerate(events):
        har.add(position, event)
    creator = {"name": "vance-inspect", "version": version("vance-inspect")}
    yield b'{"log":{"version":"1.2","creator":%b,"pages":[],"entries":[' % orjson.dumps(creator)
    for index, (entry, messages) in enumerate(har.entries):
        yield b",\n" if index else b"\n"
        if messages is None:
            yield entry
        else:
            yield from (entry[:-1], b',"_webSocketMessages":[', bytes(messages[1:]), b"]}")
    yield b'\n],"%b":{"version":%d,"events":[' % (EXTENSION.encode(), VERSION)
    yield from (bytes(har.others[1:]), b"\n]}}}\n")


class _Har:
    """Holds JSON text, not objects. Each item of a list has a comma before it."""

    def __init__(self) -> None:
        self.entries: list[tuple[bytes, bytearray | None]] = []
        self.others = bytearray()
        self._sockets: dict[int, bytearray] = {}
        self._size = 0

    def add(self, position: int, event: Event) -> None:
        record = {"position": position} | to_record(event)
        extension = {key: value for key, value in record.items() if key not in _IN_THE_HAR}
        if isinstance(event, Handshake | Http):
            self._open(event, extension)
        elif isinstance(event, Frame) and (event.text, event.base64) != (None, None):
            if event.connection not in self._sockets:
                self._open(Handshake(event.at, event.connection, _UNKNOWN_SOCKET, status=101), {})
            del extension["kind"]
            self._sockets[event.connection] += b",\n" + self._dump(_message(event, extension))
        else:
            self.others += b",\n" + self._dump(record)

    def _open(self, event: Handshake | Http, extension: dict[str, Any]) -> None:
        messages = None
        if isinstance(event, Handshake):
            messages = self._sockets[event.connection] = bytearray()
        self.entries.append((self._dump(_entry(event) | {EXTENSION: extension}), messages))

    def _dump(self, item: dict[str, Any]) -> bytes:
        text = orjson.dumps(item)
        self._size += len(text) + 2
        if self._size > MAX_IMPORT_BYTES:
            raise InspectError(
                f"the HAR would be over {byte_size(MAX_IMPORT_BYTES)}, and could not be read "
                "back; export a part, or to .jsonl"
            )
        return text


def _message(frame: Frame, extension: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "send" if frame.sender == "client" else "receive",
        "time": frame.at / 1000,
        "opcode": BINARY if frame.text is None else TEXT,
        "data": frame.base64 if frame.text is None else frame.text,
        EXTENSION: extension,
    }


def _entry(event: Handshake | Http) -> dict[str, Any]:
    if isinstance(event, Http):
        method, took, kind = event.method, event.duration_ms, "fetch"
        sent, received, media_type = event.request_body, event.response_body, "application/json"
    else:
        method, took, kind = "GET", 0, "websocket"
        sent, received, media_type = None, event.body, "text/plain"
    query = parse_qsl(event.url.partition("?")[2], keep_blank_values=True)
    request: dict[str, Any] = {"method": method, "url": event.url, "queryString": _pairs(query)}
    if sent is not None:
        request["postData"] = {"mimeType": media_type, "text": sent}
    content: dict[str, Any] = {"size": 0, "mimeType": "x-unknown"}
    if received is not None:
        content = {"size": len(received.encode()), "mimeType": media_type, "text": received}
    response = {
        "status": event.status or 0,
        "statusText": responses.get(event.status or 0, ""),
        "content": content,
        "redirectURL": "",
        "_error": event.error,
    }
    started = datetime.fromtimestamp(min(max(event.at - took, 0), event.at) / 1000, UTC)
    return {
        "startedDateTime": started.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "time": took,
        "request": request | _framing(event.request_headers),
        "response": response | _framing(event.response_headers),
        "cache": {},
        "timings": {"send": 0, "wait": took, "receive": 0},
        "_resourceType": kind,
    }


def _framing(headers: Headers) -> dict[str, Any]:
    sizes = {"headersSize": -1, "bodySize": -1}
    return {"httpVersion": "HTTP/1.1", "headers": _pairs(headers), "cookies": [], **sizes}


def _pairs(pairs: Headers) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]
