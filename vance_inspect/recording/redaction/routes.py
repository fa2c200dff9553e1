"""The allow-list of REST routes whose bodies keep their values."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from urllib.parse import unquote

from vance_inspect.recording.events import Event, Http
from vance_inspect.recording.tokens import REDACTED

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
_BLANK_BLOCK = re.compile(rf'"type"\s*+:\s*+"{REDACTED}"')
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


class NamedRoutes:
    """The routes that the user names. A call on one is marked, and so stays as it is in exports."""

    def __init__(self, keep_bodies: Iterable[str] = (), webhooks: Iterable[str] = ()) -> None:
        self._kept = [glob.rstrip("/") for glob in keep_bodies]
        self._webhooks = {"/" + path_of(path).lstrip("/"): path for path in webhooks}
        self._seen: set[str] = set()
        self._blank: set[str] = set()

    def mark(self, call: Http) -> Http:
        path, address = path_of(call.url), call.url.partition("?")[0].rstrip("/")
        # A glob may fit the URL, its path, or its path from any slash on.
        if any(
            fnmatchcase(path, "*/" + glob.lstrip("/")) or fnmatchcase(address, glob)
            for glob in self._kept
        ):
            call = replace(call, keep_bodies=True)
        hooks = {glob for glob in self._webhooks if fnmatchcase(path or "/", glob)}
        if hooks and call.method.upper() == "POST":
            self._seen |= hooks
            if call.webhook or not _BLANK_BLOCK.search(call.request_body or ""):
                return replace(call, webhook=True)
            self._blank |= hooks
        return call

    def mark_all(self, events: Iterable[Event]) -> Iterator[Event]:
        if not (self._kept or self._webhooks):
            return iter(events)
        return (self.mark(each) if isinstance(each, Http) else each for each in events)

    @property
    def unseen(self) -> list[str]:
        """The webhooks to which nothing was posted."""
        return [given for glob, given in self._webhooks.items() if glob not in self._seen]

    @property
    def blanked(self) -> list[str]:
        """The webhooks whose bodies had lost their strings already, and so cannot be judged."""
        return [given for glob, given in self._webhooks.items() if glob in self._blank]


def keeps_values(method: str, url: str) -> bool:
    route = _route(path_of(url))
    return bool(
        _USERS_WORK.fullmatch(route)
        or (method.upper() == "GET" and _STARTING_LISTS.fullmatch(route))
    )
