"""Writing filters for the user: completing the last word, or naming a type."""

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
            for name in ("is", *FIELDS, "nth")
        ] + ["data.", "payload.", "and ", "or ", "not "]
    return [text + word[len(typed) :] for word in words if word.startswith(typed) and word != typed]


def type_filter(label: str) -> str:
    """A filter for the events with this label, whatever characters it has."""
    pattern = re.sub(r"…$", "*", re.sub(r'\\u[0-9a-f]{4}|\\[nrt]|["\\]', "?", label))
    return f'type:"{pattern}"'
