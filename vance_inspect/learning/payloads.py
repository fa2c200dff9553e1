"""The JSON that Jackson makes of a Java type, as JSON Schema.

No field is required: Java says only which may be null, and the Brain runs no bean validation.
"""

import re
from collections.abc import Iterator
from itertools import count

from tree_sitter import Node

from vance_inspect.learning.checkout import MAX_DEPTH, Checkout
from vance_inspect.learning.expressions import Expressions
from vance_inspect.learning.java import (
    OBJECT,
    JavaClass,
    JavaType,
    annotation_values,
    annotations,
    declared_type,
    modifiers,
    name_of,
    parameters,
    part,
    text,
)
from vance_inspect.protocol.schema.keywords import Schema

_FORMS: list[tuple[str, Schema]] = [
    ("String CharSequence char Character UUID URI URL Locale ZoneId", {"type": "string"}),
    ("int Integer long Long short Short byte Byte BigInteger", {"type": "integer"}),
    ("double Double float Float BigDecimal Number", {"type": "number"}),
    ("boolean Boolean", {"type": "boolean"}),
    ("Instant OffsetDateTime Date", {"type": ["integer", "string"], "format": "date-time"}),
    ("ObjectNode", {"type": "object"}),
    ("ArrayNode", {"type": "array"}),
    # Whether these are text, a number or an array depends on the mapper's settings.
    ("Duration LocalDate LocalTime LocalDateTime ZonedDateTime", {}),
    ("Object JsonNode", {}),
]
_PLAIN = {name: schema for names, schema in _FORMS for name in names.split()}
_ARRAY = re.compile(r"\[]|Collection|Iterable|\w*(List|Set|Deque|Queue)")
_MAP = re.compile(r"\w*Map")
_CUSTOM = ("JsonSerialize", "JsonDeserialize", "JsonFormat", "JsonRawValue", "JsonTypeInfo")
_NAMING = {"SnakeCase": "_", "KebabCase": "-", "LowerDotCase": "."}
_MAX_USES = 100
"""The most variants of one generic class. A class that nests its own type has endless ones."""
_GETTER = re.compile(r"(?:get|is)([A-Z]\w*)")


