"""Finding the `value` beside `type: apiKey` or `name: DB_PASSWORD`, in YAML and other text."""

import re
from collections.abc import Iterator

from vance_inspect.recording.redaction.names import names_a_secret

_REACH = 1200
"""How many characters may lie between the two."""

_NAMING_KEY = re.compile(r"""["']?\b(?:type|name|key)\\*+["']?:\Z""")
_NAME = re.compile(r"""\s*+\\*+["']?([\w./-]{1,200}+(?: \w{1,20}+){0,3}+)""")
_NAMING = re.compile(rf"""(?:type|name|key)\\*+["']?:{_NAME.pattern}""")
_VALUE_KEY = re.compile(r"""(?<![\w.-])["']?value\\*+["']?:[ \t]*+""")
_MARGIN = re.compile(r"[^A-Za-z\"'#\n]*+(?=[^#])")
"""Indentation, the dash of an item, and perhaps a line's number or a mark of quoting."""
_BRACE = re.compile("[{}]")
_SCHEME = r"(?:(?:Bearer|Basic|Token) )?+"
_QUOTED = re.compile(
    rf"""(?P<quote>\\*+["']){_SCHEME}(?P<secret>(?:(?!(?P=quote))(?:\\.|[^\n]))++)"""
)
_BLOCK = re.compile(
    r"(?:[|>][+-]?)?\r?\n(?P<indent> ++)(?P<secret>\S[^\r\n]*+(?:\r?\n(?P=indent)[^\r\n]++)*+)"
)
_REST_OF_LINE = re.compile(rf"{_SCHEME}(?P<secret>[^\s\"'|>#]\S*+(?: ++[^\s#]\S*+)*+)")
_REST_OF_ITEM = re.compile(rf"{_SCHEME}(?P<secret>[^\s\"'\\,{{}}\[\]$]++)")
_KEYWORDS = ("true", "false", "null", "~")


def paired_secret(text: str, colon: int) -> Iterator[tuple[int, int]]:
    """Where the credential is, if the `:` at `colon` says that its neighbour `value` is one."""
    key = _NAMING_KEY.search(text, max(colon - 12, 0), colon + 1)
    if not (key and (name := _NAME.match(text, colon + 1)) and names_a_secret(name[1])):
        return
    first = max(key.start() - _REACH, 0)
    inline = text[first : key.start()].rstrip(" \t\r\n\\").endswith(("{", ","))
    column = _column(text, key.start())
    for siblings in _value_keys(text, key.start()):
        sibling = next((s for s in siblings if inline or _column(text, s.start()) == column), None)
        if sibling is None:
            continue
        between = text[slice(*sorted((key.start(), sibling.start())))]
        if not (_BRACE.search(between) if inline else _leaves_mapping(between, column)):
            value = _value(text, sibling.end(), column, inline=inline)
            if value and value["secret"] not in _KEYWORDS:
                yield value.span("secret")
            return


def awaits_value(text: str) -> int:
    """Where a pair near the end of `text` names its secret; the length of `text` if none does."""
    names = _NAMING.finditer(text, max(len(text) - _REACH, 0))
    return max((each.start() for each in names if names_a_secret(each[1])), default=len(text))


def _value_keys(text: str, at: int) -> Iterator[Iterator[re.Match[str]]]:
    """Those behind `at`, and then those before it; the nearest first."""
    if text.find("value", at, at + _REACH) >= 0:
        yield _VALUE_KEY.finditer(text, at, at + _REACH)
    if text.find("value", first := max(at - _REACH, 0), at) >= 0:
        yield reversed(list(_VALUE_KEY.finditer(text, first, at)))


def _column(text: str, at: int) -> int:
    first = max(at - _REACH, 0)
    return at - max(text.rfind("\n", first, at) + 1, first)


def _leaves_mapping(between: str, column: int) -> bool:
    """Whether a line between two keys, or that of the second, is outdented or begins an item."""
    for line in f"{between}key".split("\n")[1:]:
        if margin := _MARGIN.match(line):
            width = margin.end()
            if width < column or (width == column and margin[0].endswith("- ")):
                return True
    return False


def _value(text: str, start: int, column: int, *, inline: bool) -> re.Match[str] | None:
    bare = _REST_OF_ITEM if inline else _REST_OF_LINE
    if (value := _QUOTED.match(text, start) or bare.match(text, start)) or inline:
        return value
    block = _BLOCK.match(text, start)
    return block if block and len(block["indent"]) > column else None
