"""Numbers that stand for what a frame says, so that two runs are compared without reading them.

They err on one side only: frames with equal digests have no difference for `values.Values`.
They hold within one process.
"""

from typing import Any

import orjson

from vance_inspect.protocol.envelope import Message
from vance_inspect.protocol.fields import data_models, fields_of, usual_field, with_nested
from vance_inspect.protocol.payloads.base import Kind

_ASKED = ("processName", "name", "content", "path", "projectId", "takeover", "command")
_NAMES_KEPT = 10_000


def fingerprint(message: Message) -> int:
    """What tells one request from another of its type."""
    return hash(orjson.dumps(list(map(message.data.get, _ASKED))))


class Digests:
    def __init__(self) -> None:
        self._decisive = {
            name
            for model in with_nested(data_models())
            for name, field in fields_of(model).items()
            if field.enum or Kind.CODE in field.kinds
        }
        """The names of the fields whose value always counts, in some model."""
        self._incidental: dict[str, bool] = {}
        """By name: whether a field is an id or a time in every model."""

    def of(self, message: Message) -> tuple[int, int]:
        """Of the shape, which is what counts by default, and of the content, as for `--exact`."""
        values: list[object] = []
        shape = hash((self._shape(message.payload.get("data"), "", values), not message.session_id))
        return shape, hash((shape, orjson.dumps(values)))

    def _shape(self, value: Any, name: str, values: list[object]) -> object:
        kind = type(value)
        if kind is dict:
            return tuple([(key, self._shape(item, key, values)) for key, item in value.items()])
        if kind is list:
            values.append(len(value))
            shapes = {self._shape(item, name, values) for item in value}
            # Items are paired by their keys. Only if all have one shape does that not matter.
            whole = orjson.dumps(value) if len(value) > 1 else None
            values.append(whole and orjson.Fragment(whole))
            return list, (whole if len(shapes) > 1 else tuple(shapes))
        if kind is bool or name in self._decisive:
            return repr(value)
        if (incidental := self._incidental.get(name)) is None:
            if len(self._incidental) > _NAMES_KEPT:
                self._incidental.clear()
            kinds = usual_field(name).kinds
            incidental = self._incidental[name] = Kind.ID in kinds or Kind.TIME in kinds
        if not incidental:
            values.append(value)
        return kind
