"""Finding the credentials in free text that cannot be mistaken for anything else.

One quick search finds the hints, and only those places are looked at.
"""

import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from vance_inspect.recording.redaction.assignments import assigned_secret
from vance_inspect.recording.redaction.formats import FORMATS, Format
from vance_inspect.recording.redaction.names import (
    LONG_ENDINGS,
    NAME_ENDINGS,
    is_placeholder,
)
from vance_inspect.recording.tokens import JWT, REDACTED, redact_value

Span = tuple[int, int]

PEM_BEGIN = "-----BEGIN"

_BY_ANCHOR: dict[str, list[Format]] = defaultdict(list)
for _format in FORMATS:
    _BY_ANCHOR[_format.prefix[_format.anchor]].append(_format)


def _quick_look_back(formats: list[Format]) -> str:
    """Looking back for each prefix is slow, so their last characters rule out most places first."""
    before = [each.prefix[:-1] for each in formats if each.anchor == len(each.prefix) - 1]
    ends = sorted({text[-3:] for text in before})
    last = re.escape("".join(sorted({end[-1] for end in ends})))
    widths = (list(same) for _, same in groupby(sorted(ends, key=len), len))
    looks = (f"(?<=(?:{'|'.join(map(re.escape, same))}).)" for same in widths)
    return f"(?<=[{last}].)(?:{'|'.join(looks)})"


def _hint() -> re.Pattern[str]:
    """Each alternative begins with a character that is rare in prose, and looks around it."""
    around: dict[str, list[str]] = {}
    for anchor, formats in _BY_ANCHOR.items():
        around[anchor] = []
        behind: list[str] = []
        for each in formats:
            rest = re.escape(each.prefix[each.anchor + 1 :])
            test = f"{rest}(?<={re.escape(each.prefix)}){each.hint}"
            (around[anchor] if rest else behind).append(test)
        if behind:
            around[anchor].append(f"{_quick_look_back(formats)}(?:{'|'.join(behind)})")
    around["J"] = ["(?<=eyJ)"]
    around["-"].append(PEM_BEGIN[1:])
    name, value = f"(?i:{NAME_ENDINGS})", f"(?i:{LONG_ENDINGS})"
    quoted = rf"(?<=[\"'\s].)(?:(?<={name}..)|(?<=[\s\\\"']..)|(?<={value}..))"
    plain = rf"(?<=[A-Za-z].)(?:(?<={name}.)|(?<=^(?i:pwd|jwt).)|(?<={value}.))"
    for sign in ":=":
        around.setdefault(sign, []).extend([quoted, plain])
    around[":"].append(r"(?<=\*\*.)")  # After a name in bold.
    return re.compile("|".join(f"{re.escape(a)}(?:{'|'.join(b)})" for a, b in around.items()))


HINT = _hint()
"""It is found near every credential in free text, also if that is in JSON's usual escapes."""

_BREAK = r"(?:\s|\\[nr])*+"
_PEM = re.compile(rf"{PEM_BEGIN} [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_BREAK}")
_PEM_LINES = re.compile(
    rf"(?:{_BREAK}(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+"
    rf"|[A-Za-z\d+/=]{{16,}}+|[A-Za-z\d+/=]++(?={_BREAK}(?:-----END|=|-*+E?N?\Z))))++"
)
_MARKED_LINES = re.compile(
    r"(?:\s*+(?:\d{1,6}[\s:|→]|[>+#-])[ \t]*+(?:[A-Za-z\d+/=]{16,}+|[A-Za-z\d+/=]++\Z))++"
)
"""Numbered, quoted or in a diff, and cut off before the end."""
_BASE64_LINE = re.compile(r"[A-Za-z\d+/]{32}")


def find_secrets(text: str, *, unfinished: bool = False) -> list[Span]:
    """Where the credentials are, in order and without overlaps.

    With `unfinished`, the text may go on, so the beginning of a key at its end counts too.
    """
    found = [jwt.span("secret") for jwt in JWT.finditer(text) if jwt["secret"]]
    position = 0
    while hint := HINT.search(text, position):
        position = hint.start() + 1
        for start, end in _candidates(text, hint.start(), unfinished):
            secret = text[start:end]
            position = max(position, end)
            jwt_begun = unfinished and end == len(text) and "eyJ".startswith(secret[:3])
            if redact_value(secret) == REDACTED and not (jwt_begun or is_placeholder(secret)):
                found.append((start, end))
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


def _candidates(text: str, at: int, unfinished: bool) -> Iterator[Span]:
    for each in _BY_ANCHOR.get(text[at], ()):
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
