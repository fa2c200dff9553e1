"""Applying `--redact`, so that the rules judge the result as they would the original.

A pattern is matched against the text as it was sent. Within a match only content is replaced:
punctuation and the protocol's own words, numbers and times stay, as they do under `--scrub`.
"""

import hashlib
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from vance_inspect.errors import InspectError
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.envelope import MAX_CHARACTERS, decode
from vance_inspect.protocol.handshake import claims_of
from vance_inspect.protocol.payloads.base import is_url
from vance_inspect.recording.events import Close, Event, Frame, Handshake, Headers, Http, HttpEvent
from vance_inspect.recording.redaction.editing import edit_texts
from vance_inspect.recording.redaction.headers import ALLOWED_HEADER
from vance_inspect.recording.redaction.text import Span, merged, replace_spans
from vance_inspect.recording.scrubbing import policies
from vance_inspect.recording.scrubbing.aliases import SHA256, Aliases
from vance_inspect.recording.scrubbing.exchanges import HEADERS, PARAMETERS, ROUTES
from vance_inspect.recording.scrubbing.policies import Policy
from vance_inspect.recording.scrubbing.scrubber import CLOSE_REASONS
from vance_inspect.recording.tokens import REDACTED, TAGGED

_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*+:)?|-?\d[\w.+-]*+|[\[\]{}]', re.DOTALL)
_ESCAPE = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.", re.IGNORECASE)
_COLON, _COLONS = re.compile(r'"\s*+:\s*+'), (":", ": ")
"""Each side spaces its JSON in its own way, and a name must go from the frames of both."""
_STEP = re.compile(r"(?:[^\\/]|\\[^/])++")
_STAYS = re.compile(rf"{TAGGED.pattern}|{REDACTED}|@ai\b")
_NAMES = (Aliases.id, Aliases.name, Aliases.file)
_SETTINGS = (Aliases.time, Aliases.digits, Aliases.version, Aliases.profile)
_URL_PART = re.compile(r"[^/?&=#]+")
_URL_WORD = re.compile(r"(?:ws|http)s?:|internal|face|addons")
_URL_SETTING = re.compile(r"[?&](?:clientVersion|profile)=\Z")
_CREDENTIAL = re.compile(r"(?i:(?<=bearer )|(?<=[=\"]))[^\s;\"]+")


@dataclass(slots=True)
class _OpenContainer:
    """An open object or array, and the policy for the value that comes next in it."""

    own: Policy
    next: Policy
    key: str = ""


class UserPatterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [_compile(pattern) for pattern in patterns]
        self._salt = os.urandom(16)

    def event(self, event: Event) -> Event:
        match event:
            case Frame(text=str(text), original=original, sender=sender):
                original = original and self._frame(original, sender)
                return replace(event, text=self._frame(text, sender), original=original)
            case Handshake():
                client = event.client and self.text(event.client)
                return edit_texts(replace(self._head(event), client=client), self.text)
            case Http():
                policy = policies.webhook_policy() if event.webhook else policies.body_policy()
                sent, received = (
                    body and self._document(body, policy)
                    for body in (event.request_body, event.response_body)
                )
                return replace(self._head(event), request_body=sent, response_body=received)
            case Close(reason=reason):
                known = next(filter(reason.startswith, CLOSE_REASONS), "")
                rest = _within(self._matches(reason), len(known), len(reason))
                return replace(event, reason=known + replace_spans(reason[len(known) :], rest))
        return edit_texts(event, self.text)

    def text(self, text: str) -> str:
        return replace_spans(text, self._matches(text))

    def _matches(self, text: str) -> list[Span]:
        found = merged(m.span() for each in self._patterns for m in each.finditer(text) if m[0])
        if found and (staying := [each.span() for each in _STAYS.finditer(text)]):
            edges = [0, *(edge for span in staying for edge in span), len(text)]
            return [
                (begin + start, begin + end)
                for begin, stop in zip(edges[::2], edges[1::2], strict=True)
                for start, end in _within(found, begin, stop)
            ]
        return found

    def _tagged(self, name: str, spans: Iterable[Span]) -> str:
        """Equal names stay equal, and different ones different. The salt is never written."""
        pieces, position = [], 0
        for start, end in spans:
            secret = name[start:end].encode(errors="surrogatepass")
            digest = hashlib.blake2b(secret, digest_size=10, key=self._salt).digest()
            tag = "".join(chr(ord("g") + byte % 20) for byte in digest)
            pieces.append(f"{name[position:start]}{REDACTED}-{tag}")
            position = end
        return "".join(pieces) + name[position:]

    def _frame(self, text: str, sender: Side) -> str:
        spans = self._matches(text)
        if not (spans or any(self._matches(_COLON.sub(f'"{each}', text)) for each in _COLONS)):
            return text
        message = decode(text)
        if message.error:
            return replace_spans(text, spans)
        policy = policies.frame_policy(message, sender)
        clean = "".join(self._pieces(text, spans, policy))
        if spans and len(clean) > MAX_CHARACTERS >= len(text):
            # Many short matches have made it too long for the Brain.
            return "".join(self._pieces(text, [(spans[0][0], spans[-1][1])], policy))
        return clean

    def _document(self, text: str, policy: Policy) -> str:
        spans = self._matches(text)
        if not spans or decode(text).error:
            return replace_spans(text, spans)
        return "".join(self._pieces(text, spans, policy))

    def _pieces(self, text: str, spans: list[Span], policy: Policy) -> Iterator[str]:
        position, places = 0, [_OpenContainer(policy, policy)]
        for token in _TOKEN.finditer(text):
            place, (start, end), clean = places[-1], token.span(), None
            if token[0] in "[{":
                places.append(_OpenContainer(place.next, place.next, place.key))
            elif token[0] in "]}":
                places.pop()
            elif token[1] is None:
                clean = "0" if _within(spans, start, end) and not place.next.numbers else None
            elif token[2]:
                start, end = token.span(1)
                stays, place.next = place.own.member(token[1])
                place.key = token[1]
                clean = None if stays else self._name("", token[1])
            else:
                start, end = token.span(1)
                clean = self._string(token[1], _within(spans, start, end), place)
            if clean is not None:
                yield text[position:start] + clean
                position = end
        yield text[position:]

    def _string(self, value: str, spans: list[Span], place: _OpenContainer) -> str:
        policy = place.next
        if policy.keeps_word(value) or policy.strings in _SETTINGS:
            return value
        if policy.strings is Aliases.id and value.isdecimal():  # It may answer a numeric id.
            return value
        if policy.words or policy.strings in _NAMES:
            return self._name("" if place.key in ("id", "replyTo") else place.key, value)
        if not spans:
            return value
        if policy.strings is Aliases.base64 or SHA256.fullmatch(value):
            return REDACTED  # That is base64 too, and tells the rules that a transfer is not whole.
        clean = replace_spans(value, _whole_escapes(value, spans))
        was_url = policy.strings is Aliases.link and is_url(jsontext.loads(f'"{value}"'))
        return f"https://{REDACTED}.invalid/" if was_url and not is_url(clean) else clean

    def _name(self, key: str, value: str) -> str:
        """Other frames refer to a name, so it is matched apart from the frame that it is in."""
        found = merged(
            span
            for before in ([f'"{key}"{colon}"' for colon in _COLONS] if key else ['"'])
            for matches in [self._matches(f'{before}{value}"')]
            for span in _within(matches, len(before), len(before) + len(value))
        )
        if not found:
            return value
        spans = _whole_escapes(value, found)  # A path keeps its slashes.
        return _STEP.sub(lambda step: self._tagged(step[0], _within(spans, *step.span())), value)

    def _head(self, event: HttpEvent) -> HttpEvent:
        return replace(
            event,
            url=self._url(event.url),
            request_headers=self._headers(event.request_headers),
            response_headers=self._headers(event.response_headers),
            error=event.error and self.text(event.error),
        )

    def _url(self, url: str) -> str:
        spans = self._matches(url)

        def part(found: re.Match[str]) -> str:
            word, before = found[0], url[max(found.start() - 20, 0) : found.start()]
            is_own = word in ROUTES or word in PARAMETERS or _URL_WORD.fullmatch(word)
            if is_own or _URL_SETTING.search(before):
                return word
            return self._token(word, _within(spans, *found.span()))

        return _URL_PART.sub(part, url) if spans else url

    def _headers(self, headers: Headers) -> Headers:
        return [
            (name, self._known_header(name.lower(), value))
            if name.lower() in HEADERS
            else (name if ALLOWED_HEADER.fullmatch(name) else self.text(name), self.text(value))
            for name, value in headers
        ]

    def _known_header(self, name: str, value: str) -> str:
        if name.endswith("-client-context"):
            return self._document(value, policies.CLIENT_CONTEXT)
        spans = self._matches(value)
        if name.endswith("-client-name"):
            return self._tagged(value, spans)
        if name.endswith(("authorization", "cookie")):
            return _CREDENTIAL.sub(lambda m: self._token(m[0], _within(spans, *m.span())), value)
        return value  # A version, a profile, or a word of HTTP.

    def _token(self, word: str, spans: list[Span]) -> str:
        """A JWT goes whole, since its remains would read as a malformed token."""
        return self._tagged(word, [(0, len(word))] if spans and claims_of(word) else spans)


def _within(spans: list[Span], start: int, end: int) -> list[Span]:
    """The parts of `spans` between these places, counted from `start`."""
    parts, index = [], bisect_right(spans, start, key=lambda span: span[1])
    while start < end and index < len(spans) and spans[index][0] < end:
        parts.append((max(spans[index][0], start) - start, min(spans[index][1], end) - start))
        index += 1
    return parts


def _whole_escapes(value: str, spans: list[Span]) -> list[Span]:
    """Widened, so that none begins or ends within an escape of JSON."""
    escapes = (each.span() for each in _ESCAPE.finditer(value))
    return merged([*spans, *(escape for escape in escapes if _within(spans, *escape))])


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InspectError(f"--redact {pattern!r} is not a regular expression: {error}") from None
