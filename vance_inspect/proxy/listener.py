"""The ways in which a client may open: plain HTTP, TLS, or CONNECT with either inside.

This takes the place of mitmproxy's `next_layer` addon. Every way leads to the one Brain.
"""

import logging
import re

from mitmproxy import tls
from mitmproxy.net.http import http1
from mitmproxy.net.tls import starts_like_tls_record
from mitmproxy.proxy import layers
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import Layer, NextLayer
from mitmproxy.proxy.layers.http import HTTPMode
from OpenSSL import SSL

from vance_inspect.addresses import BrainUrl, address
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.rules.proxying import NOT_DECRYPTED
from vance_inspect.protocol.text import clip
from vance_inspect.proxy.addon import VanceAddon
from vance_inspect.proxy.recorder import now
from vance_inspect.proxy.routing import Router, is_brain, refusal, response_to
from vance_inspect.proxy.transport import AnswerLayer, replace_data, undecrypted_tunnel
from vance_inspect.recording.events import Http
from vance_inspect.tls import Certificate

_MAX_HEAD_BYTES = 64 << 10
_CONNECT = re.compile(rb"CONNECT (\S{1,300}) HTTP/1\.[01]\r?\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_WS_URL = re.compile(rb"\A(GET )ws(s?://)", re.IGNORECASE)
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"

_log = logging.getLogger(__name__)


class Listener:
    def __init__(self, brain: BrainUrl, certificate: Certificate | None, addon: VanceAddon) -> None:
        self._brain, self._addon = brain, addon
        self._tls: SSL.Context | None = None
        self._refused_names: Window[str, bool] = Window(100)
        if certificate:
            self._tls = SSL.Context(SSL.TLS_SERVER_METHOD)
            self._tls.use_certificate_chain_file(certificate.file)
            self._tls.use_privatekey_file(certificate.key or certificate.file)

    def next_layer(self, opening: NextLayer) -> None:
        """mitmproxy calls this again with more bytes until a layer is chosen."""
        context, router = opening.context, self._addon.router
        data: bytes = opening.data_client()  # type: ignore[no-untyped-call]
        end = _END_OF_HEAD.search(data)
        if router is None:
            return
        if starts_like_tls_record(data):
            opening.layer = self._encrypted(context, router)
        elif end and (connect := _CONNECT.match(data)):
            opening.layer = self._tunnel(context, connect[1].decode(errors="replace"), router)
            replace_data(opening, data[end.end() :])
        elif end or len(data) > _MAX_HEAD_BYTES:
            # The Brain's certificate is for its own name, not for the one that the client gave us.
            context.server.tls, context.server.sni = self._brain.scheme == "https", self._brain.host
            opening.layer = layers.HttpLayer(context, HTTPMode.transparent)
            replace_data(opening, _WS_URL.sub(rb"\1http\2", data))  # mitmproxy knows no ws://.

    def tls_start_client(self, start: tls.TlsData) -> None:
        if self._tls:
            start.ssl_conn = SSL.Connection(self._tls)
            start.ssl_conn.set_accept_state()

    def tls_failed_client(self, failed: tls.TlsData) -> None:
        name = clip(failed.conn.sni or failed.context.client.sockname[0])
        if name not in self._refused_names:
            self._refused_names.put(name, True)
            _log.warning("a client gave up on TLS; does it trust --tls-cert for %s?", name)

    def _tunnel(self, context: Context, authority: str, router: Router) -> Layer:
        if is_brain(authority, self._brain):
            router.tunnelled.add(context.client)
            return AnswerLayer(context, _ESTABLISHED, go_on=True)
        router.report(refused := refusal("CONNECT", authority, self._brain))
        answer = http1.assemble_response(response_to(refused))  # type: ignore[no-untyped-call]
        return AnswerLayer(context, answer, go_on=False)

    def _encrypted(self, context: Context, router: Router) -> Layer:
        if self._tls:
            return layers.ClientTLSLayer(context)
        if context.client not in router.tunnelled or self._brain.scheme != "https":
            _log.warning("a client tried TLS; give --tls-cert, or use http:// and ws://")
            return AnswerLayer(context, b"", go_on=False)
        url = f"https://{address(self._brain.host, self._brain.port)}"
        router.report(Http(now(), "CONNECT", url, 200, error=NOT_DECRYPTED))
        router.use_upstream_proxy(context.server)
        return undecrypted_tunnel(context)
