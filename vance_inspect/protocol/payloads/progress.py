"""What running processes report on the side."""

from typing import Annotated

from vance_inspect.protocol.payloads.base import (
    Duration,
    Engine,
    FreeMap,
    Id,
    Instant,
    Kind,
    Payload,
    ProcessName,
    RunStatus,
    VolatileText,
)
from vance_inspect.protocol.payloads.enums import (
    NotificationSeverity,
    ProcessMode,
    ProgressKind,
    StatusTag,
    TodoStatus,
)


class MetricsPayload(Payload):
    tokens_in_total: int
    tokens_out_total: int
    chars_in_total: int
    chars_out_total: int
    llm_call_count: int
    elapsed_ms: Duration
    model_alias: str | None = None
    last_call_tokens_in: int | None = None
    last_call_tokens_out: int | None = None
    last_call_chars_in: int | None = None
    last_call_chars_out: int | None = None
    context_window_tokens: int | None = None


class PlanNode(Payload):
    id: Id
    kind: str
    title: VolatileText | None = None
    status: RunStatus
    children: list["PlanNode"] | None = None
    meta: FreeMap | None = None


class PlanPayload(Payload):
    root_node: PlanNode


class UsageDelta(Payload):
    tokens_in: int
    tokens_out: int
    chars_in: int
    chars_out: int
    llm_calls: int
    elapsed_ms: Duration
    model_alias: str | None = None
    cost_micros: int | None = None


class StatusPayload(Payload):
    tag: StatusTag
    text: str | None = None
    detail: VolatileText | None = None
    operation_id: Id | None = None
    usage: Annotated[UsageDelta, Kind.USAGE] | None = None


class ReplyPayload(Payload):
    content: str
    in_response_to_at: Instant | None = None
    payload: FreeMap | None = None
    interim: bool


class ProcessProgressNotification(Payload):
    shown = (
        "{processName}",
        "{status.tag}",
        "{status.text:q}",
        "{metrics.tokensInTotal} tokens in,",
        "{metrics.tokensOutTotal} out",
        "plan {plan.rootNode.title:q}",
        "reply {reply.content:q}",
    )

    process_id: Id
    process_name: ProcessName
    process_title: VolatileText | None = None
    engine: Engine
    session_id: Id
    parent_process_id: Id | None = None
    kind: ProgressKind
    metrics: Annotated[MetricsPayload, Kind.USAGE] | None = None
    plan: PlanPayload | None = None
    status: StatusPayload | None = None
    reply: ReplyPayload | None = None
    emitted_at: Instant | None = None


class ProcessCountsNotification(Payload):
    shown = ("{running} running,", "{waiting} waiting,", "{blocked} blocked")

    session_id: Id
    running: int
    waiting: int
    blocked: int
    total: int


class NotificationDto(Payload):
    shown = ("{severity}", "{text:q}")

    text: str
    severity: NotificationSeverity
    emitted_at: Instant | None = None
    source_process_id: Id | None = None
    source_process_name: ProcessName | None = None
    source_process_title: str | None = None
    session_id: Id | None = None


class ProcessModeChangedNotification(Payload):
    shown = ("{processName}", "{oldMode} →", "{newMode}")

    process_id: Id
    process_name: ProcessName
    session_id: Id
    old_mode: ProcessMode | None = None
    new_mode: ProcessMode


class TodoItem(Payload):
    id: Id
    status: TodoStatus | None = None
    content: str
    active_form: str | None = None


class TodosUpdatedNotification(Payload):
    shown = ("{processName}", "{todos:#todo}")

    process_id: Id
    process_name: ProcessName
    session_id: Id
    todos: list[TodoItem]


class PlanProposedNotification(Payload):
    shown = ("{processName}", "v{planVersion}", "{summary:q}")

    process_id: Id
    process_name: ProcessName
    session_id: Id
    summary: VolatileText | None = None
    plan_version: int
