"""Whether a filter can ever match an event that has not passed yet.

The filter is tried on a sample of each type from each side. A test of an event's content may go
either way, so the logic has three values, and only a filter that is surely false is refused.
"""

import fnmatch
from collections.abc import Callable, Iterator

from lark import Token, Tree

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import Filter
from vance_inspect.inspection.filter.fields import FIELDS
from vance_inspect.inspection.filter.parser import compile_tree, syntax_tree, words_of
from vance_inspect.inspection.findings import Rule
from vance_inspect.inspection.rules import blocks, envelope, payloads
from vance_inspect.protocol.catalog import CATALOG, OTHER
from vance_inspect.recording.events import Frame, Handshake, Http

_NO, _MAYBE, _YES = 0, 1, 2
_UNKNOWN_TYPE = "\0"
_HTTP_KINDS = (Handshake.kind, Http.kind)
_STATES_OF_A_TYPE = ("keepalive", "chunk")
_FRAME_RULES = [
    rule.name
    for module in (blocks, envelope, payloads)
    for rule in vars(module).values()
    if isinstance(rule, Rule)
]


def names_http(filter: Filter) -> bool:
    """Whether it asks for upgrades or REST calls, and does not just fail to rule them out."""

    def names(node: Tree[Token], wanted: bool) -> bool:
        if node.data != "test":
            wanted ^= node.data == "negation"
            return any(names(child, wanted) for child in node.children if isinstance(child, Tree))
        name, sign, value = words_of(node)
        if name == "kind":
            named = (
                any(map(compile_tree(filter.text, node), _http_samples(1))) or value in _HTTP_KINDS
            )
        else:
            named = name in ("url", "method") or (name == "type" and value in _HTTP_KINDS)
        return named and wanted != sign.startswith("!")

    return bool(filter.text.strip()) and names(syntax_tree(filter.text), True)


def why_never(filter: Filter, obstacle: Callable[[Entry], str | None]) -> str | None:
    """Why nothing can match, or None. `obstacle` says why an event would be left alone."""
    if not filter.text.strip():
        return None
    tree = syntax_tree(filter.text)
    tests = {
        test: compile_tree(filter.text, test)
        for test in tree.find_data("test")
        if words_of(test)[0] != "nth"
    }

    def truth(node: Tree[Token], sample: Entry) -> int:
        if node in tests:
            known = _known(*words_of(node), sample)
            return (_YES if tests[node](sample) else _NO) if known is None else known
        if node.data in ("search", "test"):
            return _MAYBE
        parts = [truth(child, sample) for child in node.children if isinstance(child, Tree)]
        if node.data == "negation":
            return _YES - parts[0]
        return max(parts) if node.data == "either" else min(parts)

    samples, reason = list(_samples(filter)), None
    for sample in samples:
        if truth(tree, sample):
            if (found := obstacle(sample)) is None:
                return None
            reason = reason or found
    if reason:
        return reason
    for test in tests:
        if not any(truth(test, sample) for sample in samples):
            text = "".join(map(str, test.children))
            if words_of(test)[0] in ("rule", "status"):
                return f"{text} is known only afterwards"
            return f"faults strike frames, upgrades and REST calls, and {text} is true of none"
    return "nothing passes all of its tests"


def _known(name: str, sign: str, value: str, sample: Entry) -> int | None:
    """The truth of a test for all events like the sample; None if the sample's own answer holds."""
    if name in ("status", "code"):
        return _NO
    if not isinstance(sample.event, Frame):
        return _MAYBE if name == "url" or (name, sample.event.kind) == ("method", "http") else None
    if name in ("method", "url"):
        return _NO
    if name == "rule" and sign in (":", "="):
        return _MAYBE if fnmatch.filter(_FRAME_RULES, value) else _NO
    if name == "type" and sample.type == _UNKNOWN_TYPE:
        named = value in FIELDS["type"].choices or value.startswith("control ")
        return None if named and "~" not in sign and value not in ("binary", "frame") else _MAYBE
    if name == "type" and "/" in value:
        return _MAYBE
    by_type = name == "is" and value.replace("-", "") in _STATES_OF_A_TYPE
    return None if by_type or name in ("kind", "from", "type", "connection") else _MAYBE


def _samples(filter: Filter) -> Iterator[Entry]:
    named = [value.lstrip("#") for name, value in filter.terms if name == "connection"]
    numbers = {int(text) + step for text in named if text.isdecimal() for step in (0, 1)}
    types = [("session", _UNKNOWN_TYPE), *((c, name) for c in CATALOG for name in CATALOG[c])]
    for number in ({1, 10**18} | numbers) - {0}:
        for sender in OTHER:
            for channel, name in types:
                yield Entry(0, Frame(0, number, sender, "{}"), name, channel)
        yield from _http_samples(number)


def _http_samples(connection: int) -> list[Entry]:
    return [Entry(0, Handshake(0, connection, "")), Entry(0, Http(0, "", ""))]
