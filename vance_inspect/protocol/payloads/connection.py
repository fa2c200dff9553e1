"""Welcome, keep-alive, logout and errors."""

from vance_inspect.protocol.payloads.base import Millis, Payload


class ServerInfo(Payload):
    in_spec = ("version", "protocolVersion", "pingInterval", "capabilities")

    version: str
    protocol_version: int
    ping_interval: int
    capabilities: list[str]


class WelcomeData(Payload):
    shown = ("{userId}", "Brain {server.version}")
    in_spec = ("userId", "displayName", "tenantId", "server")

    user_id: str
    display_name: str | None = None
    tenant_id: str
    editor_id: str | None = None  # The spec's example has none.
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

    error_code: int
    error_message: str | None = None
    reason: str | None = None
