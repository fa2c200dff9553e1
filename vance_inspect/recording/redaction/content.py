"""Redacting a frame or a body. JSON is edited in place, so its spacing and its mistakes stay."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from vance_inspect.protocol import jsontext
from vance_inspect.recording.redaction.patterns import HINT, find_secrets, is_secret, replace_spans
from vance_inspect.recording.tokens import REDACTED, redact_value

_MAX_JSON_IN_STRINGS = 8
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*+:)?|-?\d[\w.+-]*+|[\[\]{}]', re.DOTALL)
_STARTS_AS_JSON = re.compile(r'\s*+[\[{"]')
_SCHEMA = re.compile(
    r'\{\s*+"(?:type"\s*+:\s*+(?:\[\s*+)?"(?:string|object|array|integer|number|boolean)"|\$ref")'
)
_BASE64 = re.compile(r'"[A-Za-z\d+/]*+={0,2}"')


@dataclass(slots=True)
class _Container:
    """An object or array that has been opened."""

    is_array: bool
    secret: bool
    """It stands under a secret's name, so all values in it go."""
    name: str
    key: str = ""
    names_a_secret: bool = False
    """It is a pair such as {"name": "DB_PASSWORD", "value": …}."""
    value_at: int | None = None


def redact_content(text: str, removed: list[str] | None = None, depth: int = 0) -> str:
    """`text` without credentials. Those found under a secret's name are added to `removed`."""
    if not HINT.search(text):
        return text
    if depth < _MAX_JSON_IN_STRINGS and _STARTS_AS_JSON.match(text):
        text = _redact_members(text, [] if removed is None else removed, depth)
        if _is_json(text):
            return text
    return replace_spans(text, find_secrets(text))


def without_strings(body: str, replace: Callable[[str], str] = lambda _: REDACTED) -> str:
    """A JSON body with its keys and types, and none of its strings. Any other body goes whole."""
    if not _is_json(body):
        return REDACTED
    return edit_strings(redact_content(body), lambda text: text and replace(text))


def edit_strings(body: str, edit: Callable[[str], str]) -> str:
    """Apply `edit` to each string value of a JSON body, or to the whole of any other."""
    if not _is_json(body):
        return edit(body)
    return _TOKEN.sub(lambda m: _edit(m[0], edit) if m[1] and not m[2] else m[0], body)


def _redact_members(text: str, removed: list[str], depth: int) -> str:
    def free_text(value: str) -> str:
        return redact_content(value, removed, depth + 1)

    def secret(value: str) -> str:
        removed.append(value)
        scheme = re.match("(?:Bearer|Basic) |", value)
        assert scheme
        return scheme[0] + redact_value(value[scheme.end() :])

    pieces, position, stack = [], 0, [_Container(False, False, "")]
    for match in _TOKEN.finditer(text):
        token, inside = match[0], stack[-1]
        name = inside.name if inside.is_array else inside.key
        pieces.append(text[position : match.start()])
        position = match.end()
        if match[2]:
            inside.key = _unquoted(match[1])
            token = _edit(match[1], free_text) + match[2]
        elif token in "[{":
            is_schema = inside.name == "properties" or _SCHEMA.match(text, match.start())
            hidden = inside.secret or (is_secret(name) and not is_schema)
            stack.append(_Container(token == "[", hidden, name))
        elif token in "]}":
            if inside.names_a_secret and inside.value_at:
                pieces[inside.value_at] = _edit(pieces[inside.value_at], secret)
            del stack[max(len(stack) - 1, 1) :]
        elif not match[1]:
            token = "0" if inside.secret or is_secret(name) else token
        elif inside.secret or is_secret(name, value := _unquoted(token)):
            token = _edit(token, secret)
        elif not (name == "bytes" and _BASE64.fullmatch(token)):  # A transfer has a checksum.
            if name in ("key", "name", "type"):
                inside.names_a_secret |= is_secret(value) or value.endswith("_TOKEN")
            elif name == "value":
                inside.value_at = len(pieces)
            token = _edit(token, free_text)
        pieces.append(token)
    return "".join(pieces) + text[position:]


def _edit(quoted: str, edit: Callable[[str], str]) -> str:
    text = _unquoted(quoted)
    if (edited := edit(text)) == text:
        return quoted
    if not _is_json(quoted):  # It stays as broken as it was.
        return '"' + edited + '"' * quoted.endswith('"')
    return jsontext.dumps(edited)


def _unquoted(quoted: str) -> str:
    try:
        return str(jsontext.loads(quoted))
    except ValueError:
        return quoted[1:].removesuffix('"')


def _is_json(text: str) -> bool:
    try:
        jsontext.loads(text)
    except ValueError:
        return False
    return True
