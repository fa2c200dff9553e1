"""Describes how a value differs from its model, field by field, in the protocol's own terms."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from vance_inspect.protocol.fields import DeclaredField, fields_of
from vance_inspect.protocol.payloads.base import Payload
from vance_inspect.protocol.text import clip, quote

MAX_PROBLEMS = 1000
"""The most that are reported for one value."""

ProblemKind = Literal[
    "missing", "mistyped", "empty", "enum", "seconds", "negative", "misspelt", "unknown"
]

_KINDS: dict[str, tuple[ProblemKind, str]] = {
    "string_type": ("mistyped", "a string"),
    "int_type": ("mistyped", "an integer"),
    "float_type": ("mistyped", "a number"),
    "bool_type": ("mistyped", "true or false"),
    "list_type": ("mistyped", "an array"),
    "dict_type": ("mistyped", "an object"),
    "model_type": ("mistyped", "an object"),
    "instant_type": ("mistyped", "Unix milliseconds or ISO 8601 text"),
    "base64_type": ("mistyped", "standard base64"),
    "url_type": ("mistyped", "an absolute URL"),
    "string_too_short": ("empty", "some text"),
    "too_short": ("empty", "at least one item"),
    "seconds": ("seconds", "Unix milliseconds"),
    "greater_than_equal": ("negative", "zero or more"),
}


@dataclass(frozen=True, slots=True)
class Problem:
    kind: ProblemKind
    path: str
    """Dotted, from the validated value."""
    phrase: str
    """What is wrong, to follow the field's name: `is missing.`"""
    in_spec: bool


def find_problems(model: type[Payload], value: object) -> list[Problem]:
    try:
        model.model_validate(value)
    except ValidationError as error:
        details = error.errors(include_url=False)[:MAX_PROBLEMS]
    else:
        return []
    found = (_problem(model, value, detail) for detail in details)
    return [problem for problem in found if problem]


def near_miss(name: str, known: Collection[str], present: Collection[str]) -> str | None:
    """The known field that `name` was meant to be: other case or separators, or one slip."""
    if len(name) > 40:
        return None
    plain = _plain(name)
    for field in known:
        if plain == _plain(field) or (field not in present and _one_slip(plain, _plain(field))):
            return field
    return None


def sent_in_place_of(field: str, sent: Collection[str], known: Collection[str]) -> str | None:
    """The unknown key that was sent in place of a missing field."""
    return next((key for key in sent if key not in known and near_miss(key, [field], sent)), None)


def closest(name: str, choices: Collection[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(name[:60].lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[close[0]] if close else None


def did_you_mean(name: str, choices: Collection[str]) -> str:
    """A sentence to append to a message, or nothing."""
    meant = closest(name, choices)
    return f" Did you mean {meant}?" if meant else ""


def _problem(model: type[Payload], value: Any, detail: ErrorDetails) -> Problem | None:
    owner, holder, field = _locate(model, value, detail["loc"])
    described = _describe(detail, owner, holder, field)
    if described is None:
        return None
    path = ".".join(clip(str(step)) for step in detail["loc"])
    kind, phrase = described
    return Problem(
        kind, path, phrase if kind == "misspelt" else f"{phrase}.", field in owner.in_spec
    )


def _locate(
    model: type[Payload], value: Any, loc: tuple[int | str, ...]
) -> tuple[type[Payload], Any, str]:
    """The innermost model along `loc`, the object that it was applied to, and the field."""
    owner, holder, field = model, value, ""
    inner: type[Payload] | None = model
    map_keys = 0
    for step in loc:
        if inner is None:
            break
        if isinstance(step, str) and map_keys:
            map_keys -= 1
        elif isinstance(step, str):
            owner, holder, field = inner, value, step
            described = fields_of(owner).get(step, DeclaredField())
            inner, map_keys = described.model, described.map_depth
        value = value[step] if isinstance(step, int) else value.get(step)
    return owner, holder, field


def _describe(
    detail: ErrorDetails, owner: type[Payload], holder: Any, field: str
) -> tuple[ProblemKind, str] | None:
    code, seen, known = detail["type"], detail["input"], fields_of(owner)
    if code == "missing":
        twin = sent_in_place_of(field, holder, known)
        return "missing", f"is missing; {quote(twin)} was sent instead" if twin else "is missing"
    if code == "extra_forbidden":
        meant = near_miss(field, known, holder)
        if meant is None:
            return "mistyped" if owner.closed else "unknown", "is no known field"
        reported_as_missing = known[meant].required and meant not in holder
        return None if reported_as_missing else ("misspelt", f"is ignored. Did you mean {meant}?")
    if code == "literal_error":
        choices = detail["ctx"]["expected"].replace("'", "")
        return "enum" if type(seen) is str else "mistyped", f"is {quote(seen)}, not {choices}"
    limits = detail.get("ctx", {})
    if code not in _KINDS or limits.get("min_length", 1) != 1 or limits.get("ge", 0) != 0:
        demand = detail["msg"].partition(" should ")[2].partition(" after validation")[0]
        return "mistyped", f"is {quote(seen)}; it should {demand or 'be a valid value'}"
    kind, expected = _KINDS[code]
    return kind, f"is {quote(seen)}; expected {expected}"


def _plain(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()


def _one_slip(a: str, b: str) -> bool:
    """One letter lost, added, changed or swapped. Short names and plurals are other words."""
    if min(len(a), len(b)) < 6 or abs(len(a) - len(b)) > 1 or a.rstrip("s") == b.rstrip("s"):
        return False
    at = next((i for i, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), len(b))
    a, b = a[at:], b[at:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
