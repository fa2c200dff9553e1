"""The one quick search that finds the places where a credential may be.

Each alternative begins with a character that is rare in prose, and looks around it.
"""

import re
from collections import defaultdict
from itertools import groupby

from vance_inspect.recording.redaction.formats import FORMATS, Format
from vance_inspect.recording.redaction.names import LONG_ENDINGS, NAME_ENDINGS, PLAIN_WORD

PEM_BEGIN = "-----BEGIN"
STRETCH = 1 << 15
"""No search reads more characters at once, since it blocks other threads."""
_LOOK_AHEAD = 512


def _formats() -> dict[str, list[str]]:
    by_anchor: dict[str, list[Format]] = defaultdict(list)
    for each in FORMATS:
        by_anchor[each.prefix[each.anchor]].append(each)
    around: dict[str, list[str]] = defaultdict(list)
    for anchor, formats in by_anchor.items():
        behind = [each for each in formats if 0 < each.anchor == len(each.prefix) - 1]
        around[anchor] = [_whole_prefix(each) for each in formats if each not in behind]
        if behind:
            prefixes = "|".join(map(_whole_prefix, behind))
            around[anchor].append(f"{_quick_look_back(behind)}(?:{prefixes})")
    return around


def _whole_prefix(known: Format) -> str:
    rest = re.escape(known.prefix[known.anchor + 1 :])
    return f"{rest}(?<={re.escape(known.prefix)}){known.hint}"


def _quick_look_back(formats: list[Format]) -> str:
    """Looking back for each prefix is slow, so their last characters rule out most places first."""
    ends = sorted({each.prefix[:-1][-3:] for each in formats})
    last = re.escape("".join(sorted({end[-1] for end in ends})))
    widths = (list(same) for _, same in groupby(sorted(ends, key=len), len))
    looks = (f"(?<=(?:{'|'.join(map(re.escape, same))}).)" for same in widths)
    return f"(?<=[{last}].)(?:{'|'.join(looks)})"


def _after_a_name() -> str:
    """For the `:` or `=` behind a secret's name, which may be in quotes, escaped or in bold."""

    def name(distance: int) -> str:
        gap = "." * distance
        return f"(?:(?<=(?i:{NAME_ENDINGS}){gap})|(?<=(?i:{LONG_ENDINGS}){gap}))"

    plain = rf"(?<=[A-Za-z\d].)(?:{name(1)}|(?<=^(?i:pwd|jwt).))"
    escaped = rf"(?<=\\..)(?:{name(3)}|(?<=auth...)|(?<=\\...))"
    quoted = rf"(?<=[\"'\s].)(?:{name(2)}|(?<=auth\".)|(?<=[\s\"']..)|{escaped})"
    # A dump of a lexer's or a model's tokens has thousands of these, so they are not hints.
    word = rf"\\?[\"'](?:{PLAIN_WORD}|[^\"'\\]{{0,3}})\\?[\"']|\d{{1,12}}[,}}]"
    lexeme = rf"(?:(?<=[\"']token[\"'].)|(?<=\"token\\\".)) ?(?:{word})"
    return rf"(?:{plain}|{quoted}(?!{lexeme})|(?<=\*\*.))"


def _in_a_pair() -> str:
    """For the `:` of `name: DB_PASSWORD` or `type: apiKey`, whose secret is a `value` nearby."""
    key = r"""(?<=(?:type|name|.key).|(?:ype|ame|key)["'].|(?:pe|me|ey)\\".)"""
    ending = f"(?:(?<=(?i:{NAME_ENDINGS}|dden|arer))|(?<=(?i:{LONG_ENDINGS})))"
    return rf"""{key}(?=\s*+\\*+["']?[\w./-]{{1,200}}+(?: \w{{1,20}}+){{0,3}}+{ending})"""


def _hint() -> re.Pattern[str]:
    around = _formats()
    around["J"].append("(?<=eyJ)")
    around["-"] += [PEM_BEGIN[1:], '(?<="-)-']  # The second is a flag in a list of arguments.
    around["\\"] += ["/", "u00[2-7]"]  # These escapes of JSON could hide any other hint.
    around[":"] += [_after_a_name(), _in_a_pair()]
    around["="].append(_after_a_name())
    return re.compile("|".join(f"{re.escape(a)}(?:{'|'.join(b)})" for a, b in around.items()))


HINT = _hint()
"""Matches near every credential, also within a JSON string."""


def next_hint(text: str, start: int = 0) -> int:
    """The place of the first hint from `start` on; the length of `text` if there is none."""
    for begin in range(start, len(text), STRETCH):
        hint = HINT.search(text, begin, begin + STRETCH + _LOOK_AHEAD)
        if hint and hint.start() < begin + STRETCH:
            return hint.start()
    return len(text)
