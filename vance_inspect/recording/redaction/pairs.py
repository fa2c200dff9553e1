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
_MARGIN = re.compile(r"[^A-Za-z\"'#\n]*+")
"""Indentation, the dash of an item, and perhaps a line's number or a mark of quoting."""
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
    first, last = max(key.start() - _REACH, 0), colon + _REACH
    if text.find("value", first, last) < 0:
        return
    inline = text[first : key.start()].rstrip(" \t\r\n\\").endswith(("{", ","))
    start, end = (_braces if inline else _mapping)(text, key.start(), first, last)
    for sibling in _VALUE_KEY.finditer(text, start, end):
        column = _column(text, sibling.start(), first)
        if inline or column == _column(text, key.start(), first):
            bare = _REST_OF_ITEM if inline else _REST_OF_LINE
            value = _QUOTED.match(text, sibling.end()) or bare.match(text, sibling.end())
            if not (value or inline):
                block = _BLOCK.match(text, sibling.end())
                value = block if block and len(block["indent"]) > column else None
            if value and value["secret"] not in _KEYWORDS:
                yield value.span("secret")
            return


def awaits_value(text: str) -> int:
    """Where a pair near the end of `text` names its secret; the length of `text` if none does."""
    names = _NAMING.finditer(text, max(len(text) - _REACH, 0))
    return max((each.start() for each in names if names_a_secret(each[1])), default=len(text))


def _column(text: str, at: int, first: int) -> int:
    return at - max(text.rfind("\n", first, at) + 1, first)


def _braces(text: str, key: int, first: int, last: int) -> tuple[int, int]:
    """The stretch around `key` in which no brace opens or closes."""
    start = max(text.rfind("{", first, key), text.rfind("}", first, key), first)
    ends = (text.find(brace, key, last) for brace in "{}")
    return start, min((end for end in ends if end >= 0), default=last)


def _mapping(text: str, key: int, first: int, last: int) -> tuple[int, int]:
    """The lines of the YAML mapping to which `key` belongs."""
    column, start, position = _column(text, key, first), first, first
    for line in text[first:last].split("\n"):
        margin = _MARGIN.match(line)
        width = margin.end() if margin else 0
        begins_another = width < column or (width == column and line[:width].endswith("- "))
        if begins_another and line[width : width + 1] not in ("", "#"):
            if position > key:
                return start, position
            start = position
        position += len(line) + 1
    return start, last
