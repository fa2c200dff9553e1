"""What a list of processes or sessions shows of an earlier request."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.rules.duties import named_processes
from vance_inspect.protocol.fields import field_in, fields_of
from vance_inspect.protocol.problems import find_problems
from vance_inspect.protocol.text import clip, quote
from vance_inspect.protocol.traits import Trait


@dataclass(frozen=True, slots=True)
class ListKind:
    field: str
    """Of the reply, with the items."""
    key: str
    """The field that names an item, in the list and in a request that writes to it."""
    written_by: Trait


LIST_KINDS: dict[Trait, ListKind] = {
    "lists-processes": ListKind("processes", "name", "creates-process"),
    "lists-sessions": ListKind("sessions", "sessionId", "updates-session"),
}
_WRONG_AFTER: dict[Trait, set[str]] = {
    "stops-process": {"INIT", "RUNNING", "IDLE", "BLOCKED", "PAUSED", "SUSPENDED"},
    "pauses-process": {"RUNNING", "IDLE", "BLOCKED"},
    "resumes-process": {"PAUSED"},
}
"""The statuses that a process cannot have once such a request has succeeded."""
_PLAIN_WORD = re.compile(r"[a-z][a-z0-9-]{2,30}|[A-Z_]{3,30}")
"""A Brain may trim or clean other text, so only such a word must come back."""


@dataclass(frozen=True, slots=True)
class Listing:
    trait: Trait
    asked: int
    """The number of the read."""
    items: dict[str, dict[str, Any]]
    """By name."""
    fields: frozenset[str]
    """Those that an item may have."""
    complete: bool
    """It does not leave out processes that have ended."""

    @classmethod
    def of(cls, reply: LinkedEvent, read: LinkedEvent, trait: Trait) -> Self:
        """Of the user's sessions, it keeps only the bound one."""
        kind, data = LIST_KINDS[trait], reply.message.data
        listed = data[kind.field] if type(data.get(kind.field)) is list else []
        items = {str(item.get(kind.key)): item for item in listed if type(item) is dict}
        if trait == "lists-sessions":
            items = {id: item for id, item in items.items() if id == read.session}
        model = field_in(read.row.reply_model if read.row else None, kind.field).model
        complete = not data.get("hiddenTerminated")
        return cls(trait, read.number, items, frozenset(fields_of(model)), complete)

    def lacks(self, request: LinkedEvent, reply: LinkedEvent) -> Iterator[str]:
        """What it shows in place of the work of an accepted request."""
        for name in self._created_by(request):
            if name not in self.items and self.complete:
                yield f"no process {quote(name)}"
        for trait in _WRONG_AFTER.keys() & request.traits:
            for name in self.items.keys() & named_processes(reply):
                if (status := str(self.items[name].get("status"))) in _WRONG_AFTER[trait]:
                    yield f"{quote(name)} as {status}"
        for name, field, value in self._written_by(request):
            shown = self.items[name].get(field)
            if not _stands_for(shown, value):
                yield f"{clip(field)} as {quote(shown)}, not {quote(value)}"

    def gained(self, request: LinkedEvent, before: Self) -> Iterator[str]:
        """What it shows of a refused request, and did not show before."""
        for name in self._created_by(request):
            if name in self.items and name not in before.items and before.complete:
                yield f"the new process {quote(name)}"
        for name, field, value in self._written_by(request):
            now, was = (
                self.items[name].get(field),
                before.items.get(name, {field: value}).get(field),
            )
            if now == value != was:
                yield f"{clip(field)} changed to {quote(value)}"

    def _created_by(self, request: LinkedEvent) -> list[str]:
        """The processes that it asks for. A bind may bring a list of them."""
        if self.trait != "lists-processes" or not request.traits & {"creates-process", "binds"}:
            return []
        return list(filter(_PLAIN_WORD.fullmatch, named_processes(request)))

    def _written_by(self, request: LinkedEvent) -> Iterator[tuple[str, str, Any]]:
        """The item, field and value of each plain value that the request stores."""
        kind = LIST_KINDS[self.trait]
        name = request.message.text(kind.key) or ""
        if kind.written_by in request.traits and name in self.items:
            # A Brain that accepts a value of the wrong type converts it.
            model = request.row and request.row.model
            problems = find_problems(model, request.message.data) if model else []
            wrong = {problem.path.partition(".")[0] for problem in problems}
            for field, value in request.message.data.items():
                if field in self.fields - wrong and _is_plain(value):
                    yield name, field, value


def _stands_for(shown: Any, value: Any) -> bool:
    """A Brain may shorten a word, or change its case."""
    match shown, value:
        case [one], [other]:
            return _stands_for(one, other)
        case str(), str():
            return bool(shown) and value.lower().startswith(shown.lower())
    return bool(shown == value)


def _is_plain(value: Any) -> bool:
    if type(value) is list:
        return len(value) == 1 and _is_plain(value[0])
    return type(value) is bool or (type(value) is str and bool(_PLAIN_WORD.fullmatch(value)))
