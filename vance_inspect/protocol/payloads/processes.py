"""Creating and controlling think processes."""

from typing import Any

from vance_inspect.protocol.payloads.base import FreeMap, Instant, Payload
from vance_inspect.protocol.payloads.enums import (
    CloseReason,
    EngineCommandOutcome,
    ProcessSkillCommand,
    SkillScope,
    ThinkProcessStatus,
)


class ProcessCreateRequest(Payload):
    shown = ("{name}", "from {recipe}", "{goal:q}")

    recipe: str | None = None
    name: str
    title: str | None = None
    goal: str | None = None
    params: FreeMap | None = None


class ProcessCreateResponse(Payload):
    shown = ("{name}", "{engine}", "{status}")

    think_process_id: str
    name: str
    engine: str
    status: ThinkProcessStatus


class ProcessListRequest(Payload):
    shown = ("{includeTerminated:flag}",)

    include_terminated: bool | None = None


class ProcessSummary(Payload):
    id: str
    name: str
    title: str | None = None
    think_engine: str
    think_engine_version: str | None = None
    goal: str | None = None
    status: ThinkProcessStatus
    close_reason: CloseReason | None = None
    created_at: Instant | None = None


class ProcessListResponse(Payload):
    shown = ("{processes:name}",)

    processes: list[ProcessSummary]
    hidden_terminated: int | None = None


class ProcessStopRequest(Payload):
    shown = ("{processName}",)

    process_name: str | None = None


class ProcessStopResponse(Payload):
    shown = ("{stoppedProcessNames}", "{status}")

    stopped_process_names: list[str]
    status: ThinkProcessStatus | None = None
    close_reason: CloseReason | None = None


class ProcessPauseRequest(Payload):
    shown = ("{processName}",)

    process_name: str | None = None


class ProcessPauseResponse(Payload):
    shown = ("{pausedProcessNames}",)

    paused_process_names: list[str]


class ProcessResumeRequest(Payload):
    shown = ("{processName}",)

    process_name: str


class ProcessResumeResponse(Payload):
    shown = ("{processName}", "{status}")

    process_name: str
    status: ThinkProcessStatus


class ProcessCompactRequest(Payload):
    shown = ("{processName}",)

    process_name: str


class ProcessCompactResponse(Payload):
    shown = ("{processName}", "{messagesCompacted} compacted", "{reason:q}")

    process_name: str
    compacted: bool
    messages_compacted: int
    summary_chars: int
    memory_id: str | None = None
    superseded_memory_id: str | None = None
    reason: str | None = None


class ProcessSkillRequest(Payload):
    shown = ("{processName}", "{command}", "{skillName}")

    process_name: str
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
    title: str | None = None
    description: str | None = None
    version: str | None = None
    tags: list[str] | None = None
    enabled: bool
    source: SkillScope | None = None


class ProcessSkillResponse(Payload):
    shown = ("{processName}", "{activeSkills:#active skill}")

    process_name: str
    active_skills: list[ActiveSkillRefDto]
    available_skills: list[SkillSummaryDto]


class ProcessCommandRequest(Payload):
    shown = ("{processName}", "{command}")

    process_name: str
    command: str
    params: FreeMap | None = None


class ProcessCommandResponse(Payload):
    shown = ("{processName}", "{command}", "{outcome}", "{message:q}")

    process_name: str
    command: str
    outcome: EngineCommandOutcome
    message: str | None = None
    value: Any = None


class MagratheaWorkflowStartRequest(Payload):
    shown = ("{name}",)

    name: str
    params: FreeMap | None = None
    started_by: str | None = None


class MagratheaWorkflowStartResponse(Payload):
    shown = ("{workflowName}", "{workflowRunId:id}")

    workflow_run_id: str
    workflow_name: str
