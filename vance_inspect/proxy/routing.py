"""A request's way to the Brain: the path's prefix, a gateway's headers, a company's proxy.

Nothing here chooses a destination. In reverse mode mitmproxy has set that to the Brain, whatever
the request names, so no mistake here can make an open proxy.
"""

from collections.abc import Callable
from urllib.parse import urlsplit
from weakref import WeakSet

from mitmproxy import connection, http
from mitmproxy.proxy.mode_specs import ReverseMode

from vance_inspect.addresses import DEFAULT_PORTS, BrainUrl, address
from vance_inspect.client.gateway import Gateway
from vance_inspect.inspection.rules.proxying import CARRIES_ONLY
from vance_inspect.protocol.text import encodable
from vance_inspect.proxy.recorder import now
from vance_inspect.recording.events import Http

_LOCALHOST = {"localhost", "127.0.0.1", "::1"}


def is_brain(authority: str, brain: BrainUrl) -> bool:
    """Whether a request's `host[:port]` is the Brain's."""
    try:
        parts = urlsplit(f"//{authority}")
        host, port = (parts.hostname or "").removesuffix("."), parts.port
    except ValueError:
        return False
    hosts = {host, brain.host.removesuffix(".")}
    same_port = brain.port in DEFAULT_PORTS.values() if port is None else port == brain.port
    return same_port and (len(hosts) == 1 or hosts <= _LOCALHOST)


def refusal(method: str, authority: str, brain: BrainUrl) -> Http:
    """The event has only the target's name, since traffic to other hosts is not recorded."""
    target = encodable(authority.rpartition("@")[2][:300])
    return Http(now(), method, f"http://{target}", 403, error=f"{CARRIES_ONLY} at {brain}")


def response_to(refused: Http) -> http.Response:
    headers = {"Content-Type": "text/plain;charset=UTF-8", "Connection": "close"}
    return http.Response.make(403, f"{refused.error}\n", headers)


class Router:
    def __init__(self, prefix: str, gateway: Gateway, report: Callable[[Http], None]) -> None:
        self.report = report
        self.tunnelled: WeakSet[connection.Client] = WeakSet()
        """The clients that came by CONNECT."""
        self._prefix, self._gateway = prefix, gateway
        self._original: dict[http.HTTPFlow, tuple[tuple[bytes, bytes], ...]] = {}

    def admit(self, flow: http.HTTPFlow) -> bool:
        """Give the request the Brain's path; or refuse it, if it names another target."""
        mode, request = flow.client_conn.proxy_mode, flow.request
        if not isinstance(mode, ReverseMode):
            return True
        brain = BrainUrl(mode.scheme, *mode.address, self._prefix)
        absolute = bool(request.authority) and request.http_version.startswith("HTTP/1")
        if absolute and not is_brain(request.authority, brain):
            self.report(refused := refusal(request.method, request.authority, brain))
            flow.response = response_to(refused)
            return False
        if absolute:
            request.authority = ""
            for name in ("proxy-connection", "proxy-authorization"):  # They were meant for us.
                request.headers.pop(name, None)
        # A client of an HTTP proxy has the Brain's real URL, and so most likely its prefix.
        prefixed = (request.path.partition("?")[0] + "/").startswith(self._prefix + "/")
        real_url = absolute or flow.client_conn in self.tunnelled
        if request.path.startswith("/") and not (real_url and prefixed):
            request.path = self._prefix + request.path
        return True

    def pass_gateway(self, flow: http.HTTPFlow) -> None:
        """Add the gateway's headers. Call it after the client's own are recorded; see `restore`."""
        if not isinstance(flow.client_conn.proxy_mode, ReverseMode):
            return
        self.use_upstream_proxy(flow.server_conn)
        if self._gateway.headers:
            headers = flow.request.headers
            self._original[flow] = headers.fields
            sent = [(name.decode("latin-1"), v.decode("latin-1")) for name, v in headers.fields]
            headers.fields = tuple(
                (name.encode("latin-1"), value.encode("latin-1"))
                for name, value in self._gateway.add_headers(sent)
            )

    def restore(self, flow: http.HTTPFlow | None = None) -> None:
        """Take the secrets off this flow, or off all, before mitmdump can save them."""
        for each in [flow] if flow else list(self._original):
            if (fields := self._original.pop(each, None)) is not None:
                each.request.headers.fields = fields

    def use_upstream_proxy(self, server: connection.Server) -> None:
        if proxy := self._gateway.proxy:
            server.via = ("https" if proxy.scheme == "https" else "http", (proxy.host, proxy.port))

    def log_in_upstream(self, flow: http.HTTPFlow) -> None:
        connect, proxy = flow.request, self._gateway.proxy
        if proxy and isinstance(flow.client_conn.proxy_mode, ReverseMode):
            connect.headers["Host"] = address(connect.host, connect.port)
            if proxy.authorization:
                connect.headers["Proxy-Authorization"] = proxy.authorization
