"""Learning which id of one run stands for which of another, and rewriting text with them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

ID_FIELDS = frozenset(
    """sessionId targetSessionId originSessionId thinkProcessId chatProcessId processId
    parentProcessId sourceProcessId originProcessId chatMessageId messageId itemId documentId
    boundDocumentId memoryId supersededMemoryId editorId transferId operationId correlationId
    workflowRunId noteId runId executionId id""".split()  # noqa: SIM905
)
GENERATED = re.compile(
    r"\b(?:sess_[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f]{24})\b"
)
"""The forms of the ids that the Brain makes up."""

# An unclosed string matches too, or each escaped quote in it would start another search.
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)(?:"(\s*+:)?|\\?\Z)', re.DOTALL)
_LONG_WORD = re.compile(r"[\w-]{8,}+", re.ASCII)
_URL_PART = re.compile(r"(?<=[/=])[^/?&=#]+")
_PERSON_FIELD = re.compile(r"(user|tenant)Id$|displayName$|(answered|started)By$", re.IGNORECASE)
_IDENTITIES = ("sessionId", "id", "messageId", "name", "userId")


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
        if not whole and value in self.people and _PERSON_FIELD.search(field):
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

    def learn(self, recorded: Any, live: Any, *, certain: bool = False) -> None:
        """From two values that play the same part. Only a `certain` pair corrects what is known."""
        if type(recorded) is list and type(live) is list:
            for _, old, new in self.same_items(recorded, live):
                self.learn(old, new)
        elif type(recorded) is dict and type(live) is dict:
            for key, old in recorded.items():
                new = live.get(key)
                if not (type(old) is str and type(new) is str):
                    self.learn(old, new)
                elif _is_id(key, old) and (certain or old not in self.ids):
                    self.ids[old] = new

    def same_items(self, recorded: list[Any], live: list[Any]) -> Iterator[tuple[int, Any, Any]]:
        """The objects of two lists that are the same thing, with the place in the live list.

        Lists show the Brain's state, so position means nothing.
        """
        places: dict[tuple[str, str], int] = {}
        for place, item in enumerate(live):
            for mark in _marks(item):
                places.setdefault(mark, place)
        taken = set()
        for item in recorded:
            marks = [(key, self.translate(value, key)) for key, value in _marks(item)]
            found = next((places[mark] for mark in marks if mark in places), None)
            if found is not None and found not in taken:
                taken.add(found)
                yield found, item, live[found]


def _is_id(key: str, value: str) -> bool:
    # A plain `id` may be the "1" of a to-do list, which must not be rewritten everywhere.
    return bool(GENERATED.fullmatch(value) if key == "id" else value and key in ID_FIELDS)


def _marks(item: Any) -> list[tuple[str, str]]:
    if type(item) is not dict:
        return []
    # An inbox item has only its title to be known by. Two sessions of one title are two sessions.
    keys = (*_IDENTITIES, "title") if "criticality" in item else _IDENTITIES
    return [(key, item[key]) for key in keys if type(item.get(key)) is str]
