"""Removing the placeholder that a HAR sanitizer leaves for a token, so that it is not judged."""

import re
from dataclasses import replace
from urllib.parse import unquote

from vance_inspect.protocol.handshake import read_hello
from vance_inspect.recording.events import Handshake

_PLACEHOLDER = re.compile(
    r"redact|obfuscat|saniti[sz]|scrub|remove|hidden|masked|censor|filtered|^[\[<].*[\]>]$"
    r"|\*\*\*|^x{3,}$|\.\.\.|[…•█]",
    re.IGNORECASE,
)
_COOKIE = re.compile(r"(?:^|;) *vance_access=[^;]*")
_PARAMETER = re.compile(r"(?<=[?&])token=[^&#]*&?")


def without_placeholders(handshake: Handshake) -> Handshake:
    """The handshake as from a HAR that leaves the token out, if a sanitizer has replaced it."""
    hello = read_hello(handshake.url, handshake.request_headers)
    if hello.token is None or (hello.user and hello.expires_at is not None):
        return handshake
    # The Brain would not have accepted it as it stands.
    if handshake.status != 101 and (hello.claims or not _PLACEHOLDER.search(unquote(hello.token))):
        return handshake
    headers = [
        (name, _COOKIE.sub("", value).lstrip("; ") if name.lower() == "cookie" else value)
        for name, value in handshake.request_headers
        if name.lower() != "authorization"
    ]
    url = _PARAMETER.sub("", handshake.url).rstrip("?&")
    return replace(handshake, url=url, request_headers=headers)
