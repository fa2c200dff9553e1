"""What a proxy is started with."""

from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from vance_inspect.addresses import address
from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import quote

Action = Literal["hold", "drop", "delay"]

_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}


@dataclass(frozen=True, slots=True)
class Intercept:
    action: Action
    filter: str
    delay_ms: float = 0


@dataclass(slots=True)
class Settings:
    brain: str | None = None
    """From `brain_origin`. None under mitmdump, whose own options say where traffic goes."""
    host: str = "127.0.0.1"
    port: int = 0
    ca_cert: str | None = None
    insecure: bool = False
    rewrite_host: bool = False
    record: str | None = None
    force: bool = False
    control: str | None = None
    jwt_key: str | None = None
    ignore: list[str] = field(default_factory=list)
    redact: list[str] = field(default_factory=list)
    keep_body: list[str] = field(default_factory=list)
    intercepts: list[Intercept] = field(default_factory=list)
    journal_fd: int | None = None
    """Where to write the journal, if another process follows it."""


def brain_origin(url: str) -> str:
    """`http(s)://host:port`, from any of the ways in which users name a Brain."""
    example = "such as http://localhost:9990 or wss://brain.example/brain/acme/ws"
    try:
        parts = urlsplit(url.strip())
        scheme, host, port = _SCHEMES[parts.scheme], parts.hostname, parts.port
    except (ValueError, KeyError):
        host = None
    if not host or port == 0:
        raise InspectError(f"the Brain's URL must be an http, https, ws or wss URL, {example}")
    if parts.username is not None:
        raise InspectError(
            "the Brain's URL must not hold a user or password: clients log in themselves"
        )
    if parts.path.strip("/") and "/brain/" not in parts.path + "/":
        raise InspectError(
            f"the proxy leaves each request's path as it is, so it cannot add {quote(parts.path)}; "
            f"give a URL {example}"
        )
    return f"{scheme}://{address(host, port or (443 if scheme == 'https' else 80))}"
