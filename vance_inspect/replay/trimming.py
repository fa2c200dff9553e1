"""What can be taken out of a client's frame: optional fields, items of lists, and long strings."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import Model
from vance_inspect.protocol.envelope import decode
from vance_inspect.protocol.fields import field_in
from vance_inspect.replay.ids import model_of

Path = tuple[str | int, ...]
"""Within `data`."""

LONG = 80
"""A string up to this length is left as it is."""
DEPTH = 4
_PIECES = 2000


def optional_parts(text: str, depth: int) -> list[Path]:
    """Those at just this depth. What names a session, a project or the like stays."""
    message = decode(text)
    parts = _parts(message.data, model_of(message, "client"), ())
    return [path for path, _, optional in parts if optional and len(path) == depth]


def long_strings(text: str) -> dict[Path, str]:
    parts = _parts(decode(text).data, None, ())
    return {path: value for path, value, _ in parts if type(value) is str and len(value) > LONG}


def words_of(text: str) -> list[str]:
    """Pieces that give the text when joined: words, or even stretches if those are too many."""
    words = re.findall(r"\S{1,64}\s*|\s+", text) if len(text) < 64 * _PIECES else []
    if 0 < len(words) <= _PIECES:
        return words
    size = len(text) // _PIECES + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def without(text: str, paths: Container[Path]) -> str:
    return _edited(text, lambda path, value: _GONE if path in paths else value)


def with_strings(text: str, strings: Mapping[Path, str]) -> str:
    return _edited(text, strings.get)


_GONE = object()


def _edited(text: str, edit: Callable[[Path, Any], Any]) -> str:
    def walk(value: Any, path: Path) -> Any:
        if len(path) >= DEPTH or not isinstance(value, dict | list):
            return value
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        edited = ((key, edit((*path, key), item)) for key, item in pairs)
        kept = {key: walk(item, (*path, key)) for key, item in edited if item is not _GONE}
        return kept if isinstance(value, dict) else list(kept.values())

    message = decode(text)
    if (data := walk(message.data, ())) == message.data:
        return text
    message.payload["data"] = data
    return jsontext.dumps(message.root)


def _parts(value: Any, model: Model, path: Path) -> Iterator[tuple[Path, Any, bool]]:
    """Each part, with whether it may be left out."""
    if len(path) >= DEPTH:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield (*path, index), item, True
            yield from _parts(item, model, (*path, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            field = field_in(model, key)
            yield (*path, key), item, not (field.required or (not path and key.endswith("Id")))
            yield from _parts(item, None if field.map_depth else field.model, (*path, key))
