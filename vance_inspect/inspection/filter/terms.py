"""One test of a filter, such as `latency>250`: checked for mistakes, then made a predicate."""

import fnmatch
import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from vance_inspect.errors import InspectError
from vance_inspect.inspection.describe import label
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter.fields import (
    FIELDS,
    STATES,
    Field,
    all_fields,
    data_fields,
    json_field,
)
from vance_inspect.inspection.findings import RANK
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.problems import did_you_mean, near_miss
from vance_inspect.protocol.text import quote, visible
from vance_inspect.recording.events import Frame
from vance_inspect.recording.format import to_record

Predicate = Callable[[Entry], bool]
_Check = Callable[[Any], object]

_ORDER = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)([a-z]*)", re.ASCII)


class FilterError(InspectError):
    def __init__(self, text: str, column: int, advice: str) -> None:
        self.column, self.advice = column, visible(advice)
        caret = " " * len(visible(text[: column - 1])) + "^"
        super().__init__(f"filter, column {column}: {self.advice}\n  {visible(text)}\n  {caret}")


@dataclass(frozen=True, slots=True)
class Term:
    """A word of the filter, with its place."""

    text: str
    quoted: bool
    source: str
    column: int
    warnings: list[FilterError]
    """Of the whole filter."""

    def mistake(self, advice: str) -> FilterError:
        return FilterError(self.source, self.column, advice)

    def warn(self, advice: str) -> None:
        self.warnings.append(self.mistake(advice))


def compile_search(word: Term) -> Predicate:
    needle = word.text.casefold()
    if not word.quoted and re.match(r"-\w+[:=~<>]", needle):
        raise word.mistake(f"Write not {word.text[1:]}.")
    if not word.quoted and needle.startswith(("data.", "payload.")):
        word.warn(f"This searches for text. To ask for the field, write {word.text}:*.")

    def search(entry: Entry) -> bool:
        event = entry.event
        if not isinstance(event, Frame) or event.text is None:
            values = (str(value) for key, value in to_record(event).items() if key != "at")
            return any(needle in text.casefold() for text in (label(entry), *values))
        if needle in event.text.casefold():
            return True
        # The sender may have escaped what the user typed plainly.
        return "\\" in event.text and _holds(entry.message.root, needle)

    return search


def _holds(value: Any, needle: str) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return any(_holds(item, needle) for item in items)
    return isinstance(value, str) and needle in value.casefold()


def compile_test(name: Term, sign: Term, value: Term) -> Predicate:
    negated = sign.text.startswith("!")
    if name.text.lower() == "is":
        return _state(sign, value, negated)
    if name.text.lower() == "nth":
        raise name.mistake(
            "nth: counts the matches of all the rest, so it stands once, outside any or and not. "
            "Write (a or b) nth:2."
        )
    field = _field(name)
    check = _check(name.text.lower(), field, sign, value)
    if negated:
        # The field must be there: data.errorCode!=409 is not meant to list every other frame.
        def differs(entry: Entry) -> bool:
            seen = [each for each in field.values(entry) if each is not None]
            return bool(seen) and not any(map(check, seen))

        return differs
    nullable = name.text.lower().startswith(("data", "payload"))
    return lambda entry: any(
        (nullable or each is not None) and check(each) for each in field.values(entry)
    )


def _state(sign: Term, value: Term, negated: bool) -> Predicate:
    if sign.text not in (":", "=", "!="):
        raise sign.mistake("Write is: with a colon, as in is:unanswered.")
    state = STATES.get(value.text.lower().replace("-", ""))
    if state is None:
        raise value.mistake(_unknown("state", value.text, STATES))
    return lambda entry: state(entry) != negated


def _field(name: Term) -> Field:
    root, *path = name.text.split(".")
    if root.lower() in ("data", "payload"):
        if "" in path:
            raise name.mistake(f"A field name is missing, as in {root}.errorCode.")
        known = data_fields() if root.lower() == "data" else ("id", "replyTo", "type", "data")
        if path and path[0] not in known and (meant := near_miss(path[0], known, ())):
            exact = f" (payload.data.{path[0]} looks for it as typed)" * (root.lower() == "data")
            raise name.mistake(f"No message has {name.text}. Did you mean {root}.{meant}?{exact}")
        every = {"*", "id", "replyTo", "type", "data", *all_fields()}
        for key in path:
            if key not in every and not key.isdecimal():
                name.warn(f"No known message has a field {key}.{did_you_mean(key, every)}")
        return json_field(root.lower(), path)
    for known_name, field in FIELDS.items():
        if known_name.lower() == name.text.lower():
            return field
    names = [*FIELDS, "is", "nth"]
    hint = did_you_mean(root, [*names, "data", "payload"])
    if root in data_fields() or not hint:
        hint = f" For a field of the payload, write data.{name.text}; to search for text, quote it."
    raise name.mistake(f"There is no field {quote(name.text)}.{hint}")


