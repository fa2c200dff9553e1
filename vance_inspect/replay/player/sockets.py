"""The live connections of a replay, under the numbers of the recorded ones."""

from vance_inspect.client.client import Client
from vance_inspect.client.connection import Connection, Upgrade
from vance_inspect.client.login import Identity, LoginRefusedError
from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import clip
from vance_inspect.replay.player.upgrade import upgrade_request
from vance_inspect.replay.traffic import ConnectionLog

PING_ID = "replay-ping-"


class Sockets:
    def __init__(self, client: Client) -> None:
        self._client, self.get, self._is_first = client, client.connection, True

    def numbers(self) -> list[int]:
        """Of those that are open."""
        return [connection.number for connection in self._client.connections]

    async def open(self, log: ConnectionLog, identity: Identity | None) -> Connection:
        """Raises InspectError if the answer shows that no replay can work."""
        hello, target, first = log.hello, self._client.logins.target, self._is_first
        self._is_first = False
        if identity:
            token, tenant = identity.token, identity.tenant
        else:  # The bad token is the bug. It has no signature left, so it stays bad.
            token, tenant = hello.token or "", target.named_tenant or hello.tenant or "default"
        url, headers = upgrade_request(log, target.socket_url(tenant), token)
        deflate = "permessage-deflate" in hello.headers.get("sec-websocket-extensions", "")
        upgrade = Upgrade(url, headers, deflate, identity.user if identity else None)
        connection = await self._client.open(upgrade, log.number)
        answer = connection.handshake
        assert answer
        if answer.status is None and first:
            raise target.unreachable(answer.error or "")
        if answer.status == 401 and identity:
            who = clip(identity.user or log.user or "the user")
            refusal = self._client.logins.refusal = LoginRefusedError(
                f"{target.base} refused the token of {who} for tenant {clip(tenant)} (401): "
                "it has expired, is a refresh token, or is another Brain's or tenant's"
            )
            raise refusal
        if first and answer.status not in (101, 400, log.status):
            raise InspectError(f"{url} answered the upgrade with {answer.status}; is that a Brain?")
        return connection

    async def close(self, number: int, code: int = 1000, reason: str = "") -> None:
        if connection := self.get(number):
            await connection.close(code, reason)
