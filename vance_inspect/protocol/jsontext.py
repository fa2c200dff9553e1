"""Parses JSON as leniently as the peers do, within a stated depth."""

import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn

import orjson

MAX_DEPTH = 200

_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE | re.DOTALL)


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested deeper than {MAX_DEPTH} levels")


@dataclass(frozen=True, slots=True)
class Numeral:
    """A number as it was written."""

    text: str


def loads(text: str) -> Any:
    """Parse `text`, or raise ValueError (TooDeepError past MAX_DEPTH)."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        value = _second_try(text, error)
    may_be_deep = len(text) > 2 * MAX_DEPTH and text.count("{") + text.count("[") > MAX_DEPTH
    if may_be_deep and _too_deep(value):
        raise TooDeepError
    return value


def dumps(value: object) -> str:
    return orjson.dumps(value).decode()


def loads_exact(text: str) -> Any:
    """Like `loads`, for text that is to be changed and sent on: each number is a `Numeral`, and
    half of an emoji is kept. `dumps_exact` writes the result.
    """
    try:
        value = json.loads(text, parse_int=Numeral, parse_float=Numeral, parse_constant=_refuse)
    except RecursionError:
        raise TooDeepError from None
    if _too_deep(value):
        raise TooDeepError
    return value


def dumps_exact(value: object) -> str:
    if isinstance(value, Numeral):
        return value.text
    if isinstance(value, dict):
        members = (f"{dumps_exact(key)}:{dumps_exact(item)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps_exact, value)) + "]"
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="backslashreplace").decode()


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no JSON")


def _second_try(text: str, error: orjson.JSONDecodeError) -> Any:
    if "depth" in error.msg or "recursion" in error.msg:
        raise TooDeepError from None
    if "surrogate" not in error.msg:
        raise error
    # A stream chunk may end between the halves of an emoji. Java and JavaScript accept that.
    repaired = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    if repaired == text:
        raise error
    return loads(repaired)


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
