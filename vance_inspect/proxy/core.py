"""The state of a running proxy: its connections, its faults and its recorder."""

from collections.abc import Awaitable
from typing import BinaryIO

from mitmproxy import http, tcp

from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.pipeline import Pipeline
from vance_inspect.inspection.rulebook import rule_names
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.proxy.exchanges import Exchange
from vance_inspect.proxy.faults.cors import CorsPolicy
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.proxy.faults.requests import RequestFaults
from vance_inspect.proxy.faults.table import FaultTable
from vance_inspect.proxy.flow import WebSocketFlow
from vance_inspect.proxy.recorder import Recorder, now
from vance_inspect.proxy.relay import Relay
from vance_inspect.proxy.settings import Settings, brain_origin, parse_brain
from vance_inspect.proxy.signatures import JwtKey
from vance_inspect.proxy.transport import Transport
from vance_inspect.recording.events import LOST, Handshake, Http
from vance_inspect.recording.redaction import Redactor
from vance_inspect.recording.tail import create_journal
from vance_inspect.recording.writer import RecordingWriter


class Proxy:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.exchanges: dict[str, Exchange] = {}
        """By flow id."""
        self.by_client: dict[str, WebSocketFlow] = {}
        self.websockets: dict[int, WebSocketFlow] = {}
        """By connection number."""
        self.tokens: Window[tuple[str, str], str] = Window(SHARED_WINDOW)
        """The latest token that a Brain accepted, by its origin and the user. In memory only."""
        self.faults = FaultTable()
        self.faults.change(settings.faults)
        self._cors = CorsPolicy(self.faults, allow_remote=settings.allow_remote)
        self._key = JwtKey(settings.jwt_key) if settings.jwt_key else None
        self._upgrading: dict[str, Relay] = {}
        self._connections = 0
        # A request is recorded under the path that the Brain gets.
        prefix = parse_brain(settings.brain).prefix if settings.brain else ""
        webhooks = [f"{prefix}/{path.lstrip('/')}" for path in settings.webhook]
        webhooks = [*settings.webhook, *webhooks]
        redactor = Redactor(settings.redact, settings.keep_body, webhooks, settings.gateway.echoes)
        pipeline = Pipeline(ignore=rule_names(settings.ignore))
        journal = RecordingWriter(_journal(settings.journal_fd), "the journal")
        self.recorder = Recorder(journal, pipeline, redactor)
        self.request_faults = RequestFaults(self.faults, self.recorder.submit, self._begin_outage)

    def session(self, number: int) -> str | None:
        self.recorder.drain()
        connection = self.recorder.pipeline.conversation.connections.get(number)
        return connection.session.id if connection else None

    def began(self, exchange: Exchange) -> Awaitable[None] | None:
        """A request's headers are in. It goes on once the result, if any, has been awaited."""
        request = exchange.flow.request
        exchange.page_is_allowed = self._cors.allows(request)
        if self._cors.is_exempt_preflight(request) and not self.request_faults.outage:
            if not self._cors.answer_preflight(exchange):
                self.exchanges[exchange.flow.id] = exchange
            return None
        self.exchanges[exchange.flow.id] = exchange
        return self.request_faults.strike(exchange, self._connections + 1)

    def finished(self, flow: http.HTTPFlow) -> Handshake | Http | None:
        """A request has ended. Returns the event that is recorded for it."""
        exchange, at = self.exchanges.pop(flow.id, None), now()
        if exchange is None:
            return None
        if not exchange.is_handshake(at):
            exchange.edit_response()
            self.recorder.submit(call := exchange.http(at))
            self._cors.observe(call)
            return call
        self._connections += 1
        handshake = exchange.handshake(self._connections, at)
        self._read_token(handshake)
        self.recorder.submit(handshake)
        if flow.response and handshake.status == 101:
            number = handshake.connection
            extensions = flow.response.headers.get("sec-websocket-extensions", "").lower()
            self._upgrading[flow.client_conn.id] = Relay(
                number,
                self.recorder.submit,
                self.faults,
                lambda: self.session(number),
                deflate="permessage-deflate" in extensions,
            )
        return handshake

    def upgraded(self, flow: tcp.TCPFlow) -> WebSocketFlow | None:
        """A TCP flow has begun. Returns None unless it is a WebSocket to a Brain."""
        transport = Transport(flow.client_conn)
        transport.apply_back_pressure()
        if (relay := self._upgrading.pop(flow.client_conn.id, None)) is None:
            return None
        websocket = WebSocketFlow(relay, flow, transport, self._begin_outage)
        self.by_client[flow.client_conn.id] = self.websockets[relay.number] = websocket
        if outage := self.request_faults.outage:  # It began just behind the upgrade.
            websocket.close(LOST, "", outage.label)
        return websocket

    def disconnected(self, client_id: str) -> None:
        self.request_faults.disconnected(client_id)
        if websocket := self.by_client.pop(client_id, None):
            del self.websockets[websocket.relay.number]
            websocket.end()
        elif relay := self._upgrading.pop(client_id, None):
            relay.end("client", now())

    def close(self) -> None:
        for websocket in self.websockets.values():
            websocket.relay.abandon(now())
        for request in self.request_faults.waiting.values():
            self.finished(request.exchange.flow)
        self.recorder.close()

    def _begin_outage(self, outage: Fault) -> None:
        self.request_faults.refuse_all(outage)
        for websocket in self.websockets.values():
            if not websocket.relay.closing:
                websocket.close(LOST, "", outage.label)
        for exchange in self.exchanges.values():
            if exchange.flow.client_conn.connected:
                exchange.fault = outage.label
                Transport(exchange.flow.client_conn).cut()

    def _read_token(self, handshake: Handshake) -> None:
        hello = read_hello(handshake.url, handshake.request_headers)
        if hello.token is None or hello.claims is None:
            return
        if self._key:
            handshake.signature_valid = self._key.signed(hello.token)
        if handshake.status == 101 and hello.user:
            origin = "/".join(handshake.url.split("/", 3)[:3])
            self.tokens.put((brain_origin(origin), hello.user), hello.token)


def _journal(descriptor: int | None) -> BinaryIO:
    if descriptor is not None:
        return open(descriptor, "wb", buffering=0)
    return create_journal()
