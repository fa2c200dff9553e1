"""The REST side of a served recording: any login, and the recorded answers to other calls."""

import json
import time
from collections import deque
from collections.abc import Callable
from typing import cast
from urllib.parse import quote, unquote

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from vance_inspect.protocol.handshake import read_hello
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Http
from vance_inspect.replay.brain.fresh import FreshIds
from vance_inspect.replay.ids import GENERATED, IdMap
from vance_inspect.replay.store import EventStore
from vance_inspect.webserver import Request, Response

_LIFETIME_SECONDS = 24 * 3600
_COOKIES = ("vance_access", "vance_refresh", "vance_data")


class RecordedRest:
    """Answers each route with its recorded responses in order, and repeats the last."""

    def __init__(self, ids: IdMap, log: Callable[[str], None], fresh: FreshIds | None) -> None:
        """`fresh` is given for `--loop`."""
        self._ids, self._log, self._fresh = ids, log, fresh
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._store = EventStore()
        self._routes: dict[int, deque[int]] = {}

    def add(self, number: int, call: Http) -> None:
        if call.status and 200 <= call.status < 600:
            route = _route(call.url)
            self._store.keep(number, call)
            keys = [*_keys(call.method, route)]
            if self._fresh and call.method == "GET" and call.status == 200:
                keys.append(_key_without_ids(route))
            for key in keys:
                self._routes.setdefault(key, deque()).append(number)

    def answer(self, request: Request) -> Response:
        route, tenant = _route(request.target), _tenant(request.path)
        path = route.partition("?")[0]
        if request.method == "POST" and path.startswith("access/"):
            return self._grant(unquote(path.removeprefix("access/")), tenant)
        if request.method == "POST" and path == "refresh":
            return self._grant(read_hello(request.target, request.headers).user or "user", tenant)
        if request.method == "POST" and path == "logout":
            return Response(
                204, [("Set-Cookie", f"{name}=; Path=/; Max-Age=0") for name in _COOKIES]
            )
        if found := self._find(request.method, route):
            return self._response(*found)
        problem = f"the recording holds no {clip(f'{request.method} {request.path}', 200)}"
        self._log(f"{problem}; answered with 404")
        return Response.json({"status": 404, "message": f"vance-inspect serve: {problem}"}, 404)

    def _find(self, method: str, route: str) -> tuple[Http, IdMap] | None:
        """A recorded answer, and what is to change in it."""
        own, asked = IdMap(people=self._ids.people), GENERATED.findall(route)
        # A loop has many clients, so what one of them has bound must not change the lists.
        if self._fresh and (recorded := self._next(_keys(method, route)[0])):
            if asked:
                own.ids.update(pair for pair in self._ids.ids.items() if pair[0] not in asked)
            return recorded, own
        for key in _keys(method, self._as_recorded(route)):
            if recorded := self._next(key):
                return recorded, self._ids
        if self._fresh and method == "GET" and (recorded := self._next(_key_without_ids(route))):
            own.ids.update(zip(GENERATED.findall(_route(recorded.url)), asked, strict=False))
            return recorded, own
        return None

    def _next(self, key: int) -> Http | None:
        if not (numbers := self._routes.get(key)):
            return None
        return cast(Http, self._store.event(numbers.popleft() if len(numbers) > 1 else numbers[0]))

    def _as_recorded(self, route: str) -> str:
        known = {**self._ids.ids, **self._ids.names}
        return IdMap({live: recorded for recorded, live in known.items()}).rewrite_url(route)

    def _response(self, recorded: Http, ids: IdMap) -> Response:
        body = ids.rewrite(recorded.response_body or "")
        if self._fresh:
            self._fresh.told(body)
        # No recorded header is passed on: a stranger's could redirect, or make the body a page.
        headers = [("Content-Type", "application/json")]
        return Response(recorded.status or 200, headers, body.encode(errors="replace"))

    def _grant(self, user: str, tenant: str) -> Response:
        issued = int(time.time())
        expiry = issued + _LIFETIME_SECONDS
        claims = {"sub": user, "tid": tenant, "iat": issued, "exp": expiry}
        access, refresh = (
            jwt.encode({**claims, "tt": kind}, self._key, "ES256") for kind in ("access", "refresh")
        )
        # The web UI learns from this cookie who is logged in, and until when.
        profile = {"username": user, "tenantId": tenant, "accessExpiresAtTimestamp": expiry * 1000}
        values = (f"{access}; HttpOnly", f"{refresh}; HttpOnly", quote(json.dumps(profile)))
        cookies = [
            ("Set-Cookie", f"{name}={value}; Path=/; SameSite=Lax")
            for name, value in zip(_COOKIES, values, strict=True)
        ]
        grant = {
            "token": access,
            "expiresAtTimestamp": expiry * 1000,
            "refreshToken": refresh,
            "refreshTokenExpiresAtTimestamp": expiry * 1000,
        }
        return Response.json(grant, headers=cookies)


def _keys(method: str, route: str) -> tuple[int, int]:
    """With the query, and with any."""
    return hash((method, route)), hash((method, route.partition("?")[0], None))


def _key_without_ids(route: str) -> int:
    return hash(GENERATED.sub("", route.partition("?")[0]))


def _route(url: str) -> str:
    """What follows the tenant; the whole path for a URL outside `/brain`."""
    if "/brain/" in url:
        return url.partition("/brain/")[2].partition("/")[2]
    return url if url.startswith("/") else "/" + url.partition("://")[2].partition("/")[2]


def _tenant(path: str) -> str:
    return unquote(path.partition("/brain/")[2].partition("/")[0])
