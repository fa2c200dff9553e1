"""The route of a REST call: its path, with the ids and names taken out."""

import re

from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Http

_NAMED = {
    "brain": "{tenant}",
    "access": "{user}",
    "users": "{user}",
    **dict.fromkeys(("projects", "project", "follow-up", "event"), "{project}"),
    **dict.fromkeys(("scheduler", "hooks", "server-tools", "workflows", "events"), "{name}"),
}
"""By the step before it: what a name in the path stands for."""
_ID = re.compile(r"\d+|(?:[a-z]+[_-])?(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{7,}", re.IGNORECASE)
_PATH = re.compile(r"(?:[^/?#]*//[^/?#]*)?([^?#]*)")
_PLACEHOLDERS = {"{id}", *_NAMED.values()}
_LONGEST = 200


def has_failed(call: Http) -> bool:
    return call.status is None or call.status >= 400


def short_path(url: str) -> str:
    """What follows `/brain/{tenant}/`."""
    return re.sub(r"^.*?/brain/[^/]+/", "", path_of(url)[: 4 * _LONGEST])


def path_of(url: str) -> str:
    match = _PATH.match(url)
    return match[1] if match else ""


def route_of(url: str) -> str:
    steps = path_of(url)[: 4 * _LONGEST].split("/")
    for place, step in enumerate(steps[1:], 1):
        if step:
            steps[place] = _NAMED.get(steps[place - 1]) or ("{id}" if _ID.fullmatch(step) else step)
    return clip("/".join(steps), _LONGEST)


def route_filter(label: str) -> str:
    """A filter for the calls of a method and route, whatever characters those have."""
    method, _, route = label.partition(" ")
    steps = [_pattern(step) for step in route.removesuffix("…").split("/")]
    end = "" if route.endswith("…") else "([?#]|$)"
    return f'method~"^{_pattern(method)}$" url~"{"/".join(steps)}{end}"'


def _pattern(step: str) -> str:
    if step in _PLACEHOLDERS:
        return "[^/?]*[0-9][^/?]*" if step == "{id}" else "[^/?]+"
    return re.sub(r"\\u[0-9a-f]{4}|\\[nrt]|[^\w-]", ".", step)
