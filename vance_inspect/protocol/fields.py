"""What the models say about each field, in the form that the rest of the code reads."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, get_args, get_origin

from vance_inspect.protocol.catalog import CATALOG, Model, per_catalog
from vance_inspect.protocol.payloads.base import Kind, ObjectReference, Payload, Words

_UNDECLARED = {
    Kind.PERSON: re.compile(r"(?i)((user|tenant)Ids?|displayName|(answered|started)By)$"),
    Kind.NAME: re.compile(r"(?i)(project|group)Ids?$"),
    Kind.TIME: re.compile(r"(Timestamp|At|Ms)$"),
    Kind.ID: re.compile(r"^runId$"),  # In the free-form `data` of a signal.
    Kind.VOLATILE: re.compile(r"^blocks$"),
}
"""Vancetope's naming conventions, for fields that no model has."""
_USUAL_KEYS = ("sessionId", "id", "messageId", "name", "userId")


@dataclass(frozen=True, slots=True)
class DeclaredField:
    """What a model declares about one field. For a list or a map, this describes the items."""

    required: bool = False
    model: Model = None
    """The model of the objects that it holds."""
    kinds: frozenset[Kind] = frozenset()
    words: frozenset[str] = frozenset()
    """The values of its enum, or those that are declared public."""
    enum: bool = False
    numeric: bool = False
    map_depth: int = 0
    """How many maps, whose keys are data rather than field names, lie around the items."""
    untyped: bool = False
    """It may hold any JSON."""


@cache
def fields_of(model: Model) -> dict[str, DeclaredField]:
    """The model's fields, by their names on the wire."""
    declared = model.model_fields.values() if model else ()
    return {
        str(info.alias): _field(info.is_required(), info.rebuild_annotation()) for info in declared
    }


def annotations_of(model: type[Payload]) -> dict[str, Any]:
    """The type of each field with its marks, by its name on the wire."""
    return {str(info.alias): info.rebuild_annotation() for info in model.model_fields.values()}


def field_in(model: Model, name: str) -> DeclaredField:
    """The model's field, or else what a field of that name usually is."""
    return fields_of(model).get(name) or usual_field(name)


def values_of_kind(model: Model, data: Any, kind: Kind) -> Iterator[tuple[str, Any]]:
    """The name and value of each field of this kind in a payload, at any depth."""
    for name, field in fields_of(model).items() if type(data) is dict else ():
        value = data.get(name)
        for item in value if type(value) is list else [value]:
            if field.model:
                yield from values_of_kind(field.model, item, kind)
            elif kind in field.kinds and item is not None:
                yield name, item


def usual_field(name: str) -> DeclaredField:
    """What a field of this name usually is, for REST bodies and other data without a model."""
    known = _usual_fields().get(name)
    if known is not None:
        return known
    return DeclaredField(
        kinds=frozenset(kind for kind, form in _UNDECLARED.items() if form.search(name))
    )


@cache
def keys_of(model: Model) -> tuple[str, ...]:
    """The fields by which to recognise an item of a list, the most reliable first."""
    fields = fields_of(model).items()
    declared = [name for name, field in fields if Kind.KEY in field.kinds]
    ids = [name for name, field in fields if Kind.ID in field.kinds]
    return tuple(declared or dict.fromkeys([*ids[:1], *_USUAL_KEYS]))


def data_models() -> list[type[Payload]]:
    """The models of `data`, for every message type."""
    rows = (row for rows in CATALOG.values() for row in rows.values())
    return [model for row in rows for model in (row.model, row.reply_model) if model]


def with_nested(models: Iterable[Model]) -> list[type[Payload]]:
    """These models and all that they hold, each once."""
    found: dict[type[Payload], None] = {}
    waiting = list(models)
    for model in waiting:
        if model and model not in found:
            found[model] = None
            waiting += (field.model for field in fields_of(model).values())
    return list(found)


@per_catalog
def _usual_fields() -> dict[str, DeclaredField]:
    """What all fields of one name agree on. One is enough to make it a person's, or volatile."""
    usual: dict[str, DeclaredField] = {}
    for model in with_nested(data_models()):
        for name, field in fields_of(model).items():
            so_far = usual.get(name) or DeclaredField(kinds=field.kinds - {Kind.KEY}, untyped=True)
            either = (so_far.kinds | field.kinds) & {Kind.PERSON, Kind.VOLATILE}
            usual[name] = replace(
                so_far,
                kinds=so_far.kinds & field.kinds | either,
                words=so_far.words if field.enum else so_far.words | field.words,
                untyped=so_far.untyped and field.untyped,
            )
    return usual


def _field(required: bool, annotation: Any) -> DeclaredField:
    parts = list(_parts([annotation]))
    models = (part for part in parts if isinstance(part, type) and issubclass(part, Payload))
    values = [value for part in parts if get_origin(part) is Literal for value in get_args(part)]
    words = [word for part in parts if isinstance(part, Words) for word in part.words]
    return DeclaredField(
        required,
        next(models, None),
        frozenset(part for part in parts if isinstance(part, Kind)),
        frozenset(word for word in (*values, *words) if type(word) is str),
        enum=bool(values),
        numeric=int in parts or float in parts or int in map(type, values),
        map_depth=sum(get_origin(part) is dict for part in parts),
        untyped=Any in parts,
    )


def _parts(annotations: Iterable[Any]) -> Iterator[Any]:
    for annotation in annotations:
        yield annotation.model if isinstance(annotation, ObjectReference) else annotation
        yield from _parts(get_args(annotation))
