"""Redacting headers and URLs."""

import re
from urllib.parse import unquote

from vance_inspect.protocol.handshake import SHIPPED_PREFIX, SPEC_PREFIX
from vance_inspect.recording.tokens import REDACTED, redact_value

ALLOWED_HEADER = re.compile(
    r":(?:authority|method|path|protocol|scheme|status)|accept(?:-(?:charset|encoding|language|ranges))?"
    r"|access-control-(?:(?:allow|expose|request)-(?:credentials|headers|methods?|origin)|max-age)"
    r"|age|allow|alt-svc|cache-control|connection|date|depth|dnt|etag|expect|expires|forwarded|host"
    r"|content-(?:disposition|encoding|language|length|location|range|security-policy|type)"
    r"|cross-origin-(?:embedder|opener|resource)-policy|http2-settings|keep-alive|last-modified|link"
    r"|if-(?:match|modified-since|none-match|range|unmodified-since)|location|origin|pragma|priority"
    r"|(?:proxy|www)-authenticate|proxy-connection|range|referer|referrer-policy|retry-after|server"
    r"|sec-ch-ua(?:-mobile|-platform)?|sec-fetch-(?:dest|mode|site|user)|strict-transport-security"
    r"|sec-websocket-(?:accept|extensions|key|protocol|version)|te|timeout|trailer|transfer-encoding"
    r"|upgrade|upgrade-insecure-requests|user-agent|vary|via|x-content-type-options|x-frame-options"
    r"|accept-patch|content-(?:digest|md5)|from|last-event-id|max-forwards|permissions-policy|prefer"
    r"|sec-gpc|server-timing|timing-allow-origin|traceparent|x-requested-with|x-xss-protection"
    r"|x-forwarded-(?:for|host|port|prefix|proto)|x-real-ip|x-editor-id|message-id"
    rf"|(?:{SHIPPED_PREFIX}|{SPEC_PREFIX})(?:client-(?:context|name|version)|profile|reader"
    r"|kit-install-error|forwarded-(?:client-ip|display-name|tenant-id|user-id))",
    re.IGNORECASE,
)
_ALLOWED_PARAMETER = re.compile(
    r"clientVersion|profile|name|path|pathPrefix|folder|file|kind|status|project|session|date"
    r"|from|to|(?:project|session|document|process|item|user|reference|scope|kit)Id|referenceType"
)
_SECRET_NAME = re.compile(
    r"token$|jwt$|passw(or)?d|passphrase|pwd$|secret|credential|signature$|cookie$"
    r"|(api|access|private)[-_.]?key|authorization$|(^|-)auth$|^(key|code|sig|pass)$",
    re.IGNORECASE,
)
_USERINFO = re.compile(r"(?<=://)[^/?#\s]+(?=@)")
_PARAMETER = re.compile(r"(?<=[?&#])([^=?&#\s]++)=([^&#\s]+)")
_NAMELESS = re.compile(
    r"(?<=[?&])(?=[^=?&#\s]*?\d)[^=?&#\s]{16,}+(?![^&#\s])|(?<=;jsessionid=)[\w.]++"
)
"""A key that is a whole parameter, and a servlet's session."""
_SUBPROTOCOL = re.compile(r"[^\s,]+")
_PLAIN_WORDS = re.compile(r"(?:(?:[A-Za-z][a-z]{0,11}\d{0,2}|\d{1,2})(?:[._+-]|$)){1,6}")
_SHORTEST_KEY = 8


def redact_header(name: str, value: str, *, allow_list: bool) -> str:
    """The value without its secrets. With `allow_list`, an unknown header's is replaced."""
    name = name.lower()
    if name == "cookie":
        return ";".join(map(_cookie, value.split(";")))
    if name == "set-cookie":
        # Browsers' HAR files join several of these by line feeds.
        cookies = (line.partition(";") for line in value.split("\n"))
        return "\n".join(_cookie(pair) + semicolon + rest for pair, semicolon, rest in cookies)
    if name in ("authorization", "proxy-authorization"):
        scheme = found[0] if (found := re.match(r"[A-Za-z]{1,12} +", value)) else ""
        return scheme + redact_value(value.removeprefix(scheme))
    if allow_list and name == "sec-websocket-protocol":  # A browser can set no other header.
        return _SUBPROTOCOL.sub(
            lambda word: word[0] if _PLAIN_WORDS.fullmatch(word[0]) else redact_value(word[0]),
            value,
        )
    if ALLOWED_HEADER.fullmatch(name) or not (allow_list or _SECRET_NAME.search(name)):
        return redact_url(value, allow_list=allow_list)
    return value and (REDACTED if allow_list else redact_value(value))


def redact_url(url: str, *, allow_list: bool, depth: int = 0) -> str:
    """The URL without its secrets. With `allow_list`, long unknown parameters count too."""

    def parameter(match: re.Match[str]) -> str:
        name, value = unquote(match[1]), unquote(match[2])
        unknown = (
            allow_list and len(value) >= _SHORTEST_KEY and not _ALLOWED_PARAMETER.fullmatch(name)
        )
        if (
            unknown
            or _SECRET_NAME.search(name)
            or (depth < 3 and redact_url(value, allow_list=False, depth=depth + 1) != value)
        ):
            return f"{match[1]}={redact_value(value)}"
        return match[0]

    if allow_list:
        url = _NAMELESS.sub(REDACTED, url)
    return _PARAMETER.sub(parameter, _USERINFO.sub(REDACTED, url))


def _cookie(pair: str) -> str:
    name, equals, value = pair.partition("=")
    return name + equals + redact_value(value) if equals else redact_value(pair)
