"""Where two frames that play the same part differ in a way that matters."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal, get_args, get_origin

from vance_inspect.protocol.catalog import Model, lookup
from vance_inspect.protocol.problems import fields_of
from vance_inspect.protocol.text import quote
from vance_inspect.replay.ids import GENERATED, ID_FIELDS, IdMap
from vance_inspect.replay.steps import Step

Path = tuple[str, ...]

_USAGE = frozenset({"metrics", "usage"})
_VOLATILE = frozenset(
    """thinking blocks meta title processTitle goal summary body detail message errorMessage error
    firstUserMessage lastMessagePreview olderTruncated hiddenTerminated oldestPendingAt memoryId
    supersededMemoryId voiceAnnouncement""".split()  # noqa: SIM905
)
"""There or not as the model's words and the Brain's state have it."""
_CODES = frozenset({"errorCode", "protocolVersion", "hashCheck"})
"""Enums in all but their type."""
_TIME_FIELD = re.compile(r"(Timestamp|At|Ms|^mtime)$")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{1,9} ?ms\b")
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

    def changes(self, a: Step, b: Step, *, inherited: bool = False) -> Iterator[Change]:
        """An `inherited` frame tells of things older than the run, in whatever state."""
        self._inherited = inherited and not self._exact
        row = lookup(a.message.channel, a.type)
        model = row.model_from("client" if a.by_client else "brain") if row else None
        old, new = a.message.payload.get("data"), b.message.payload.get("data")
        # No data and empty data say the same.
        yield from self._compare(("payload", "data"), old or {}, new or {}, model)
        if a.role == "reply" and bool(a.message.session_id) != bool(b.message.session_id):
            yield from self._presence(("sessionId",), b.message.session_id)

    def ignores(self, path: Path) -> bool:
        return any(
            len(tail) >= len(pattern) and all(map(fnmatchcase, tail, pattern))
            for pattern in self._ignored
            for tail in (path, path[1:], path[2:])
        )

    def same_text(self, old: str, new: str, field: str = "") -> bool:
        return old == new or _masked(self._ids.translate(old, field)) == _masked(new)

    def _compare(self, path: Path, old: Any, new: Any, model: Model) -> Iterator[Change]:
        if self.ignores(path):
            return
        if _TYPES.get(type(old)) != _TYPES.get(type(new)):
            was, now = (_TYPES.get(type(value), "null") for value in (old, new))
            yield _change("shape", path, f"was {was}, is {now}")
        elif type(old) is dict:
            yield from self._object(path, old, new, model)
        elif type(old) is list:
            yield from self._list(path, old, new, model)
        elif old != new and (type(old) is bool or self._differs_exactly(path[-1], old, new)):
            yield _changed_value(path, old, new)

    def _differs_exactly(self, key: str, old: Any, new: Any) -> bool:
        if not self._exact or key in ID_FIELDS or _TIME_FIELD.search(key):
            return False
        return not (type(old) is str and self.same_text(old, new, key))

    def _object(
        self, path: Path, old: dict[str, Any], new: dict[str, Any], model: Model
    ) -> Iterator[Change]:
        known = fields_of(model) if model else {}
        enums, free = _field_kinds(model)
        for key in dict.fromkeys([*old, *new]):
            was, now, place = old.get(key), new.get(key), (*path, key)
            required, inner = known.get(key, (False, None))
            if key in _USAGE or (was is None and now is None):
                continue
            if not self._exact and (key in free or _is_volatile(key, required, was, now)):
                continue
            if was is None or now is None:
                yield from self._presence(place, now)
            elif key in enums and type(was) is type(now) and was != now:
                yield from () if self.ignores(place) else [_changed_value(place, was, now)]
            else:
                yield from self._compare(place, was, now, inner)

    def _list(self, path: Path, old: list[Any], new: list[Any], model: Model) -> Iterator[Change]:
        if self._exact and len(old) != len(new):
            yield _change("value", path, f"had {len(old)} items, has {len(new)}")
        if all(type(item) is str for item in old + new):  # Sets in Java, in any order.
            old, new = sorted(old), sorted(new)
        pairs = [] if self._inherited else list(self._ids.same_items(old, new))
        if self._exact and len(pairs) < len(old) == len(new):
            pairs = [(place, item, new[place]) for place, item in enumerate(old)]
        for place, was, now in pairs:
            yield from self._compare((*path, str(place)), was, now, model)
        if not pairs:
            yield from self._item_shapes((*path, "*"), old, new, model)

    def _item_shapes(
        self, path: Path, old: list[Any], new: list[Any], model: Model
    ) -> Iterator[Change]:
        """Of lists with no item in common: a field that all of one have and none of the other."""
        if not (model and old and new and all(type(item) is dict for item in old + new)):
            return
        optional = {key for key, (required, _) in fields_of(model).items() if not required}
        for ours, theirs in ((old, new), (new, old)):
            always = set(ours[0]).intersection(*ours)
            for key in sorted(always - optional - set().union(*theirs)):
                yield from self._presence((*path, key), new[0].get(key))

    def _presence(self, path: Path, now: Any) -> Iterator[Change]:
        if not self.ignores(path):
            yield _change("shape", path, "is gone" if now is None else f"is new: {quote(now)}")


@cache
def _field_kinds(model: Model) -> tuple[frozenset[str], frozenset[str]]:
    """The wire names of a model's enums, and of its free-form maps."""
    enums, free = set(_CODES), set()
    if model is None:
        return frozenset(enums), frozenset()
    for name, field in model.model_fields.items():
        options = (field.annotation, *get_args(field.annotation))
        if any(get_origin(option) is Literal for option in options):
            enums.add(field.alias or name)
        elif any(option is Any or get_origin(option) is dict for option in options):
            free.add(field.alias or name)
    if "errorCode" in fields_of(model):
        enums.add("reason")
    return frozenset(enums), frozenset(free)


def _is_volatile(key: str, required: bool, old: Any, new: Any) -> bool:
    return key in _VOLATILE and (key == "meta" or (not required and None in (old, new)))


def _masked(text: str) -> str:
    return _TIME.sub("TIME", GENERATED.sub("ID", text))


def _change(kind: Literal["shape", "value"], path: Path, phrase: str) -> Change:
    return Change(kind, ".".join(path), phrase)


def _changed_value(path: Path, old: Any, new: Any) -> Change:
    return _change("value", path, f"was {quote(old)}, is {quote(new)}")
