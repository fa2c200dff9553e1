"""Whether a filter can ever match a frame that has not passed yet.

The filter is tried on a sample of each type from each side. A test of a frame's content may go
either way, so the logic has three values, and only a filter that is surely false is refused.
"""

import fnmatch
from collections.abc import Iterator
from typing import Any

from lark import Tree

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.filter.fields import FIELDS
from vance_inspect.inspection.filter.parser import _compile, _parser
from vance_inspect.inspection.findings import Rule
from vance_inspect.inspection.rules import blocks, envelope, payloads
from vance_inspect.protocol.catalog import CATALOG, OTHER
from vance_inspect.recording.events import Frame

_NO, _MAYBE, _YES = 0, 1, 2
_UNKNOWN_TYPE = "\0"
_OF_OTHER_EVENTS = {"status", "method", "url", "code"}
_FRAME_RULES = [
    rule.name
    for module in (blocks, envelope, payloads)
    for rule in vars(module).values()
    if isinstance(rule, Rule)
]


def why_never(filter: Filter, *, keep_alives: bool) -> str | None:
    """Why no frame can match, or None if one can."""
    if not filter.text.strip():
        return None
    tree = _parser().parse(filter.text)
    tests = {test: _compile(filter.text, test, 0, []) for test in tree.find_data("test")}

    def truth(node: Tree[Any], sample: Entry) -> int:
        if node.data == "search":
            return _MAYBE
        if node.data == "test":
            name, sign, value = (str(token).strip("'\"").lower() for token in node.children)
            known = _known(name, sign, value, sample)
            return (_YES if tests[node](sample) else _NO) if known is None else known
        parts = [truth(child, sample) for child in node.children if isinstance(child, Tree)]
        if node.data == "negation":
            return _YES - parts[0]
        return max(parts) if node.data == "either" else min(parts)

    samples = list(_samples(filter))
    matching = (sample for sample in samples if truth(tree, sample))
    if first := next(matching, None):
        if keep_alives or not all(sample.is_keep_alive for sample in (first, *matching)):
            return None
        return "keep-alives wait only for a filter that names them, as type:ping does"
    for test in tests:
        if not any(truth(test, sample) for sample in samples):
            text = "".join(map(str, test.children))
            if text.lower().startswith("rule"):
                return f"{text} is known only afterwards"
            return f"only frames are intercepted, and {text} is true of none"
    return "no frame passes all of its tests"


def _known(name: str, sign: str, value: str, sample: Entry) -> int | None:
    """The truth of a test for all frames like the sample; None if the sample's own answer holds."""
    if name in _OF_OTHER_EVENTS:
        return _NO
    if name == "rule" and sign in (":", "="):
        return _MAYBE if fnmatch.filter(_FRAME_RULES, value) else _NO
    if name == "type" and sample.type == _UNKNOWN_TYPE:
        named = value in FIELDS["type"].choices or value.startswith("control ")
        return None if named and "~" not in sign and value not in ("binary", "frame") else _MAYBE
    if name == "type" and "/" in value:
        return _MAYBE
    decided = name in ("kind", "from", "type", "connection")
    return None if decided or (name == "is" and value.replace("-", "") in _BY_TYPE) else _MAYBE


_BY_TYPE = ("keepalive", "chunk")


def _samples(filter: Filter) -> Iterator[Entry]:
    named = [value.lstrip("#") for name, value in filter.terms if name == "connection"]
    numbers = {int(text) + step for text in named if text.isdecimal() for step in (0, 1)}
    types = [(None, _UNKNOWN_TYPE), *((c, name) for c, rows in CATALOG.items() for name in rows)]
    for number in ({1, 10**18} | numbers) - {0}:
        for sender in OTHER:
            for channel, name in types:
                yield Entry(0, Frame(0, number, sender, "{}"), name, channel)
