"""The stand-in's tokens: REST login, and the check at the upgrade."""

import json
import time
from typing import Any
from urllib.parse import quote, unquote

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from vance_inspect.protocol.handshake import read_hello
from vance_inspect.webserver import Request, Response

REFUSED_PASSWORD = "wrong"
LIFETIME_SECONDS = {"access": 24 * 3600, "refresh": 30 * 24 * 3600}
UNAUTHORIZED = Response.text(401, "401 Unauthorized\n")
_COOKIES = ("vance_access", "vance_refresh", "vance_data")


class Accounts:
    """Issues and verifies tokens. The key is new at each start, so older tokens are refused."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        public = self._key.public_key()
        self.public_key_pem = public.public_bytes(
            Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
        ).decode()

    def token(self, user: str, tenant: str, kind: str, lifetime: float | None = None) -> str:
        now = int(time.time())
        expiry = now + int(LIFETIME_SECONDS[kind] if lifetime is None else lifetime)
        claims = {"sub": user, "tid": tenant, "tt": kind, "iat": now, "exp": expiry}
        return jwt.encode(claims, self._key, "ES256", headers={"typ": None})

    def user_of(self, request: Request, tenant: str) -> str | None:
        """Whose access token the request carries. Only the first token found is checked."""
        return self._verify(read_hello(request.target, request.headers).token, tenant, "access")

    def answer(self, request: Request, tenant: str, route: str) -> Response:
        """The REST call at `/brain/{tenant}/{route}`."""
        if request.method == "POST" and route.startswith("access/"):
            return self._login(request, tenant, unquote(route.removeprefix("access/")))
        if request.method == "POST" and route == "logout":
            return Response(204, [_cookie(name, "", 0) for name in _COOKIES])
        user = self.user_of(request, tenant)
        if user is None:
            return UNAUTHORIZED
        if request.method == "POST" and route == "refresh":
            return Response.json(self._grant(user, tenant))
        message = f"The stand-in does not implement {request.method} {request.path}"
        return Response.json({"status": 404, "message": message}, 404)

    def _verify(self, token: str | None, tenant: str, kind: str) -> str | None:
        try:
            claims = jwt.decode(token or "", self._key.public_key(), ["ES256"])
        except jwt.InvalidTokenError:
            return None
        return str(claims["sub"]) if (claims["tid"], claims["tt"]) == (tenant, kind) else None

    def _grant(self, user: str, tenant: str) -> dict[str, Any]:
        return {
            "token": self.token(user, tenant, "access"),
            "expiresAtTimestamp": _expiry_ms("access"),
        }

    def _login(self, request: Request, tenant: str, user: str) -> Response:
        try:
            body = json.loads(request.body)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            return Response.text(400, "The login takes a JSON object\n")
        if not self._accepts(request, body, tenant, user):
            return UNAUTHORIZED
        grant = self._grant(user, tenant)
        cookies = [_cookie("vance_access", grant["token"], LIFETIME_SECONDS["access"])]
        if body.get("requestRefreshToken"):
            grant["refreshToken"] = self.token(user, tenant, "refresh")
            grant["refreshTokenExpiresAtTimestamp"] = _expiry_ms("refresh")
            cookies += [
                _cookie("vance_refresh", grant["refreshToken"], LIFETIME_SECONDS["refresh"])
            ]
        # The web UI returns to its login page unless this cookie names a time still to come.
        identity = {"username": user, "tenantId": tenant, "displayName": user}
        profile = quote(json.dumps({**identity, "accessExpiresAtTimestamp": _expiry_ms("access")}))
        cookies += [_cookie("vance_data", profile, LIFETIME_SECONDS["refresh"])]
        return Response.json(grant, headers=cookies if body.get("requestCookies") else [])

    def _accepts(self, request: Request, body: dict[str, Any], tenant: str, user: str) -> bool:
        password, refresh = body.get("password"), body.get("refreshToken")
        if password:
            return password != REFUSED_PASSWORD and not refresh
        token = str(refresh) if refresh else request.cookie("vance_refresh")
        return self._verify(token, tenant, "refresh") == user


def _expiry_ms(kind: str) -> int:
    return int((time.time() + LIFETIME_SECONDS[kind]) * 1000)


def _cookie(name: str, value: str, seconds: int) -> tuple[str, str]:
    hidden = "" if name == "vance_data" else " HttpOnly;"  # The web UI reads vance_data.
    return "Set-Cookie", f"{name}={value}; Path=/; Max-Age={seconds};{hidden} SameSite=Lax"
