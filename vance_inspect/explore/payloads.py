"""Valid payloads, with the ids and names that get a request past the Brain's lookups."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from vance_inspect.explore.generating import generate
from vance_inspect.protocol.catalog import MessageType
from vance_inspect.protocol.payloads.base import Kind, Payload
from vance_inspect.protocol.schema.keywords import Schema, as_list
from vance_inspect.protocol.schema.writer import SchemaWriter
from vance_inspect.protocol.templates import plain_value

TOOL = "client_echo"
NEW_PROCESS = "explore-new"
"""A plan numbers each use of this name, so that no two requests ask for the same process."""
MADE_UP_NUMBER = 2**31 - 2
"""For an id. A smaller one may name a record that was numbered in sequence."""
_DEEPEST = 5
_MOST_FIELDS = 300
"""Of one payload. A schema may hold itself, or be very large."""
_MOST_ITEMS = 20

Path = tuple[str | int, ...]


def sample_id(name: str) -> str:
    """An id in the Brain's usual form that names nothing, until a reply maps it to a live one."""
    return hashlib.sha256(name.encode()).hexdigest()[:24]


SESSION = sample_id("sessionId")


@dataclass
class Known:
    """What the user has given, and what the Brain's replies have shown."""

    project: str
    prompts: tuple[str, ...] = ()
    allow_writes: bool = False
    process: str = "chat"
    """The process that a new session has."""
    ids: list[str] = field(default_factory=lambda: ["sessionId"])
    """The fields of replies that have ids which our own requests made."""
    names: dict[str, str] = field(default_factory=dict)
    """By field: a name that a reply had. It may name what others own, so only reads get it."""

    def may_name_project(self, row: MessageType) -> bool:
        """A request that names the project, and writes, reaches beyond our sessions."""
        return self.allow_writes or not row.traits.isdisjoint(("binds", "reads-only"))


@dataclass(frozen=True)
class Slot:
    """A field or a list's item within a payload, or the payload itself."""

    path: Path
    schema: Schema
    required: bool = False
    parent: "Slot | None" = None

    @property
    def name(self) -> str:
        return next((part for part in reversed(self.path) if isinstance(part, str)), "")

    @property
    def type(self) -> str | None:
        """Its first JSON type; None if it takes any."""
        return next(iter(as_list(self.schema.get("type"))), None)

    @property
    def is_item(self) -> bool:
        return bool(self.path) and isinstance(self.path[-1], int)

    @property
    def kinds(self) -> set[str]:
        inherited = self.parent.kinds if self.parent and self.is_item else set()
        return set(as_list(self.schema.get("x-kind"))) | inherited

    def __str__(self) -> str:
        return ".".join(map(str, self.path))


class Payloads:
    """Those of one model. `row` is the type that has it."""

    def __init__(self, model: type[Payload] | None, row: MessageType, known: Known) -> None:
        self._row, self._known, self._writer = row, known, SchemaWriter()
        schema = self._writer.reference(model) if model else {"type": "object", "properties": {}}
        self.root = Slot((), self._resolved(schema), required=True)

    def slots(self) -> list[Slot]:
        """The outermost first."""
        found = [self.root]
        for slot in found:
            found += list(self.inside(slot))[: _MOST_FIELDS - len(found)]
        return found

    def inside(self, slot: Slot) -> Iterator[Slot]:
        """Its fields or its first item. A prompt is left out unless the user has given one."""
        if len(slot.path) >= _DEEPEST:
            return
        if slot.type == "array":
            yield Slot((*slot.path, 0), self._resolved(slot.schema["items"]), True, slot)
        for name, schema in slot.schema.get("properties", {}).items():
            required = name in slot.schema.get("required", ())
            inner = Slot((*slot.path, name), self._resolved(schema), required, slot)
            if self._known.prompts or Kind.PROMPT not in inner.kinds:
                yield inner

    def value(self, slot: Slot, *, full: bool = False) -> Any:
        """A valid value. An object has its required fields, or if `full` all that take no id."""
        if slot.type == "array":
            count = min(max(slot.schema.get("minItems", 1), 1), _MOST_ITEMS)
            return [self.value(item, full=full) for item in self.inside(slot)] * count
        if "properties" in slot.schema:
            wanted = (f for f in self.inside(slot) if f.required or (full and self._is_known(f)))
            return {each.name: self.value(each) for each in wanted}
        if (known := self._known_value(slot)) is not None:
            return known
        if "pattern" in slot.schema and not slot.schema.get("examples"):
            return next(iter(generate(slot.schema, 1, 0)), "")
        words = [*slot.schema.get("x-words", ()), f"explore-{slot.name.lower()}"]
        number = MADE_UP_NUMBER if Kind.ID in slot.kinds else 1
        return plain_value(slot.schema, int(time.time() * 1000), *words, True, number, 1.0)

    def changed(self, base: Any, slot: Slot, value: Any) -> Any:
        """A copy of `base` with this value in its slot, and with whatever that slot lies in."""
        if slot.parent is None:
            return value
        around = _at(base, slot.parent.path) or self.value(slot.parent)
        inner = [value, *around[1:]] if slot.is_item else {**around, slot.name: value}
        return self.changed(base, slot.parent, inner)

    def without(self, base: Any, slot: Slot) -> Any:
        assert slot.parent
        around = _at(base, slot.parent.path) or self.value(slot.parent)
        rest = {name: value for name, value in around.items() if name != slot.name}
        return self.changed(base, slot.parent, rest)

    def _is_known(self, slot: Slot) -> bool:
        return Kind.ID not in slot.kinds or self._source(slot) is not None

    def _known_value(self, slot: Slot) -> str | None:
        known, traits, kinds = self._known, self._row.traits, slot.kinds
        if slot.type != "string" or "enum" in slot.schema:
            return None
        if Kind.ID in kinds:
            return sample_id(self._source(slot) or f"made-up {slot.name}")
        if Kind.PROMPT in kinds:
            return known.prompts[0]
        if Kind.PROCESS in kinds:
            return NEW_PROCESS if traits & {"creates-process", "binds"} else known.process
        if is_project(slot.name):
            return known.project if known.may_name_project(self._row) else None
        if TOOL in slot.schema.get("x-words", ()):
            return TOOL
        return known.names.get(slot.name) if "reads-only" in traits else None

    def _source(self, slot: Slot) -> str | None:
        """The field of a reply that has an id for it: `noteId` also for `parentNoteId`."""
        name = slot.name.lower().removesuffix("s")
        fitting = (
            source
            for source in self._known.ids
            if name != "id" and (source.lower().endswith(name) or name.endswith(source.lower()))
        )
        return min(fitting, key=lambda source: source.lower() != name, default=None)

    def _resolved(self, schema: Schema) -> Schema:
        """Of an object that may be null, the object."""
        return self._writer.resolved(schema.get("anyOf", [{}])[0] | schema)


def is_project(field: str) -> bool:
    return field.lower().endswith(("projectid", "projectname", "project"))


def _at(value: Any, path: Path) -> Any:
    for part in path:
        try:
            value = value[part]
        except (LookupError, TypeError):
            return None
    return value
