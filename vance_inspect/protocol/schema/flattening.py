"""Merges a schema with those that it refers to, so that the result allows the same values."""

from typing import Any
from urllib.parse import unquote

from vance_inspect.errors import InspectError
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.schema.keywords import (
    FORMAT_TYPES,
    LIMITS,
    Keywords,
    Schema,
    as_list,
    check,
    identity_of,
    within,
)
from vance_inspect.protocol.text import quote

Roots = list[tuple[Any, str]]
"""Where a `$ref` is looked for, with their places: the payload's schema, then the file."""
_Layer = tuple[Schema, str, str | None]
"""A schema, its place, and the keyword with which it adds null to the schema that it refers to."""

_MAX_REFERENCES = 20
_REFERRING = ("$ref", "allOf", "anyOf", "oneOf")
_STRUCTURE = {"properties", "required", "items", "additionalProperties"}
_STRICTER = {"ge": max, "gt": max, "min_length": max, "le": min, "lt": min, "max_length": min}


def flatten(schema: Any, place: str, roots: Roots) -> tuple[Schema, str, str]:
    """The keywords of a schema and of all it refers to; the place and name of the last."""
    layers: list[_Layer] = []
    name = ""
    for _ in range(_MAX_REFERENCES):
        own = _checked(schema, place)
        referring = [key for key in _REFERRING if own.get(key) is not None]
        if not referring:
            return _merged([*layers, (own, place, None)]), place, name
        keyword, *others = referring
        if beside := [*others, *sorted(_STRUCTURE & own.keys())]:
            raise InspectError(f"{place} has both {keyword} and {beside[0]}; use one of them")
        target, own_place, adds_null = own.pop(keyword), place, False
        if keyword == "$ref":
            schema, place, name = _follow(target, place, roots)
        elif keyword == "allOf":
            if len(target) > 1:
                raise InspectError(f"{place}.allOf may hold only one schema; merge them")
            schema, place = target[0], f"{place}.allOf.0"
        else:
            schema, place, adds_null = _alternatives(target, place, keyword)
        layers.append((own, own_place, keyword if adds_null else None))
    raise InspectError(f"{place} refers to itself, or through over {_MAX_REFERENCES} references")


def allows_null(schema: Schema) -> bool:
    """Whether its own `type` and `enum` do."""
    types, values = as_list(schema.get("type")), schema.get("enum")
    return (not types or "null" in types) and (not values or None in values)


def _checked(schema: Any, place: str) -> Schema:
    if schema is True:
        return {}
    if type(schema) is dict:
        schema = schema | {key: as_list(schema[key]) for key in ("type", "x-kind") if key in schema}
    try:
        check(Keywords, schema, place)
    except InspectError as error:
        raise InspectError(str(error).replace(f"{place}.type.0 ", f"{place}.type ")) from None
    checked: Schema = {key: value for key, value in schema.items() if (key, value) != ("type", [])}
    if "const" in checked:
        if checked.get("enum"):
            raise InspectError(f"{place} has both const and enum; use one of them")
        checked["enum"] = [checked.pop("const")]
    return checked


def _merged(layers: list[_Layer]) -> Schema:
    """One schema from a chain in which each refers to the next. `nullable` decides about null."""
    if not any("type" in schema for schema, _, _ in layers):
        for schema, place, _ in layers:
            schema |= _implied_type(schema, place)
    flat: Schema = {}
    null = True
    for schema, place, adds_null in reversed(layers):
        if adds_null == "oneOf" and null:
            raise InspectError(f"{place}.oneOf has two schemas that allow null; use anyOf")
        null = bool(schema.get("nullable") or ((null or adds_null) and allows_null(schema)))
        for keyword, value in schema.items():
            flat[keyword] = _both(keyword, value, flat.get(keyword), place)
        if adds_null or flat.get("nullable") or flat.get("type") or flat.get("enum"):
            flat["nullable"] = null
    return flat


def _implied_type(schema: Schema, place: str) -> Schema:
    structure = _STRUCTURE & schema.keys()
    if "items" in structure and len(structure) > 1:
        raise InspectError(f"{place} describes both an array and an object; give its type")
    if structure:
        return {"type": ["array" if "items" in structure else "object"]}
    return {"type": FORMAT_TYPES[schema["format"]]} if schema.get("format") in FORMAT_TYPES else {}


def _both(keyword: str, outer: Any, inner: Any, place: str) -> Any:
    """The value of a keyword that a schema and the one that it refers to may both have."""
    if outer is None or inner is None:
        return outer
    if keyword in LIMITS and keyword != "pattern":
        return _STRICTER[LIMITS[keyword][0]](outer, inner)
    if keyword in ("type", "enum", "pattern", "format"):
        null = "null" if keyword == "type" else None
        first, second = ({identity_of(v) for v in as_list(x) if v != null} for x in (outer, inner))
        if first != second:
            raise InspectError(f"{place}.{keyword} differs from that of the schema it refers to")
    return outer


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


def _alternatives(schemas: list[Any], place: str, keyword: str) -> tuple[Any, str, bool]:
    """The one schema that `anyOf` or `oneOf` amounts to, its place, and whether it adds null."""
    place = within(place, keyword)
    checked = [(_checked(one, f"{place}.{at}"), f"{place}.{at}") for at, one in enumerate(schemas)]
    others = [(schema, where) for schema, where in checked if _plain_types(schema) != ["null"]]
    if len(others) == 1 and len(checked) <= 2:
        return *others[0], len(checked) == 2
    if not all(_plain_types(schema) for schema, _ in checked):
        raise InspectError(f"{place} may only add null to a schema, or list plain types; use {{}}")
    types = [name for schema, _ in checked for name in dict.fromkeys(schema["type"])]
    if keyword == "oneOf" and (len(set(types)) < len(types) or {"integer", "number"} <= {*types}):
        raise InspectError(f"{place} has two schemas that allow the same value; use anyOf")
    return {"type": types}, place, False


def _plain_types(schema: Schema) -> list[str]:
    """Its types, if it checks nothing else."""
    checks = {"enum", "format", "nullable", *_REFERRING, *_STRUCTURE, *LIMITS}
    return [] if checks & schema.keys() else as_list(schema.get("type"))
