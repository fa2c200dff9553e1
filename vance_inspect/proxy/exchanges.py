"""HTTP through the proxy: streamed untouched, and turned into events on the side."""

import logging
import os
import re

from mitmproxy import http
from mitmproxy.connection import ConnectionState

from vance_inspect.addresses import DEFAULT_PORTS, address
from vance_inspect.client.gateway import Gateway
from vance_inspect.origins import cors_headers
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.envelope import is_brain_socket
from vance_inspect.protocol.text import encodable, quote
from vance_inspect.proxy.faults.editing import edited_body
from vance_inspect.recording.compression import unpacked
from vance_inspect.recording.events import (
    MAX_BODY_BYTES,
    MAX_REFUSAL_BYTES,
    Handshake,
    Http,
)
from vance_inspect.recording.flows import headers_of

_EARLY_CANCEL_MS = 5000
_CANCELLED = "Client disconnected."

_log = logging.getLogger(__name__)


class _Tap:
    """Passes a streamed body on, and keeps a copy unless it is too large to record."""

    def __init__(self) -> None:
        self._copy, self._size = bytearray(), 0

    def __call__(self, chunk: bytes) -> bytes:
        self._size += len(chunk)
        if self._size <= MAX_BODY_BYTES:
            self._copy += chunk
        else:
            self._copy.clear()
        return chunk

    def text(self, message: http.Message | None) -> str | None:
        encoding = message.headers.get("content-encoding", "") if message else ""
        try:
            return (unpacked(bytes(self._copy), encoding) or b"").decode() or None
        except UnicodeDecodeError:
            return None

    def json(self, message: http.Message | None) -> str | None:
        """Only JSON, since other bodies may hold secrets that redaction would miss."""
        text = self.text(message)
        try:
            return text if text and isinstance(jsontext.loads(text), dict | list) else None
        except ValueError:
            return None


class Exchange:
    """One request, from its headers to its end."""

    def __init__(self, flow: http.HTTPFlow, gateway: Gateway) -> None:
        self.flow, self._gateway = flow, gateway
        self.fault: str | None = None
        self.edits: list[str] = []
        """Edits of the response's body, each as PATH=JSON."""
        self.page_is_allowed = False
        """The web page that makes the request may read an answer of ours."""
        self._answered = False
        self._headers = headers_of(flow.request)
        self._request, self._response = _Tap(), _Tap()
        flow.request.stream = self._request
        if flow.request.headers.get("upgrade", "").lower() == "h2c":
            # foot offers it on every call, and mitmproxy cannot follow a switch. Its own addon
            # strips the offer too late for a streamed request, and logs a warning each time.
            for name in ("upgrade", "connection", "http2-settings"):
                flow.request.headers.pop(name, None)

    def answer(self, response: http.Response) -> None:
        """Answer in the Brain's place, once the whole request has arrived."""
        self.flow.request.stream, self.flow.response, self._answered = False, response, True
        if self.page_is_allowed:
            response.headers.update(cors_headers(self._headers))
        if self.flow.request.method == "HEAD":
            response.raw_content = b""

    def stream_response(self) -> None:
        if self._answered and self.flow.response:
            self._request(self.flow.request.raw_content or b"")
            self._response(self.flow.response.raw_content or b"")
        elif self.flow.response and self.flow.response.status_code != 101:
            if self.edits and "json" not in self.flow.response.headers.get("content-type", ""):
                self._pass_unedited(self.edits, "it is not JSON")
                self.edits = []
            if not self.edits:
                self.flow.response.stream = self._response

    def edit_response(self) -> None:
        """Apply the edits to the whole response, before it goes to the client."""
        response, changed = self.flow.response, False
        if not (self.edits and response and response.raw_content is not None):
            return
        for edit in self.edits:
            try:
                response.content = edited_body((response.content or b"").decode(), edit).encode()
                changed = True
            except (ValueError, RecursionError) as error:
                self._pass_unedited([edit], str(error))
        if changed:
            self.fault = ", ".join(filter(None, ("edit", self.fault)))
        self._response(response.raw_content)

    def _pass_unedited(self, edits: list[str], reason: str) -> None:
        paths = ", ".join(quote(edit.partition("=")[0]) for edit in edits)
        _log.warning("a REST response passed without the edit of %s: %s", paths, reason)

    def is_handshake(self, now: float) -> bool:
        request = self.flow.request
        # A browser that leaves the page in mid-upgrade has not found the Brain unreachable.
        if self._error() == _CANCELLED and self._age(now) < _EARLY_CANCEL_MS:
            return False
        upgrade = request.headers.get("upgrade", "").lower() == "websocket"
        return upgrade and is_brain_socket(request.path)

    def handshake(self, connection: int, now: float) -> Handshake:
        response, peer = self.flow.response, self.flow.client_conn.peername
        event = Handshake(
            now,
            connection,
            "ws" + self._url().removeprefix("http"),
            self._headers,
            headers_of(response),
            response.status_code if response else None,
            address(*peer[:2]),
            (self._response.text(response) or "")[:MAX_REFUSAL_BYTES] or None,
            self._error(),
            fault=self.fault,
        )
        return self._gateway.conceal(event)

    def http(self, now: float) -> Http:
        request, response = self.flow.request, self.flow.response
        event = Http(
            now,
            request.method,
            self._url(),
            response.status_code if response else None,
            round(self._age(now), 1),
            self._headers,
            headers_of(response),
            self._request.json(request),
            self._response.json(response),
            self._error(),
            fault=self.fault,
        )
        return self._gateway.conceal(event)

    def _url(self) -> str:
        """mitmproxy's `request.url` leaves an IPv6 address without its brackets."""
        request = self.flow.request
        origin = f"{request.scheme}://{address(request.host, request.port)}"
        return encodable(
            origin.removesuffix(f":{DEFAULT_PORTS.get(request.scheme)}") + request.path
        )

    def _age(self, now: float) -> float:
        return max(now - self.flow.request.timestamp_start * 1000, 0)

    def _error(self) -> str | None:
        if self.flow.error is None:
            return None
        if self.fault and self.flow.error.msg == self.flow.error.KILLED_MESSAGE:
            return "no answer"
        # For a body that breaks off, mitmproxy has the same words whichever side sent it.
        if ConnectionState.CAN_READ not in self.flow.client_conn.state:
            return _CANCELLED
        message = encodable(self.flow.error.msg)
        if code := re.search(r"\[Errno (\d+)\] Connect call failed", message):
            proxy = self._gateway.proxy
            return os.strerror(int(code[1])) + (f" by the upstream proxy {proxy}" if proxy else "")
        unanswered = self.flow.request.scheme == "https" and self.flow.response is None
        if advice := self._gateway.advice_on(message, unanswered):
            return f"{message.rstrip('.')}. {advice[0].upper()}{advice[1:]}"
        return message
