"""What may stay of a handshake or a REST call."""

import re
from collections.abc import Callable
from dataclasses import replace
from http import HTTPMethod
from urllib.parse import parse_qsl, quote, unquote, urlencode

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.handshake import SHIPPED_PREFIX, SPEC_PREFIX
from vance_inspect.recording.events import Handshake, Headers, Http, HttpEvent
from vance_inspect.recording.scrubbing.aliases import Aliases
from vance_inspect.recording.scrubbing.policies import (
    CLIENT_CONTEXT,
    Policy,
    body_policy,
    refusal_policy,
    scrub_json,
    webhook_policy,
)

Scrub = Callable[[Aliases, str], str]

_URL = re.compile(
    r"(?:((?:ws|http)s?://)(?:[^/?#]*@)?([^/?#]*?)(:\d{1,5})?(?=[/?#]|$))?([^?#]*)\??([^#]*)"
)
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
ROUTES = frozenset(
    """access admin api brain catalog chat conversations count documents engine-bind follow-up
    inbox internal listed logout me messages notes profile project-kits projects recipes refresh
    session-groups sessions settings sidebar starred ui-state ws""".split()  # noqa: SIM905
)
_CAUSES = re.compile(
    r"^vance-inspect (?:carries only the Brain|has no certificate for this tunnel)|"
    "connection refused|connection reset|connect call failed|timed out|name or service not known"
    "|certificate verify failed|ERR_CONNECTION_(REFUSED|RESET|CLOSED|TIMED_OUT)",
    re.IGNORECASE,
)
_STANDARD_VALUE = re.compile(
    r"(?:[\s,;=]|websocket|upgrade|h2c|http2-settings|keep-alive|close|permessage-deflate|\d{1,2}(?!\d)"
    r"|(?:client|server)_(?:max_window_bits|no_context_takeover)"
    r"|application/json|text/plain|charset|utf-8)*+",
    re.IGNORECASE | re.ASCII,
)


def scrub_document(text: str, policy: Policy, aliases: Aliases) -> str:
    try:
        value = jsontext.loads(text)
    except ValueError:
        return aliases.name(text)
    return jsontext.dumps(scrub_json(value, policy, aliases))


def _standard_value(aliases: Aliases, value: str) -> str:
    return value if _STANDARD_VALUE.fullmatch(value) else aliases.text(value)


def _setting(aliases: Aliases, value: str) -> str:
    return aliases.name(value.strip())


def _authorization(aliases: Aliases, value: str) -> str:
    scheme, _, token = value.partition(" ")
    return f"{scheme} {_setting(aliases, token)}" if scheme.lower() == "bearer" else "REDACTED"


def _cookies(aliases: Aliases, value: str) -> str:
    pairs = (pair.strip().partition("=") for pair in value.split(";"))
    return "; ".join(
        name + "=" + aliases.name(token.strip('"'))
        for name, _, token in pairs
        if name in ("vance_access", "vance_refresh")
    )


_SETTINGS: dict[str, Scrub] = {
    "Client-Version": Aliases.version,
    "Profile": Aliases.profile,
    "Client-Name": _setting,
    "Client-Context": lambda aliases, value: scrub_document(value, CLIENT_CONTEXT, aliases),
}
HEADERS: dict[str, Scrub] = {
    **{
        (prefix + name).lower(): scrub
        for prefix in (SHIPPED_PREFIX, SPEC_PREFIX)
        for name, scrub in _SETTINGS.items()
    },
    **dict.fromkeys(("connection", "upgrade", "content-type"), _standard_value),
    **dict.fromkeys(("sec-websocket-version", "sec-websocket-extensions"), _standard_value),
    "authorization": _authorization,
    "cookie": _cookies,
    "set-cookie": _cookies,
}
"""Any other header is left out."""
PARAMETERS: dict[str, Scrub] = {
    "clientVersion": Aliases.version,
    "profile": Aliases.profile,
    "name": _setting,
    "token": Aliases.name,
    "projectId": Aliases.name,
    "sessionId": Aliases.id,
}


def scrub_handshake(event: Handshake, aliases: Aliases) -> Handshake:
    body, client = (text and aliases.name(text) for text in (event.body, event.client))
    return replace(_exchange(event, aliases), body=body, client=client)


def scrub_http(event: Http, aliases: Aliases) -> Http:
    known = event.method.upper() in HTTPMethod.__members__
    exchange = _exchange(event, aliases)
    policy = webhook_policy() if event.webhook else body_policy()
    sent = event.request_body and scrub_document(event.request_body, policy, aliases)
    if (event.status or 0) >= 400 and not event.webhook:
        policy = refusal_policy()
    received = event.response_body and scrub_document(event.response_body, policy, aliases)
    method = event.method if known else aliases.name(event.method)
    return replace(exchange, method=method, request_body=sent, response_body=received)


def _exchange(event: HttpEvent, aliases: Aliases) -> HttpEvent:
    cause = _CAUSES.search(event.error or "")
    return replace(
        event,
        url=_url(event.url, aliases),
        request_headers=_headers(event.request_headers, aliases),
        response_headers=_headers(event.response_headers, aliases),
        error=cause[0] if cause else event.error and aliases.name(event.error),
    )


def _headers(headers: Headers, aliases: Aliases) -> Headers:
    listed = ((name, value) for name, value in headers if name.lower() in HEADERS)
    return [(name, HEADERS[name.lower()](aliases, value)) for name, value in listed]


def _url(url: str, aliases: Aliases) -> str:
    match = _URL.match(url)
    assert match is not None
    scheme, host, port, path, query = match.groups("")
    if host and host not in _LOOPBACK:
        host = f"{aliases.name(host)}.invalid"
    steps = path.split("/")
    clean = [
        _step(step, before, aliases) for before, step in zip(["", *steps], steps, strict=False)
    ]
    parameters = [
        (name, PARAMETERS[name](aliases, value))
        if name in PARAMETERS
        else (aliases.name(name), aliases.name(value))
        for name, value in parse_qsl(query, keep_blank_values=True)
    ]
    address = scheme + host + port + "/".join(clean)
    return f"{address}?{urlencode(parameters)}" if parameters else address


def _step(step: str, before: str, aliases: Aliases) -> str:
    """What follows these three is the name of a tenant, a user or a project."""
    if before in ("brain", "access", "projects"):
        return quote(aliases.name(unquote(step)), safe="")
    return step if step in ROUTES else quote(aliases.id(unquote(step)), safe="")
