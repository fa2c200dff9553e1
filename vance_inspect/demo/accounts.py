"""The stand-in's tokens: REST login, and the check at the upgrade."""

import json
from typing import Any
from urllib.parse import unquote

import jwt

from vance_inspect.grants import LOGGED_OUT, Issuer
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.webserver import Request, Response

REFUSED_PASSWORD = "wrong"
UNAUTHORIZED = Response.text(401, "401 Unauthorized\n")


class Accounts(Issuer):
    """Verifies the tokens that it has issued, and refuses those from before its start."""

    def user_of(self, request: Request, tenant: str) -> str | None:
        """Whose access token the request carries. Only the first token found is checked."""
        return self._verify(read_hello(request.target, request.headers).token, tenant, "access")

    def answer(self, request: Request, tenant: str, route: str) -> Response:
        """The REST call at `/brain/{tenant}/{route}`."""
        if request.method == "POST" and route.startswith("access/"):
            return self._login(request, tenant, unquote(route.removeprefix("access/")))
        if request.method == "POST" and route == "logout":
            return LOGGED_OUT
        user = self.user_of(request, tenant)
        if user is None:
            return UNAUTHORIZED
        if request.method == "POST" and route == "refresh":
            return self.grant(user, tenant, refresh=False, cookies=False)
        message = f"The stand-in does not implement {request.method} {request.path}"
        return Response.json({"status": 404, "message": message}, 404)

    def _verify(self, token: str | None, tenant: str, kind: str) -> str | None:
        try:
            claims = jwt.decode(token or "", self.public_key, ["ES256"])
        except jwt.InvalidTokenError:
            return None
        return str(claims["sub"]) if (claims["tid"], claims["tt"]) == (tenant, kind) else None

    def _login(self, request: Request, tenant: str, user: str) -> Response:
        try:
            body = json.loads(request.body)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            return Response.text(400, "The login takes a JSON object\n")
        if not self._accepts(request, body, tenant, user):
            return UNAUTHORIZED
        refresh, cookies = bool(body.get("requestRefreshToken")), bool(body.get("requestCookies"))
        return self.grant(user, tenant, refresh=refresh, cookies=cookies)

    def _accepts(self, request: Request, body: dict[str, Any], tenant: str, user: str) -> bool:
        password, refresh = body.get("password"), body.get("refreshToken")
        if password:
            return password != REFUSED_PASSWORD and not refresh
        token = str(refresh) if refresh else request.cookie("vance_refresh")
        return self._verify(token, tenant, "refresh") == user
