"""The Brain that a replay talks to, and how it gets in."""

import re
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote, urlsplit

import httpx

from vance_inspect.addresses import is_loopback
from vance_inspect.errors import InspectError, cause
from vance_inspect.protocol.envelope import tenant_of
from vance_inspect.protocol.handshake import claims_of
from vance_inspect.protocol.text import clip

_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}
_ENDPOINT = re.compile(r"(/brain(/[^/]+(/ws)?)?)?/?$")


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

    def unreachable(self, reason: str) -> InspectError:
        hint = "; see --ca-cert and --insecure" if "CERTIFICATE_VERIFY" in reason else ""
        return InspectError(f"cannot reach {self.base}: {clip(reason, 200)}{hint}")


@dataclass(frozen=True)
class Login:
    name: str
    password: str = field(repr=False)


Credentials = Mapping[str | None, str | Login]
"""A token or a login, by recorded user. The key None stands for every other user."""


@dataclass(frozen=True)
class Identity:
    """Who plays a recorded user."""

    token: str = field(repr=False)
    user: str | None
    tenant: str


def check_users(credentials: Mapping[str | None, object], users: Iterable[str | None]) -> None:
    """Every user to be played has credentials."""
    missing = [user for user in users if user not in credentials and None not in credentials]
    if missing and missing[0] and credentials:
        name = clip(missing[0])
        raise InspectError(
            f"no credentials for the recorded user {name}; "
            f"add --token {name}=TOKEN or --user {name}=NAME"
        )
    if missing:
        raise InspectError("no credentials; give --token (or VANCE_TOKEN), or --user")


async def sign_in(
    target: Target, http: httpx.AsyncClient, credential: str | Login, recorded_tenant: str | None
) -> Identity:
    claims = (claims_of(credential) if isinstance(credential, str) else None) or {}
    tenant = target.named_tenant or claims.get("tid") or recorded_tenant
    if not isinstance(tenant, str):
        raise InspectError("the recording names no tenant; give --tenant")
    if isinstance(credential, Login):
        return Identity(await _log_in(target, http, credential, tenant), credential.name, tenant)
    if not re.fullmatch(r"[!-~]+", credential):
        raise InspectError("the token is empty, or has spaces or other characters that none has")
    user = claims.get("sub")
    return Identity(credential, user if isinstance(user, str) else None, tenant)


async def _log_in(target: Target, http: httpx.AsyncClient, login: Login, tenant: str) -> str:
    url = target.rest_url(tenant, f"access/{quote(login.name, safe='')}")
    try:
        response = await http.post(url, json={"password": login.password})
    except httpx.HTTPError as error:
        raise target.unreachable(cause(error)) from None
    who = f"{clip(login.name)} in tenant {clip(tenant)}"
    if response.status_code == 401:
        raise InspectError(f"{target.base} refused the login of {who} (401)")
    try:
        token = response.json()["token"] if response.is_success else None
    except (ValueError, LookupError, TypeError):
        token = None
    if not isinstance(token, str):
        raise InspectError(
            f"{target.base} gave no token for {who} (status {response.status_code}); "
            "is that a Brain?"
        )
    return token
