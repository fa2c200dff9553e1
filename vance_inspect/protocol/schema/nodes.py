"""One place in a schema: checked, with references followed, and laid over what it overrides."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.schema.flattening import Roots, allows_null, flatten
from vance_inspect.protocol.schema.keywords import Schema, as_list, within
from vance_inspect.protocol.schema.writer import SchemaWriter
from vance_inspect.protocol.text import quote

_OUTLAST_A_NEW_TYPE = ("x-kind", "x-words")


@dataclass(frozen=True, slots=True)
class SchemaContext:
    """What all places of one payload's schema share."""

    writer: SchemaWriter
    """The writer of the overridden schemas."""
    roots: Roots
    inherit: bool
    """Every keyword that is left out comes from the overridden schema, not only our own `x-`."""


@dataclass(frozen=True, slots=True)
class Node:
    place: str
    name: str
    """The name of its definition, if it has one."""
    keywords: Schema
    """Its own keywords and the inherited ones. A null removes an inherited keyword."""
    nullable: bool
    _own: Schema
    _base: Schema
    _context: SchemaContext

    @classmethod
    def read(cls, schema: Any, place: str, base: Schema, context: SchemaContext) -> "Node":
        """`base` is the overridden schema; empty if there is none."""
        own, place, name = flatten(schema, place, context.roots)
        base = base | base["anyOf"][0] | {"nullable": True} if "anyOf" in base else base
        base = context.writer.resolved(base)
        if own.get("type") and not _types(own) <= _types(base):
            base = {key: base[key] for key in _OUTLAST_A_NEW_TYPE if key in base}
        inherited = {key: base[key] for key in base if context.inherit or key.startswith("x-")}
        keywords = {key: value for key, value in (inherited | own).items() if value is not None}
        nullable = keywords.get("nullable", allows_null(keywords))
        name = name or own.get("title") or base.get("$ref", "").rpartition("/")[2]
        return cls(place, name, keywords, nullable, own, base, context)

    @property
    def types(self) -> list[str]:
        """Its JSON types, without null."""
        return [
            name for name in dict.fromkeys(as_list(self.keywords.get("type"))) if name != "null"
        ]

    @property
    def has_fields(self) -> bool:
        if self.closed or self.keywords.get("properties") or self.keywords.get("required"):
            return True
        return "properties" in self.keywords and not self.keywords.get("additionalProperties")

    @property
    def closed(self) -> bool:
        return self.keywords.get("additionalProperties") is False

    @property
    def is_map(self) -> bool:
        """Whether it gives a schema for the values of any other keys."""
        return self._own.get("additionalProperties") not in (None, True, False, {})

    @property
    def overrides(self) -> bool:
        return "type" in self._base

    @property
    def is_new_text(self) -> bool:
        return not self.overrides and self.types == ["string"] and "enum" not in self.keywords

    @property
    def identity(self) -> tuple[str, str]:
        """Equal for two nodes that give the same model."""
        return self.place if self._own else "", self._base.get("$ref", "")

    def mark(self, keyword: str, default: Any) -> Any:
        """The value of `x-kind` or `x-words`, which may also stand on the items of an array."""
        items = self.child("items").keywords if self.types == ["array"] else {}
        return items.get(keyword, self.keywords.get(keyword, default))

    def child(self, keyword: str) -> "Node":
        own, base = self._own.get(keyword), self._base.get(keyword) or {}
        return Node.read(
            {} if own is None else own, within(self.place, keyword), base, self._context
        )

    def properties(self) -> Iterator[tuple[str, "Node", bool]]:
        """Each field's name and node, and whether it is required."""
        own, base = self._own.get("properties") or {}, self._base.get("properties", {})
        names = self.keywords.get("properties", {})
        for name in self._own.get("required") or ():
            if (names or self.closed) and name not in names:
                raise InspectError(
                    f"{self.place}.required names {quote(name)}, which is not among its "
                    f"properties.{did_you_mean(name, names)}"
                )
        required = dict.fromkeys(self.keywords.get("required", ()))
        for name in names or self._own.get("required") or ():
            place = within(f"{self.place}.properties", name)
            node = Node.read(own.get(name, {}), place, base.get(name, {}), self._context)
            yield name, node, name in required


def _types(schema: Schema) -> set[str]:
    return set(as_list(schema.get("type"))) - {"null"}
