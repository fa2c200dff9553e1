"""The logins of a served recording: any name and password will do."""

import json
import time
from urllib.parse import quote, unquote

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from vance_inspect.protocol.handshake import read_hello
from vance_inspect.replay.brain.calls import route_steps
from vance_inspect.webserver import Request, Response

_LIFETIME_SECONDS = 24 * 3600
_COOKIES = ("vance_access", "vance_refresh", "vance_data")


class AnyLogin:
    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())

    def answer(self, request: Request) -> Response | None:
        """None for a call that is not a login, refresh or logout."""
        tenant = unquote(request.path.partition("/brain/")[2].partition("/")[0])
        match request.method, route_steps(request.path):
            case "POST", ("access", user):
                return self._grant(user, tenant)
            case "POST", ("refresh",):
                hello = read_hello(request.target, request.headers)
                return self._grant(hello.user or "user", tenant)
            case "POST", ("logout",):
                expired = [("Set-Cookie", f"{name}=; Path=/; Max-Age=0") for name in _COOKIES]
                return Response(204, expired)
        return None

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
