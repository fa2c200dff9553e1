"""The mitmproxy addon: its hooks, and nothing else.

mitmproxy's own WebSocket layer reframes messages, hides control frames and turns a lost connection
into a clean close. With `websocket` off, an upgraded connection is a plain TCP flow instead, which
`relay.py` reads without changing it.
"""

import logging
import os
import ssl
from collections.abc import Awaitable, Sequence

from mitmproxy import connection, ctx, http, tcp
from mitmproxy.addonmanager import Loader

from vance_inspect.addresses import is_loopback
from vance_inspect.client.gateway import Gateway
from vance_inspect.errors import InspectError
from vance_inspect.inspection.limits import install_deadlines, parse_deadlines
from vance_inspect.protocol.catalog import install
from vance_inspect.protocol.catalog_file import load_catalog
from vance_inspect.proxy.control.server import ControlServer
from vance_inspect.proxy.core import Proxy
from vance_inspect.proxy.exchanges import Exchange
from vance_inspect.proxy.host_output import HostOutput
from vance_inspect.proxy.routing import Router
from vance_inspect.proxy.settings import Settings, parse_brain
from vance_inspect.proxy.transport import Transport

_OPTIONS: dict[str, tuple[object, object, str]] = {
    "record": (str | None, None, "Write the traffic to this recording."),
    "force": (bool, False, "Overwrite the recording if it exists."),
    "control": (str | None, None, "The path of the control socket."),
    "jwt_key": (str | None, None, "Verify tokens with the PEM key or shared secret in this file."),
    "ignore": (Sequence[str], [], "Rules to leave out."),
    "redact": (Sequence[str], [], "Regular expressions for further secrets."),
    "keep_body": (Sequence[str], [], "Globs for further REST routes whose bodies are kept."),
    "webhook": (Sequence[str], [], "Paths of webhooks, whose blocks are validated."),
    "allow_remote": (bool, False, "Accept clients from other hosts."),
}
_ROUTE_OPTIONS: dict[str, tuple[object, object, str]] = {
    "prefix": (str, "", "In reverse mode, put this before the path of every request."),
    "header": (Sequence[str], [], "In reverse mode, add this 'Name: value'. Also VANCE_HEADER."),
    "upstream_proxy": (str | None, None, "In reverse mode, reach the Brain through this proxy."),
}

_log = logging.getLogger(__name__)


