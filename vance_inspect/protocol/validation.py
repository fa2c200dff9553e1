"""Validators from type annotations, by pydantic-core.

Pydantic's own models would do the same, but importing it and defining a hundred of them takes half
of a command's start-up.
"""

from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

from pydantic_core import SchemaValidator, core_schema

Declared = dict[str, tuple[Any, bool]]
"""By key: its annotation, and whether it is required."""

_SCALARS = {str: "str", int: "int", float: "float", bool: "bool"}


class Check:
    """Annotates a type with a function that returns the value, or raises PydanticCustomError."""

    def __init__(self, function: Callable[[Any], object], *, alone: bool = False) -> None:
        """`alone`: it stands in for the check of the type, rather than following it."""
        self.function, self.alone = function, alone


class Limits:
    """Annotates a type with pydantic's `ge`, `min_length`, `pattern` and the like."""

    def __init__(self, **limits: object) -> None:
        self.limits = limits


class Key:
    """Annotates a field whose key is not its name in camel case."""

    def __init__(self, key: str) -> None:
        self.key = key


class _Model(type):
    """Without a metaclass, mypy takes a class to be unhashable."""


class JsonObject(metaclass=_Model):
    """Describes a JSON object; there are no instances. A field with a default may be absent."""

    @classmethod
    @cache
    def declared(cls) -> Declared:
        hints = get_type_hints(cls, include_extras=True)
        return {
            _key(name, hint): (hint, not any(name in vars(base) for base in cls.__mro__))
            for name, hint in hints.items()
            if get_origin(hint) is not ClassVar
        }


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))


def validator(annotation: Any, *, strict: bool = True) -> SchemaValidator:
    """Objects are closed to unknown keys. Unless `strict`, "1" passes for 1 and is converted."""
    compiler = _Compiler(strict)
    schema = compiler.schema(annotation)
    return SchemaValidator(core_schema.definitions_schema(schema, [*compiler.objects.values()]))


class _Compiler:
    def __init__(self, strict: bool) -> None:
        self.objects: dict[type[JsonObject], Any] = {}
        self._strict = strict

    def schema(self, annotation: Any) -> Any:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if annotation is Any:
            return core_schema.any_schema()
        if origin is Annotated:
            return self._marked(arguments[0], arguments[1:])
        if origin in (Union, UnionType):
            [present] = (each for each in arguments if each is not NoneType)
            return core_schema.nullable_schema(self.schema(present))
        if origin is Literal:
            return core_schema.literal_schema(list(arguments))
        if origin is list:
            return core_schema.list_schema(self.schema(arguments[0]), strict=self._strict)
        if origin is tuple:
            return core_schema.tuple_schema([*map(self.schema, arguments)], strict=self._strict)
        if origin is dict:
            return core_schema.dict_schema(None, self.schema(arguments[1]), strict=self._strict)
        if annotation in _SCALARS:
            return {"type": _SCALARS[annotation], "strict": self._strict}
        return self._object(annotation)

    def _marked(self, annotation: Any, marks: tuple[object, ...]) -> Any:
        check = next((mark for mark in marks if isinstance(mark, Check)), None)
        if check and check.alone:
            return core_schema.no_info_plain_validator_function(check.function)
        schema = self.schema(annotation)
        for mark in marks:
            schema |= mark.limits if isinstance(mark, Limits) else {}
        if check:
            return core_schema.no_info_after_validator_function(check.function, schema)
        return schema

    def _object(self, model: type[JsonObject]) -> Any:
        reference = str(id(model))
        if model not in self.objects:
            self.objects[model] = None  # Before its fields, which may hold the model itself.
            fields = {
                key: core_schema.typed_dict_field(self.schema(annotation), required=required)
                for key, (annotation, required) in model.declared().items()
            }
            self.objects[model] = core_schema.typed_dict_schema(
                fields, extra_behavior="forbid", strict=True, ref=reference
            )
        return core_schema.definition_reference_schema(reference)


def object_type(name: str, declared: Declared, base: type[Any] = JsonObject) -> Any:
    """An object whose fields are known only at run time. `declared` may be filled in afterwards."""
    return type(name, (base,), {"declared": classmethod(lambda _: declared)})


def _key(name: str, annotation: Any) -> str:
    keys = (mark.key for mark in get_args(annotation) if isinstance(mark, Key))
    return next(keys, None) or camel_case(name)
