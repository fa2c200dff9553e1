"""Where a Brain is. Every socket and HTTP client that talks to it is made here."""

import re
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.client import ClientProtocol
from websockets.http11 import Request
from websockets.typing import Subprotocol

from vance_inspect.addresses import BrainUrl, is_loopback
from vance_inspect.client.gateway import Gateway
from vance_inspect.errors import InspectError
from vance_inspect.protocol.envelope import tenant_of
from vance_inspect.protocol.handshake import SUBPROTOCOL, subprotocols
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import MAX_MESSAGE_BYTES, Headers

CLOSE_SECONDS = 2.0
"""How long the closing handshake may take."""


class _ConnectWithoutRedirects(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # The token goes to the target, and nowhere that the target points to.


@dataclass(frozen=True)
class Target:
    """`url` is http, https, ws or wss, with or without a prefix and `/brain/{tenant}/ws`."""

    url: str
    tenant: str | None = None
    gateway: Gateway = field(default_factory=Gateway)
    allow_plaintext: bool = False

    def __post_init__(self) -> None:
        proxy = self.gateway.proxy
        hosts = [self.location.host, *([proxy.host] if proxy and proxy.scheme == "http" else [])]
        if urlsplit(self.url).query:
            raise InspectError("the target must be a URL without a query")
        remote = next((host for host in hosts if not is_loopback(host)), None)
        if remote and not (self.secure or self.allow_plaintext):
            raise InspectError(
                f"credentials would travel to {clip(remote)} in plain text; "
                "use https, or --allow-plaintext"
            )

    @cached_property
    def location(self) -> BrainUrl:
        try:
            return BrainUrl.parse(self.url)
        except ValueError as error:
            raise InspectError(f"the target {error}") from None

    @cached_property
    def base(self) -> str:
        """The http or https URL under which `/brain` lies."""
        default_port = ":443$" if self.secure else ":80$"
        return re.sub(default_port, "", self.location.origin) + self.location.prefix

    @property
    def secure(self) -> bool:
        return self.location.scheme == "https"

    @property
    def named_tenant(self) -> str | None:
        return self.tenant or tenant_of(self.url.strip())

    def rest_url(self, tenant: str, route: str) -> str:
        return f"{self.base}/brain/{quote(tenant, safe='')}/{route}"

    def socket_url(self, tenant: str) -> str:
        return "ws" + self.rest_url(tenant, "ws").removeprefix("http")

    @cached_property
    def _tls(self) -> ssl.SSLContext | None:
        return self.gateway.tls_context() if self.secure else None

    @cached_property
    def _proxy_tls(self) -> ssl.SSLContext | None:
        proxy = self.gateway.proxy
        return self.gateway.tls_context() if proxy and proxy.scheme == "https" else None

    def http_client(self, timeout: float) -> httpx.AsyncClient:
        async def add_headers(request: httpx.Request) -> None:
            request.headers = httpx.Headers(self.gateway.add_headers(request.headers.multi_items()))

        proxy = self.gateway.proxy
        return httpx.AsyncClient(
            verify=self._tls or False,
            timeout=timeout,
            proxy=httpx.Proxy(proxy.url, ssl_context=self._proxy_tls) if proxy else None,
            event_hooks={"request": [add_headers]},
            trust_env=False,  # No proxy variable can send the credentials elsewhere.
        )

    async def open_socket(
        self,
        url: str,
        headers: Headers,
        timeout: float,
        *,
        deflate: bool,
        socket_class: type[ClientConnection],
    ) -> ClientConnection:
        """Raises what `websockets` raises."""
        offered = list(map(Subprotocol, subprotocols(headers)))
        headers = self.gateway.add_headers([h for h in headers if h[0].lower() != SUBPROTOCOL])

        def create(protocol: ClientProtocol, **options: Any) -> ClientConnection:
            if any(name.lower() == "host" for name, _ in headers):
                _leave_out_host(protocol)
            return socket_class(protocol, **options)

        more: dict[str, Any] = {"create_connection": create}
        if self._proxy_tls:
            more["proxy_ssl"] = self._proxy_tls
        return await _ConnectWithoutRedirects(
            url,
            additional_headers=headers,
            subprotocols=offered or None,
            compression="deflate" if deflate else None,
            user_agent_header="vance-inspect",
            open_timeout=timeout,
            close_timeout=CLOSE_SECONDS,
            max_size=MAX_MESSAGE_BYTES,
            ping_interval=None,
            proxy=self.gateway.proxy.url if self.gateway.proxy else None,
            ssl=self._tls,
            **more,
        )

    def unreachable(self, reason: str) -> InspectError:
        through = f" through {self.gateway.proxy}" if self.gateway.proxy else ""
        advice = self.gateway.advice_on(reason, self.secure)
        return InspectError(
            f"cannot reach {self.base}{through}: {clip(reason, 200)}{advice and '; '}{advice}"
        )


def _leave_out_host(protocol: ClientProtocol) -> None:
    """`websockets` would send its own beside the user's."""
    make = protocol.connect

    def without_host() -> Request:
        request = make()
        del request.headers["Host"]
        return request

    protocol.connect = without_host  # type: ignore[method-assign]
