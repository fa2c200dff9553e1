"""Writing events as a HAR in Chrome's dialect. `restore` describes the extension keys."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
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
_ENTRIES, _OTHERS = -1, -2
_UNKNOWN_SOCKET = "ws://unknown.invalid/brain/unknown/ws"


def har_pieces(events: Iterable[Event]) -> Iterator[bytes]:
    """The file, with a line for each entry and message."""
    try:
        with closing(sqlite3.connect("")) as database:
            spool = _Spool(database)
            for position, event in enumerate(events):
                spool.add(position, event)
            yield from _pieces(spool)
    except sqlite3.Error as error:
        raise InspectError(f"cannot write the HAR's temporary file: {error}") from None


def _pieces(spool: "_Spool") -> Iterator[bytes]:
    creator = {"name": "vance-inspect", "version": version("vance-inspect")}
    yield b'{"log":{"version":"1.2","creator":%b,"pages":[],"entries":[' % orjson.dumps(creator)
    for index, (position, entry) in enumerate(spool.items(_ENTRIES)):
        yield b",\n" if index else b"\n"
        yield entry
        if entry.endswith(b"["):
            yield from _joined(spool.items(position))
            yield b"]}"
    yield b'\n],"%b":{"version":%d,"events":[' % (EXTENSION.encode(), VERSION)
    yield from _joined(spool.items(_OTHERS))
    yield b"\n]}}}\n"


def _joined(items: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
    return ((b",\n" if index else b"\n") + text for index, (_, text) in enumerate(items))


class _Spool:
    """Sorts events into the HAR's lists, as JSON text in a nameless file.

    The list of a socket's messages goes by the position of its entry.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._sockets: dict[int, int] = {}
        self._size = 0
        database.execute("CREATE TABLE items (list, position, text, PRIMARY KEY (list, position))")

    def items(self, list_: int) -> Iterable[tuple[int, bytes]]:
        query = "SELECT position, text FROM items WHERE list = ? ORDER BY position"
        return self._database.execute(query, (list_,))

    def add(self, position: int, event: Event) -> None:
        record = {"position": position} | to_record(event)
        extension = {key: value for key, value in record.items() if key not in _IN_THE_HAR}
        if isinstance(event, Handshake | Http):
            self._add_entry(position, event, extension)
        elif isinstance(event, Frame) and (event.text, event.base64) != (None, None):
            if event.connection not in self._sockets:
                unknown = Handshake(event.at, event.connection, _UNKNOWN_SOCKET, status=101)
                self._add_entry(position, unknown, {})
            del extension["kind"]
            message = orjson.dumps(_message(event, extension))
            self._store(self._sockets[event.connection], position, message)
        else:
            self._store(_OTHERS, position, orjson.dumps(record))

    def _add_entry(self, position: int, event: Handshake | Http, extension: dict[str, Any]) -> None:
        text = orjson.dumps(_entry(event) | {EXTENSION: extension})
        if isinstance(event, Handshake):
            self._sockets[event.connection] = position
            text = text[:-1] + b',"_webSocketMessages":['
        self._store(_ENTRIES, position, text)

    def _store(self, list_: int, position: int, text: bytes) -> None:
        self._size += len(text) + 2
        if self._size > MAX_IMPORT_BYTES:
            raise InspectError(
                f"the HAR would be over {byte_size(MAX_IMPORT_BYTES)}, and could not be read "
                "back; export a part, or to .jsonl"
            )
        self._database.execute("INSERT INTO items VALUES (?, ?, ?)", (list_, position, text))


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
        "request": request | _http_fields(event.request_headers),
        "response": response | _http_fields(event.response_headers),
        "cache": {},
        "timings": {"send": 0, "wait": took, "receive": 0},
        "_resourceType": kind,
    }


def _http_fields(headers: Headers) -> dict[str, Any]:
    sizes = {"headersSize": -1, "bodySize": -1}
    return {"httpVersion": "HTTP/1.1", "headers": _pairs(headers), "cookies": [], **sizes}


def _pairs(pairs: Headers) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]
