"""How a catalog differs from the built-in one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vance_inspect.learning.catalog import label
from vance_inspect.protocol.catalog import BUILT_IN, Catalog
from vance_inspect.protocol.catalog_file import dump_catalog
from vance_inspect.protocol.schema.keywords import Schema, as_list


@dataclass(frozen=True)
class Changes:
    new: dict[str, str]
    """By type: what it is, in a line."""
    changed: dict[str, list[str]]


def compare(catalog: Catalog) -> Changes:
    before, after = dump_catalog(BUILT_IN), dump_catalog(catalog)
    old_entries = {(each["channel"], each["type"]): each for each in before["types"]}
    changes = Changes({}, {})
    for entry in after["types"]:
        key = entry["channel"], entry["type"]
        if (old := old_entries.get(key)) is None:
            changes.new[label(*key)] = _summary(entry)
            continue
        lines = [
            f"{name} is {entry[name] or 'none'}, was {old[name] or 'none'}"
            for name in ("direction", "needs", "reply")
            if entry[name] != old[name]
        ]
        schemas = _Schemas(before["$defs"], after["$defs"])
        lines += schemas.differences(old["payload"], entry["payload"], "data")
        lines += schemas.differences(old["replyPayload"], entry["replyPayload"], "reply.data")
        if lines:
            changes.changed[label(*key)] = lines
    return changes


def _summary(entry: dict[str, Any]) -> str:
    def class_of(key: str) -> str:
        return str(entry[key]["$ref"]).rpartition("/")[2] if entry[key] else ""

    parts = [entry["direction"], class_of("payload")]
    if entry["needs"] != "any":
        parts.append(f"only while {entry['needs']}")
    if entry["reply"]:
        parts.append(f"answered with {class_of('replyPayload') or 'no known fields'}")
    return ", ".join(filter(None, parts))


class _Schemas:
    """Compares each pair of classes once."""

    def __init__(self, before: dict[str, Schema], after: dict[str, Schema]) -> None:
        self._before, self._after = before, after
        self._compared: set[tuple[str, str]] = set()

    def differences(self, a: Schema | None, b: Schema | None, path: str) -> Iterator[str]:
        if a is None or b is None:
            if a is not b:
                yield f"{path} is {'new' if a is None else 'gone'}"
            return
        a, b = _resolved(a, self._before), _resolved(b, self._after)
        if "$ref" in a and "$ref" in b:
            if (a["$ref"], b["$ref"]) in self._compared:
                return
            self._compared.add((a["$ref"], b["$ref"]))
        if _form(a) != _form(b):
            yield f"{path} is {_form(b)}, was {_form(a)}"
            return
        for verb, first, second in (("gains", b, a), ("loses", a, b)):
            if values := [v for v in first.get("enum", ()) if v not in (*second["enum"], None)]:
                yield f"{path} {verb} {', '.join(values)}"
        if "items" in a:
            yield from self.differences(a["items"], b["items"], f"{path}[]")
        if (key := "additionalProperties") in a:
            yield from self.differences(a[key], b[key], f"{path}.*")
        old, new = a.get("properties", {}), b.get("properties", {})
        for name in old | new:
            yield from self.differences(old.get(name), new.get(name), f"{path}.{name}")
            if name in new and name in a.get("required", ()) and name not in b.get("required", ()):
                yield f"{path}.{name} may be absent"


def _resolved(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    schema = dict(schema.get("anyOf", [schema])[0])
    return definitions.get(schema.get("$ref", "").rpartition("/")[2], {}) | schema


def _form(schema: Schema) -> str:
    if "enum" in schema:
        return "an enum"
    if "additionalProperties" in schema:
        return "a map"
    types = sorted(set(as_list(schema.get("type"))) - {"null"})
    return str(schema.get("format") or " or ".join(types) or "any JSON")
