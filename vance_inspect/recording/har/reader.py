"""Importing a HAR, as Chrome, Playwright, mitmproxy, HTTP Toolkit, Fiddler or `export` wrote it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.closes import NORMAL
from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.protocol.text import byte_size, clip, quote
from vance_inspect.recording.events import (
    LOST,
    MAX_BODY_BYTES,
    Close,
    Control,
    Event,
    Gap,
    Handshake,
    Headers,
    Http,
)
from vance_inspect.recording.har.model import Closing, Content, Entry, Har, Message, Part, Response
from vance_inspect.recording.har.restore import restore
from vance_inspect.recording.imports import (
    BINARY,
    TEXT,
    Import,
    SocketEvent,
    body_of,
    frame_of,
    refusal_of,
    socket_url,
    vancetope_only,
)
from vance_inspect.recording.reader import Warn
from vance_inspect.recording.streams import MAX_IMPORT_BYTES

P = TypeVar("P", bound=Part)

_ADVICE = "A browser records only the sockets that open after DevTools: open it, then reload"
_PING, _PONG, _NO_CODE = 9, 10, 1005
# A browser shows no response to a refused upgrade, only one of these errors.
_REFUSAL = re.compile(r"Unexpected response code: (\d{3})|HTTP Authentication failed")


def read_har(content: bytes, name: str, folder: Path | None, warn: Warn) -> Iterator[Event]:
    """`folder` is where its side files are; None for a HAR from a pipe."""
    log = _parse(Har, content, name).log
    if log.extension is not None:
        return vancetope_only(restore(log, name), name)
    reader = _Reader(name, folder, warn)
    for entry in log.entries:
        reader.add(entry)
    return reader.imported.events(_ADVICE)


def _parse(model: type[P], content: bytes, name: str) -> P:
    try:
        # Not orjson, which refuses lone surrogates and reserves twelve times the file's size.
        value: Any = json.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InspectError(f"{name} is not UTF-8 at line {line}; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        cut = error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip()
        state = "cut off" if cut else f"no valid JSON ({error.msg.removesuffix(' at')})"
        raise InspectError(f"{name} is {state} at line {error.lineno}:{error.colno}") from None
    except (RecursionError, ValueError):
        raise InspectError(f"{name} is nested too deeply, or has too long a number") from None
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        place, wrong = clip(".".join(map(str, problem["loc"])), 120), problem["msg"]
        raise InspectError(f"{name} is no valid HAR: {place or 'the value'}: {wrong}") from None


class _Reader:
    def __init__(self, name: str, folder: Path | None, warn: Warn) -> None:
        self.imported = Import(name, warn)
        self._name, self._folder, self._warn = name, folder, warn
        self._room = MAX_IMPORT_BYTES

    def add(self, entry: Entry) -> None:
        request, response = entry.request, entry.response or Response()
        sent: Headers = [(header.name, header.value) for header in request.headers]
        received: Headers = [(header.name, header.value) for header in response.headers]
        status = response.status if (response.status or 0) > 0 else None
        start = round(entry.started_date_time.timestamp() * 1000, 3)
        error = response.error or response.failure_text
        if _is_socket(entry, sent):
            # No HAR has control frames, and browsers leave out the close and the credentials.
            handshake = Handshake(
                start, 0, socket_url(request.url), sent, received, status, error=error, partial=True
            )
            self.imported.add_socket(handshake, self._socket(entry, response, handshake))
            return
        took = round(max(entry.time or 0, 0), 1)
        bodies = self._body(request.post_data), self._body(response.content)
        end = round(start + took, 3)
        self.imported.add_call(
            Http(end, request.method, request.url, status, took, sent, received, *bodies, error)
        )

    def _socket(
        self, entry: Entry, response: Response, opening: Handshake
    ) -> Iterator[SocketEvent]:
        """Also completes the handshake with what its messages reveal."""
        messages = entry.messages or list(self._side_messages(response.content))
        errors = [message.data for message in messages if message.type == "error"]
        if len(errors) < len(messages):
            # Frames prove the upgrade, whose status may be missing, or 200 over HTTP/2.
            opening.status = 101
        if opening.status != 101:
            _explain_failure(opening, response, errors)
            return
        for error in dict.fromkeys(errors):
            self._warn(f"{self._name}: the browser reported an error: {quote(error, 200)}")
        yield from (self._event(message) for message in messages if message.type != "error")
        if entry.closing is not None:
            yield from _close(entry.closing, opening.at + max(entry.time or 0, 0))

    def _event(self, message: Message) -> SocketEvent:
        sender: Side = "client" if message.type == "send" else "brain"
        if message.opcode in (_PING, _PONG):
            return Control(message.time, 0, sender, "ping" if message.opcode == _PING else "pong")
        if message.opcode == TEXT:
            return frame_of(message.time, sender, TEXT, message.data.encode())
        if message.opcode != BINARY:
            return Gap(0, message.time)
        if (content := decode_base64(message.data)) is None:
            raise InspectError(f"{self._name} is no valid HAR: a message of opcode 2 is not base64")
        return frame_of(message.time, sender, BINARY, content)

    def _side_messages(self, content: Content | None) -> Iterator[Message]:
        """Playwright's `content: "attach"` puts them in a file of JSON Lines."""
        if content is None or not content.file:
            return
        side = f"{self._name} keeps its frames in {quote(content.file, 100)}"
        try:
            lines = self._side_file(content.file)
        except (OSError, ValueError) as error:
            raise InspectError(f"{side}, which cannot be read: {cause(error)}") from None
        self._room -= len(lines)
        for number, line in enumerate(lines.splitlines(), 1):
            if line.strip():
                yield _parse(Message, line, f"{side}, whose line {number}")

    def _side_file(self, name: str) -> bytes:
        if self._folder is None:
            raise ValueError("name the HAR as a file, with that one beside it")
        # A stranger's HAR must not be able to pull the user's other files into a report.
        path = (self._folder / name).resolve()
        if not path.is_relative_to(self._folder.resolve()):
            raise ValueError("it is outside the HAR's folder")
        if path.stat().st_size > self._room:
            raise ValueError(f"it is over the limit of {byte_size(MAX_IMPORT_BYTES)} for an import")
        if not path.is_file():
            raise ValueError("it is no regular file")
        return path.read_bytes()

    def _body(self, content: Content | None) -> str | None:
        """One in a side file is left out, as the bodies of many HARs are."""
        if content is None or len(content.text or "") > 2 * MAX_BODY_BYTES:
            return None
        return body_of(_bytes(content), content.mime_type or "")


