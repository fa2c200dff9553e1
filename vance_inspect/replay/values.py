"""Compares the data of two corresponding frames, field by field and by each field's kind."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from vance_inspect.protocol.catalog import Model
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.fields import DeclaredField, field_in, fields_of, usual_field
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.text import quote
from vance_inspect.replay.ids import GENERATED, IdMap, model_of
from vance_inspect.replay.traffic import Transmission

Path = tuple[str, ...]

_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{1,9} ?ms\b")
_INCIDENTAL = frozenset({Kind.ID, Kind.TIME})
_TYPES = {
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "a boolean",
    list: "an array",
    dict: "an object",
}


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["shape", "value"]
    path: str
    phrase: str


class Values:
    """`ignored` are dotted paths, from `payload`, `data` or within it; `*` is any step."""

    def __init__(self, ids: IdMap, exact: bool, ignored: Iterable[str]) -> None:
        self._ids, self._exact, self._inherited = ids, exact, False
        self._ignored = [tuple(path.split(".")) for path in ignored]

    def changes(
        self, a: Transmission, b: Transmission, *, inherited: bool = False
    ) -> Iterator[Change]:
        """An `inherited` frame describes things older than the run, in whatever state."""
        self._inherited = inherited and not self._exact
        data = DeclaredField(model=model_of(a.message, "client" if a.by_client else "brain"))
        old, new = a.message.payload.get("data"), b.message.payload.get("data")
        # No data and empty data say the same.
        yield from self._compare(("payload", "data"), old or {}, new or {}, data)
        if a.role == "reply" and bool(a.message.session_id) != bool(b.message.session_id):
            yield from self._presence(("sessionId",), b.message.session_id)

    def ignores(self, path: Path) -> bool:
        return any(
            len(tail) >= len(pattern) and all(map(fnmatchcase, tail, pattern))
            for pattern in self._ignored
            for tail in (path, path[1:], path[2:])
        )

    def same_text(self, old: str, new: str, field: str = "") -> bool:
        return old == new or masked(self._ids.translate(old, field)) == masked(new)

    def _compare(self, path: Path, old: Any, new: Any, field: DeclaredField) -> Iterator[Change]:
        if self.ignores(path):
            return
        if _TYPES.get(type(old)) != _TYPES.get(type(new)):
            was, now = (_TYPES.get(type(value), "null") for value in (old, new))
            yield _change("shape", path, f"was {was}, is {now}")
        elif type(old) is dict:
            yield from self._object(path, old, new, None if field.map_depth else field.model)
        elif type(old) is list:
            yield from self._list(path, old, new, field)
        elif old != new and self._matters(field, path[-1], old, new):
            yield _change("value", path, f"was {quote(old)}, is {quote(new)}")

    def _matters(self, field: DeclaredField, key: str, old: Any, new: Any) -> bool:
        if type(old) is bool or field.enum or Kind.CODE in field.kinds:
            return True
        if not self._exact or field.kinds & _INCIDENTAL:
            return False
        return not (type(old) is str and self.same_text(old, new, key))

    def _object(
        self, path: Path, old: dict[str, Any], new: dict[str, Any], model: Model
    ) -> Iterator[Change]:
        for key in dict.fromkeys([*old, *new]):
            was, now, field = old.get(key), new.get(key), field_in(model, key)
            if Kind.USAGE in field.kinds or (was is None and now is None):
                continue
            if not self._exact and (field.map_depth or field.untyped):
                continue
            if was is not None and now is not None:
                yield from self._compare((*path, key), was, now, field)
            elif self._exact or field.required or Kind.VOLATILE not in field.kinds:
                yield from self._presence((*path, key), now)

    def _list(
        self, path: Path, old: list[Any], new: list[Any], field: DeclaredField
    ) -> Iterator[Change]:
        if self._exact and len(old) != len(new):
            yield _change("value", path, f"had {len(old)} items, has {len(new)}")
        if all(type(item) is str for item in old + new):  # Sets in Java, in any order.
            old, new = sorted(old), sorted(new)
        pairs = [] if self._inherited else list(self._ids.same_items(old, new, field.model))
        if self._exact and len(pairs) < len(old) == len(new):
            pairs = [(place, item, new[place]) for place, item in enumerate(old)]
        for place, was, now in pairs:
            yield from self._compare((*path, str(place)), was, now, field)
        if not pairs:
            yield from self._item_shapes((*path, "*"), old, new, field.model)

    def _item_shapes(
        self, path: Path, old: list[Any], new: list[Any], model: Model
    ) -> Iterator[Change]:
        """Of lists with no item in common: a field that all of one have and none of the other."""
        if not (model and old and new and all(type(item) is dict for item in old + new)):
            return
        optional = {key for key, field in fields_of(model).items() if not field.required}
        for ours, theirs in ((old, new), (new, old)):
            always = set(ours[0]).intersection(*ours)
            for key in sorted(always - optional - set().union(*theirs)):
                yield from self._presence((*path, key), new[0].get(key))

    def _presence(self, path: Path, now: Any) -> Iterator[Change]:
        if not self.ignores(path):
            yield _change("shape", path, "is gone" if now is None else f"is new: {quote(now)}")


def without_ids(message: DecodedMessage) -> str:
    """A frame's data without its ids and times, by which to recognise it in another run."""

    def reduced(value: Any) -> Any:
        if type(value) is not dict:
            return list(map(reduced, value)) if type(value) is list else value
        lasting = (key for key in value if usual_field(key).kinds.isdisjoint(_INCIDENTAL))
        return {key: reduced(value[key]) for key in lasting}

    return repr(reduced(message.data))


def masked(text: str) -> str:
    """Without the ids and times in it."""
    return _TIME.sub("TIME", GENERATED.sub("ID", text))


def _change(kind: Literal["shape", "value"], path: Path, phrase: str) -> Change:
    return Change(kind, ".".join(path), phrase)
