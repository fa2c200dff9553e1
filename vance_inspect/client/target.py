"""Where a Brain is. Every socket and HTTP client that talks to it is made here."""

import re
import ssl
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote, urlsplit

import httpx
from websockets.asyncio.client import ClientConnection, connect

from vance_inspect.addresses import is_loopback
from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.envelope import tenant_of
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import MAX_MESSAGE_BYTES, Headers

CLOSE_SECONDS = 2.0
"""How long the closing handshake may take."""
_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}
_ENDPOINT = re.compile(r"(/brain(/[^/]+(/ws)?)?)?/?$")


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # The token goes to the target, and nowhere that the target points to.


@dataclass(frozen=True)
class Target:
    """`url` is http, https, ws or wss, with or without `/brain/{tenant}/ws`."""

    url: str
    tenant: str | None = None
    ca_cert: str | None = None
    insecure: bool = False
    allow_plaintext: bool = False

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in _SCHEMES and parts.port != 0 and httpx.URL(self.url).host
        except (ValueError, httpx.InvalidURL):
            valid = False
        if not valid or parts.username is not None or parts.query:
            raise InspectError(
                "the target must be an http, https, ws or wss URL without user or query, "
                "such as http://localhost:9990"
            )
        host = parts.hostname or ""
        if not (self.secure or self.allow_plaintext or is_loopback(host)):
            raise InspectError(
                f"credentials would travel to {clip(host)} in plain text; "
                "use https, or --allow-plaintext"
            )

    @cached_property
    def base(self) -> str:
        """The http or https URL under which `/brain` lies."""
        parts = urlsplit(self.url)
        return f"{_SCHEMES[parts.scheme]}://{parts.netloc}{_ENDPOINT.sub('', parts.path, count=1)}"

    @property
    def secure(self) -> bool:
        return self.base.startswith("https")

    @property
    def named_tenant(self) -> str | None:
        return self.tenant or tenant_of(self.url)

    def rest_url(self, tenant: str, route: str) -> str:
        return f"{self.base}/brain/{quote(tenant, safe='')}/{route}"

    def socket_url(self, tenant: str) -> str:
        return "ws" + self.rest_url(tenant, "ws").removeprefix("http")

    @cached_property
    def tls(self) -> ssl.SSLContext | None:
        if not self.secure:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_cert)
        except OSError as error:
            raise InspectError(f"cannot use --ca-cert {self.ca_cert}: {cause(error)}") from None
        if self.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def http_client(self, timeout: float) -> httpx.AsyncClient:
        # Without trust_env, no proxy variable can send the credentials elsewhere.
        return httpx.AsyncClient(verify=self.tls or False, timeout=timeout, trust_env=False)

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
        return await _Connect(
            url,
            additional_headers=headers,
            compression="deflate" if deflate else None,
            user_agent_header="vance-inspect",
            open_timeout=timeout,
            close_timeout=CLOSE_SECONDS,
            max_size=MAX_MESSAGE_BYTES,
            ping_interval=None,
            proxy=None,
            ssl=self.tls,
            create_connection=socket_class,
        )

    def unreachable(self, reason: str) -> InspectError:
        hint = "; see --ca-cert and --insecure" if "CERTIFICATE_VERIFY" in reason else ""
        return InspectError(f"cannot reach {self.base}: {clip(reason, 200)}{hint}")
