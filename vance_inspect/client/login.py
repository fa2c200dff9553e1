"""Credentials, and turning them into a token for a target."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx

from vance_inspect.client.target import Target
from vance_inspect.errors import InspectError, cause
from vance_inspect.inspection.rules.gateways import cause_named_in
from vance_inspect.protocol.handshake import claims_of
from vance_inspect.protocol.text import clip, visible

_REFUSALS = (403, 423, 429)
"""Besides the Brain's own 401."""


class LoginRefusedError(InspectError):
    """The credentials are wrong, and trying them again would not help."""


@dataclass(frozen=True)
class Login:
    name: str
    password: str = field(repr=False)


Credentials = Mapping[str | None, str | Login]
"""A token or a login, by recorded user. The key None stands for every other user."""


@dataclass(frozen=True)
class Identity:
    """A user who is signed in."""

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


class Logins:
    """Those of one command. Each user is logged in once, and after a refusal nobody is.

    A few wrong passwords lock an account.
    """

    def __init__(self, target: Target, credentials: Credentials) -> None:
        self.target, self.credentials = target, credentials
        self.refusal: LoginRefusedError | None = None
        self.open_sessions: set[str] = set()
        """Those that clients have created with these logins, and have not seen end."""
        self.can_delete: bool | None = None
        """Whether the Brain has ended a session over REST. None until it has been asked to."""
        self._known: dict[tuple[str | Login, str | None], Identity] = {}
        self._one_at_a_time = asyncio.Lock()

    async def identity(self, user: str | None, tenant: str | None, timeout: float) -> Identity:
        """For a key of the credentials. `tenant` counts if neither target nor token names one."""
        credential = self.credentials[user if user in self.credentials else None]
        key = credential, self.target.named_tenant or tenant
        async with self._one_at_a_time:
            if self.refusal:
                raise self.refusal
            if key not in self._known:
                try:
                    self._known[key] = await _sign_in(self.target, *key, timeout)
                except LoginRefusedError as refusal:
                    self.refusal = refusal
                    raise
            return self._known[key]

    def forget(self) -> None:
        """Log in anew next time."""
        self._known.clear()


async def _sign_in(
    target: Target, credential: str | Login, default_tenant: str | None, timeout: float
) -> Identity:
    claims = (claims_of(credential) if isinstance(credential, str) else None) or {}
    tenant = target.named_tenant or claims.get("tid") or default_tenant
    if not isinstance(tenant, str):
        raise InspectError("no tenant is named; give --tenant")
    if isinstance(credential, Login):
        async with target.http_client(timeout) as http:
            token = await _log_in(target, http, credential, tenant)
        return Identity(token, credential.name, tenant)
    if not re.fullmatch(r"[!-~]+", credential):
        raise InspectError("the token is empty, or has spaces or other characters that none has")
    user = claims.get("sub")
    return Identity(credential, user if isinstance(user, str) else None, tenant)


async def _log_in(target: Target, http: httpx.AsyncClient, login: Login, tenant: str) -> str:
    url = target.rest_url(tenant, f"access/{quote(login.name, safe='')}")
    echoes = target.gateway.echoes
    try:
        response = await http.post(url, json={"password": login.password})
    except httpx.HTTPError as error:
        raise target.unreachable(echoes.without(cause(error))) from None
    who = f"{clip(login.name)} in tenant {clip(tenant)}"
    answered = f"a gateway before {target.base} answered the login with {response.status_code}"
    if "www-authenticate" in response.headers or response.is_redirect:
        if location := response.headers.get("location", "").partition("?")[0]:
            answered += f" and the Location {visible(clip(echoes.without(location), 200))}"
        raise LoginRefusedError(
            f"{answered}; check the URL, and give the gateway's credentials with --header"
        )
    is_a_page = "html" in response.headers.get("content-type", "")
    if response.status_code == 400 and is_a_page and (why := cause_named_in(response.text[:2000])):
        raise InspectError(f"{answered}. {why}")
    if response.status_code == 407:
        raise target.unreachable("407 from the proxy")
    if response.status_code == 401:
        raise LoginRefusedError(f"{target.base} refused the login of {who} (401)")
    if response.status_code == 500:
        raise InspectError(f"{target.base} failed at the login of {who} (500); see the Brain's log")
    try:
        token = response.json()["token"] if response.is_success else None
    except (ValueError, LookupError, TypeError):
        token = None
    if not isinstance(token, str):
        failure = LoginRefusedError if response.status_code in _REFUSALS else InspectError
        raise failure(
            f"{target.base} gave no token for {who} (status {response.status_code}); "
            "is that a Brain? A gateway before one may want a path, --header or --client-cert"
        )
    return token
