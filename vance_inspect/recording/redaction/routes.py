"""The allow-list of REST routes whose bodies keep their values."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import unquote

# Routes are what follows /brain/{tenant}/.
_USERS_WORK = re.compile(
    r"(?:sessions|session-groups|process|follow-up|documents|inbox|share/inbox|starred|sheet"
    r"|scripts|python|runs|me/ui-state|projects/[^/]+/executions"
    r"|addon/(?:binder|calendar|canvas|finance|gtd|issues|journal|kanban|links|slideshow|wiki)"
    r"|addon/workbook(?!/form|/input)|/api/conversations)(?:/.*)?"
    r"|profile/settings/display\.timezone"
)
_STARTING_LISTS = re.compile(
    r"profile|projects|teams|projects/[^/]+/recipes/listed|wizards|templates|help/.*|/face/addons"
)
_LOGIN = re.compile(r"access/[^/]+|refresh")
_PATH = re.compile(r"(?:[^/?#]*//[^/?#]*)?([^?#]*)")
# A gateway may put a prefix before either.
_ROUTE = re.compile(r".*?(?:/brain/[^/]+/(.*)|(/(?:api/conversations|face/addons).*))", re.DOTALL)


def path_of(url: str) -> str:
    match = _PATH.match(url)
    return unquote(match[1]).rstrip("/") if match else ""


def _route(path: str) -> str:
    match = _ROUTE.match(path)
    return "" if match is None or "/.." in path else match[1] or match[2] or ""


def is_login(url: str) -> bool:
    return _LOGIN.fullmatch(_route(path_of(url))) is not None


def matches(url: str, globs: Iterable[str]) -> bool:
    """Whether a glob fits the URL, its path, or its path from any slash on."""
    path = path_of(url)
    return any(
        fnmatchcase(path, "*/" + glob.strip("/")) or fnmatchcase(url.partition("?")[0], glob)
        for glob in globs
    )


def keeps_values(method: str, url: str) -> bool:
    route = _route(path_of(url))
    return bool(
        _USERS_WORK.fullmatch(route)
        or (method.upper() == "GET" and _STARTING_LISTS.fullmatch(route))
    )
