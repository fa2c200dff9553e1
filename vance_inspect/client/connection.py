"""One WebSocket connection to a Brain. All that passes, either way, is reported as an event."""

import asyncio
import base64
import contextlib
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from websockets import frames
from websockets.asyncio.client import ClientConnection
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed, InvalidStatus, ProtocolError, WebSocketException
from websockets.protocol import State

from vance_inspect.client.clock import Clock
from vance_inspect.client.target import CLOSE_SECONDS, Target
from vance_inspect.errors import cause
from vance_inspect.protocol import compose
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.protocol.handshake import SHIPPED_PREFIX
from vance_inspect.recording.events import (
    LOST,
    MAX_REFUSAL_BYTES,
    Close,
    Control,
    Event,
    Frame,
    Handshake,
    Headers,
)
from vance_inspect.recording.messages import MAX_REASON_BYTES, NO_CODE
from vance_inspect.recording.redaction import without_echoes

_DEFAULT_PING_SECONDS = 30


@dataclass(frozen=True)
class Upgrade:
    """The request with which a connection begins."""

    url: str
    headers: Headers = field(repr=False)
    deflate: bool = False
    user: str | None = None
    """Whose token it has."""


def own_headers(profile: str) -> Headers:
    return [
        (f"{SHIPPED_PREFIX}Client-Version", version("vance-inspect")),
        (f"{SHIPPED_PREFIX}Client-Name", "vance-inspect"),
        (f"{SHIPPED_PREFIX}Profile", profile),
    ]


def close_arguments(code: int, reason: str) -> tuple[int | None, str] | None:
    """None where no close frame can carry the code, so that the connection has to be cut."""
    if code == NO_CODE:
        return None, ""
    try:
        frames.Close(code, "").check()
    except ProtocolError:
        return None
    return code, reason.encode(errors="replace")[:MAX_REASON_BYTES].decode(errors="ignore")


class _Socket(ClientConnection):
    """Hands control pings to `on_ping`. The library would answer them unseen, and always."""

    def __init__(self, protocol: ClientProtocol, **options: Any) -> None:
        super().__init__(protocol, **options)
        self.on_ping: Callable[[bytes], None] = self.send_pong
        receive = protocol.recv_frame

        def recv_frame(frame: frames.Frame) -> None:
            if frame.opcode is frames.Opcode.PING:
                self.loop.call_soon(lambda: self.on_ping(bytes(frame.data)))
            else:
                receive(frame)

        protocol.recv_frame = recv_frame  # type: ignore[method-assign]

    def send_pong(self, data: bytes) -> None:
        if self.state is State.OPEN:
            self.protocol.send_pong(data)
            self.send_data()


