"""The inbox."""

from vance_inspect.protocol.payloads.base import FreeMap, Instant, Payload
from vance_inspect.protocol.payloads.enums import (
    AnswerOutcome,
    Criticality,
    InboxItemStatus,
    InboxItemType,
    ResolvedBy,
)


class InboxListRequest(Payload):
    shown = ("{status}",)

    status: InboxItemStatus | None = None
    tags: list[str] | None = None
    session_id: str | None = None
    limit: int | None = None


class AnswerPayload(Payload):
    outcome: AnswerOutcome | None = None
    value: FreeMap | None = None
    reason: str | None = None
    answered_by: str | None = None


class InboxItemDto(Payload):
    shown = ("{type}", "{status}", "{title:q}")

    id: str
    tenant_id: str
    originator_user_id: str | None = None
    assigned_to_user_id: str
    origin_process_id: str | None = None
    origin_session_id: str | None = None
    type: InboxItemType
    criticality: Criticality
    tags: list[str]
    title: str
    body: str | None = None
    payload: FreeMap | None = None
    effect_type: str | None = None
    status: InboxItemStatus
    requires_action: bool
    answer: AnswerPayload | None = None
    resolved_by: ResolvedBy | None = None
    resolved_at: Instant | None = None
    resolver_reason: str | None = None
    created_at: Instant | None = None
    updated_at: Instant | None = None
    archived_at: Instant | None = None


class InboxListResponse(Payload):
    shown = ("{items:#item}",)

    items: list[InboxItemDto]
    count: int


class InboxItemIdRequest(Payload):
    shown = ("{itemId:id}",)

    item_id: str


class InboxAnswerRequest(Payload):
    shown = ("{itemId:id}", "{outcome}", "{value:q}", "{reason:q}")

    item_id: str
    outcome: AnswerOutcome | None = None
    value: FreeMap | None = None
    reason: str | None = None


class InboxDelegateRequest(Payload):
    shown = ("{itemId:id}", "to {toUserId}")

    item_id: str
    to_user_id: str
    note: str | None = None


class InboxAddedNotificationData(Payload):
    shown = ("{criticality}", "{title:q}")

    item_id: str
    criticality: Criticality
    title: str
    body: str | None = None


class InboxPendingSummaryData(Payload):
    shown = ("{totalPending} pending",)

    total_pending: int
    by_criticality: dict[str, int]
    oldest_pending_at: Instant | None = None
