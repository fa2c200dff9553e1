"""The live connections of a replay, under the numbers of the recorded ones."""

from collections.abc import Callable

from vance_inspect.client.connection import Connection
from vance_inspect.client.login import Identity
from vance_inspect.client.target import Target
from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import Event
from vance_inspect.replay.client.upgrade import upgrade_request
from vance_inspect.replay.traffic import ConnectionLog

PING_ID = "replay-ping-"


class Sockets:
    def __init__(self, target: Target, timeout: float, on_event: Callable[[Event], None]) -> None:
        self._target, self._timeout, self._on_event = target, timeout, on_event
        self._connections: dict[int, Connection] = {}

    def get(self, number: int | None) -> Connection | None:
        """While it is open."""
        connection = self._connections.get(number or 0)
        return connection if connection and connection.is_open else None

    def numbers(self) -> list[int]:
        """Of those that are open."""
        return list(filter(self.get, self._connections))

    async def open(self, log: ConnectionLog, identity: Identity | None) -> Connection:
        """Raises InspectError if the answer shows that no replay can work."""
        hello, target, first = log.hello, self._target, not self._connections
        if identity:
            token, tenant = identity.token, identity.tenant
        else:  # The bad token is the bug. It has no signature left, so it stays bad.
            token, tenant = hello.token or "", target.named_tenant or hello.tenant or "default"
        url, headers = upgrade_request(log, target.socket_url(tenant), token)
        for number in self._connections.keys() - self.numbers():
            self._connections.pop(number).abort()
        connection = self._connections[log.number] = Connection(
            target, self._on_event, number=log.number, timeout=self._timeout, ping_prefix=PING_ID
        )
        deflate = "permessage-deflate" in hello.headers.get("sec-websocket-extensions", "")
        answer = await connection.open(url, headers, deflate=deflate)
        if answer.status is None and first:
            raise target.unreachable(answer.error or "")
        if answer.status == 401 and identity:
            who = clip(identity.user or log.user or "the user")
            raise InspectError(
                f"{target.base} refused the token of {who} for tenant {clip(tenant)} (401): "
                "it has expired, is a refresh token, or is another Brain's or tenant's"
            )
        if first and answer.status not in (101, 400, log.status):
            raise InspectError(f"{url} answered the upgrade with {answer.status}; is that a Brain?")
        return connection

    async def close(self, number: int, code: int = 1000, reason: str = "") -> None:
        if connection := self.get(number):
            await connection.close(code, reason)

    def abort(self) -> None:
        for connection in self._connections.values():
            connection.abort()