class Connection:
    """`open` it, then keep `run` going in a task for as long as it is used.

    `on_event` gets the handshake, each frame and control frame of both sides, and the close, under
    the connection number `number`. Only the gateway's secrets are redacted in them. Keep-alives
    get ids that begin with `ping_prefix`.
    """

    def __init__(
        self,
        target: Target,
        upgrade: Upgrade,
        on_event: Callable[["Connection", Event], None],
        *,
        number: int = 1,
        timeout: float = 60,
        ping_prefix: str = "ping-",
        clock: Clock | None = None,
    ) -> None:
        self.number, self.upgrade, self.is_open = number, upgrade, False
        self.handshake: Handshake | None = None
        self.session: str | None = None
        """The bound one, which our own frames name. Whoever follows the binds sets it."""
        self._clock = clock or Clock()
        self._target, self._on_event, self._timeout = target, on_event, timeout
        self._echoes = target.gateway.echoes
        self._ping_ids = (f"{ping_prefix}{count}" for count in itertools.count(1))
        self._socket: _Socket
        self._no_ping_before = 0.0
        self._withheld_pongs: list[bytes] | None = None
        self._bytes_to_read = math.inf
        self._resumed = asyncio.Event()

    @property
    def has_ended(self) -> bool:
        return self.handshake is not None and not self.is_open

    @property
    def brain_has_closed(self) -> bool:
        """Whether the Brain has sent a close frame, of its own or in answer to ours."""
        return hasattr(self, "_socket") and self._socket.protocol.close_rcvd is not None

    async def open(self) -> None:
        """Ask for the upgrade. A failure is not raised: the handshake has its status or error."""
        url, headers, deflate = self.upgrade.url, self.upgrade.headers, self.upgrade.deflate
        handshake = Handshake(self._clock.now(), self.number, url, headers)
        try:
            socket = await self._target.open_socket(
                url, headers, self._timeout, deflate=deflate, socket_class=_Socket
            )
        except InvalidStatus as refusal:
            handshake.status = refusal.response.status_code
            handshake.response_headers = list(refusal.response.headers.raw_items())
            body = refusal.response.body or b""
            handshake.body = body[:MAX_REFUSAL_BYTES].decode(errors="replace") or None
        except (OSError, ValueError, WebSocketException) as error:
            handshake.error = cause(error)
        else:
            assert isinstance(socket, _Socket)
            assert socket.request
            assert socket.response
            sent = list(socket.request.headers.raw_items())
            handshake.request_headers = self._target.gateway.without_headers(sent, headers)
            handshake.response_headers = list(socket.response.headers.raw_items())
            handshake.status, self.is_open = 101, True
            self._socket, socket.on_ping = socket, self._on_control_ping
        handshake.at = self._clock.now()
        self.handshake = self._target.gateway.conceal(handshake)
        self._on_event(self, self.handshake)

    async def run(self) -> None:
        """Read until the connection ends, and send `ping` as often as `welcome` asks for."""
        pinging = None
        try:
            while True:
                frame = self._frame("brain", await self._socket.recv())
                self._report(frame)
                if pinging is None:
                    pinging = asyncio.create_task(
                        self._keep_alive(ping_interval(decode(frame.text or "").data))
                    )
                self._bytes_to_read -= frame.byte_count
                while self._bytes_to_read <= 0:
                    self._resumed.clear()
                    await self._resumed.wait()
        except ConnectionClosed as closed:
            if closed.sent and not closed.rcvd_then_sent:  # Ours, over a frame beyond repair.
                self._end("client", closed.sent.code, closed.sent.reason)
            elif closed.rcvd:
                self._end("brain", closed.rcvd.code, closed.rcvd.reason)
            else:
                self._end("brain", LOST)
        finally:
            if pinging:
                pinging.cancel()

    async def send(
        self, message: str | bytes, *, as_text: bool = False, deliberate: bool = False
    ) -> None:
        """It is reported before anything is awaited. `as_text` puts bytes in a text frame."""
        if not self.is_open:
            return
        frame = self._frame("client", message)
        frame.deliberate = deliberate
        if as_text:
            frame.opcode = 1
        self._report(frame)
        try:
            async with asyncio.timeout(self._timeout):
                await self._socket.send(message, text=as_text or None)
        except ConnectionClosed:
            pass  # `run` reports it.
        except TimeoutError:  # The Brain has stopped reading.
            await self.close(LOST)

    async def ping(self) -> None:
        data = {"clientTimestamp": int(self._clock.now())}
        await self.send(encode("ping", data, session_id=self.session, id=next(self._ping_ids)))

    async def post(self, frame: compose.Inner) -> None:
        """Send a frame of our own that awaits no reply."""
        await self.send(encode(frame["type"], frame["data"], session_id=self.session))

    async def close(self, code: int = 1000, reason: str = "") -> None:
        if not self.is_open:
            return
        self._end("client", code, reason)
        self.resume()
        if arguments := close_arguments(code, reason):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(CLOSE_SECONDS):
                    await self._socket.close(*arguments)  # type: ignore[arg-type]
        self._socket.transport.abort()

    def abort(self) -> None:
        """Cut the connection, and report nothing more."""
        self.is_open = False
        if hasattr(self, "_socket"):
            self._socket.transport.abort()
        self.resume()

    def withhold_pings(self, seconds: float) -> None:
        """Send no keep-alive for so long from now on. It replaces an earlier call."""
        self._no_ping_before = self._clock.now() + 1000 * seconds

    def withhold_pongs(self) -> None:
        """Answer no control ping until `resume`. The pings are still reported."""
        self._withheld_pongs = self._withheld_pongs or []

    def stop_reading(self, after_bytes: int) -> None:
        """Until `resume`, answer no control ping, and let the socket's buffers fill up.

        The first `after_bytes` are still reported, as a proxy in between would see them.
        """
        self.withhold_pongs()
        self._bytes_to_read = after_bytes

    def resume(self) -> None:
        """Read on, and answer the control pings that have come meanwhile."""
        withheld, self._withheld_pongs = self._withheld_pongs, None
        self._bytes_to_read = math.inf
        self._resumed.set()
        for data in withheld or ():
            self._pong(data)

    async def _keep_alive(self, interval: float) -> None:
        while self.is_open:
            await self._clock.sleep(interval)
            while (left := (self._no_ping_before - self._clock.now()) / 1000) > 0:
                await self._clock.sleep(min(left, interval))
            await self.ping()

    def _on_control_ping(self, data: bytes) -> None:
        self._report(Control(self._clock.now(), self.number, "brain", "ping"))
        if self._withheld_pongs is None:
            self._pong(data)
        else:
            self._withheld_pongs.append(data)

    def _pong(self, data: bytes) -> None:
        if self.is_open:
            self._socket.send_pong(data)
            self._report(Control(self._clock.now(), self.number, "client", "pong"))

    def _report(self, event: Event) -> None:
        if self.is_open:
            self._on_event(self, without_echoes(event, self._echoes) if self._echoes else event)

    def _end(self, sender: Side, code: int, reason: str = "") -> None:
        if self.is_open:
            self.is_open = False
            self._on_event(
                self,
                Close(self._clock.now(), self.number, sender, code, self._echoes.without(reason)),
            )

    def _frame(self, sender: Side, message: str | bytes) -> Frame:
        if isinstance(message, str):
            return Frame(self._clock.now(), self.number, sender, message)
        encoded = base64.b64encode(message).decode()
        return Frame(self._clock.now(), self.number, sender, base64=encoded, opcode=2)


def ping_interval(welcome: dict[str, Any]) -> int:
    """In seconds, from the data of `welcome`."""
    server = welcome.get("server")
    interval = server.get("pingInterval") if type(server) is dict else None
    return interval if type(interval) is int and 0 < interval < 1e6 else _DEFAULT_PING_SECONDS
