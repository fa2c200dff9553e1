"""Issues tokens and cookies in the form of a Brain's login, for the stand-in and for `serve`."""

import json
import time
from typing import Any
from urllib.parse import quote

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from vance_inspect.webserver import Response

_LIFETIME_SECONDS = {"access": 24 * 3600, "refresh": 30 * 24 * 3600}
_COOKIES = ("vance_access", "vance_refresh", "vance_data")
LOGGED_OUT = Response(204, [("Set-Cookie", f"{name}=; Path=/; Max-Age=0") for name in _COOKIES])


class Issuer:
    """Its key is new at each start, so its cookies end with the browser's session."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.public_key = self._key.public_key()

    def token(self, user: str, tenant: str, kind: str, lifetime: float | None = None) -> str:
        now = int(time.time())
        expiry = now + int(_LIFETIME_SECONDS[kind] if lifetime is None else lifetime)
        claims = {"sub": user, "tid": tenant, "tt": kind, "iat": now, "exp": expiry}
        return jwt.encode(claims, self._key, "ES256", headers={"typ": None})

    def grant(self, user: str, tenant: str, *, refresh: bool, cookies: bool) -> Response:
        """An access token, and if asked a refresh token, and both as cookies too."""
        access, expiry = self.token(user, tenant, "access"), _expiry_ms("access")
        grant: dict[str, Any] = {"token": access, "expiresAtTimestamp": expiry}
        values = [f"vance_access={access}; HttpOnly"]
        if refresh:
            grant["refreshToken"] = self.token(user, tenant, "refresh")
            grant["refreshTokenExpiresAtTimestamp"] = _expiry_ms("refresh")
            values.append(f"vance_refresh={grant['refreshToken']}; HttpOnly")
        # The web UI reads this cookie, and returns to its login page once that time has passed.
        identity = {"username": user, "tenantId": tenant, "displayName": user}
        profile = quote(json.dumps({**identity, "accessExpiresAtTimestamp": expiry}))
        values.append(f"vance_data={profile}")
        headers = [("Set-Cookie", f"{value}; Path=/; SameSite=Lax") for value in values]
        return Response.json(grant, headers=headers if cookies else [])


def _expiry_ms(kind: str) -> int:
    return (int(time.time()) + _LIFETIME_SECONDS[kind]) * 1000
