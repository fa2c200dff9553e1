"""Finding the credentials in free text that cannot be mistaken for anything else."""

import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterable, Iterator

from vance_inspect.recording.redaction.assignments import assigned_secret
from vance_inspect.recording.redaction.formats import FORMATS, Format
from vance_inspect.recording.redaction.hints import PEM_BEGIN, next_hint
from vance_inspect.recording.redaction.names import is_placeholder
from vance_inspect.recording.redaction.pairs import paired_secret
from vance_inspect.recording.tokens import JWT, REDACTED, redact_value

Span = tuple[int, int]

_BY_ANCHOR: dict[str, list[Format]] = defaultdict(list)
"""By the anchor with the character before it, where the prefix has one."""
for _format in FORMATS:
    _BY_ANCHOR[_format.prefix[: _format.anchor + 1][-2:]].append(_format)

_BREAK = r"(?:\s|\\[nr])*+"
_PEM = re.compile(rf"{PEM_BEGIN} [A-Z\d ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_BREAK}")
_PEM_LINES = re.compile(
    rf"(?:{_BREAK}(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+"
    rf"|[A-Za-z\d+/=]{{16,}}+|[A-Za-z\d+/=]++(?={_BREAK}(?:-----END|=|-*+E?N?\Z))))++"
)
_MARKED_LINES = re.compile(
    r"(?:\s*+(?:\d{1,6}[\s:|→]|[>+#-])[ \t]*+(?:[A-Za-z\d+/=]{16,}+|[A-Za-z\d+/=]++\Z))++"
)
"""The lines of a key that is numbered, quoted or in a diff, and cut off before its end."""
_BASE64_LINE = re.compile(r"[A-Za-z\d+/]{32}")


def find_secrets(text: str, *, unfinished: bool = False) -> list[Span]:
    """Where the credentials are, in order and without overlaps.

    With `unfinished`, the text may go on, so the beginning of a key at its end counts too.
    """
    found = [jwt.span("secret") for jwt in JWT.finditer(text) if jwt["secret"]]
    position = 0
    while (hint := next_hint(text, position)) < len(text):
        position = hint + 1
        if text[hint] == ":":
            found += (at for at in paired_secret(text, hint) if _may_be_secret(text[slice(*at)]))
        for start, end in _candidates(text, hint, unfinished):
            secret = text[start:end]
            position = max(position, end)
            jwt_begun = unfinished and end == len(text) and "eyJ".startswith(secret[:3])
            if _may_be_secret(secret) and not jwt_begun:
                found.append((start, end))
    return merged(found)


def merged(found: Iterable[Span]) -> list[Span]:
    """In order, and with those joined that touch."""
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def replace_spans(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces.append(text[position:start])
        position = end
    return REDACTED.join([*pieces, text[position:]])


def _may_be_secret(value: str) -> bool:
    """A JWT loses only its signature, and that is found by itself."""
    return redact_value(value) == REDACTED and not is_placeholder(value)


def _candidates(text: str, at: int, unfinished: bool) -> Iterator[Span]:
    for each in (*_BY_ANCHOR.get(text[at], ()), *_BY_ANCHOR.get(text[at - 1 : at + 1], ())):
        start = at - each.anchor
        if start >= 0 and text.startswith(each.prefix, start):
            match = each.match(text, start, unfinished=unfinished)
            if match and (match.lastgroup != "basic" or is_user_and_password(match["secret"])):
                start = match.start("secret")
                yield start, start + len(match["secret"].rstrip("."))
    if text[at] in ":=":
        yield from assigned_secret(text, at, unfinished=unfinished)
    elif begin := _PEM.match(text, at):
        yield from _private_key(text, begin.end())


def _private_key(text: str, start: int) -> Iterator[Span]:
    end = text.find("-----", start)
    body = text[start:end].rstrip().removesuffix("\\n") if text.startswith("-----END", end) else ""
    # Its lines may be numbered, quoted or part of a diff; prose may name both of its ends.
    if body and (" " not in body or _BASE64_LINE.search(body)):
        yield start, start + len(body)
    elif lines := _MARKED_LINES.match(text, start) or _PEM_LINES.match(text, start):
        yield lines.span()


def is_user_and_password(encoded: str) -> bool:
    whole = encoded.rstrip("=")[:400]
    decoded = b64decode(whole[: len(whole) - (len(whole) % 4 == 1)] + "==")
    return re.fullmatch(rb"[ -~]+:[^\0-\x1f]*", decoded) is not None
