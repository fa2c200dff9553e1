"""Client tools, and the commands and scripts that run for a session."""

from typing import Annotated, Any, get_args

from vance_inspect.protocol.payloads.base import (
    Duration,
    FreeMap,
    Id,
    Instant,
    Kind,
    Millis,
    Name,
    Payload,
    Profile,
    RunStatus,
    ToolName,
    VolatileText,
    Words,
)
from vance_inspect.protocol.payloads.enums import ExecEventKind, ToolSafety


class ToolSpec(Payload):
    name: ToolName
    description: str | None = None
    primary: bool | None = None
    source: str | None = None
    params_schema: Annotated[FreeMap, Kind.SCHEMA] | None = None
    labels: list[str] | None = None
    allowed_profiles: list[Profile] | None = None
    deferred: bool | None = None
    search_hint: str | None = None
    safety: ToolSafety | None = None
    requires_engine_roles: list[str] | None = None


class ClientToolRegisterRequest(Payload):
    shown = ("{tools:#tool}", "{tools:name}")

    tools: list[ToolSpec] | None = None


class ClientToolInvokeRequest(Payload):
    shown = ("{name}", "{correlationId}", "{params:q}")

    correlation_id: Id
    name: ToolName
    params: FreeMap | None = None


class ClientToolInvokeResponse(Payload):
    shown = ("{correlationId}", "failed: {error:q}", "{result:q}")

    correlation_id: Id
    result: FreeMap | None = None
    error: VolatileText | None = None


class DaemonRegisterRequest(Payload):
    shown = ("{daemonName}", "in {projectId}", "{tools:#tool}")

    project_id: Name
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
    execution_id: Id
    command: str | None = None
    session_id: Id | None = None
    project_id: Name | None = None
    started_at: Instant | None = None
    last_output_at: Instant | None = None
    ended_at: Instant | None = None
    status: RunStatus | None = None
    exit_code: int | None = None
    stdout_path: str | None = None
    stderr_path: str | None = None
    timed_out: bool | None = None


class ExecSnapshotEntry(Payload):
    kind: Annotated[str, Words(*get_args(ExecEventKind))] | None = None
    execution_id: Id | None = None
    command: str | None = None
    session_id: Id | None = None
    project_id: Name | None = None
    started_at: Instant | None = None
    last_output_at: Instant | None = None
    ended_at: Instant | None = None
    status: RunStatus | None = None
    exit_code: int | None = None
    stdout_path: str | None = None
    stderr_path: str | None = None
    timed_out: bool | None = None


class ExecListSnapshot(Payload):
    shown = ("{executions:#execution}",)

    executions: list[ExecSnapshotEntry] | None = None


class ScriptExecutionSubscribeRequest(Payload):
    shown = ("{executionId:id}",)

    execution_id: Id


class ScriptExecutionEventData(Payload):
    shown = ("{executionId:id}", "{stream}", "{logLine:q}", "{errorMessage:q}", "{durationMs} ms")

    execution_id: Id
    started_at_ms: Millis | None = None
    ended_at_ms: Millis | None = None
    duration_ms: Duration | None = None
    result_value: Any = None
    error_message: VolatileText | None = None
    stream: Annotated[str, Words("stdout", "stderr")] | None = None
    log_line: str | None = None
