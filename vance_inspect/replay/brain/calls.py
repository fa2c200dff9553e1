"""Finds the recorded REST calls that are nearest to a live one."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast
from urllib.parse import parse_qs, unquote

from vance_inspect.protocol import jsontext
from vance_inspect.recording.events import Http
from vance_inspect.replay.ids import GENERATED
from vance_inspect.replay.store import EventStore

Fields = dict[str, tuple[object, ...]]
"""The values of each parameter, as `?name`, and of each JSON leaf of the body, as `.a.b`."""

_NAMES_THE_SUBJECT = re.compile(r"(?:Ids?|\b(?:id|name|path|folder|project|session))$")


@dataclass(frozen=True)
class ParsedCall:
    """A REST call in a form that does not depend on the order or spelling of its parameters."""

    method: str
    path: tuple[str, ...]
    fields: Fields

    @classmethod
    def of(cls, method: str, url: str, body: str | None) -> Self:
        query = parse_qs(url.partition("?")[2], keep_blank_values=True)
        fields: Fields = {f"?{name}": tuple(sorted(values)) for name, values in query.items()}
        with suppress(ValueError):  # Only JSON bodies are recorded.
            fields.update(_leaves("", jsontext.loads(body or "")))
        return cls(method.upper(), route_steps(url), fields)

    def translated(self, names: Mapping[Any, str]) -> "ParsedCall":
        fields: Fields = {
            name: tuple(names.get(value, value) for value in values)
            for name, values in self.fields.items()
        }
        return ParsedCall(self.method, tuple(names.get(part, part) for part in self.path), fields)


class Similarity(NamedTuple):
    """Compared as a tuple: greater is nearer, and an earlier field outweighs later ones."""

    subject: int
    """The fields such as `projectId` that agree, less those that differ."""
    others: int
    """The same for the other fields. Agreement counts double, as a cache-buster always differs."""
    one_sided: int
    """Minus the number of fields that only one of the two calls has."""

    @classmethod
    def of(cls, asked: Fields, recorded: Fields) -> Self:
        subject = others = 0
        for name in asked.keys() & recorded.keys():
            agrees = asked[name] == recorded[name]
            if _NAMES_THE_SUBJECT.search(name):
                subject += 1 if agrees else -1
            else:
                others += 2 if agrees else -1
        return cls(subject, others, -len(asked.keys() ^ recorded.keys()))


@dataclass(frozen=True)
class BestMatch:
    """The recorded calls that are equally near to the wanted one, by their event numbers."""

    wanted: ParsedCall
    similarity: Similarity
    numbers: tuple[int, ...]


class RecordedCalls:
    def __init__(self) -> None:
        self._store = EventStore()
        self._by_path: dict[int, list[int]] = {}
        self._by_pattern: dict[int, list[int]] = {}
        """The successful reads, by their paths without ids."""
        self._fields: dict[int, Fields] = {}
        self._served: Counter[int] = Counter()

    def add(self, number: int, call: Http) -> None:
        if call.status and 200 <= call.status < 600:
            self._store.keep(number, call)
            method, path = call.method.upper(), route_steps(call.url)
            self._by_path.setdefault(hash((method, path)), []).append(number)
            if (method, call.status) == ("GET", 200):
                self._by_pattern.setdefault(_pattern(path), []).append(number)

    def __getitem__(self, number: int) -> Http:
        return cast(Http, self._store.event(number))

    def nearest(self, wanted: ParsedCall, status: int | None = None) -> BestMatch | None:
        """Among the calls with its method and path, and with that status if one is given."""
        numbers = self._by_path.get(hash((wanted.method, wanted.path)), [])
        return self._among([n for n in numbers if not status or self[n].status == status], wanted)

    def nearest_with_other_ids(self, wanted: ParsedCall) -> BestMatch | None:
        return self._among(self._by_pattern.get(_pattern(wanted.path), []), wanted)

    def next_of(self, nearest: BestMatch, *, advance: bool) -> int:
        """They are served in their recorded order, and the last one is repeated."""
        key = hash(nearest.numbers)
        place = min(self._served[key], len(nearest.numbers) - 1)
        self._served[key] += advance
        return nearest.numbers[place]

    def differences(self, wanted: ParsedCall, number: int) -> list[str]:
        """The names of the fields in which a recorded call differs from the wanted one."""
        asked, recorded = wanted.fields, self._fields_of(number)
        names = [name for name in {**asked, **recorded} if asked.get(name) != recorded.get(name)]
        found = [name[1:] if name.startswith("?") else f"body{name}" for name in names]
        return found if route_steps(self[number].url) == wanted.path else ["the path's ids", *found]

    def _among(self, numbers: list[int], wanted: ParsedCall) -> BestMatch | None:
        measured = {n: Similarity.of(wanted.fields, self._fields_of(n)) for n in numbers}
        if (best := max(measured.values(), default=None)) is None:
            return None
        return BestMatch(wanted, best, tuple(n for n in numbers if measured[n] == best))

    def _fields_of(self, number: int) -> Fields:
        if number not in self._fields:
            call = self[number]
            self._fields[number] = ParsedCall.of(call.method, call.url, call.request_body).fields
        return self._fields[number]


def route_steps(url: str) -> tuple[str, ...]:
    """The path's steps after the tenant. Outside `/brain`: all steps, after an empty one."""
    path = url.partition("?")[0].rstrip("/")
    if "/brain/" in path:
        path = path.partition("/brain/")[2].partition("/")[2]
    elif not path.startswith("/"):
        path = "/" + path.partition("://")[2].partition("/")[2]
    return tuple(map(unquote, path.split("/")))


def _pattern(path: tuple[str, ...]) -> int:
    return hash(GENERATED.sub("", "/".join(path)))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, tuple[object, ...]]]:
    if type(value) is dict or type(value) is list:
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from _leaves(f"{name}.{key}", item)
    else:
        yield name, (value, type(value) is bool)  # In Python, `True == 1`.
