"""Credentials, and turning them into a token for a target."""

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


async def sign_in(
    target: Target, http: httpx.AsyncClient, credential: str | Login, default_tenant: str | None
) -> Identity:
    """The tenant is the target's, else the token's, else `default_tenant`."""
    claims = (claims_of(credential) if isinstance(credential, str) else None) or {}
    tenant = target.named_tenant or claims.get("tid") or default_tenant
    if not isinstance(tenant, str):
        raise InspectError("no tenant is named; give --tenant")
    if isinstance(credential, Login):
        return Identity(await _log_in(target, http, credential, tenant), credential.name, tenant)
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
        raise InspectError(
            f"{answered}; check the URL, and give the gateway's credentials with --header"
        )
    is_a_page = "html" in response.headers.get("content-type", "")
    if response.status_code == 400 and is_a_page and (why := cause_named_in(response.text[:2000])):
        raise InspectError(f"{answered}. {why}")
    if response.status_code == 407:
        raise target.unreachable("407 from the proxy")
    if response.status_code == 401:
        raise InspectError(f"{target.base} refused the login of {who} (401)")
    try:
        token = response.json()["token"] if response.is_success else None
    except (ValueError, LookupError, TypeError):
        token = None
    if not isinstance(token, str):
        raise InspectError(
            f"{target.base} gave no token for {who} (status {response.status_code}); "
            "is that a Brain? A gateway before one may want a path, --header or --client-cert"
        )
    return token