def _check(name: str, field: Field, sign: Term, value: Term) -> _Check:
    if sign.text.endswith("~"):
        pattern = _regex(value)
        return lambda seen: pattern.search(_as_text(seen))
    compare = _ORDER.get(sign.text)
    if name == "level":
        if value.text.lower() not in RANK:
            raise value.mistake(_unknown("level", value.text, RANK))
        rank = RANK[value.text.lower()]
        return lambda seen: (compare or operator.eq)(RANK[seen], rank)
    if field.units or compare:
        if not field.units and name in map(str.lower, FIELDS):
            raise sign.mistake(f"{name} is no number. Write {name}:{value.text}.")
        number = _number(value, field.units or {"": 1})
        return lambda seen: type(seen) in (int, float) and (compare or operator.eq)(seen, number)
    if name not in map(str.lower, FIELDS) and sign.text != ":":
        return _equals(value)
    return _glob(name, field, value)


def _equals(value: Term) -> _Check:
    numeric = not value.quoted and (match := _NUMBER.fullmatch(value.text)) and not match[2]
    return lambda seen: (
        seen == float(value.text)
        if numeric and type(seen) in (int, float)
        else _as_text(seen) == (value.text if isinstance(seen, str) else value.text.lower())
    )


def _glob(name: str, field: Field, value: Term) -> _Check:
    # The list shows a session by the start of its id, and that is what people will type.
    text = value.text.rstrip("…") + "*" if name == "session" else value.text
    pattern = re.compile(fnmatch.translate(text.replace("[", "[[]")), re.IGNORECASE)
    if field.choices and not value.quoted and not any(map(pattern.match, field.choices)):
        if field.closed:
            raise value.mistake(_unknown(name, value.text, field.choices))
        _unknown_type(value, field.choices)
    return lambda seen: pattern.match(_as_text(seen))


def _unknown_type(value: Term, types: Collection[str]) -> None:
    """Traffic may hold types that the catalog lacks, so only a near miss is surely a mistake."""
    text = value.text.lower().rpartition("/")[2]
    if fnmatch.filter(types, text):
        return
    if re.search("[,|]", text):
        raise value.mistake(f"Write {' or '.join(f'type:{t}' for t in re.split('[,|]', text))}.")
    stems = {name.partition("-")[0] + "-*" for name in types if "-" in name}
    hint = did_you_mean(text.replace("*", ""), types) or did_you_mean(text, stems)
    if not hint and fnmatch.filter(types, f"*{text}*"):
        hint = f" Did you mean *{text}*?"
    advice = f"No known type is {quote(value.text)}.{hint}"
    if hint:
        raise value.mistake(f"{advice} Quote it to look for it anyway.")
    value.warn(f"{advice} Try a pattern such as type:chat-*.")


def _number(value: Term, units: dict[str, int]) -> float:
    match = _NUMBER.fullmatch(value.text.lower().removeprefix("#"))
    if match is None or match[2] not in units:
        known = [unit for unit in units if unit]
        suffix = f", with or without one of {', '.join(known)}" if known else ""
        raise value.mistake(f"{quote(value.text)} is no number. Write one such as 250{suffix}.")
    return float(match[1]) * units[match[2]]


def _regex(value: Term) -> re.Pattern[str]:
    try:
        return re.compile(value.text)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        advice = f"This is no regular expression: {error}. Escape special characters with \\."
        raise value.mistake(advice) from None


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def _unknown(what: str, given: str, choices: Collection[str]) -> str:
    listing = f" Use one of {', '.join(choices)}." if len(choices) < 15 else " See `rules`."
    return f"{quote(given)} is no value of {what}.{did_you_mean(given, choices) or listing}"
