"""Taking the credentials out of events. Every event passes here before it can reach a file.

No list of secret names is complete, so headers and REST bodies keep their values only by
allow-list. In frames and kept bodies, only what cannot be mistaken is replaced.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import unquote

from vance_inspect.recording.events import Close, Event, Frame, Handshake, Headers, Http, HttpEvent
from vance_inspect.recording.redaction import routes
from vance_inspect.recording.redaction.chunks import FrameRedactor
from vance_inspect.recording.redaction.content import redact_content, without_strings
from vance_inspect.recording.redaction.echoes import Echoes
from vance_inspect.recording.redaction.editing import Edit, edit_texts
from vance_inspect.recording.redaction.headers import redact_header, redact_url
from vance_inspect.recording.redaction.patterns import UserPatterns
from vance_inspect.recording.tokens import without_signatures

_WORD = re.compile(r"[^\s;,&?#=]{8,}")
_CHALLENGE = re.compile(r"(?:www|proxy)-authenticate", re.IGNORECASE)


class Redactor:
    """Takes the credentials out of one stream of events. Call it with each, in order.

    `patterns` are regexes for a team's own secrets; `keep_bodies` and `webhooks` are globs for
    further routes whose bodies are kept; `echoes` are the secrets that a gateway was sent.
    """

    def __init__(
        self,
        patterns: Iterable[str] = (),
        keep_bodies: Iterable[str] = (),
        webhooks: Iterable[str] = (),
        echoes: Echoes | None = None,
    ) -> None:
        self._echoes = echoes
        self._sent: dict[int, Echoes] = {}
        """The secrets in the upgrade request of each open connection."""
        self._patterns = UserPatterns(given) if (given := list(patterns)) else None
        self._named = routes.NamedRoutes(keep_bodies, webhooks)
        self._frame_text = FrameRedactor().redact

    def __call__(self, event: Event) -> Event:
        event = self._credentials(without_echoes(event, self._echoes) if self._echoes else event)
        return self._patterns.event(event) if self._patterns else event

    def text(self, text: str) -> str:
        text = redact_content(text)
        return self._patterns.text(text) if self._patterns else text

    def _credentials(self, event: Event) -> Event:
        if type(event) is Frame and (sent := event.text) is not None:
            text = self._frame_text(event.connection, sent)
            if '"error"' in text and (echoes := self._sent.get(event.connection)):
                text = echoes.frame_without(text)
            if text is sent and not event.original:
                return event
            original = event.original and redact_content(event.original)
            return replace(event, text=text, original=original)
        if isinstance(event, Handshake):
            clean = _redact_head(event, redact_content, allow_list=True, known_route=False)
            refused = _removed(event, clean)
            if event.status == 101:
                self._sent[event.connection] = Echoes(refused)
            return replace(
                _redact_challenge(clean, refused), body=_redact_answer(event.body, refused)
            )
        if isinstance(event, Close) and (echoes := self._sent.pop(event.connection, None)):
            event = without_echoes(event, echoes)
        if isinstance(event, Http):
            return self._http(self._named.mark(event))
        return edit_texts(event, redact_content)

    def _http(self, event: Http) -> Http:
        url, request, response = event.url, event.request_body, event.response_body
        kept = event.keep_bodies or routes.keeps_values(event.method, url)
        clean = _redact_head(event, redact_content, allow_list=True, known_route=kept)
        removed = _removed(event, clean)
        clean = _redact_challenge(clean, removed)
        if not kept:
            login = routes.is_login(url)
            blank = _edit_bodies(clean, lambda body: without_strings(body, keep_claims=login))
            if (event.status or 0) >= 400:
                blank.response_body = _without_echoes(blank.response_body, removed)
            if event.webhook:
                blank.request_body = request and redact_content(request)
            return blank
        request = request and redact_content(request, removed)
        response = _redact_answer(response, removed if (event.status or 0) >= 400 else [])
        return replace(clean, request_body=request, response_body=response)


def without_echoes(event: Event, echoes: Echoes) -> Event:
    """A frame or a close without the secrets that it quotes. Any other event stays as it is."""
    if isinstance(event, Frame):
        return edit_texts(event, echoes.frame_without)
    if isinstance(event, Close) and event.reason:
        return edit_texts(event, echoes.without)
    return event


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
    return edit_texts(event, without_signatures)


def _redact_head(event: HttpEvent, edit: Edit, *, allow_list: bool, known_route: bool) -> HttpEvent:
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


def _removed(sent: HttpEvent, clean: HttpEvent) -> list[str]:
    """The words that redaction took out of a request's URL and headers."""

    def words(event: HttpEvent) -> set[str]:
        values: list[str] = [value for _, value in event.request_headers]
        return set(_WORD.findall(" ".join([event.url, unquote(event.url), *values])))

    return list(words(sent) - words(clean))


def _without_echoes(answer: str | None, refused: list[str]) -> str | None:
    """A refusal may quote the secrets that it refuses."""
    return answer and Echoes(each for each in refused if len(each) > 3).without(answer)


def _redact_answer(body: str | None, refused: list[str]) -> str | None:
    body = _without_echoes(body, refused)
    return body and redact_content(body)


def _redact_challenge(event: HttpEvent, refused: list[str]) -> HttpEvent:
    """The `error_description` of a WWW-Authenticate may quote the refused secrets too."""
    headers = [
        (name, _without_echoes(value, refused) or "" if _CHALLENGE.match(name) else value)
        for name, value in event.response_headers
    ]
    return replace(event, response_headers=headers)


def _edit_bodies(event: Http, edit: Edit) -> Http:
    request, response = (body and edit(body) for body in (event.request_body, event.response_body))
    return replace(event, request_body=request, response_body=response)
