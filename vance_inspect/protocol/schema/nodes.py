"""One place in a schema: checked, with references followed, and laid over what it overrides."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from vance_inspect.errors import InspectError
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.schema.keywords import Keywords, Schema, as_list, check, within
from vance_inspect.protocol.schema.writer import SchemaWriter
from vance_inspect.protocol.text import quote

Roots = list[tuple[Any, str]]
"""Where a `$ref` is looked for, with their places: the payload's schema, then the file."""

_MAX_REFERENCES = 20
_STRUCTURE = {"properties", "required", "items", "additionalProperties"}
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
        own, place, name = _flatten(schema, place, context.roots)
        base = base | base["anyOf"][0] | {"nullable": True} if "anyOf" in base else base
        base = context.writer.resolved(base)
        if own.get("type") and not _types(own) <= _types(base):
            base = {key: base[key] for key in _OUTLAST_A_NEW_TYPE if key in base}
        inherited = {key: base[key] for key in base if context.inherit or key.startswith("x-")}
        keywords = {key: value for key, value in (inherited | own).items() if value is not None}
        deciding = own if own.get("type") else keywords
        listed = as_list(deciding.get("enum"))
        nullable = (
            bool(deciding.get("nullable"))
            or None in listed
            or "null" in as_list(deciding.get("type"))
        )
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
        if self.keywords.get("properties") or self.keywords.get("required"):
            return True
        return "properties" in self.keywords and not self.keywords.get("additionalProperties")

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
        own, base = self._own.get(keyword, {}), self._base.get(keyword, {})
        own = {} if own in (None, False) else own
        return Node.read(own, within(self.place, keyword), base, self._context)

    def properties(self) -> Iterator[tuple[str, "Node", bool]]:
        """Each field's name and node, and whether it is required."""
        own, base = self._own.get("properties") or {}, self._base.get("properties", {})
        names = self.keywords.get("properties", {})
        for name in self._own.get("required") or ():
            if names and name not in names:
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


def _flatten(schema: Any, place: str, roots: Roots) -> tuple[Schema, str, str]:
    """The keywords of a schema and of all it refers to; the place and name of the last."""
    flat: Schema = {}
    name = ""
    for _ in range(_MAX_REFERENCES):
        schema = _checked(schema, place)
        flat = schema | flat
        keyword = next(
            (key for key in ("$ref", "allOf", "anyOf", "oneOf") if schema.get(key)), None
        )
        if keyword is None:
            return _with_implied(flat), place, name
        if beside := sorted(_STRUCTURE & schema.keys()):
            raise InspectError(f"{place} has both {keyword} and {beside[0]}; use one of them")
        target = flat.pop(keyword)
        if keyword == "$ref":
            schema, place, name = _follow(target, place, roots)
        elif keyword == "allOf":
            if len(target) > 1:
                raise InspectError(f"{place}.allOf may hold only one schema; merge them")
            schema, place = target[0], f"{place}.allOf.0"
        else:
            schema, place, nullable = _alternatives(target, within(place, keyword))
            flat |= {"nullable": True} if nullable else {}
    raise InspectError(f"{place} refers to itself, or through over {_MAX_REFERENCES} references")


def _checked(schema: Any, place: str) -> Schema:
    if schema is True:
        return {}
    if type(schema) is dict:
        schema = schema | {key: as_list(schema[key]) for key in ("type", "x-kind") if key in schema}
    try:
        check(Keywords, schema, place)
    except InspectError as error:
        raise InspectError(str(error).replace(f"{place}.type.0 ", f"{place}.type ")) from None
    return dict(schema)


def _with_implied(schema: Schema) -> Schema:
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if not schema.get("type"):
        schema.pop("type", None)
        if _STRUCTURE & schema.keys():
            schema["type"] = "array" if "items" in schema else "object"
    return schema


def _follow(reference: str, place: str, roots: Roots) -> tuple[Any, str, str]:
    start, *steps = unquote(reference).split("/")
    steps = [step.replace("~1", "/").replace("~0", "~") for step in steps]
    if start != "#":
        raise InspectError(f"{place}.$ref is {quote(reference)}; expected #/$defs/NAME")
    hint = ""
    for value, where in roots:
        for step in steps:
            if type(value) is not dict or step not in value:
                hint = hint or (did_you_mean(step, value) if type(value) is dict else "")
                break
            value, where = value[step], within(where, step)
        else:
            return value, where, steps[-1] if steps else ""
    raise InspectError(f"{place}.$ref is {quote(reference)}, which is not defined.{hint}")


def _alternatives(schemas: list[Any], place: str) -> tuple[Any, str, bool]:
    """The one schema that `anyOf` amounts to, its place, and whether null will do too."""
    checked = [
        (_checked(each, f"{place}.{at}"), f"{place}.{at}") for at, each in enumerate(schemas)
    ]
    others = [(schema, where) for schema, where in checked if schema.get("type") != ["null"]]
    nullable = len(others) < len(checked)
    if len(others) == 1:
        return *others[0], nullable
    if any(schema.keys() != {"type"} for schema, _ in others):
        raise InspectError(f"{place} may only add null to a schema, or list plain types; use {{}}")
    return {"type": [name for schema, _ in others for name in schema["type"]]}, place, nullable
