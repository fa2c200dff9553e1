"""The inbox."""

from typing import Annotated, get_args

from vance_inspect.protocol.payloads.base import (
    FreeMap,
    Id,
    Instant,
    Kind,
    Payload,
    Person,
    VolatileText,
    Words,
)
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
    session_id: Id | None = None
    limit: int | None = None


class AnswerPayload(Payload):
    outcome: AnswerOutcome | None = None
    value: FreeMap | None = None
    reason: str | None = None
    answered_by: Person | None = None


class InboxItemDto(Payload):
    shown = ("{type}", "{status}", "{title:q}")

    id: Annotated[Id, Kind.KEY]
    tenant_id: Person
    originator_user_id: Person | None = None
    assigned_to_user_id: Person
    origin_process_id: Id | None = None
    origin_session_id: Id | None = None
    type: InboxItemType
    criticality: Criticality
    tags: list[str]
    title: Annotated[str, Kind.KEY]
    body: VolatileText | None = None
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

    item_id: Id


class InboxAnswerRequest(Payload):
    shown = ("{itemId:id}", "{outcome}", "{value:q}", "{reason:q}")

    item_id: Id
    outcome: AnswerOutcome | None = None
    value: FreeMap | None = None
    reason: str | None = None


class InboxDelegateRequest(Payload):
    shown = ("{itemId:id}", "to {toUserId}")

    item_id: Id
    to_user_id: Person
    note: str | None = None


class InboxAddedNotificationData(Payload):
    shown = ("{criticality}", "{title:q}")

    item_id: Id
    criticality: Criticality
    title: str
    body: VolatileText | None = None


class InboxPendingSummaryData(Payload):
    shown = ("{totalPending} pending",)

    total_pending: int
    by_criticality: Annotated[dict[str, int], Words(*get_args(Criticality))]
    oldest_pending_at: Annotated[Instant, Kind.VOLATILE] | None = None
