"""Redacting a frame or a body. JSON is edited in place, so its spacing and its mistakes stay."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from vance_inspect.protocol import jsontext
from vance_inspect.recording.redaction.formats import SECRET_FLAGS
from vance_inspect.recording.redaction.hints import STRETCH, next_hint
from vance_inspect.recording.redaction.names import (
    certainty,
    is_placeholder,
    is_secret,
    names_a_secret,
)
from vance_inspect.recording.redaction.text import (
    find_secrets,
    is_user_and_password,
    replace_spans,
)
from vance_inspect.recording.tokens import REDACTED, redact_value

_MAX_JSON_IN_STRINGS = 8
_SHORTEST_KEY = 16
_WORTH_SKIPPING = 64
_TOKEN = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)(\s*+:)?|-?\d[\w.+-]*+|[\[\]{}]', re.DOTALL)
_STARTS_AS_JSON = re.compile(r'\s*+[\[{"]')
_SCHEMA = re.compile(
    r'\{\s*+"(?:type"\s*+:\s*+(?:\[\s*+)?"(?:string|object|array|integer|number|boolean)"|\$ref")'
)
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"(\s*+:)?', re.DOTALL)
_BASE64 = re.compile(r"[A-Za-z\d+/]*+={0,2}")


def _items() -> re.Pattern[str]:
    """Whole items or members that are nested a few levels at most, up to a member `value`."""
    part = flat = r'[^"\[\]{},]++|"[^"\\]*+(?:\\.[^"\\]*+)*+"'
    for _ in range(4):
        part = rf"{flat}|[\[{{](?:{part}|,)*+[\]}}]"
    return re.compile(rf'(?:\s*+,?+\s*+(?!"value")(?:{part})++(?=[,\]}}]))*+', re.DOTALL)


_ITEMS = _items()


@dataclass(slots=True)
class _Container:
    """An object or array that has been opened."""

    is_array: bool
    secret: bool
    """It stands under a secret's name, so all its values are replaced."""
    name: str
    key: str = ""
    names_a_secret: bool = False
    """It is a pair such as {"name": "DB_PASSWORD", "value": …}."""
    value_at: int | None = None
    last: str = ""
    """The last string of an array, which may be a flag such as --password."""

    @property
    def is_harmless(self) -> bool:
        """Whether its next value can be a credential only if that value has a hint."""
        is_named = self.is_array and (certainty(self.name) or self.last.startswith("--"))
        return not (self.secret or is_named)


def redact_content(text: str, removed: list[str] | None = None, depth: int = 0) -> str:
    """`text` without credentials. Those found under a secret's name are added to `removed`."""
    if (hint := next_hint(text)) == len(text):
        return text
    if depth < _MAX_JSON_IN_STRINGS and _STARTS_AS_JSON.match(text):
        text = _redact_members(text, hint, [] if removed is None else removed, depth)
        if _is_json(text):
            return text
    return replace_spans(text, find_secrets(text))


def without_strings(body: str, *, keep_claims: bool) -> str:
    """A JSON body with its keys and types, and none of its strings. Any other is replaced whole."""
    if not _is_json(body):
        return REDACTED
    if keep_claims:
        return redact_content(edit_strings(body, redact_value))
    blank = _STRING.sub(lambda m: m[0] if m[1] or m[0] == '""' else f'"{REDACTED}"', body)
    return redact_content(blank)  # A number may be a password, and a key may be a credential.


def edit_strings(
    body: str, edit: Callable[[str], str], edit_key: Callable[[str], str] = str
) -> str:
    """Apply `edit` to each string value of a JSON body, or to the whole of any other."""
    if not _is_json(body):
        return edit(body)
    return _STRING.sub(
        lambda m: _edit(m[0].removesuffix(m[1]), edit_key) + m[1] if m[1] else _edit(m[0], edit),
        body,
    )


def _redact_members(text: str, hint: int, removed: list[str], depth: int) -> str:
    """Reads token by token near each hint, of which `hint` is the first, and skips the rest."""

    def free_text(value: str) -> str:
        return redact_content(value, removed, depth + 1)

    def secret(value: str) -> str:
        scheme = value[: value.find(" ") + 1] if value.startswith(("Bearer ", "Basic ")) else ""
        if is_placeholder(rest := value.removeprefix(scheme)):
            return value
        removed.append(rest)
        return scheme + redact_value(rest)

    pieces, position, stack = [], 0, [_Container(False, False, "")]
    while match := _TOKEN.search(text, position):
        token, inside = match[0], stack[-1]
        name = inside.name if inside.is_array else inside.key
        pieces.append(text[position : match.start()])
        position = match.end()
        if match[2]:
            inside.key = _unquoted(match[1])
            if len(token) > _SHORTEST_KEY:
                token = _edit(match[1], free_text) + match[2]
        elif token in "[{":
            hidden = inside.secret or (
                (certainty(name) == "certain" or name.lower().endswith("credentials"))
                and not (inside.name == "properties" or _SCHEMA.match(text, match.start()))
            )
            stack.append(_Container(token == "[", hidden, name))
        elif token in "]}":
            if inside.names_a_secret and inside.value_at:
                pieces[inside.value_at] = _edit(pieces[inside.value_at], secret)
            del stack[max(len(stack) - 1, 1) :]
        elif not match[1]:
            # A number under a plural is a count.
            if inside.secret or (certainty(name) == "certain" and not name.endswith("s")):
                token = "0"
        elif inside.secret or _is_secret_in(inside, name, value := _unquoted(token)):
            token = _edit(token, secret)
        elif not (name == "bytes" and _BASE64.fullmatch(value)):  # A transfer has a checksum.
            if name in ("key", "name", "type"):
                inside.names_a_secret |= names_a_secret(value)
            elif name == "value":
                inside.value_at = len(pieces)
            if (clean := free_text(value)) != value:
                token = _requoted(token, clean)
        pieces.append(token)
        if hint < position:
            hint = next_hint(text, position)
        if hint - position > _WORTH_SKIPPING and not match[2] and stack[-1].is_harmless:
            end = _past_whole_items(text, position, hint)
            pieces.append(text[position:end])
            position = end
    return "".join(pieces) + text[position:]


def _past_whole_items(text: str, start: int, limit: int) -> int:
    while (items := _ITEMS.match(text, start, min(limit, start + STRETCH))) and items[0]:
        start = items.end()
    return start


def _is_secret_in(inside: _Container, name: str, value: str) -> bool:
    if inside.is_array:
        flag, inside.last = inside.last, value
        if not value.startswith("-") and flag in SECRET_FLAGS:
            return True
    if name == "auth":  # As in Docker's config.json.
        return _BASE64.fullmatch(value) is not None and is_user_and_password(value)
    return is_secret(name, value)


def _edit(quoted: str, edit: Callable[[str], str]) -> str:
    text = _unquoted(quoted)
    return quoted if (edited := edit(text)) == text else _requoted(quoted, edited)


def _requoted(quoted: str, edited: str) -> str:
    if not _is_json(quoted):  # A malformed string stays malformed.
        return '"' + edited + '"' * quoted.endswith('"')
    return jsontext.dumps(edited)


def _unquoted(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:].removesuffix('"')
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
