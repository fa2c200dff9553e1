"""Writing events as a HAR in Chrome's dialect. `restore` describes the extension keys."""

from array import array
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from http.client import responses
from importlib.metadata import version
from typing import Any, TypeGuard
from urllib.parse import parse_qsl

import orjson

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import byte_size
from vance_inspect.recording.events import Event, Frame, Handshake, Headers, Http
from vance_inspect.recording.format import VERSION, to_record
from vance_inspect.recording.har.model import EXTENSION
from vance_inspect.recording.messages import BINARY, TEXT
from vance_inspect.recording.spool import Spool
from vance_inspect.recording.streams import MAX_IMPORT_BYTES

_IN_THE_HAR = {
    *("method", "url", "status", "requestHeaders", "responseHeaders", "error"),
    *("body", "requestBody", "responseBody", "text", "base64", "from"),
}
_UNKNOWN_SOCKET = "ws://unknown.invalid/brain/unknown/ws"


class _Layout:
    """The events in a spool, and which of them go into each of the HAR's lists, by position."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.entries, self.others = array("I"), array("I")
        self.messages: dict[int, array[int]] = {}
        """By the position of the socket's handshake; failing that, of its first frame."""
        self._spool, self._offsets = Spool(), array("I")
        sockets: dict[int, array[int]] = {}
        for position, event in enumerate(events):
            self._offsets.append(_within_limit(self._spool.append(event)))
            if isinstance(event, Handshake) or (
                _is_message(event) and event.connection not in sockets
            ):
                self.entries.append(position)
                self.messages[position] = sockets[event.connection] = array("I")
            if _is_message(event):
                sockets[event.connection].append(position)
            elif isinstance(event, Http):
                self.entries.append(position)
            elif not isinstance(event, Handshake):
                self.others.append(position)

    def at(self, position: int) -> tuple[Event, dict[str, Any]]:
        """The event, and its line of a recording with the position added."""
        event = self._spool.event_at(self._offsets[position])
        return event, {"position": position} | to_record(event)


def har_pieces(events: Iterable[Event]) -> Iterator[bytes]:
    """The file, with a line for each entry and message."""
    size = 0
    for piece in _pieces(_Layout(events)):
        size = _within_limit(size + len(piece))
        yield piece


def _pieces(events: _Layout) -> Iterator[bytes]:
    creator = {"name": "vance-inspect", "version": version("vance-inspect")}
    yield b'{"log":{"version":"1.2","creator":%b,"pages":[],"entries":[' % orjson.dumps(creator)
    for index, position in enumerate(events.entries):
        yield b",\n" if index else b"\n"
        event, record = events.at(position)
        if not isinstance(event, Handshake | Http):
            event, record = Handshake(event.at, 0, _UNKNOWN_SOCKET, status=101), {}
        entry = orjson.dumps(_entry(event) | {EXTENSION: _extension(record)})
        if position in events.messages:
            yield entry[:-1] + b',"_webSocketMessages":['
            yield from _joined(_message(*events.at(each)) for each in events.messages[position])
            yield b"]}"
        else:
            yield entry
    yield b'\n],"%b":{"version":%d,"events":[' % (EXTENSION.encode(), VERSION)
    yield from _joined(events.at(position)[1] for position in events.others)
    yield b"\n]}}}\n"


def _joined(items: Iterable[object]) -> Iterator[bytes]:
    return ((b",\n" if index else b"\n") + orjson.dumps(item) for index, item in enumerate(items))


def _within_limit(size: int) -> int:
    if size > MAX_IMPORT_BYTES:
        raise InspectError(
            f"the HAR would be over {byte_size(MAX_IMPORT_BYTES)}, and could not be read back; "
            "export a part, or to .jsonl"
        )
    return size


def _is_message(event: Event) -> TypeGuard[Frame]:
    return isinstance(event, Frame) and (event.text, event.base64) != (None, None)


def _extension(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in _IN_THE_HAR}


def _message(frame: Event, record: dict[str, Any]) -> dict[str, Any]:
    assert isinstance(frame, Frame)
    del record["kind"]
    return {
        "type": "send" if frame.sender == "client" else "receive",
        "time": frame.at / 1000,
        "opcode": BINARY if frame.text is None else TEXT,
        "data": frame.base64 if frame.text is None else frame.text,
        EXTENSION: _extension(record),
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
