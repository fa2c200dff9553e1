"""Welcome, keep-alive, logout and errors."""

from typing import Annotated

from vance_inspect.protocol.payloads.base import (
    Id,
    Kind,
    Millis,
    Payload,
    Person,
    Version,
    VolatileText,
    Words,
)


class ServerInfo(Payload):
    in_spec = ("version", "protocolVersion", "pingInterval", "capabilities")

    version: Version
    protocol_version: Annotated[int, Kind.CODE]
    ping_interval: int
    capabilities: list[str]


class WelcomeData(Payload):
    shown = ("{userId}", "Brain {server.version}")
    in_spec = ("userId", "displayName", "tenantId", "server")

    user_id: Person
    display_name: Person | None = None
    tenant_id: Person
    editor_id: Id | None = None  # The spec's example has none.
    server: ServerInfo


class PingData(Payload):
    client_timestamp: Millis | None = None


class PongData(Payload):
    in_spec = ("clientTimestamp", "serverTimestamp")

    client_timestamp: Millis
    server_timestamp: Millis


class LogoutData(Payload):
    pass


class ErrorData(Payload):
    shown = ("{errorCode}", "{reason}", "{errorMessage:q}")
    in_spec = ("errorCode", "errorMessage")

    error_code: Annotated[int, Kind.CODE]
    error_message: VolatileText | None = None
    reason: Annotated[str, Kind.CODE, Words("session_bound_elsewhere")] | None = None
