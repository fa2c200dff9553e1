"""The live end of one replayed connection: every frame, each way, is reported as an event."""

import asyncio
import base64
import contextlib
import itertools
import time
from typing import Protocol
from urllib.parse import parse_qsl, urlencode

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from vance_inspect.errors import cause
from vance_inspect.protocol.envelope import encode
from vance_inspect.protocol.handshake import SHIPPED_PREFIX, SPEC_PREFIX
from vance_inspect.recording.events import (
    LOST,
    MAX_MESSAGE_BYTES,
    Close,
    Event,
    Frame,
    Handshake,
    Headers,
)
from vance_inspect.replay.frames import close_arguments
from vance_inspect.replay.steps import Line, Step
from vance_inspect.replay.target import Target

CLOSE_SECONDS = 2.0
_KEPT_HEADERS = tuple(
    f"{prefix}{name}".lower()
    for prefix in (SHIPPED_PREFIX, SPEC_PREFIX)
    for name in ("Client-Version", "Profile", "Client-Name", "Client-Context")
)
_DEFAULT_VERSION = "0.0.0"


class Report(Protocol):
    def __call__(self, event: Event, recorded: Step | None = None) -> Step | None: ...


def now() -> float:
    return round(time.time() * 1000, 3)


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # The token goes to the target, and nowhere that the target points to.


def upgrade_request(line: Line, url: str, token: str | None) -> tuple[str, Headers]:
    """The recorded profile, version and name, where they were, with the token for this run."""
    recorded, hello = line.handshake, line.hello
    query = parse_qsl(recorded.url.partition("?")[2], keep_blank_values=True) if recorded else []
    query = [(name, value) for name, value in query if name != "token"]
    headers = [
        (name, value)
        for name, value in (recorded.request_headers if recorded else [])
        if name.lower() in _KEPT_HEADERS and value.isascii() and value.isprintable()
    ]
    if line.status == 101 and not hello.version:  # The source has lost the headers.
        query.append(("clientVersion", _DEFAULT_VERSION))
    if token and hello.token_source == "vance_access cookie":
        headers.append(("Cookie", f"vance_access={token}"))
    elif token:
        headers.append(("Authorization", f"Bearer {token}"))
    return f"{url}?{urlencode(query)}" if query else url, headers


class Wire:
    def __init__(self, number: int, report: Report, timeout: float) -> None:
        self.number, self.is_open = number, False
        self._report, self._timeout = report, timeout
        self._socket: ClientConnection | None = None

    async def open(self, target: Target, url: str, headers: Headers, *, deflate: bool) -> Handshake:
        handshake = Handshake(now(), self.number, url, headers)
        try:
            self._socket = await _Connect(
                url,
                additional_headers=headers,
                compression="deflate" if deflate else None,
                user_agent_header="vance-inspect replay",
                open_timeout=self._timeout,
                close_timeout=CLOSE_SECONDS,
                max_size=MAX_MESSAGE_BYTES,
                ping_interval=None,
                proxy=None,
                ssl=target.tls,
            )
        except InvalidStatus as refusal:
            handshake.status = refusal.response.status_code
            handshake.response_headers = list(refusal.response.headers.raw_items())
        except (OSError, ValueError, WebSocketException) as error:
            handshake.error = cause(error)
        else:
            assert self._socket.request
            assert self._socket.response
            handshake.request_headers = list(self._socket.request.headers.raw_items())
            handshake.response_headers = list(self._socket.response.headers.raw_items())
            handshake.status, self.is_open = 101, True
        handshake.at = now()
        self._report(handshake)
        return handshake

    async def read(self) -> None:
        """Report the Brain's frames, and its close."""
        assert self._socket
        try:
            while True:
                message = await self._socket.recv()
                if self.is_open:
                    self._report(_frame(self.number, message))
        except ConnectionClosed as closed:
            if closed.sent and not closed.rcvd_then_sent:  # Ours, over a frame beyond repair.
                self._end(Close(now(), self.number, "client", closed.sent.code, closed.sent.reason))
            elif closed.rcvd:
                self._end(Close(now(), self.number, "brain", closed.rcvd.code, closed.rcvd.reason))
            else:
                self._end(Close(now(), self.number, "brain", LOST))

    async def keep_alive(self, interval: float) -> None:
        for number in itertools.count(1):
            await asyncio.sleep(interval)
            if not self.is_open:
                return
            ping = encode("ping", {"clientTimestamp": int(now())}, id=f"replay-ping-{number}")
            await self.send(ping)

    async def send(
        self, message: str | bytes, as_text: bool = False, recorded: Step | None = None
    ) -> Step | None:
        """Returns the live step, unless the connection has ended."""
        if not (self._socket and self.is_open):
            return None
        frame = _frame(self.number, message)
        frame.sender, frame.opcode = "client", 1 if as_text else frame.opcode
        step = self._report(frame, recorded)
        try:
            async with asyncio.timeout(self._timeout):
                await self._socket.send(message, text=as_text or None)
        except ConnectionClosed:
            pass  # The reader reports it.
        except TimeoutError:  # The Brain has stopped reading.
            await self.close(LOST)
        return step

    async def close(self, code: int = 1000, reason: str = "") -> None:
        if not (self._socket and self.is_open):
            return
        self._end(Close(now(), self.number, "client", code, reason))
        if arguments := close_arguments(code, reason):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(CLOSE_SECONDS):
                    await self._socket.close(*arguments)  # type: ignore[arg-type]
        self.abort()

    def abort(self) -> None:
        self.is_open = False
        if self._socket:
            self._socket.transport.abort()

    def _end(self, close: Close) -> None:
        if self.is_open:
            self.is_open = False
            self._report(close)


def _frame(number: int, message: str | bytes) -> Frame:
    if isinstance(message, str):
        return Frame(now(), number, "brain", message)
    return Frame(now(), number, "brain", base64=base64.b64encode(message).decode(), opcode=2)
