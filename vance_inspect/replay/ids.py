"""Learns which id of one run corresponds to which of another, and rewrites text with them."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from vance_inspect.protocol.catalog import Model, Side, lookup
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.fields import field_in, fields_of, keys_of, usual_field
from vance_inspect.protocol.payloads.base import Kind

GENERATED = re.compile(
    r"\b(?:sess_[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f]{24})\b"
)
"""The forms of the ids that the Brain makes up."""

# An unclosed string matches too, or each escaped quote in it would start another search.
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)(?:"(\s*+:)?|\\?\Z)', re.DOTALL)
_LONG_WORD = re.compile(r"[\w-]{8,}+", re.ASCII)
_URL_PART = re.compile(r"(?<=[/=])[^/?&=#]+")


class IdMap:
    """From the recorded run to the live one.

    `names` hold for any field. `people` are users and tenants, and hold only for the fields that
    name such: a project may be called like its owner.
    """

    def __init__(
        self, names: Mapping[str, str] | None = None, people: Mapping[str, str] | None = None
    ) -> None:
        self.ids: dict[str, str] = {}
        self.names, self.people = dict(names or {}), dict(people or {})

    def translate(self, value: str, field: str = "") -> str:
        """A name only as a whole value; an id also within a text, unless it is short."""
        whole = self.ids.get(value) or self.names.get(value)
        if not whole and value in self.people and Kind.PERSON in usual_field(field).kinds:
            whole = self.people[value]
        return whole or _LONG_WORD.sub(lambda word: self.ids.get(word[0], word[0]), value)

    def rewrite(self, text: str) -> str:
        """Translate the string values of a frame and leave every other byte, valid JSON or not."""
        field = ""

        def string(match: re.Match[str]) -> str:
            nonlocal field
            if match[2]:
                field = match[1]
                return match[0]
            try:
                old = json.loads(match[0], strict=False)
            except ValueError:
                return match[0]
            new = self.translate(old, field)
            return match[0] if new == old else json.dumps(new)

        return _STRING.sub(string, text)

    def rewrite_url(self, url: str) -> str:
        def part(match: re.Match[str]) -> str:
            old = unquote(match[0])
            return match[0] if (new := self.translate(old)) == old else quote(new, safe="")

        return _URL_PART.sub(part, url)

    def learn_frame(
        self, recorded: DecodedMessage, live: DecodedMessage, sender: Side, *, certain: bool = False
    ) -> None:
        """Learn from two frames that correspond, by the kinds of their fields."""
        self.learn(recorded.data, live.data, model_of(recorded, sender), certain=certain)

    def learn(
        self, recorded: Any, live: Any, model: Model = None, *, certain: bool = False
    ) -> None:
        """Learn from two values that correspond. Only a `certain` pair corrects what is known."""
        if type(recorded) is list and type(live) is list:
            for _, old, new in self.same_items(recorded, live, model):
                self.learn(old, new, model)
        elif type(recorded) is dict and type(live) is dict:
            for key, old in recorded.items():
                new, field = live.get(key), field_in(model, key)
                if type(old) is str and type(new) is str:
                    if _is_id(model, key, old) and (certain or old not in self.ids):
                        self.ids[old] = new
                else:
                    self.learn(old, new, None if field.map_depth else field.model)

    def same_items(
        self, recorded: list[Any], live: list[Any], model: Model = None
    ) -> Iterator[tuple[int, Any, Any]]:
        """The objects of two lists that are the same thing, with the place in the live list.

        Lists show the Brain's state, so position means nothing.
        """
        places: dict[tuple[str, str], int] = {}
        for place, item in enumerate(live):
            for mark in _keys(item, model):
                places.setdefault(mark, place)
        taken = set()
        for item in recorded:
            marks = [(key, self.translate(value, key)) for key, value in _keys(item, model)]
            found = next((places[mark] for mark in marks if mark in places), None)
            if found is not None and found not in taken:
                taken.add(found)
                yield found, item, live[found]


def model_of(message: DecodedMessage, sender: Side) -> Model:
    row = lookup(message.channel, message.type)
    return row.model_from(sender) if row else None


def sample_of(message: DecodedMessage) -> dict[str, Any]:
    """What `learn` reads of the data of a Brain's frame, and its project."""

    def reduced(value: Any, model: Model) -> Any:
        if type(value) is list:
            return [kept for item in value if (kept := reduced(item, model))]
        sample = {}
        for key, item in value.items() if type(value) is dict else ():
            if type(item) is not str:
                field = field_in(model, key)
                sample[key] = reduced(item, None if field.map_depth else field.model)
            elif _is_id(model, key, item) or key in (*keys_of(model), "projectId"):
                sample[key] = item
        return {sys.intern(key): item for key, item in sample.items() if item}

    return dict(reduced(message.data, model_of(message, "brain")))


def _is_id(model: Model, key: str, value: str) -> bool:
    if not value or Kind.ID not in field_in(model, key).kinds:
        return False
    if key != "id" or GENERATED.fullmatch(value):
        return True
    # A plain `id` may be the "1" of a to-do list, which must not be rewritten everywhere.
    return key in fields_of(model) and not value.isdigit()


def _keys(item: Any, model: Model) -> list[tuple[str, str]]:
    if type(item) is not dict:
        return []
    return [(key, item[key]) for key in keys_of(model) if type(item.get(key)) is str]
