"""What a proxy is started with."""

from dataclasses import dataclass, field

from vance_inspect.addresses import BrainUrl
from vance_inspect.client.gateway import Gateway
from vance_inspect.errors import InspectError
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.tls import Certificate


@dataclass(slots=True)
class Settings:
    brain: str | None = None
    """Its URL, with any prefix. None under mitmdump, whose own options say where traffic goes."""
    host: str = "127.0.0.1"
    port: int = 0
    certificate: Certificate | None = None
    """With one, clients may speak TLS."""
    gateway: Gateway = field(default_factory=Gateway)
    rewrite_host: bool = False
    allow_remote: bool = False
    record: str | None = None
    force: bool = False
    control: str | None = None
    jwt_key: str | None = None
    ignore: list[str] = field(default_factory=list)
    redact: list[str] = field(default_factory=list)
    keep_body: list[str] = field(default_factory=list)
    webhook: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    journal_fd: int | None = None
    """Where to write the journal, if another process follows it."""


def parse_brain(url: str) -> BrainUrl:
    try:
        return BrainUrl.parse(url)
    except ValueError as error:
        raise InspectError(f"the Brain's URL {error}") from None


def brain_origin(url: str) -> str:
    """`http(s)://host:port`."""
    return parse_brain(url).origin