class VanceAddon:
    def __init__(self, settings: Settings | None = None) -> None:
        """Without `settings`, they come from the `vance_*` options."""
        self.proxy: Proxy | None = None
        self.router: Router | None = None
        self.failure: InspectError | None = None
        self._settings = settings
        self.control: ControlServer | None = None
        self._output: HostOutput | None = None
        self._stopped = False

    def load(self, loader: Loader) -> None:
        for name, (kind, default, text) in (_OPTIONS | _ROUTE_OPTIONS).items():
            loader.add_option(f"vance_{name}", kind, default, text)  # type: ignore[arg-type]
        loader.add_option("vance_catalog", Sequence[str], [], "Files of further message types.")
        loader.add_option("vance_drift", bool, False, "Log each drift, and not one line for all.")
        loader.add_option("vance_deadline", Sequence[str], [], "Rule deadlines, as NAME=SECONDS.")
        ctx.options.update(  # type: ignore[no-untyped-call]
            websocket=False,
            rawtcp=True,
            # Connecting only for a request turns an absent Brain into a 502 and an `error` hook.
            connection_strategy="lazy",
            keep_host_header=not (self._settings and self._settings.rewrite_host),
        )

    def running(self) -> None:
        """Files are made only now, so that a port that is taken leaves none behind."""
        if self.proxy or self._stopped:
            return
        try:
            settings = self._settings or _settings_from_options()
            _trust_as_openssl_does()
            if self._settings is None:
                install(load_catalog(ctx.options.vance_catalog or None))
                install_deadlines(parse_deadlines(ctx.options.vance_deadline))
            self.proxy = Proxy(settings)
            if self._settings is None:
                self._output = HostOutput(self.proxy.recorder)
            prefix = parse_brain(settings.brain).prefix if settings.brain else ""
            self.router = Router(prefix, settings.gateway, self.proxy.recorder.submit)
            self.control = ControlServer(self.proxy, settings.control)
            if settings.record:
                self.proxy.recorder.start_recording(settings.record, force=settings.force)
        except InspectError as error:
            self.failure = error
            if self._settings is None:
                _log.error("vance-inspect: %s", str(error).replace("--force", "--set vance_force"))
            self.done()
            ctx.master.shutdown()  # type: ignore[no-untyped-call]

    def done(self) -> None:
        if self._stopped:
            return
        self._stopped = True
        if self.router:
            self.router.restore()
        if self.control:
            self.control.close()
        if self.proxy:
            self.proxy.close()

    def client_connected(self, client: connection.Client) -> None:
        self.running()  # The port opens a moment before mitmproxy says that it is running.
        Transport(client).never_time_out()
        # A script may load after mitmdump has opened its port, too late to choose the address.
        # The `proxy` command chooses it, and has checked it against --allow-remote.
        if self._settings is None and not ctx.options.vance_allow_remote:
            _refuse_if_remote(client)

    def client_disconnected(self, client: connection.Client) -> None:
        if self.proxy and not self._stopped:
            self.proxy.disconnected(client.id)

    def requestheaders(self, flow: http.HTTPFlow) -> Awaitable[None] | None:
        if not (self.proxy and self.router and self.router.admit(flow)):
            return None
        exchange = Exchange(flow, self.proxy.settings.gateway)
        self.router.pass_gateway(flow)
        return self.proxy.began(exchange)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if self.router:
            self.router.log_in_upstream(flow)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if self.proxy and (exchange := self.proxy.exchanges.get(flow.id)):
            exchange.stream_response()

    def response(self, flow: http.HTTPFlow) -> None:
        if self.router:
            self.router.restore(flow)
        event = self.proxy.finished(flow) if self.proxy and not self._stopped else None
        if event and self._output:
            self._output.add_request(flow, event)

    error = response

    def tcp_start(self, flow: tcp.TCPFlow) -> None:
        websocket = self.proxy.upgraded(flow) if self.proxy else None
        if websocket and self._output:
            self._output.add_websocket(flow, websocket.relay.number)

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        if not getattr(ctx.options, "save_stream_file", None):  # mitmdump's -w saves them.
            del flow.messages[:-1]
        if self.proxy and (websocket := self.proxy.by_client.get(flow.client_conn.id)):
            websocket.pump(flow.messages[-1])

    def tcp_end(self, flow: tcp.TCPFlow) -> None:
        if self.proxy and (websocket := self.proxy.by_client.get(flow.client_conn.id)):
            websocket.note_end()


def _refuse_if_remote(client: connection.Client) -> None:
    host = client.peername[0].removeprefix("::ffff:")
    if not is_loopback(host):
        client.error = f"refused the client at {host}, which is not on loopback"
        _log.warning("vance-inspect: %s. To accept it: --set vance_allow_remote", client.error)


def _settings_from_options() -> Settings:
    options = ctx.options
    settings = Settings(**{name: getattr(options, f"vance_{name}") for name in _OPTIONS})
    if any(mode.startswith("reverse:") for mode in options.mode):
        # Only the path counts: mitmdump's mode says where traffic goes.
        settings.brain = f"http://brain/{options.vance_prefix.strip('/')}"
        settings.gateway = Gateway.of(options.vance_header, options.vance_upstream_proxy)
    elif given := [name for name in _ROUTE_OPTIONS if getattr(options, f"vance_{name}")]:
        raise InspectError(f"vance_{given[0]} needs --mode reverse:URL, which names the Brain")
    return settings


def _trust_as_openssl_does() -> None:
    """mitmproxy trusts the roots that it brings along, whatever SSL_CERT_FILE says."""
    options = ctx.options
    chosen = options.ssl_verify_upstream_trusted_ca or options.ssl_verify_upstream_trusted_confdir
    if not chosen and (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        paths = ssl.get_default_verify_paths()
        options.ssl_verify_upstream_trusted_ca = paths.cafile
        options.ssl_verify_upstream_trusted_confdir = paths.capath
