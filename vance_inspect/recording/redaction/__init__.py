"""Taking the credentials out of events. Every event passes here before it can reach a file.

No list of secret names is complete, so headers and REST bodies keep their values only by
allow-list. In frames and kept bodies, only what cannot be mistaken is replaced.
"""

import base64
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar
from urllib.parse import unquote

from vance_inspect.errors import InspectError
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
from vance_inspect.recording.redaction import routes
from vance_inspect.recording.redaction.chunks import FrameRedactor
from vance_inspect.recording.redaction.content import edit_strings, redact_content, without_strings
from vance_inspect.recording.redaction.headers import redact_header, redact_url
from vance_inspect.recording.tokens import REDACTED, redact_value, without_signatures

Exchange = TypeVar("Exchange", Handshake, Http)
Edit = Callable[[str], str]

_WORD = re.compile(r"[^\s;,&?#=]{8,}")
_CHALLENGE = re.compile(r"(?:www|proxy)-authenticate", re.IGNORECASE)
_MAX_ECHOES = 100
_LONGEST_NAME = 15
"""A secret up to this long may be an ordinary key of the answer by chance."""


class Redactor:
    """Takes the credentials out of one stream of events. Call it with each, in order.

    `patterns` are regexes for a team's own secrets; `keep_bodies` and `webhooks` are globs for
    further routes whose bodies are kept.
    """

    def __init__(
        self,
        patterns: Iterable[str] = (),
        keep_bodies: Iterable[str] = (),
        webhooks: Iterable[str] = (),
    ) -> None:
        self._patterns = [_compile(pattern) for pattern in patterns]
        self._named = routes.NamedRoutes(keep_bodies, webhooks)
        self._frame_text = FrameRedactor().redact

    def __call__(self, event: Event) -> Event:
        if type(event) is Frame and (sent := event.text) is not None:
            text = self._frame_text(event.connection, sent)
            if text is sent and not (event.original or self._patterns):
                return event
            original = event.original and self.text(event.original)
            return replace(event, text=self._own_patterns(text), original=original)
        if isinstance(event, Handshake):
            clean = _redact_head(event, self.text, allow_list=True, known_route=False)
            refused = _removed(event, clean)
            return replace(_challenge(clean, refused), body=self._answer(event.body, refused))
        if isinstance(event, Http):
            return self._http(self._named.mark(event))
        return _edit_texts(event, self.text)

    def text(self, text: str) -> str:
        return self._own_patterns(redact_content(text))

    def _own_patterns(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(lambda match: REDACTED if match[0] else "", text)
        return text

    def _http(self, event: Http) -> Http:
        url, request, response = event.url, event.request_body, event.response_body
        kept = event.keep_bodies or routes.keeps_values(event.method, url)
        clean = _redact_head(event, self.text, allow_list=True, known_route=kept)
        removed = _removed(event, clean)
        clean = _challenge(clean, removed)
        if not kept:
            login = routes.is_login(url)
            blank = _edit_bodies(clean, lambda body: without_strings(body, keep_claims=login))
            if (event.status or 0) >= 400:
                blank.response_body = _without_echoes(blank.response_body, removed)
            if event.webhook:
                blank.request_body = request and redact_content(request)
            return _edit_bodies(blank, self._own_patterns)
        request = request and self._own_patterns(redact_content(request, removed))
        response = self._answer(response, removed if (event.status or 0) >= 400 else [])
        return replace(clean, request_body=request, response_body=response)

    def _answer(self, body: str | None, refused: list[str]) -> str | None:
        body = _without_echoes(body, refused)
        return body and self.text(body)


def redact_for_display(event: Event) -> Event:
    """Hide the login credentials in an event of an existing recording, and leave the rest whole."""
    if type(event) is Frame and event.text and not event.original and "eyJ" not in event.text:
        return event
    if isinstance(event, Handshake):
        event = _redact_head(event, without_signatures, allow_list=False, known_route=True)
    elif isinstance(event, Http):
        event = _redact_head(event, without_signatures, allow_list=False, known_route=True)
        edit = redact_content if routes.is_login(event.url) else without_signatures
        return _edit_bodies(event, edit)
    return _edit_texts(event, without_signatures)


def _redact_head(event: Exchange, edit: Edit, *, allow_list: bool, known_route: bool) -> Exchange:
    def headers(pairs: Headers) -> Headers:
        return [
            (edit(name), edit(redact_header(name, value, allow_list=allow_list)))
            for name, value in pairs
        ]

    if isinstance(event, Handshake):
        event = replace(event, client=event.client and edit(event.client))
    return replace(
        event,
        url=edit(redact_url(event.url, allow_list=not known_route)),
        request_headers=headers(event.request_headers),
        response_headers=headers(event.response_headers),
        error=event.error and edit(redact_url(event.error, allow_list=allow_list)),
    )


def _removed(sent: Exchange, clean: Exchange) -> list[str]:
    """The words that redaction took out of a request's URL and headers."""

    def words(event: Exchange) -> set[str]:
        values: list[str] = [value for _, value in event.request_headers]
        return set(_WORD.findall(" ".join([event.url, unquote(event.url), *values])))

    return list(words(sent) - words(clean))


def _without_echoes(answer: str | None, refused: list[str]) -> str | None:
    """A refusal may quote the secrets that it refuses."""
    secrets = sorted({s for s in refused if len(s) > 3}, key=len, reverse=True)[:_MAX_ECHOES]
    if not (answer and secrets):
        return answer
    echo = re.compile("|".join(map(re.escape, secrets)))
    return edit_strings(
        answer,
        lambda text: echo.sub(lambda m: redact_value(m[0]), text),
        lambda key: echo.sub(lambda m: REDACTED if len(m[0]) > _LONGEST_NAME else m[0], key),
    )


def _challenge(event: Exchange, refused: list[str]) -> Exchange:
    """So may the `error_description` of a WWW-Authenticate."""
    headers = [
        (name, _without_echoes(value, refused) or "" if _CHALLENGE.match(name) else value)
        for name, value in event.response_headers
    ]
    return replace(event, response_headers=headers)


def _edit_bodies(event: Http, edit: Edit) -> Http:
    request, response = (body and edit(body) for body in (event.request_body, event.response_body))
    return replace(event, request_body=request, response_body=response)


def _edit_texts(event: Event, edit: Edit) -> Event:
    match event:
        case Frame(text=text, original=original, base64=encoded):
            text, original = text and edit(text), original and edit(original)
            encoded = encoded and _edit_binary(encoded, edit)
            return replace(event, text=text, original=original, base64=encoded)
        case Handshake():
            return replace(event, body=event.body and edit(event.body))
        case Close() | Damage():
            return replace(event, reason=edit(event.reason))
        case Framing():
            return replace(event, error=edit(event.error))
        case Comment():
            return replace(event, text=edit(event.text))
    return event


def _edit_binary(encoded: str, edit: Edit) -> str:
    content = (decode_base64(encoded) or b"").decode("latin-1")
    if (clean := edit(content)) == content:
        return encoded
    return base64.b64encode(clean.encode("latin-1", errors="replace")).decode()


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InspectError(f"--redact {pattern!r} is no regular expression: {error}") from None
