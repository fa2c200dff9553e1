"""Writes payload models as JSON Schema."""

from itertools import count
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from vance_inspect.protocol.catalog import BUILT_IN, using
from vance_inspect.protocol.fields import DeclaredField, annotations_of, fields_of, usual_field
from vance_inspect.protocol.payloads.base import Kind, ObjectReference, Payload
from vance_inspect.protocol.schema.keywords import (
    FORMATS,
    FREE_TEXT,
    SCALARS,
    Schema,
    Verbatim,
    as_list,
)

_TYPE_NAMES: dict[object, str] = {type_: name for name, type_ in SCALARS.items()}
_FORMAT_CHECKS = {name: get_args(annotation)[1] for name, annotation in FORMATS.items()}


def guess(name: str) -> DeclaredField:
    """The kinds and words of a field whose schema gives none, going by its name."""
    with using(BUILT_IN):
        usual = usual_field(name)
    if name.endswith(("Id", "Ids")) and not usual.kinds & {Kind.PERSON, Kind.NAME}:
        return DeclaredField(kinds=usual.kinds | {Kind.ID})
    return usual


class SchemaWriter:
    """Each model is written once, into `definitions`."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[type[Payload], str] = {}

    def reference(self, model: type[Payload]) -> Schema:
        if model not in self._names:
            names = (f"{model.__name__}{number if number > 1 else ''}" for number in count(1))
            name = self._names[model] = next(n for n in names if n not in self.definitions)
            self.definitions[name] = {}  # Before its fields, which may hold the model itself.
            self.definitions[name] = self._object(model)
        return {"$ref": f"#/$defs/{self._names[model]}"}

    def resolved(self, schema: Schema) -> Schema:
        """A schema of this writer's, with its definition in place of its `$ref`."""
        name = schema.get("$ref", "").rpartition("/")[2]
        return self.definitions.get(name, {}) | schema

    def _object(self, model: type[Payload]) -> Schema:
        fields = fields_of(model)
        properties = {}
        for name, annotation in annotations_of(model).items():
            schema = self._schema(annotation, show_null=fields[name].required)
            properties[name] = schema | _marks(name, fields[name])
        lists = {
            "required": [name for name, field in fields.items() if field.required],
            "x-summary": list(model.shown),
            "x-in-spec": list(model.in_spec),
        }
        given: Schema = {keyword: items for keyword, items in lists.items() if items}
        given |= {"additionalProperties": False} if model.closed else {}
        return {"type": "object", "properties": properties} | given

    def _schema(self, annotation: Any, *, show_null: bool = True) -> Schema:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            reference = arguments[1] if isinstance(arguments[1], ObjectReference) else None
            inner = reference.model if reference else arguments[0]
            schema = self._schema(inner, show_null=show_null)
            for mark in arguments[1:]:
                schema |= mark.keywords if isinstance(mark, Verbatim) else {}
                for name, check in _FORMAT_CHECKS.items():
                    if check is mark:
                        schema["format"] = name
            return schema
        if origin in (Union, UnionType):
            first, *others = (self._schema(each) for each in arguments if each is not NoneType)
            if others:
                first["type"] = [each["type"] for each in (first, *others)]
            return _nullable(first) if show_null and NoneType in arguments else first
        if origin is Literal:
            types = list(dict.fromkeys(_TYPE_NAMES[type(value)] for value in arguments))
            return {"type": types if len(types) > 1 else types[0], "enum": list(arguments)}
        if origin is list:
            return {"type": "array", "items": self._schema(arguments[0])}
        if origin is dict:
            return {"type": "object", "additionalProperties": self._schema(arguments[1])}
        if annotation in _TYPE_NAMES:
            return {"type": _TYPE_NAMES[annotation]}
        return {} if annotation is Any else self.reference(annotation)


def _nullable(schema: Schema) -> Schema:
    if "$ref" in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    values = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": [*as_list(schema["type"]), "null"]} | values if schema else schema


def _marks(name: str, field: DeclaredField) -> Schema:
    marks: Schema = {}
    if field.kinds or guess(name).kinds:
        kinds = sorted(kind.value for kind in field.kinds) or [FREE_TEXT]
        marks["x-kind"] = kinds if len(kinds) > 1 else kinds[0]
    if field.words and not field.enum:
        marks["x-words"] = sorted(field.words)
    return marks
