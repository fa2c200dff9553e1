"""The REST side of a served recording: any login, and the recorded answers to other calls."""

import json
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from urllib.parse import quote, unquote

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from vance_inspect.protocol.handshake import read_hello
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Event, Http
from vance_inspect.replay.ids import IdMap
from vance_inspect.webserver import Request, Response

_LIFETIME_SECONDS = 24 * 3600
_COOKIES = ("vance_access", "vance_refresh", "vance_data")


class RecordedRest:
    """Answers each route with its recorded responses in order, and repeats the last."""

    def __init__(self, events: Iterable[Event], ids: IdMap, log: Callable[[str], None]) -> None:
        self._ids, self._log = ids, log
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._answers: dict[tuple[str, str], deque[Http]] = defaultdict(deque)
        for event in events:
            if isinstance(event, Http) and event.status and 200 <= event.status < 600:
                route = _route(event.url)
                for key in {route, route.partition("?")[0] + "?*"}:
                    self._answers[event.method, key].append(event)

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
        route = self._as_recorded(route)
        for key in (route, route.partition("?")[0] + "?*"):
            if answers := self._answers.get((request.method, key)):
                return self._response(answers.popleft() if len(answers) > 1 else answers[0])
        problem = f"the recording holds no {clip(f'{request.method} {request.path}', 200)}"
        self._log(f"{problem}; answered with 404")
        return Response.json({"status": 404, "message": f"vance-inspect serve: {problem}"}, 404)

    def _as_recorded(self, route: str) -> str:
        known = self._ids.ids | self._ids.names
        return IdMap({live: recorded for recorded, live in known.items()}).rewrite_url(route)

    def _response(self, recorded: Http) -> Response:
        # No recorded header is passed on: a stranger's could redirect, or make the body a page.
        body = self._ids.rewrite(recorded.response_body or "").encode(errors="replace")
        return Response(recorded.status or 200, [("Content-Type", "application/json")], body)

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


def _route(url: str) -> str:
    """What follows the tenant; the whole path for a URL outside `/brain`."""
    if "/brain/" in url:
        return url.partition("/brain/")[2].partition("/")[2]
    return url if url.startswith("/") else "/" + url.partition("://")[2].partition("/")[2]


def _tenant(path: str) -> str:
    return unquote(path.partition("/brain/")[2].partition("/")[0])
