"""Parsing a HAR's JSON, also when the end of the file is missing."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import ValidationError

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import clip, count
from vance_inspect.recording.har.model import HarObject
from vance_inspect.recording.imports import utf8_text
from vance_inspect.recording.reader import Warn, is_blank

Model = TypeVar("Model", bound=HarObject)

# Not orjson, which refuses lone surrogates and reserves twelve times the file's size.
_DECODER = json.JSONDecoder()
_ENTRIES = re.compile(r'"entries"\s*+:\s*+\[')
_BETWEEN_ENTRIES = re.compile(r"[\s,]*+")
_PART_OF_A_VALUE = re.compile(r"[\w.+\\-]{0,8}+[\s\0]*+\Z")


class _CutOffError(InspectError):
    pass


def har_document(content: bytes, name: str, warn: Warn) -> Any:
    """The file's JSON or, if its end is missing, a HAR of its whole entries."""
    try:
        return json_value(content, name)
    except _CutOffError as error:
        entries = list(_whole_entries(content.decode(errors="replace")))
        if not entries:
            raise InspectError(f"{error}, before the end of its first entry") from None
        warn(f"{error}; {count(len(entries), 'whole request')} could be read")
        return {"log": {"entries": entries}}


def json_value(content: bytes, name: str) -> Any:
    try:
        text = utf8_text(content, name)
        value, end = _DECODER.raw_decode(text, len(text) - len(text.lstrip()))
        if not is_blank(text[end:].encode()):
            raise json.JSONDecodeError("Extra data", text, end)
    except json.JSONDecodeError as error:
        place = f"at line {error.lineno}:{error.colno}"
        if error.msg.startswith("Unterminated") or _PART_OF_A_VALUE.match(error.doc, error.pos):
            raise _CutOffError(f"{name} is cut off {place}") from None
        reason = error.msg.removesuffix(" at")
        raise InspectError(f"{name} is not valid JSON ({reason}) {place}") from None
    except (RecursionError, ValueError):
        raise InspectError(f"{name} is nested too deeply, or has too long a number") from None
    return value


def validated(model: type[Model], value: Any, place: str = "") -> Model:
    """`value` as a `model`. Raises ValueError with the path of the first wrong field."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        path = clip(".".join(map(str, [place, *problem["loc"]])).strip("."), 120)
        raise ValueError(f"{path or 'the value'}: {problem['msg']}") from None


def _whole_entries(text: str) -> Iterator[Any]:
    start = _ENTRIES.search(text)
    position = start.end() if start else len(text)
    while gap := _BETWEEN_ENTRIES.match(text, position):
        try:
            entry, position = _DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError:
            return
        yield entry
