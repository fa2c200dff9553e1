"""The logins of a served recording: any name and password will do."""

from urllib.parse import unquote

from vance_inspect.grants import LOGGED_OUT, Issuer
from vance_inspect.protocol.handshake import read_hello
from vance_inspect.replay.brain.calls import route_steps
from vance_inspect.webserver import Request, Response


def any_login(issuer: Issuer, request: Request) -> Response | None:
    """None for a call that is not a login, refresh or logout."""
    tenant = unquote(request.path.partition("/brain/")[2].partition("/")[0])
    match request.method, route_steps(request.path):
        case "POST", ("access", user):
            return issuer.grant(user, tenant, refresh=True, cookies=True)
        case "POST", ("refresh",):
            user = read_hello(request.target, request.headers).user or "user"
            return issuer.grant(user, tenant, refresh=True, cookies=True)
        case "POST", ("logout",):
            return LOGGED_OUT
    return None
