"""JSON laid out from its own tokens, so that duplicate keys and long numbers stay as sent."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rich.padding import Padding

from vance_inspect.inspection.findings import Finding
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.text import clip, visible
from vance_inspect.tui.drawing.lines import SIGNS, Drawing, Hint, Span, line
from vance_inspect.tui.model.index import MAX_PARSED

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(rf'{_STRING}|\{{\s*+\}}|\[\s*+\]|[{{}}\[\]]|[^\s{{}}\[\],:"]++')
_COMMA = re.compile(r"\s*+,")
_SPACE = re.compile(rf"({_STRING})|\s++")
_MAX_STRING = 4000
_MAX_INDENT = 30


class _Member(NamedTuple):
    path: tuple[str, ...]
    key: str
    """As written, with its quotes; empty in an array."""
    token: str
    comma: str


def is_json(text: str) -> bool:
    try:
        jsontext.loads(text)
    except ValueError:
        return False
    return True


def indent_json(text: str) -> str:
    """For editing: safe to show, and indented if it is JSON, whose meaning stays the same."""
    if not is_json(text):
        return visible(text, lines=True)
    return "\n".join(
        "  " * len(path) + visible(f"{key}: " * bool(key) + token + comma)
        for path, key, token, comma in _members(text)
    )


def compact(text: str) -> str:
    """Undo the indentation of `indent_json`."""
    return _SPACE.sub(lambda match: match[1] or "", text) if is_json(text) else text


def draw_json(text: str, findings: Iterable[Finding] = ()) -> Drawing:
    """`text` must be valid."""
    marks = _marks(text, findings)
    for path, key, token, comma in _members(text):
        here = marks.pop(".".join(path), ()) if marks else ()
        missing = all(absent for absent, _ in here)
        spans: list[Span] = []
        if key:
            spans += [(clip(key, 200), "key" if missing else "offending"), (": ", "faint")]
        spans.append((token[:_MAX_STRING], _role(token) if missing else "offending"))
        if len(token) > _MAX_STRING:
            spans.append((f"… {len(token) - _MAX_STRING:,} more characters in Raw", "warning"))
        spans.append((comma, "faint"))
        for absent, finding in here:
            yield Hint.SCROLL_HERE
            what = f"no {clip(absent)}: " * bool(absent) + finding.rule
            spans.append((f"  ◀ {SIGNS[finding.level]} {what}", finding.level))
        indent = min(2 * len(path), _MAX_INDENT)
        drawn = line(" " * indent, *spans)
        yield drawn if len(drawn) <= 60 else Padding(line(*spans), (0, 0, 0, indent))


def _marks(text: str, findings: Iterable[Finding]) -> dict[str, list[tuple[str, Finding]]]:
    """By the deepest part of its path that exists: the rest of that path, and the finding."""
    placed = [f for f in findings if f.path]
    if len(text) > MAX_PARSED:
        return {(finding.path or ""): [("", finding)] for finding in placed}
    whole = jsontext.loads(text) if placed else None
    marks: dict[str, list[tuple[str, Finding]]] = {}
    for finding in placed:
        steps, value, depth = (finding.path or "").split("."), whole, 0
        for step in steps:
            if isinstance(value, dict) and step in value:
                value = value[step]
            elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
                value = value[int(step)]
            else:
                break
            depth += 1
        marks.setdefault(".".join(steps[:depth]), []).append((".".join(steps[depth:]), finding))
    return marks


def _members(text: str) -> Iterator[_Member]:
    """One for each line of the layout."""
    opened: list[tuple[tuple[str, ...], int | None]] = []  # With the next index, in an array.
    key = ""
    for match in _TOKEN.finditer(text):
        token, comma = match[0], "," * bool(_COMMA.match(text, match.end()))
        if token in ("}", "]"):
            yield _Member(opened.pop()[0], "", token, comma)
            continue
        path, place = opened[-1] if opened else ((), None)
        if place is not None:
            opened[-1], path = (path, place + 1), (*path, str(place))
        elif opened and not key:
            key = token
            continue
        elif opened:
            path = (*path, jsontext.loads(key))
        if token in ("{", "["):
            opened.append((path, 0 if token == "[" else None))
        elif token[0] in "{[":
            token = token[0] + token[-1]
        yield _Member(path, key, token, comma)
        key = ""


def _role(token: str) -> str:
    if token[0] in "{}[]":
        return "faint"
    return "string" if token[0] == '"' else "literal" if token[0] in "tfn" else "number"
