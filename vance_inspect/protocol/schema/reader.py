"""Makes payload models from JSON Schema, of the same kind as the built-in ones."""

import re
from typing import Annotated, Any, Optional

from pydantic import Field, PlainValidator, create_model

from vance_inspect.errors import InspectError
from vance_inspect.protocol.catalog import Model
from vance_inspect.protocol.payloads.base import Kind, ObjectReference, Payload, Words
from vance_inspect.protocol.schema.keywords import (
    FREE_TEXT,
    Schema,
    Verbatim,
    as_list,
    within,
)
from vance_inspect.protocol.schema.nodes import Node, SchemaContext
from vance_inspect.protocol.schema.values import limited, scalar
from vance_inspect.protocol.schema.writer import SchemaWriter, guess
from vance_inspect.protocol.summary import TEMPLATE
from vance_inspect.protocol.text import quote

MAX_NESTING = 40
"""Objects, arrays and maps within each other, not counting an object's reference to itself."""

# Types are made at run time here, which a type checker cannot follow.
_Annotated: Any = Annotated
_Optional: Any = Optional
_List: Any = list
_Dict: Any = dict


class SchemaReader:
    """Reads the schemas of one file. Raises InspectError, naming the place."""

    def __init__(self, document: Schema) -> None:
        self._document = document
        self._writer = SchemaWriter()
        self._models: dict[tuple[str, str], ObjectReference] = {}
        """By a schema's place and what it overrides."""
        self._heights: dict[tuple[str, str], int] = {}
        """How many levels lie below each model."""
        self._deepest = 0

    def model(self, schema: object, place: str, name: str, overridden: Model) -> Model:
        """The model of a type's `data`; None if the schema names no fields."""
        base = self._writer.reference(overridden) if overridden else {}
        roots = [(schema, place), (self._document, "")]
        context = SchemaContext(self._writer, roots, self._document.get("inherit", False))
        node = Node.read(schema, place, base, context)
        if node.types not in ([], ["object"]):
            raise InspectError(f"{node.place} must describe an object, since `data` is one")
        if "enum" in node.keywords or (node.is_map and not node.has_fields):
            raise InspectError(f"{node.place} must name its fields in properties, or be {{}}")
        if not node.has_fields:
            return None
        model = self._object(node, name, 0).model
        if not (model.shown or overridden or "x-summary" in node.keywords):
            plain = [key for key in node.keywords.get("properties", ()) if key.isidentifier()]
            model.shown = tuple(f"{key}={{{key}:q}}" for key in plain[:4] if key.isascii())
        return model

    def _object(self, node: Node, name: str, depth: int) -> ObjectReference:
        if node.identity in self._models:
            self._reach(node, depth + self._heights.get(node.identity, 0))
            return self._models[node.identity]
        if node.is_map:
            raise InspectError(
                f"{node.place}.additionalProperties may only be true or false beside named fields"
            )
        deepest, self._deepest = self._deepest, depth
        # Before its fields, which may hold the model itself.
        reference = self._models[node.identity] = ObjectReference()
        fields: dict[str, Any] = {}
        for key, child, required in node.properties():
            annotation = self._annotation(child, key[:1].upper() + key[1:], depth + 1)
            annotation = _Annotated[annotation, Verbatim(child.keywords), *_marks(key, child)]
            # A key may be any text, so it is only the field's alias.
            fields[f"field_{len(fields)}"] = (
                (annotation, Field(alias=key))
                if required
                else (_Optional[annotation], Field(None, alias=key))
            )
        title = re.sub(r"\W", "", node.name or name)
        model = reference.model = create_model(title, __base__=Payload, **fields)
        model.shown, model.closed = _summary(node), node.closed
        model.in_spec = tuple(node.keywords.get("x-in-spec", ()))
        self._heights[node.identity] = self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return reference

    def _reach(self, node: Node, depth: int) -> None:
        if depth > MAX_NESTING:
            raise InspectError(f"{node.place[:200]} is nested deeper than {MAX_NESTING} levels")
        self._deepest = max(self._deepest, depth)

    def _annotation(self, node: Node, name: str, depth: int) -> Any:
        self._reach(node, depth)
        if "enum" in node.keywords or node.types not in (["object"], ["array"]):
            annotation = scalar(node)
        elif node.types == ["object"] and node.has_fields:
            reference = self._object(node, name, depth)
            annotation = _Annotated[object, reference, PlainValidator(reference.validate)]
        elif node.types == ["object"]:
            annotation = _Dict[str, self._items(node.child("additionalProperties"), name, depth)]
        else:
            annotation = _List[self._items(node.child("items"), name, depth)]
        needs_null = node.nullable and annotation is not Any
        return _Optional[limited(annotation, node)] if needs_null else limited(annotation, node)

    def _items(self, node: Node, name: str, depth: int) -> Any:
        annotation = self._annotation(node, name, depth + 1)
        verbatim = Verbatim(node.keywords)
        return _Annotated[annotation, verbatim] if verbatim.keywords else annotation


def _marks(key: str, node: Node) -> list[Kind | Words]:
    guessed = guess(key)
    kinds = as_list(node.mark("x-kind", sorted(guessed.kinds)))
    for kind in kinds:
        if kind not in (FREE_TEXT, *Kind):
            choices = ", ".join([FREE_TEXT, *Kind])
            raise InspectError(f"{node.place}.x-kind is {quote(kind)}, not one of {choices}")
    usual_words = guessed.words if node.is_new_text else ()
    words = Words(*node.mark("x-words", usual_words))
    return [*(Kind(kind) for kind in kinds if kind != FREE_TEXT), words]


def _summary(node: Node) -> tuple[str, ...]:
    templates = node.keywords.get("x-summary", ())
    for template in templates:
        if not (template.isprintable() and TEMPLATE.fullmatch(template)):
            place = within(node.place, "x-summary")
            raise InspectError(f"{place} has {quote(template)}; each part names one {{field}}")
    return tuple(templates)
