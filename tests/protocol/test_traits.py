"""Code that recognises a frame by its type's name would miss the types of a catalog file."""

import ast
from typing import get_args

from tests.support.conversation import ROOT
from vance_inspect.protocol.catalog import BUILT_IN
from vance_inspect.protocol.traits import Trait

SOURCE = ROOT / "vance_inspect"
ROWS = [row for rows in BUILT_IN.channels.values() for row in rows.values()]
NAMES = {row.name for row in ROWS} - {"error"}
"""`error` is part of the envelope: it answers on any channel, known or not."""
WORDS = {name for name in NAMES if name.isalpha() and name.islower()}
"""Such as `ping` and `signal`, which also name other things."""
KNOW_TYPES = ("protocol", "demo")
BUILDERS = {"encode", "request", "ask", "_ask", "send", "notify"}


def spelling(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def builds_a_frame(literal, parent):
    if isinstance(parent, ast.Dict):
        keys = (key for key, value in zip(parent.keys, parent.values) if value is literal)  # noqa: B905
        return getattr(next(keys, None), "value", None) == "type"
    return isinstance(parent, ast.Call) and spelling(parent.func) in BUILDERS


def type_literals(source):
    """Each type's name that is not there to build a frame, with its line."""
    found = set()
    for parent in ast.walk(ast.parse(source)):
        for child in ast.iter_child_nodes(parent):
            named = isinstance(child, ast.Constant) and child.value in NAMES - WORDS
            if named and not builds_a_frame(child, parent):
                found.add(child)
        if isinstance(parent, ast.Compare) and spelling(parent.left) == "type":
            constants = (node for node in ast.walk(parent) if isinstance(node, ast.Constant))
            found.update(node for node in constants if node.value in NAMES)
    return sorted((node.lineno, node.value) for node in found)


def test_the_search_tells_recognising_from_building():
    source = """
if frame.type in ("ping", "session-create") or op == "pong":
    send(encode("process-steer"), {"type": "session-list", "after": "session-who"})
"""
    assert type_literals(source) == [(2, "ping"), (2, "session-create"), (3, "session-who")]


def test_only_the_catalog_and_the_stand_in_know_types_by_name():
    found = [
        f"{path.relative_to(SOURCE)}:{line}: {name}"
        for path in sorted(SOURCE.rglob("*.py"))
        if path.relative_to(SOURCE).parts[0] not in KNOW_TYPES
        for line, name in type_literals(path.read_text())
    ]
    assert not found, "Ask for a trait (protocol/traits.py) instead:\n" + "\n".join(found)


def test_every_trait_is_had_by_a_type_and_asked_for_by_code():
    paths = set(SOURCE.rglob("*.py")) - {*SOURCE.glob("protocol/built_in.py")}
    code = "".join(path.read_text() for path in paths if path.name != "traits.py")
    had = {trait for row in ROWS for trait in row.traits}
    assert [name for name in get_args(Trait) if name not in had or f'"{name}"' not in code] == []
