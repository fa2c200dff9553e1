"""Logs the users of a plan in, and connects as them."""

from urllib.parse import parse_qsl, urlencode

from vance_inspect.client.client import Client
from vance_inspect.client.connection import Connection, Upgrade, own_headers
from vance_inspect.client.login import Identity, LoginRefusedError, check_users
from vance_inspect.errors import InspectError
from vance_inspect.protocol.handshake import SHIPPED_PREFIX, SPEC_PREFIX, read_hello, subprotocols
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Handshake, Http
from vance_inspect.recording.tokens import REDACTED
from vance_inspect.replay.plan import Connect, Plan

_KEPT_HEADERS = tuple(
    f"{prefix}{name}".lower()
    for prefix in (SHIPPED_PREFIX, SPEC_PREFIX)
    for name in ("Client-Version", "Profile", "Client-Name", "Client-Context")
)
_DEFAULT_VERSION = "0.0.0"


def user_of(call: Http) -> str | None:
    return read_hello(call.url, call.request_headers).user


class Users:
    def __init__(self, client: Client, timeout: float) -> None:
        self.identities: dict[str | None, Identity] = {}
        """By the plan's name for the user."""
        self.renamed: dict[str, str] = {}
        """What the plan's users and tenants are called on the target, where that differs."""
        self._client, self._logins, self._timeout = client, client.logins, timeout
        self._is_first = True

    async def log_in(self, plan: Plan) -> None:
        """Whoever has a connection needs credentials. One who only calls REST may have them."""
        credentials, actions = self._logins.credentials, [step.action for step in plan.steps]
        users = (each.user for each in actions if type(each) is Connect and not each.was_refused)
        tenants = dict.fromkeys(users) | dict(plan.tenants)
        check_users(credentials, tenants)
        for user in (user_of(each) for each in actions if type(each) is Http):
            if user in credentials or None in credentials:
                tenants.setdefault(user, None)
        anywhere = next(filter(None, tenants.values()), None)
        for user, tenant in tenants.items():
            identity = await self._logins.identity(user, tenant or anywhere, self._timeout)
            self.identities[user] = identity
            pairs = (user, identity.user), (tenant, identity.tenant)
            self.renamed |= {old: new for old, new in pairs if old and new and old != new}

    async def connect(self, connect: Connect, number: int) -> Connection:
        """Raises InspectError if the answer shows that no plan can be played."""
        first, self._is_first = self._is_first, False
        identity = None if connect.was_refused else self.identities[connect.user]
        connection = await self._client.open(self._upgrade(connect, identity), number)
        answer, target = connection.handshake, self._logins.target
        assert answer
        if answer.status is None and first:
            raise target.unreachable(answer.error or "")
        if answer.status == 401 and identity:
            who = clip(identity.user or connect.user or "the user")
            self._logins.refusal = LoginRefusedError(
                f"{target.base} refused the token of {who} for tenant {clip(identity.tenant)} "
                "(401): it has expired, is a refresh token, or is another Brain's or tenant's"
            )
            raise self._logins.refusal
        if first and answer.status not in (101, 400, connect.recorded and connect.recorded.status):
            url = connection.upgrade.url
            raise InspectError(f"{url} answered the upgrade with {answer.status}; is that a Brain?")
        return connection

    def _upgrade(self, connect: Connect, identity: Identity | None) -> Upgrade:
        """The recorded profile, version, name and subprotocols, with the token for this run."""
        recorded, target = connect.recorded or Handshake(0, 0, ""), self._logins.target
        hello = read_hello(recorded.url, recorded.request_headers)
        if identity is None:  # The bad token is the bug. It has no signature left, so it stays bad.
            tenant = target.named_tenant or hello.tenant or "default"
            identity = Identity(hello.token or "", None, tenant)
        query = parse_qsl(recorded.url.partition("?")[2], keep_blank_values=True)
        query = [(name, value) for name, value in query if name != "token"]
        if recorded.status == 101 and not hello.version:  # The source has lost the headers.
            query.append(("clientVersion", _DEFAULT_VERSION))
        headers = [] if connect.recorded else own_headers(connect.profile)
        headers += [
            (name, value)
            for name, value in recorded.request_headers
            if name.lower() in _KEPT_HEADERS and value.isascii() and value.isprintable()
        ]
        named = subprotocols([*recorded.request_headers, *recorded.response_headers])
        if offered := [name for name in dict.fromkeys(named) if REDACTED not in name]:
            headers.append(("Sec-WebSocket-Protocol", ", ".join(offered)))
        if identity.token and hello.token_source == "vance_access cookie":
            headers.append(("Cookie", f"vance_access={identity.token}"))
        elif identity.token:
            headers.append(("Authorization", f"Bearer {identity.token}"))
        url = target.socket_url(identity.tenant) + (f"?{urlencode(query)}" if query else "")
        deflate = "permessage-deflate" in hello.headers.get("sec-websocket-extensions", "")
        return Upgrade(url, headers, deflate, identity.user)
