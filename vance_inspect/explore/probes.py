"""The single frames that are tried, and the limits that keep them harmless."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from vance_inspect.explore.generating import generate
from vance_inspect.explore.mutations import LONGEST_TEXT, MISSING, Flaw, mutations
from vance_inspect.explore.payloads import (
    MADE_UP_NUMBER,
    SESSION,
    Known,
    Payloads,
    Slot,
    is_project,
)
from vance_inspect.protocol.catalog import CATALOG, MessageType
from vance_inspect.protocol.envelope import InnerFrame, LiveEnvelope
from vance_inspect.protocol.fields import fields_of, values_of_kind
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.text import quote
from vance_inspect.protocol.traits import Trait

ENVELOPE = "envelope"
"""Stands for a type in the probes of the envelope."""
MOST_CHARACTERS = 64_000
_INT32 = {"minimum": -(2**31), "maximum": 2**31 - 1}
"""A wider number is a value of the wrong type, which `mutations` has."""
_MOST_WORDS = 8
_RANDOM_KINDS = {"text", Kind.VOLATILE, Kind.TIME, Kind.SCHEMA, Kind.CODE, Kind.VERSION}


@dataclass(frozen=True, eq=False)
class Probe:
    channel: str
    row: MessageType
    data: Any
    """`MISSING` for a frame without."""
    label: str = "valid"
    """What is special about it. With its type, that identifies it from run to run."""
    flaw: Flaw | None = None
    text: str | bytes | None = None
    """For a probe of the envelope: the whole frame, to be sent as it is."""

    @property
    def type(self) -> str:
        return ENVELOPE if self.text is not None else type_name(self.channel, self.row.name)

    @property
    def prompts(self) -> bool:
        """Whether it may start a turn, which costs model calls."""
        return any(type(text) is str and text.strip() for text in self.values(Kind.PROMPT))

    def has(self, *traits: Trait) -> bool:
        return not self.row.traits.isdisjoint(traits)

    def values(self, kind: Kind) -> list[Any]:
        return [value for _, value in values_of_kind(self.row.model, self.data, kind)]

    def having(self, kind: Kind, value: str) -> "Probe":
        """With this value in each of its own fields of that kind."""
        names = [name for name, field in fields_of(self.row.model).items() if kind in field.kinds]
        return replace(self, data=self.data | dict.fromkeys(names, value)) if names else self


def to_text(value: Any) -> str:
    """Unlike orjson, this writes an integer of any size."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def type_name(channel: str, name: str) -> str:
    return name if channel == "session" else f"{channel}/{name}"


def client_types() -> Iterator[tuple[str, MessageType]]:
    """With their channels."""
    for channel, rows in CATALOG.items():
        yield from ((channel, row) for row in rows.values() if "client" in row.senders)


def reason_to_skip(row: MessageType, known: Known) -> str | None:
    if "reaches-beyond-session" in row.traits and not known.allow_writes:
        return "it reaches beyond its session; --allow-writes sends it"
    prompted = any(f.required and Kind.PROMPT in f.kinds for f in fields_of(row.model).values())
    if (prompted or "starts-turn" in row.traits) and not known.prompts:
        return "it starts a turn, which needs --prompt"
    if not TypeProbes("", row, known).valid():
        return "any valid payload could name something of another's"
    return None


