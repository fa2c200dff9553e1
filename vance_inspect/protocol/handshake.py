"""What a client says about itself in the upgrade request, and what its token claims."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from vance_inspect.protocol.envelope import tenant_of

PROFILE = re.compile(r"[a-z][a-z0-9_-]{0,31}")
SHIPPED_PREFIX, SPEC_PREFIX = "X-Vance-", "X-Vancetope-"
QUERY_FALLBACKS = {"Client-Version": "clientVersion", "Profile": "profile", "Client-Name": "name"}
SUBPROTOCOL = "sec-websocket-protocol"

_JWT = re.compile(r"([\w-]++)={0,2}\.([\w-]++)={0,2}\.[^.]*+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Hello:
    """An upgrade request, read as the Brain reads it, but under both sets of header names."""

    tenant: str | None
    headers: dict[str, str]
    """By lower-case name."""
    query: dict[str, str]
    token: str | None
    token_source: str | None
    claims: dict[str, Any] | None
    """None where the token is missing or no JWT."""

    def header(self, name: str, prefixes: Iterable[str] = (SHIPPED_PREFIX, SPEC_PREFIX)) -> str:
        """The value of `X-Vance-{name}` or its twin; empty if there is none."""
        values = (self.headers.get((prefix + name).lower(), "").strip() for prefix in prefixes)
        return next(filter(None, values), "")

    def setting(self, name: str) -> str:
        """A header, or else its query fallback."""
        return self.header(name) or self.query.get(QUERY_FALLBACKS[name], "").strip()

    def claim(self, name: str) -> Any:
        return (self.claims or {}).get(name)

    @property
    def version(self) -> str:
        return self.setting("Client-Version")

    @property
    def profile(self) -> str:
        return self.setting("Profile") or "web"

    @property
    def name(self) -> str:
        return self.setting("Client-Name")

    @property
    def user(self) -> str | None:
        subject = self.claim("sub")
        return subject if isinstance(subject, str) and subject else None

    @property
    def expires_at(self) -> float | None:
        """Unix milliseconds."""
        expiry = self.claim("exp")
        return expiry * 1000.0 if type(expiry) in (int, float) and abs(expiry) < 1e15 else None


def read_hello(url: str, headers: Sequence[tuple[str, str]]) -> Hello:
    by_name = {name.lower(): value for name, value in reversed(headers)}
    query = dict(reversed(parse_qsl(url.partition("?")[2])))
    scheme, _, bearer = by_name.get("authorization", "").partition(" ")
    cookies = dict(
        pair.strip().partition("=")[::2]
        for name, value in headers
        if name.lower() == "cookie"
        for pair in value.split(";")
    )
    candidates = {
        "Authorization header": bearer.strip() if scheme.lower() == "bearer" else None,
        "vance_access cookie": cookies.get("vance_access", "").strip('"'),
        "token parameter": query.get("token"),
    }
    source = next((source for source, token in candidates.items() if token), None)
    token = candidates[source] if source else None
    return Hello(tenant_of(url), by_name, query, token, source, claims_of(token) if token else None)


def subprotocols(headers: Sequence[tuple[str, str]]) -> list[str]:
    """Those that a request offers, or the one that a response picks. Only gateways have any."""
    listed = ",".join(value for name, value in headers if name.lower() == SUBPROTOCOL)
    names = (name.strip() for name in listed.split(","))
    return [name for name in names if re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)]


def claims_of(token: str) -> dict[str, Any] | None:
    """The unverified claims of a JWT, whose signature may have been redacted."""
    # Importing PyJWT for this would add a fifth to the time that a command needs to start.
    parts = _JWT.fullmatch(token)
    if parts is None:
        return None
    try:
        header, claims = (json.loads(urlsafe_b64decode(f"{p}==")) for p in parts.groups())
    except (ValueError, RecursionError):
        return None
    return claims if type(header) is dict and type(claims) is dict else None
