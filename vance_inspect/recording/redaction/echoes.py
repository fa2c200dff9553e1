"""Replacing the secrets of a request where the answer quotes them."""

import re
from collections.abc import Container, Iterable
from functools import cached_property

from vance_inspect.protocol.envelope import decode
from vance_inspect.recording.redaction.content import edit_strings
from vance_inspect.recording.redaction.names import certainty
from vance_inspect.recording.tokens import JWT, REDACTED

_MAX_SECRETS = 100
_SHORTEST_VALUE = 6
_LONGEST_NAME = 15
"""A secret up to this long may be an ordinary key of the answer by chance."""
_SHORTEST_QUOTE = 12
"""A quote that is cut off, as a close reason is after 123 bytes, is known by so many characters."""
_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=~.-]{8,}", re.ASCII)
_REST_OF_KEY = r"(?:\.?[\w+/=~%-])*+"
_SECRET_HEADER = re.compile(r"key|auth|secret|token|sig", re.IGNORECASE)
_SCHEMES = {"Bearer", "Digest", "Negotiate"}


class Echoes:
    """All `secrets` are replaced in a refusal. Ordinary frames lose only the `keys` among them,
    since a value such as `staging` may well stand there for another reason.
    """

    def __init__(self, secrets: Iterable[str] = (), keys: Iterable[str] = ()) -> None:
        self._secrets, self._keys = set(secrets), set(keys)

    @classmethod
    def of_headers(cls, headers: Iterable[tuple[str, str]]) -> "Echoes":
        secrets, keys = set(), set()
        for name, value in headers:
            parts = {_value_of(part) for part in re.split(r"[\s;,]", value)} - _SCHEMES
            words = {each for each in (value, *parts) if len(each) >= _SHORTEST_VALUE}
            is_credential = certainty(name) or _SECRET_HEADER.search(name)
            secrets |= words
            keys |= {each for each in words if is_credential or _KEY.fullmatch(each)}
        return cls(secrets, keys)

    def __bool__(self) -> bool:
        return bool(self._secrets)

    @cached_property
    def _any_secret(self) -> re.Pattern[str]:
        return _pattern(self._secrets)

    @cached_property
    def _any_key(self) -> re.Pattern[str]:
        return _pattern(self._keys)

    def without(self, text: str) -> str:
        """A header, a body or a message without the secrets. JSON stays valid."""
        return _replace(self._any_secret, text) if self._any_secret.search(text) else text

    def frame_without(self, text: str) -> str:
        """The fields that route the frame stay, so that a client can still use it."""
        if not self._any_secret.search(text):
            return text
        message = decode(text)
        routing = {message.channel, message.type, message.id, message.reply_to, message.session_id}
        if message.type in ("error", None):
            return _replace(self._any_secret, text, routing)
        routing |= {message.text(field) for field in message.data if field.endswith("Id")}
        return _replace(self._any_key, text, routing)


def _value_of(part: str) -> str:
    """Without the name of a cookie or parameter, and without the padding of base64."""
    return part.rstrip("=").split("=", 1)[-1].strip('"')


def _pattern(secrets: Iterable[str]) -> re.Pattern[str]:
    signatures = (
        jwt["secret"] if (jwt := JWT.search(each)) and jwt["secret"] else each for each in secrets
    )
    longest = sorted(set(signatures) - {REDACTED}, key=len, reverse=True)[:_MAX_SECRETS]
    whole = [_spellings(secret) for secret in longest]
    cut_off = [
        _spellings(secret[:_SHORTEST_QUOTE]) + _REST_OF_KEY
        for secret in longest
        if len(secret) > _SHORTEST_QUOTE and _KEY.fullmatch(secret)
    ]
    return re.compile("|".join(whole + cut_off) or "(?!)", re.IGNORECASE)


def _spellings(secret: str) -> str:
    """Matches it as it is, and with the escapes of JSON, of a URL or of HTML."""

    def escaped(mark: re.Match[str]) -> str:
        code, plain = ord(mark[0]), "[ +]" if mark[0] == " " else re.escape(mark[0])
        return rf"(?:\\{{0,7}}(?:{plain}|u{code:04x})|%(?:25)?{code:02x}|&#?\w{{2,6}};)"

    return re.sub(r"[^\w-]", escaped, secret)


def _replace(echo: re.Pattern[str], text: str, spared: Container[str | None] = ()) -> str:
    return edit_strings(
        text,
        lambda value: value if value in spared else echo.sub(REDACTED, value),
        lambda key: echo.sub(lambda m: REDACTED if len(m[0]) > _LONGEST_NAME else m[0], key),
    )