class TypeProbes:
    """The probes of one message type."""

    def __init__(self, channel: str, row: MessageType, known: Known) -> None:
        self._known, self._payloads = known, Payloads(row.model, row, known)
        self._empty = Probe(channel, row, MISSING)
        self.type, self.row = self._empty.type, row
        self.base = next(iter(self.valid()), self._empty)
        """The valid probe that the others vary. The survey puts one here that has succeeded."""

    def valid(self) -> list[Probe]:
        """The least one, then with each value of an enum, each optional field, and all fields."""
        payloads, root = self._payloads, self._payloads.root
        least = payloads.value(root)
        if self._empty.has("binds") and not least:
            least = {f.name: payloads.value(f) for f in payloads.inside(root) if is_project(f.name)}
        if self.row.model is None:
            return list(filter(self._is_harmless, [self._empty]))
        found = [replace(self._empty, data=least)]
        for slot in payloads.inside(root):
            for word in slot.schema.get("enum", ())[1:_MOST_WORDS] if slot.required else ():
                data, label = payloads.changed(least, slot, word), f"with {slot} {quote(word)}"
                found.append(replace(self._empty, data=data, label=label))
        optional = [slot for slot in payloads.inside(root) if slot.name not in least]
        for slot in optional:
            data = payloads.changed(least, slot, payloads.value(slot))
            found.append(replace(self._empty, data=data, label=f"with {slot}"))
        if len(optional) > 1:
            data = payloads.value(root, full=True)
            found.append(replace(self._empty, data=data, label="with every field"))
        return list(filter(self._is_harmless, found))

    def mutated(self) -> list[Probe]:
        payloads, found = self._payloads, []
        base = {} if self.base.data is MISSING else self.base.data
        for slot in payloads.slots():
            for mutation in mutations(slot, payloads.value(slot)):
                if mutation.value is not MISSING or slot.parent is None:
                    data = payloads.changed(base, slot, mutation.value)
                else:
                    data = payloads.without(base, slot)
                label = f"{slot or ''}" or "data"
                probe = replace(self._empty, data=data, flaw=mutation.flaw)
                if data != self.base.data and self._is_harmless(probe):
                    found.append(replace(probe, label=f"{label} {mutation.label}"))
        return found

    def generated(self, count: int, random: Random) -> list[Probe]:
        """Valid ones with random values. Ids, names and prompts stay as they are."""
        free = [slot for slot in self._payloads.slots() if _is_free(slot)]
        values = {
            slot.path: generate(_INT32 | slot.schema, count, random.getrandbits(32))
            for slot in random.sample(free, min(len(free), 4))
        }
        found = []
        for number in range(1, count):
            data = self.base.data
            flaw: Flaw | None = None
            for slot in free:
                if len(values.get(slot.path, ())) > number and random.random() < 0.7:
                    data = self._payloads.changed(data, slot, values[slot.path][number])
                    flaw = "odd content in a map" if slot.type in (None, "object") else flaw
            probe = replace(self._empty, data=data, label="with random values", flaw=flaw)
            if data != self.base.data and self._is_harmless(probe):
                found.append(probe)
        return found

    def _is_harmless(self, probe: Probe) -> bool:
        data = probe.data if isinstance(probe.data, dict) else {}
        if len(to_text(data)) > MOST_CHARACTERS:
            return False
        # A Brain may read a number as text, and would pass that to the model.
        if any(isinstance(value, int) for value in probe.values(Kind.PROMPT)):
            return False
        ids = probe.values(Kind.ID)
        if any(type(each) in (int, float) and 0 < each < MADE_UP_NUMBER for each in ids):
            return False
        if not probe.has("binds"):
            return True
        projects = [value for name, value in data.items() if is_project(name)]
        if any(_is_name(each) and each != self._known.project for each in projects):
            return False
        # A bind that needs no field, and names nothing, takes a session of the user's.
        needs_a_field = any(field.required for field in fields_of(self.row.model).values())
        return needs_a_field or self._known.project in projects or SESSION in data.values()


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int) and bool(str(value).strip())


def _is_free(slot: Slot) -> bool:
    is_leaf = slot.type != "array" and "properties" not in slot.schema
    return is_leaf and slot.kinds <= _RANDOM_KINDS and "format" not in slot.schema


def envelope_probes(ping: Probe, known: Known) -> list[Probe]:
    """The harmless frame `ping`, with each flaw that its envelope can have."""
    outer, inner = (Payloads(model, ping.row, known) for model in (LiveEnvelope, InnerFrame))
    payload = {"id": "{id}", "type": ping.row.name, "data": ping.data}
    frame = {"channel": ping.channel, "payload": payload}
    texts: dict[str, str | bytes] = {}
    flaws: dict[str, Flaw | None] = {}
    for payloads, base, prefix in ((outer, frame, ""), (inner, payload, "payload.")):
        for slot in payloads.slots()[bool(prefix) :]:
            for mutation in (
                mutations(slot, base.get(slot.name, base)) if slot.name != "data" else ()
            ):
                if mutation.value is not MISSING:
                    changed = payloads.changed(base, slot, mutation.value)
                elif slot.name in base:
                    changed = payloads.without(base, slot)
                else:
                    continue
                whole = frame | {"payload": changed} if prefix else changed
                label = f"{prefix}{slot} {mutation.label}".strip()
                texts[label], flaws[label] = to_text(whole), mutation.flaw
    whole = to_text(frame)
    texts |= {
        "valid": whole,
        "without its envelope": to_text(payload),
        "cut off": whole[:-2],
        "with text behind it": f"{whole}]",
        "with no text": "",
        "as binary": whole.encode(),
        f"nested {LONGEST_TEXT:,} deep": "[" * LONGEST_TEXT + "]" * LONGEST_TEXT,
    }
    for channel in CATALOG.keys() - {ping.channel}:
        for label, bad in {"without a type": {}, "of an unknown type": {"type": "explore"}}.items():
            texts[f"{label} on {quote(channel)}"] = to_text({"channel": channel, "payload": bad})
    return [
        replace(ping, label=label, text=text, flaw=flaws.get(label))
        for label, text in sorted(texts.items(), key=lambda pair: (pair[0] != "valid", pair[0]))
    ]
