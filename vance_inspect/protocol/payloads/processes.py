"""Creating and controlling think processes."""

from typing import Annotated, Any

from vance_inspect.protocol.payloads.base import (
    Engine,
    FreeMap,
    Id,
    Instant,
    Kind,
    Payload,
    Person,
    ProcessName,
    Version,
    VolatileText,
    Words,
)
from vance_inspect.protocol.payloads.enums import (
    CloseReason,
    EngineCommandOutcome,
    ProcessSkillCommand,
    SkillScope,
    ThinkProcessStatus,
)


class ProcessCreateRequest(Payload):
    shown = ("{name}", "from {recipe}", "{goal:q}")

    recipe: Engine | None = None
    name: ProcessName
    title: VolatileText | None = None
    goal: VolatileText | None = None
    params: FreeMap | None = None


class ProcessCreateResponse(Payload):
    shown = ("{name}", "{engine}", "{status}")

    think_process_id: Id
    name: ProcessName
    engine: Engine
    status: ThinkProcessStatus


class ProcessListRequest(Payload):
    shown = ("{includeTerminated:flag}",)

    include_terminated: bool | None = None


class ProcessSummary(Payload):
    id: Id
    name: ProcessName
    title: VolatileText | None = None
    think_engine: Engine
    think_engine_version: Version | None = None
    goal: VolatileText | None = None
    status: ThinkProcessStatus
    close_reason: CloseReason | None = None
    created_at: Instant | None = None


class ProcessListResponse(Payload):
    shown = ("{processes:name}",)

    processes: list[ProcessSummary]
    hidden_terminated: Annotated[int, Kind.VOLATILE] | None = None


class ProcessStopRequest(Payload):
    shown = ("{processName}",)

    process_name: ProcessName | None = None


class ProcessStopResponse(Payload):
    shown = ("{stoppedProcessNames}", "{status}")

    stopped_process_names: list[ProcessName]
    status: ThinkProcessStatus | None = None
    close_reason: CloseReason | None = None


class ProcessPauseRequest(Payload):
    shown = ("{processName}",)

    process_name: ProcessName | None = None


class ProcessPauseResponse(Payload):
    shown = ("{pausedProcessNames}",)

    paused_process_names: list[ProcessName]


class ProcessResumeRequest(Payload):
    shown = ("{processName}",)

    process_name: ProcessName


class ProcessResumeResponse(Payload):
    shown = ("{processName}", "{status}")

    process_name: ProcessName
    status: ThinkProcessStatus


class ProcessCompactRequest(Payload):
    shown = ("{processName}",)

    process_name: ProcessName


class ProcessCompactResponse(Payload):
    shown = ("{processName}", "{messagesCompacted} compacted", "{reason:q}")

    process_name: ProcessName
    compacted: bool
    messages_compacted: int
    summary_chars: int
    memory_id: Annotated[Id, Kind.VOLATILE] | None = None
    superseded_memory_id: Annotated[Id, Kind.VOLATILE] | None = None
    reason: str | None = None


class ProcessSkillRequest(Payload):
    shown = ("{processName}", "{command}", "{skillName}")

    process_name: ProcessName
    command: ProcessSkillCommand
    skill_name: str | None = None
    one_shot: bool | None = None
    args: str | None = None


class ActiveSkillRefDto(Payload):
    name: str
    resolved_from_scope: SkillScope | None = None
    one_shot: bool
    activated_at: Instant | None = None
    args: str | None = None


class SkillSummaryDto(Payload):
    name: str
    title: VolatileText | None = None
    description: str | None = None
    version: Version | None = None
    tags: list[str] | None = None
    enabled: bool
    source: SkillScope | None = None


class ProcessSkillResponse(Payload):
    shown = ("{processName}", "{activeSkills:#active skill}")

    process_name: ProcessName
    active_skills: list[ActiveSkillRefDto]
    available_skills: list[SkillSummaryDto]


class ProcessCommandRequest(Payload):
    shown = ("{processName}", "{command}")

    process_name: ProcessName
    command: Annotated[str, Words("echo")]
    params: FreeMap | None = None


class ProcessCommandResponse(Payload):
    shown = ("{processName}", "{command}", "{outcome}", "{message:q}")

    process_name: ProcessName
    command: Annotated[str, Words("echo")]
    outcome: EngineCommandOutcome
    message: VolatileText | None = None
    value: Any = None


class MagratheaWorkflowStartRequest(Payload):
    shown = ("{name}",)

    name: str
    params: FreeMap | None = None
    started_by: Person | None = None


class MagratheaWorkflowStartResponse(Payload):
    shown = ("{workflowName}", "{workflowRunId:id}")

    workflow_run_id: Id
    workflow_name: str
