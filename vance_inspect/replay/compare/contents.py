"""Compares the values of the paired frames."""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from operator import attrgetter

from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Frame
from vance_inspect.replay.compare.worksheet import ConnectionPairs, Worksheet, groups
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.traffic import ConnectionLog, Transmission
from vance_inspect.replay.values import Values, masked

_CHUNK = "payload.data.chunk"
_PIECE = 1 << 16
_BETWEEN_WORDS = re.compile(r".*(?<!\d)\s", re.DOTALL)
"""Up to the last place where a cut splits no id and no time."""


def compare_contents(sheet: Worksheet, pairs: ConnectionPairs) -> None:
    """Learn which id of run A is which of run B, then compare the values of all twins."""
    criteria = sheet.criteria
    ids = IdMap(criteria.names, criteria.people)
    values = Values(ids, criteria.exact, criteria.ignore_paths)
    for old, new in sheet.twins():
        ids.learn_frame(old.message, new.message, "client" if old.by_client else "brain")
    for old, new in sheet.twins():
        _compare_frames(sheet, values, old, new)
    # Chunks may be split anywhere, so only their form and their joined text are compared.
    with_text = criteria.exact and not values.ignores(tuple(_CHUNK.split(".")))
    for a, b in pairs.items():
        for olds, news in groups(_chunks(a), _chunks(b), attrgetter("kind")):
            if olds and news:
                if with_text:
                    _compare_streams(sheet, ids, olds, news)
                _compare_frames(sheet, values, olds[0], news[0])


def _compare_frames(sheet: Worksheet, values: Values, old: Transmission, new: Transmission) -> None:
    exact = sheet.criteria.exact
    if not exact and (old.by_client or "reports-progress" in old.traits):
        return
    session = old.message.session_id
    older = session is not None and session not in sheet.a.created
    for change in values.changes(old, new, inherited=older or "shows-stored-state" in old.traits):
        if (change.kind, change.path) == ("value", _CHUNK):
            continue
        name = f"the reply to {old.cause.label}" if old.role == "reply" and old.cause else old.label
        path = clip(change.path, 200)
        sheet.report(change.kind, f"{name}: {path} {change.phrase}", old, new, path=path)
        sheet.explain(old, new)
    if exact and old.type is None and not values.same_text(_bytes(old), _bytes(new)):
        sheet.report("value", "the malformed frame has other content", old, new)


def _compare_streams(
    sheet: Worksheet, ids: IdMap, olds: list[Transmission], news: list[Transmission]
) -> None:
    """A stream may be too long for memory, so the hashes of the two texts are compared."""
    if _hash(_text(olds)) == _hash(_text(news)):
        return
    translated = (masked(ids.translate(piece)) for piece in _text(olds))
    if _hash(translated) != _hash(map(masked, _text(news))):
        was, now = (quote(next(_text(chunks))) for chunks in (olds, news))
        message = f"{olds[0].type}: the text was {was}, is {now}"
        sheet.report("value", message, olds[0], news[0], path=_CHUNK)


def _chunks(log: ConnectionLog) -> Iterator[Transmission]:
    return (push for push in log.pushes() if "streams" in push.traits)


def _text(chunks: list[Transmission]) -> Iterator[str]:
    """Their joined text, in one or more long pieces."""
    text = ""
    for chunk in chunks:
        text += chunk.message.text("chunk") or ""
        if len(text) > _PIECE:
            cut = words.end() if (words := _BETWEEN_WORDS.match(text, _PIECE // 2)) else len(text)
            yield text[:cut]
            text = text[cut:]
    yield text


def _hash(pieces: Iterable[str]) -> bytes:
    digest = blake2b()
    for piece in pieces:
        digest.update(piece.encode())
    return digest.digest()


def _bytes(item: Transmission) -> str:
    return (event.text or event.base64 or "") if isinstance(event := item.event, Frame) else ""
