"""Completing the last word of a filter as it is typed."""

import re

from vance_inspect.inspection.filter.fields import FIELDS, STATES, data_fields

_LAST_WORD = re.compile(r"(?:(\w+)(?:!=|[<>]=?|[:=]))?([^\s()]*)$")


def complete(text: str) -> list[str]:
    """Each way to go on with the word at the end of `text`, as the whole new text."""
    match = _LAST_WORD.search(text[-100:])
    if match is None or not match[0]:
        return []
    name, typed = match[1], match[2]
    if name == "is":
        words = list(STATES)
    elif name:
        words = list(FIELDS[name].choices) if name in FIELDS else []
    elif typed.startswith("data."):
        words = [f"data.{field}" for field in sorted(data_fields())]
    else:
        words = [
            name + (">=" if name == "level" else ">" if name in ("latency", "size") else ":")
            for name in ("is", *FIELDS)
        ] + ["data.", "payload.", "and ", "or ", "not "]
    return [text + word[len(typed) :] for word in words if word.startswith(typed) and word != typed]