def _is_socket(entry: Entry, headers: Headers) -> bool:
    return (
        entry.messages is not None
        or entry.resource_type == "websocket"
        or entry.request.url.startswith(("ws:", "wss:"))
        or any((name.lower(), value.lower()) == ("upgrade", "websocket") for name, value in headers)
    )


def _explain_failure(handshake: Handshake, response: Response, errors: list[str]) -> None:
    if handshake.status is None:
        handshake.error = next(iter(errors), handshake.error)
        if refusal := _REFUSAL.search(handshake.error or ""):
            handshake.status = int(refusal[1] or 401)
    if response.content:
        handshake.body = refusal_of(_bytes(response.content))


def _close(closing: Closing | str, end: float) -> Iterator[SocketEvent]:
    """HTTP Toolkit does not say who closed. Where the code does not either, nobody is blamed."""
    if isinstance(closing, str):
        closing = Closing(code=LOST)
    code = closing.code or _NO_CODE
    # Its `timestamp` may count from the tool's start, but the entry lasts until the close.
    at = round(max(closing.timestamp, end), 3)
    if code == LOST:
        yield Gap(0, at)
    sender: Side = "client" if code in (LOST, *NORMAL["client"]) else "brain"
    yield Close(at, 0, sender, code, closing.reason or "")


def _bytes(content: Content) -> bytes | None:
    text = content.text or ""
    return decode_base64(text) if content.encoding == "base64" else text.encode()
