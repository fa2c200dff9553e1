"""Taking the secrets out of an event. Every event passes here before it can reach a file.

Without its signature a JWT is useless to a thief and still tells who and until when, so only that
part goes. Other secrets are replaced entirely, and no other character is touched.
"""

import base64
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar
from urllib.parse import unquote

from vance_inspect.errors import InspectError
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.recording.events import (
    Close,
    Comment,
    Damage,
    Event,
    Frame,
    Framing,
    Handshake,
    Headers,
    Http,
)
from vance_inspect.recording.tokens import REDACTED, ChunkedTokens, without_signatures

Exchange = TypeVar("Exchange", Handshake, Http)

_SECRET_NAME = re.compile(
    r"token$|jwt$|passw(or)?d|passphrase|pwd$|secret|credential|signature$|cookie$"
    r"|(api|access|private)[-_.]?key|authorization$|(^|-)auth$",
    re.IGNORECASE,
)
_SECRET_PARAMETERS = {"key", "code", "sig", "pass"}
_WHOLE_JWT = re.compile(rf'"?eyJ[\w-]*\.[\w-]+\.{REDACTED}"?', re.ASCII)
_USERINFO = re.compile(r"(?<=://)[^/?#\s]+(?=@)")
_PARAMETER = re.compile(r"(?<=[?&#])([^=?&#\s]++)=([^&#\s]+)")
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
# Every string is matched, so that the search never begins inside one.
_MEMBER = re.compile(
    rf"({_STRING})(?:(\s*+:\s*+)({_STRING}|-?\d[\w.+-]*+|\[(?:\s*+{_STRING}\s*+,?)++\]))?",
    re.DOTALL,
)
_STRINGS = re.compile(_STRING, re.DOTALL)
_SETTING_NAME = re.compile(r'"(?:key|name|type)"\s*:\s*"([^"]{1,200})"|"([\w.-]{1,200})"\s*:\s*\{')


class Redactor:
    """Called with each event in order. `patterns` are a team's own secrets, as regexes."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns = [_compile(pattern) for pattern in patterns]
        self._chunks = ChunkedTokens()

    def __call__(self, event: Event) -> Event:
        if type(event) is Frame:
            text = event.text
            if text is None or "eyJ" in text or self._chunks.may_be_split(text):
                return self._frame(event)
            return self._texts(event, text) if event.original or self._patterns else event
        if isinstance(event, Handshake):
            body = self._body(event.body, "")
            client = event.client and self.text(event.client)
            return replace(self._exchange(event), body=body, client=client)
        if isinstance(event, Http):
            return self._http(event)
        if isinstance(event, Close | Damage):
            return replace(event, reason=self.text(event.reason))
        if isinstance(event, Framing):
            return replace(event, error=self.text(event.error))
        if isinstance(event, Comment):
            return replace(event, text=self.text(event.text))
        return event

    def text(self, text: str) -> str:
        text = without_signatures(text)
        for pattern in self._patterns:
            text = pattern.sub(lambda match: REDACTED if match[0] else "", text)
        return text

    def _frame(self, frame: Frame) -> Frame:
        if frame.text is None:
            return replace(frame, base64=frame.base64 and self._binary(frame.base64))
        return self._texts(frame, self._chunks.redact(frame.connection, frame.text))

    def _texts(self, frame: Frame, text: str) -> Frame:
        original = frame.original and self.text(frame.original)
        return replace(frame, text=self.text(text), original=original)

    def _binary(self, encoded: str) -> str:
        content = (decode_base64(encoded) or b"").decode(errors="surrogateescape")
        if (clean := self.text(content)) == content:
            return encoded
        return base64.b64encode(clean.encode(errors="surrogateescape")).decode()

    def _exchange(self, event: Exchange) -> Exchange:
        return replace(
            event,
            url=self._url(event.url),
            request_headers=self._headers(event.request_headers),
            response_headers=self._headers(event.response_headers),
            error=event.error and self._url(event.error),
        )

    def _http(self, event: Http) -> Http:
        name = event.url.partition("?")[0].rpartition("/")[2]
        sent: list[str] = []
        request, response = self._body(event.request_body, name, sent), event.response_body
        if response and (event.status or 0) >= 400:
            # An error text may quote the value that it refuses.
            for secret in sent:
                response = response.replace(secret, REDACTED)
        response = self._body(response, name)
        return replace(self._exchange(event), request_body=request, response_body=response)

    def _headers(self, headers: Headers) -> Headers:
        return [(self.text(name), self._header(name.lower(), value)) for name, value in headers]

    def _header(self, name: str, value: str) -> str:
        if name == "cookie":
            return ";".join(map(self._cookie, value.split(";")))
        if name == "set-cookie":
            # Browsers' HAR files join several of these by line feeds.
            cookies = (line.partition(";") for line in value.split("\n"))
            return "\n".join(self._cookie(a) + b + self.text(c) for a, b, c in cookies)
        if name.endswith("authorization") and (scheme := re.match(r"[A-Za-z]{1,12} +", value)):
            return scheme[0] + self._secret(value[scheme.end() :])
        if _SECRET_NAME.search(name) and not name.startswith("access-control-"):
            return self._secret(value)
        return self._url(value)

    def _cookie(self, pair: str) -> str:
        name, equals, value = pair.partition("=")
        return self.text(name) + equals + self._secret(value) if equals else self._secret(pair)

    def _secret(self, value: str) -> str:
        kept = without_signatures(value)
        return self.text(kept) if not value.strip() or _WHOLE_JWT.fullmatch(kept) else REDACTED

    def _url(self, url: str) -> str:
        def parameter(match: re.Match[str]) -> str:
            name = unquote(match[1]).lower()
            secret = name in _SECRET_PARAMETERS or _SECRET_NAME.search(name)
            inner = unquote(match[2])
            if secret or (inner != match[2] and self._url(inner) != inner):
                return f"{match[1]}={self._secret(inner)}"
            return match[0]

        return self.text(_PARAMETER.sub(parameter, _USERINFO.sub(REDACTED, url)))

    def _body(self, body: str | None, resource: str, found: list[str] | None = None) -> str | None:
        if not body:
            return body
        # A setting such as an API key is a "value", with its name in the URL or beside it.
        names = (resource, *(name for match in _SETTING_NAME.findall(body) for name in match))
        setting = any(map(_SECRET_NAME.search, names))

        def member(match: re.Match[str]) -> str:
            key, value = _unquoted(match[1]), match[3]
            if not value:
                return self._string(match[1], found)
            if not (_SECRET_NAME.search(key) or (setting and key == "value")):
                return (
                    match[1] + match[2] + _STRINGS.sub(lambda s: self._string(s[0], found), value)
                )
            value = value.strip('"')
            if found is not None and len(value) > 3:
                found.append(value)
            return f'{match[1]}{match[2]}"{self._secret(value)}"'

        return self.text(_MEMBER.sub(member, body))

    def _string(self, quoted: str, found: list[str] | None) -> str:
        """A string of a body may be a URL, or JSON once more."""
        text = _unquoted(quoted)
        clean = self._body(text, "", found) if text.startswith(("{", "[")) else self._url(text)
        return quoted if clean == text else jsontext.dumps(clean)


def _unquoted(quoted: str) -> str:
    try:
        return str(jsontext.loads(quoted))
    except ValueError:
        return quoted.strip('"')


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InspectError(f"--redact {pattern!r} is no regular expression: {error}") from None
