"""What it takes to get through to a Brain: trust, a certificate, headers, a company's proxy."""

import base64
import os
import re
import ssl
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, urlsplit

from vance_inspect.addresses import DEFAULT_PORTS, address
from vance_inspect.errors import InspectError
from vance_inspect.protocol.handshake import SHIPPED_PREFIX, read_hello
from vance_inspect.recording.events import Handshake, Headers, HttpEvent
from vance_inspect.recording.redaction.echoes import Echoes
from vance_inspect.recording.tokens import REDACTED, redact_value
from vance_inspect.tls import Certificate, trusting

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FRAMING = re.compile(
    r"connection|upgrade|content-length|transfer-encoding"
    r"|sec-websocket-(?:key|version|extensions|protocol)"
)
_FOR_THE_BRAIN = re.compile(r"authorization$|cookie$|x-vance(tope)?-", re.IGNORECASE)
_HUNG_UP = re.compile(
    r"server (closed|disconnected)|reset by peer|valid HTTP response$|ReadError", re.I
)
_ADVICE = {
    r"certificate.verify.failed": "pass --ca-cert with its certificate, or --insecure",
    r"certificate.required|alert.(bad.certificate|unknown.ca)": "the gateway wants a "
    "--client-cert that it trusts",
    r"(^|HTTP |request: )407\b": "put a user and password into --upstream-proxy",
}


@dataclass(frozen=True)
class UpstreamProxy:
    scheme: str
    host: str
    port: int
    userinfo: str = field(default="", repr=False)
    """`user:password`, quoted as in a URL; or empty."""

    @classmethod
    def parse(cls, url: str) -> "UpstreamProxy":
        """Without a scheme it is http, as in the proxy variables."""
        try:
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
            valid = parts.scheme in DEFAULT_PORTS and re.fullmatch(r"[\w.:-]+", host) and port != 0
        except ValueError:
            valid = False
        if not valid or parts.path.strip("/") or parts.query or parts.fragment:
            raise InspectError(
                "--upstream-proxy must be an http or https URL without a path, such as "
                "http://proxy.example:3128; write / ? # in a password as %2F %3F %23"
            )
        userinfo = f"{parts.username}:{parts.password or ''}" if parts.username else ""
        return cls(parts.scheme, host, port or DEFAULT_PORTS[parts.scheme], userinfo)

    def __str__(self) -> str:
        return f"{self.scheme}://{address(self.host, self.port)}"

    @property
    def url(self) -> str:
        """With its credentials."""
        return str(self).replace("://", f"://{self.userinfo}@") if self.userinfo else str(self)

    @property
    def authorization(self) -> str | None:
        encoded = base64.b64encode(unquote(self.userinfo).encode()).decode()
        return f"Basic {encoded}" if encoded else None


