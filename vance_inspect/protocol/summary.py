"""One line about a message, from the `shown` templates of its model.

A template such as `in {projectId}` names one field, by dotted path, and is left out when that
field is absent. After a colon may come `q` (quoted), `id` (shortened), `flag` (the field's name
if it is true), `#noun` (a list's length) or the key to show of each object in a list. Templates
read the raw data, so an invalid frame, the one most looked at, has a summary too.
"""

import re
from functools import cache
from typing import Any

from vance_inspect.protocol.catalog import Side, lookup
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.text import clip, count, quote

TEMPLATE = re.compile(r"([^{}]*)\{([\w.]++):?([^{}]*)\}([^{}]*)")
_WIDTH = 120


def summarize(message: DecodedMessage, sender: Side) -> str:
    """What the message says, without its type. Safe to print."""
    row = lookup(message.channel, message.type)
    model = row.model_from(sender) if row and row.sent_by(sender) else None
    if model is None:
        return quote(message.data, _WIDTH) if message.data else ""
    parts = []
    for before, path, style, after in _parse(model.shown):
        value: Any = message.data
        for key in path:
            value = value.get(key) if type(value) is dict else None
        if value is not None and (text := _render(value, style, path[-1])):
            parts.append(before + text + after)
    return " ".join(parts)


@cache
def _parse(templates: tuple[str, ...]) -> list[tuple[str, list[str], str, str]]:
    parts = (TEMPLATE.findall(template)[0] for template in templates)
    return [(before, path.split("."), style, after) for before, path, style, after in parts]


def _render(value: object, style: str, field: str) -> str:
    if style == "q":
        return quote(value, _WIDTH) if value != {} else ""
    if type(value) is str:
        return clip(value, 14 if style == "id" else 60)
    if style == "flag":
        return field if value is True else ""
    if type(value) is not list:
        return quote(value)
    if style.startswith("#"):
        return count(len(value), style[1:])
    items = (item.get(style) if type(item) is dict else item for item in value[:20])
    return clip(", ".join(item for item in items if type(item) is str), _WIDTH)
