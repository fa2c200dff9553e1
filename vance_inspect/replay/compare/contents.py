"""Comparing what the paired frames say."""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Frame
from vance_inspect.replay.compare.comparison import Criteria, Difference
from vance_inspect.replay.compare.pairs import TWIN, UNLIKE, Compared
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.store import Store, StoredDict
from vance_inspect.replay.traffic import Transmission
from vance_inspect.replay.values import Values, masked

_CHUNK = "payload.data.chunk"
_PIECE = 1 << 16
_BETWEEN_WORDS = re.compile(r".*(?<!\d)\s", re.DOTALL)
"""Up to the last place where a cut splits no id and no time."""


class Contents:
    def __init__(self, a: Compared, b: Compared, criteria: Criteria) -> None:
        self._a, self._b, self._exact = a, b, criteria.exact
        self._ids = IdMap(criteria.names, criteria.people)
        self._values = Values(self._ids, criteria.exact, criteria.ignore_paths)
        self._learned = False

    def differences(self, first_chunks: Iterable[tuple[int, int]]) -> Iterator[Difference]:
        """Where chunks are cut is chance; their form, and what they say together, are not."""
        a, b = self._a.transcript.by_number, self._b.transcript.by_number
        for old, new in self._twins(TWIN | UNLIKE):
            if "streams" not in old.traits:
                yield from self._frames(old, new)
        with_text = self._exact and not self._values.ignores(tuple(_CHUNK.split(".")))
        for old, new in ((a[x], b[y]) for x, y in first_chunks):
            if with_text:
                yield from self._streams(old, new)
            yield from self._frames(old, new)

    def _twins(self, marks: int) -> Iterator[tuple[Transmission, Transmission]]:
        partner, b = self._a.partner, self._b.transcript.by_number
        return ((old, b[partner[old.number]]) for old in self._a.marked(marks))

    def _learn_ids(self) -> None:
        """It takes reading every frame, so it is put off until an id matters."""
        if not self._learned:
            self._learned, self._ids.ids = True, StoredDict(Store(), "ids")
            for a, b in self._twins(TWIN):
                self._ids.learn_frame(a.message, b.message, "client" if a.by_client else "brain")

    def _frames(self, a: Transmission, b: Transmission) -> Iterator[Difference]:
        if not self._exact and (a.by_client or "reports-progress" in a.traits):
            return
        session = a.message.session_id
        older = session is not None and session not in self._a.transcript.created
        inherited = older or "shows-stored-state" in a.traits
        if self._exact or (not inherited and _has_items(a.message.payload.get("data"))):
            self._learn_ids()
        for change in self._values.changes(a, b, inherited=inherited):
            if (change.kind, change.path) == ("value", _CHUNK):
                continue
            name = f"the reply to {a.cause.label}" if a.role == "reply" and a.cause else a.label
            path = clip(change.path, 200)
            self._a.explain(a)
            self._b.explain(b)
            yield Difference.at(change.kind, f"{name}: {path} {change.phrase}", a, b, path)
        if self._exact and a.type is None and not self._values.same_text(_bytes(a), _bytes(b)):
            yield Difference.at("value", "the malformed frame is another", a, b)

    def _streams(self, a: Transmission, b: Transmission) -> Iterator[Difference]:
        if _digest(_text(a)) == _digest(_text(b)):
            return
        translated = (masked(self._ids.translate(piece)) for piece in _text(a))
        if _digest(translated) != _digest(map(masked, _text(b))):
            was, now = (quote(next(_text(first))) for first in (a, b))
            yield Difference.at("value", f"{a.type}: the text was {was}, is {now}", a, b, _CHUNK)


def _text(first: Transmission) -> Iterator[str]:
    """Of all the connection's chunks like this one, in long pieces. There is at least one."""
    text = ""
    for chunk in first.connection.traffic.where("role = 'push' AND kind = ?", first.kind):
        text += chunk.message.text("chunk") or ""
        if len(text) > _PIECE:
            cut = words.end() if (words := _BETWEEN_WORDS.match(text, _PIECE // 2)) else len(text)
            yield text[:cut]
            text = text[cut:]
    yield text


def _digest(pieces: Iterable[str]) -> bytes:
    digest = blake2b()
    for piece in pieces:
        digest.update(piece.encode())
    return digest.digest()


def _has_items(value: Any) -> bool:
    """It holds a list of objects, which are paired by their ids."""
    if type(value) is list:
        return any(type(item) is dict or _has_items(item) for item in value)
    return type(value) is dict and any(map(_has_items, value.values()))


def _bytes(item: Transmission) -> str:
    return (item.event.text or item.event.base64 or "") if isinstance(item.event, Frame) else ""
