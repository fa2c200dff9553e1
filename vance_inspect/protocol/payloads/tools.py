"""Client tools, and the commands and scripts that run for a session."""

from typing import Any

from vance_inspect.protocol.payloads.base import FreeMap, Instant, Millis, Payload
from vance_inspect.protocol.payloads.enums import ExecEventKind, ToolSafety


class ToolSpec(Payload):
    name: str
    description: str | None = None
    primary: bool | None = None
    source: str | None = None
    params_schema: FreeMap | None = None
    labels: list[str] | None = None
    allowed_profiles: list[str] | None = None
    deferred: bool | None = None
    search_hint: str | None = None
    safety: ToolSafety | None = None
    requires_engine_roles: list[str] | None = None


class ClientToolRegisterRequest(Payload):
    shown = ("{tools:#tool}", "{tools:name}")

    tools: list[ToolSpec] | None = None


class ClientToolInvokeRequest(Payload):
    shown = ("{name}", "{correlationId}", "{params:q}")

    correlation_id: str
    name: str
    params: FreeMap | None = None


class ClientToolInvokeResponse(Payload):
    shown = ("{correlationId}", "failed: {error:q}", "{result:q}")

    correlation_id: str
    result: FreeMap | None = None
    error: str | None = None


class DaemonRegisterRequest(Payload):
    shown = ("{daemonName}", "in {projectId}", "{tools:#tool}")

    project_id: str
    daemon_name: str
    tools: list[ToolSpec] | None = None


class ClientAgentUploadRequest(Payload):
    shown = ("{path}", "{content:q}")

    path: str | None = None
    content: str


class IntellijMcpRegisterRequest(Payload):
    shown = ("{url}",)

    url: str


class ExecEvent(Payload):
    shown = ("{kind}", "{executionId}", "{command:q}", "exit {exitCode}")

    kind: ExecEventKind
    execution_id: str
    command: str | None = None
    session_id: str | None = None
    project_id: str | None = None
    started_at: Instant | None = None
    last_output_at: Instant | None = None
    ended_at: Instant | None = None
    status: str | None = None
    exit_code: int | None = None
    stdout_path: str | None = None
    stderr_path: str | None = None
    timed_out: bool | None = None


class ExecSnapshotEntry(Payload):
    kind: str | None = None
    execution_id: str | None = None
    command: str | None = None
    session_id: str | None = None
    project_id: str | None = None
    started_at: Instant | None = None
    last_output_at: Instant | None = None
    ended_at: Instant | None = None
    status: str | None = None
    exit_code: int | None = None
    stdout_path: str | None = None
    stderr_path: str | None = None
    timed_out: bool | None = None


class ExecListSnapshot(Payload):
    shown = ("{executions:#execution}",)

    executions: list[ExecSnapshotEntry] | None = None


class ScriptExecutionSubscribeRequest(Payload):
    shown = ("{executionId:id}",)

    execution_id: str


class ScriptExecutionEventData(Payload):
    shown = ("{executionId:id}", "{stream}", "{logLine:q}", "{errorMessage:q}", "{durationMs} ms")

    execution_id: str
    started_at_ms: Millis | None = None
    ended_at_ms: Millis | None = None
    duration_ms: int | None = None
    result_value: Any = None
    error_message: str | None = None
    stream: str | None = None
    log_line: str | None = None
