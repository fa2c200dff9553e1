"""The values to try in one slot of a payload. They depend on its schema alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from vance_inspect.explore.payloads import Slot, sample_id
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.schema.keywords import as_list
from vance_inspect.protocol.text import quote

Flaw = Literal[
    "an absent field", "a null item in a list", "a value of the wrong type", "odd content in a map"
]
"""A Brain checks each of these in one place or one way, so its failures have one cause."""

MISSING: Any = object()
LONGEST_TEXT = 10_000
_AWKWARD = 'a.b/$c\\"%s{0}\x00é😀'
"""Characters that mean something to databases, paths, format strings and encoders."""
_OTHER_TYPES: dict[str, tuple[Any, ...]] = {
    "string": ({"a": 1}, [1], -7),
    "integer": ("text", {"a": 1}, -1.5, 2**31, 2**63),
    "number": ("text", {"a": 1}),
    "boolean": ("text", {"a": 1}),
    "array": ("text", {"a": 1}),
    "object": ("text", [1], 7),
}
"""An integer that overflows a fixed width fails where a wrong type does."""
_EMPTY: dict[str, Any] = {"string": "", "array": [], "object": {}}
_KEYS = ("", "a.b", "$a", "a\x00")
_NUMBER_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")


@dataclass(frozen=True)
class Mutation:
    label: str
    value: Any
    flaw: Flaw | None = None


def mutations(slot: Slot, valid: Any) -> Iterator[Mutation]:
    if not slot.is_item:
        yield Mutation("missing", MISSING, "an absent field")
    yield Mutation("null", None, "a null item in a list" if slot.is_item else "an absent field")
    wrong = list(_OTHER_TYPES.get(slot.type or "", ()))
    if "enum" in slot.schema:
        wrong += ["NO_SUCH_VALUE", ""]
        yield from (Mutation(quote(each), each) for each in slot.schema["enum"][1:8])
    elif slot.schema.get("format") and slot.type == "string":
        wrong += ["?", ""]
    else:
        yield from _bounds(slot, valid)
    if slot.schema.get("format") == "date-time" or len(as_list(slot.schema.get("type"))) > 1:
        wrong += ["?"]
    yield from (Mutation(quote(each), each, "a value of the wrong type") for each in wrong)


def _bounds(slot: Slot, valid: Any) -> Iterator[Mutation]:
    schema = slot.schema
    if slot.type in _EMPTY:
        yield Mutation(
            "empty", _EMPTY[slot.type], "an absent field" if "required" in schema else None
        )
    if slot.type == "string":
        yield from _texts(slot)
    elif slot.type in ("integer", "number"):
        edges = [
            schema[name] + by for name in _NUMBER_LIMITS if name in schema for by in (-1, 0, 1)
        ]
        for number in dict.fromkeys([0, -1, 2**31 - 1, -(2**31), *edges]):
            yield Mutation(quote(number), number)
    elif slot.type == "boolean":
        yield Mutation(quote(not valid), not valid)
    elif slot.type == "array":
        yield Mutation("with an item twice", valid[:1] * 2)
        if (most := schema.get("maxItems", 1000)) < 100:
            yield Mutation("with too many items", valid[:1] * (most + 1))
    elif "properties" not in schema:
        yield from (
            Mutation(f"with the key {quote(key)}", {key: "text"}, "odd content in a map")
            for key in _KEYS
        )
        yield Mutation("with a null value", {"a": None}, "odd content in a map")
        yield Mutation(
            "with nested values", {"a": [None, {"b": [1.5, 2**64]}]}, "odd content in a map"
        )
    else:
        yield Mutation("with an unknown field", valid | {"exploreUnknown": 1})


def _texts(slot: Slot) -> Iterator[Mutation]:
    yield Mutation("blank", " ")
    if Kind.PROMPT in slot.kinds:
        return  # Only the user's own words go to the model.
    yield Mutation("made up", sample_id("made up") if Kind.ID in slot.kinds else "explore-unknown")
    yield Mutation("with awkward characters", _AWKWARD)
    least, most = slot.schema.get("minLength", 0), slot.schema.get("maxLength", LONGEST_TEXT)
    for length in dict.fromkeys([least - 1, least, most, most + 1]):
        if 0 < length <= LONGEST_TEXT:
            yield Mutation(f"of {length:,} characters", "x" * length)
