"""Upgrades that something in front of the Brain has refused, or has passed on wrongly.

At its socket the Brain answers only 401 in plain text, 400 without a body, or 5xx.
"""

import re

from vance_inspect.protocol.handshake import Hello
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Handshake

_NOT_PASSED_ON = (
    "It most likely did not pass the Upgrade and Connection headers on. For nginx, set "
    "proxy_http_version 1.1, proxy_set_header Upgrade $http_upgrade and proxy_set_header "
    'Connection "upgrade".'
)
HEADERS_LOST = f"The request was in order as it left the client. {_NOT_PASSED_ON}"
"""For a bare 400 that nothing in the request explains."""
_SIGNS = {
    r"plain http request|https port": "It expects TLS on this port: use https:// in the URL.",
    r"certificate": "It asks for a client certificate, or refuses this one: see --client-cert.",
    r"upgrade|websocket": _NOT_PASSED_ON,
    r"too large": "The request's headers or cookies are larger than it allows.",
}
_TAGS = re.compile(r"<(title|style|script)\b[^<]*|<[^<>]*>")


def gateway_cause(hello: Hello, event: Handshake, status: int) -> str | None:
    """Why a gateway answered so; None if the answer could be the Brain's own."""
    body, origin = text_of(event), hello.headers.get("origin")
    answer = {name.lower(): value for name, value in event.response_headers}
    url_host, _, path = event.url.partition("?")[0].rpartition("://")[2].partition("/")
    host = hello.headers.get("host", url_host)
    place = f"the Host {clip(host)} with the path /{clip(path, 120)}"
    if 300 <= status < 400:
        target = quote(answer["location"].partition("?")[0], 200) if "location" in answer else None
        return (
            f"It redirects to the Location {target or 'that the source does not show'}, and "
            "WebSocket clients do not follow a redirect. Connect to the final URL or, if that is "
            "a login page, give the gateway its credentials with --header."
        )
    if status in (400, 495, 496, 497) and body:
        return cause_named_in(body) or f"{_NOT_PASSED_ON} Otherwise it does not accept {place}."
    if status == 407 or (status == 401 and _asks_for_its_own_login(answer)):
        return "It asks for credentials of its own. Give them with --header or --upstream-proxy."
    if status == 403:
        who = f"the Origin {quote(origin)}" if origin else "this client"
        return (
            f"It most likely does not allow {who}; or it wants a --header or --client-cert, or "
            f"refuses {place}. A Brain that follows the spec may also answer 403 for a blocked "
            "account."
        )
    if status in (404, 421):
        check = "Check the Host" if host == url_host else "Try --rewrite-host, or check the Host"
        return f"It has no route for {place}. {check}, and the path prefix in the URL."
    if status < 300 or status in (405, 426):
        return f"The upgrade was taken for a plain request. {_NOT_PASSED_ON} Or check {place}."
    if status < 500 and status not in (400, 401):
        return "The Brain never gives that status here."
    return None


def cause_named_in(page: str) -> str | None:
    """What to do about a gateway's 400, if its page says why."""
    signs = (cause for sign, cause in _SIGNS.items() if re.search(sign, page, re.IGNORECASE))
    return next(signs, None)


def text_of(event: Handshake) -> str:
    """The words of the answer's body, which a gateway writes as HTML."""
    return " ".join(_TAGS.sub(" ", (event.body or "")[:2000]).split())


def _asks_for_its_own_login(answer: dict[str, str]) -> bool:
    scheme = answer.get("www-authenticate", "").lower().partition(" ")[0]
    is_a_page = "html" in answer.get("content-type", "")
    return is_a_page or scheme in ("basic", "digest", "negotiate", "ntlm")