class Payloads:
    """Each class is written once, into `definitions`."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._expressions = checkout, Expressions(checkout)
        self.definitions: dict[str, Schema] = {}
        self.nullable: dict[str, set[str]] = {}
        """By definition: the fields that the source allows to be absent."""
        self._names: dict[JavaType, str] = {}

    def schema(self, type_: JavaType, place: str, depth: int = 0) -> Schema:
        """The schema of a Java type; `{}`, any JSON, where its form cannot be determined."""
        if depth > MAX_DEPTH:
            return self._unknown(place, f"it is nested deeper than {MAX_DEPTH} levels")
        if type_.declaration:
            return self._declared(type_, type_.declaration, place, depth)
        inner = type_.arguments[-1] if type_.arguments else OBJECT
        if type_.name in _PLAIN:
            return dict(_PLAIN[type_.name])
        if (type_.name, inner.name) == ("[]", "byte"):
            return {"type": "string", "format": "base64"}
        if type_.name in ("Optional", "AtomicReference"):
            return self.schema(inner, place, depth + 1)
        is_map = _MAP.fullmatch(type_.name)
        if not (is_map or _ARRAY.fullmatch(type_.name)):
            return self._unknown(place, f"the checkout has no class {type_.name}")
        items = self.schema(inner, place, depth + 1)
        items = _or_null(items) if inner.nullable else items
        if is_map:
            return {"type": "object", "additionalProperties": items}
        return {"type": "array", "items": items}

    def _unknown(self, place: str, why: str) -> Schema:
        self._checkout.warn(f"the form of {place}: {why}")
        return {}

    def _declared(self, type_: JavaType, class_: JavaClass, place: str, depth: int) -> Schema:
        lineage = self._checkout.lineage(type_)
        classes = [each.declaration for each in lineage if each.declaration]
        marked = {name for each in classes for name in annotations(each.node)}
        inside = {name for each in classes for m in each.members for name in annotations(m)}
        is_enum = class_.node.type == "enum_declaration"
        own_way = {"JsonValue", *(["JsonCreator", "JsonEnumDefaultValue"] if is_enum else [])}
        if custom := sorted(marked.intersection(_CUSTOM) | (inside & own_way)):
            return self._unknown(place, f"{class_.name} has @{custom[0]}")
        if is_enum:
            constants = (each for each in class_.members if each.type == "enum_constant")
            values = [name for c in constants for name in self._names_of(c, name_of(c), class_)]
            return {"type": "string", "enum": list(dict.fromkeys(values))} if values else {}
        if class_.is_abstract:
            return self._unknown(place, f"{class_.name} is abstract")
        for parent in lineage:
            is_collection = _MAP.fullmatch(parent.name) or _ARRAY.fullmatch(parent.name)
            if is_collection and not parent.declaration:
                return self.schema(parent, place, depth + 1)
        if type_ not in self._names:
            if type_.arguments and sum(t.declaration is class_ for t in self._names) >= _MAX_USES:
                return self._unknown(place, f"{class_.name} has over {_MAX_USES} type arguments")
            self._define(type_, lineage, depth)
        return {"$ref": f"#/$defs/{self._names[type_]}"}

    def _define(self, type_: JavaType, lineage: list[JavaType], depth: int) -> None:
        names = (f"{type_.name}{number if number > 1 else ''}" for number in count(1))
        name = self._names[type_] = next(each for each in names if each not in self.definitions)
        properties: Schema = {}
        self.definitions[name] = {"type": "object", "properties": properties}
        nullable = self.nullable[name] = set()
        for owner in reversed(lineage):
            if not (class_ := owner.declaration):
                continue
            if (parent := part(class_.node, "superclass")) and not self._checkout.type_of(
                parent.named_children[-1], class_
            ).declaration:
                self._checkout.warn(f"the fields that {class_.name} inherits: {text(parent)}")
            for keys, member, member_type in self._properties(class_, owner):
                marks, place = annotations(member), f"{class_.name}.{keys[0]}"
                if custom := [each for each in _CUSTOM if each in marks]:
                    schema = self._unknown(place, f"it has @{custom[0]}")
                else:
                    schema = self.schema(member_type, place, depth + 1)
                if "JsonUnwrapped" in marks:
                    inner = self.definitions.get(schema.get("$ref", "").rpartition("/")[2], {})
                    plain = not annotation_values(marks["JsonUnwrapped"], "prefix")
                    properties |= inner.get("properties", {}) if plain else {}
                    continue
                properties |= {key: dict(schema) for key in keys}
                nullable.update(keys if "Nullable" in marks else ())

    def _properties(
        self, class_: JavaClass, owner: JavaType
    ) -> Iterator[tuple[list[str], Node, JavaType]]:
        """The JSON names, declaration and type of each field, and of each getter without one."""
        marks = annotations(class_.node)
        is_record = class_.node.type == "record_declaration"
        members: dict[str, Node] = {}
        arrays = set()
        for name, (declaration, declarator) in class_.fields.items():
            if declaration.type != "constant_declaration":
                is_flag = text(part(declaration, "type")) == "boolean" and name.startswith("is")
                getter = _GETTER.fullmatch(name) if is_flag and not is_record else None
                members[_decapitalized(getter[1]) if getter else name] = declaration
                if part(declarator, "dimensions") or declarator.type == "spread_parameter":
                    arrays.add(name)
        listed = annotation_values(marks.get("JsonIgnoreProperties"))
        ignored = {self._expressions.string(each, class_) for each in listed}
        for name, methods in class_.methods.items():
            for method in methods:
                getter = _GETTER.fullmatch(name)
                if getter and not parameters(method) and "public" in modifiers(method):
                    key = _decapitalized(getter[1])
                    if {"JsonIgnore", "JsonAnyGetter"} & annotations(method).keys():
                        ignored.add(key)
                    elif key not in members or "JsonProperty" in annotations(method):
                        members[key] = method
        naming = text(marks.get("JsonNaming"))
        joint = next((joint for word, joint in _NAMING.items() if word in naming), None)
        for name, member in members.items():
            hidden = {"JsonIgnore", "JsonAnySetter", "JsonAnyGetter"} & annotations(member).keys()
            if name in ignored or hidden or {"static", "transient"} & modifiers(member):
                continue
            found = self._checkout.type_of(declared_type(member), class_, owner.bindings)
            found = JavaType("[]", (found,)) if name in arrays else found
            key = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", joint, name).lower() if joint else name
            yield self._names_of(member, key, class_), member, found

    def _names_of(self, declaration: Node, usual: str, scope: JavaClass) -> list[str]:
        """What a field or an enum's constant is called in JSON, and then its aliases."""
        marks = annotations(declaration)
        names, aliases = (
            list(filter(None, (self._expressions.string(each, scope) for each in values)))
            for values in map(annotation_values, map(marks.get, ("JsonProperty", "JsonAlias")))
        )
        return [*(names or [usual]), *aliases]


def _decapitalized(name: str) -> str:
    return name[0].lower() + name[1:]


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]} if schema else schema