@dataclass(frozen=True)
class Gateway:
    """The default dials the Brain directly. It holds secrets: pass it to a child on a pipe."""

    ca_cert: str | None = None
    insecure: bool = False
    client_cert: str | None = None
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    proxy: UpstreamProxy | None = None

    @classmethod
    def of(
        cls,
        headers: Iterable[str] = (),
        upstream_proxy: str | None = None,
        client_cert: str | None = None,
        ca_cert: str | None = None,
        insecure: bool = False,
    ) -> "Gateway":
        """From the options as users write them, and the environment. Checks what it can."""
        given = [_header(line, "--header") for line in headers]
        lines = os.environ.get("VANCE_HEADER", "").removeprefix("\ufeff").split("\n")
        inherited = [_header(line, "VANCE_HEADER") for line in lines if line.strip()]
        upstream_proxy = upstream_proxy or os.environ.get("VANCE_UPSTREAM_PROXY")
        proxy = UpstreamProxy.parse(upstream_proxy) if upstream_proxy else None
        gateway = cls(ca_cert, insecure, client_cert, tuple(_overlay(inherited, given)), proxy)
        if ca_cert or client_cert:
            gateway.tls_context()
        return gateway

    def tls_context(self) -> ssl.SSLContext:
        if self.ca_cert:
            context = trusting(self.ca_cert, "--ca-cert")
        else:
            if (named := os.environ.get("SSL_CERT_FILE")) and not self.insecure:
                trusting(named, "SSL_CERT_FILE")  # OpenSSL would pass over a bad one in silence.
            context = ssl.create_default_context()
        # Python 3.13 alone would refuse many a company's CA that the proxy and 3.11 accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.client_cert:
            Certificate(self.client_cert).load_into(
                context, "--client-cert", "put both in one file"
            )
        return context

    def add_headers(self, request: Headers) -> Headers:
        """The gateway's replace those of the same name, but cookies are joined.

        Where the gateway takes `Authorization` for itself, the Brain's token moves to the cookie
        that the Brain reads as well.
        """
        if not self.headers:
            return request
        cookies = _values([*request, *self.headers], "cookie")
        added = [(name, value) for name, value in self.headers if name.lower() != "cookie"]
        if _values(added, "authorization"):
            sent = (value.partition(" ") for value in _values(request, "authorization"))
            tokens = [token.strip() for scheme, _, token in sent if scheme.lower() == "bearer"]
            cookies = [f"vance_access={token}" for token in tokens] + cookies
        if cookies != _values(request, "cookie"):
            added.append(("Cookie", "; ".join(cookies)))
        return _overlay(request, added)

    def without_headers(self, sent: Headers, request: Headers) -> Headers:
        """`sent` as it would have been, had `add_headers` not been applied to `request`."""
        added = set(self.add_headers(request)) - set(request) | set(self.headers)
        names = {name.lower() for name, _ in added}
        kept = [pair for pair in sent if pair[0].lower() not in names]
        return kept + [pair for pair in request if pair[0].lower() in names]

    def conceal(self, event: HttpEvent) -> HttpEvent:
        """The event without the gateway's secrets, where its answer quotes them."""
        if not (echoes := self.echoes):
            return event

        def clean(text: str | None) -> str | None:
            return text and echoes.without(text)

        headers = [(name, clean(value) or "") for name, value in event.response_headers]
        sent = [(name, self._unless_ours(name, value)) for name, value in event.request_headers]
        event = replace(event, request_headers=sent, response_headers=headers)
        event.error = clean(event.error)
        if isinstance(event, Handshake):
            event.request_headers += self._supplied(event)
            return replace(event, body=clean(event.body))
        return replace(event, response_body=clean(event.response_body))

    def _unless_ours(self, name: str, value: str) -> str:
        """A client may send the same header itself. Those that the Brain reads are needed."""
        ours = value in _values(list(self.headers), name.lower())
        return REDACTED if ours and not _FOR_THE_BRAIN.match(name) else value

    def _supplied(self, event: Handshake) -> Headers:
        """Where these headers give the Brain what the client left out, nothing is missing."""
        ours, theirs = read_hello("", self.headers), read_hello(event.url, event.request_headers)
        headers = []
        if ours.token and ours.claims and not theirs.token:
            headers.append(("Authorization", f"Bearer {redact_value(ours.token)}"))
        if ours.version and not theirs.version:
            headers.append((f"{SHIPPED_PREFIX}Client-Version", f"0.0.0-{REDACTED}"))
        return headers

    def advice_on(self, failure: str, secure: bool) -> str:
        """The option that would mend a failure to connect; or empty."""
        if secure and not self.client_cert and _HUNG_UP.search(failure):
            return "a gateway that wants a --client-cert may hang up so"
        return next((fix for sign, fix in _ADVICE.items() if re.search(sign, failure, re.I)), "")

    @property
    def echoes(self) -> Echoes:
        """Its secrets, for replacing wherever they are quoted."""
        headers = list(self.headers)
        if self.proxy and self.proxy.authorization:
            password = unquote(self.proxy.userinfo.partition(":")[2])
            headers += [("Proxy-Authorization", self.proxy.authorization), ("Proxy", password)]
        return Echoes.of_headers(headers)


def _header(line: str, source: str) -> tuple[str, str]:
    """No message quotes the line, which may be all secret."""
    name, colon, value = (part.strip() for part in line.partition(":"))
    if not (colon and _NAME.fullmatch(name)):
        raise InspectError(f"{source} takes 'Name: value', as in 'X-Gateway-Key: 4f1c'")
    if not value:
        raise InspectError(f"{source} {name} has no value; is a variable unset?")
    if not re.fullmatch(r"[\t -~]+", value):
        raise InspectError(f"{source} {name} has a line break, or a character that is not ASCII")
    if _FRAMING.fullmatch(name.lower()):
        raise InspectError(f"{source} cannot set {name}, which the two ends agree between them")
    return name, value


def _values(headers: Headers, name: str) -> list[str]:
    return [value for key, value in headers if key.lower() == name]


def _overlay(below: Headers, above: Headers) -> Headers:
    replaced = {name.lower() for name, _ in above}
    return [pair for pair in below if pair[0].lower() not in replaced] + above
