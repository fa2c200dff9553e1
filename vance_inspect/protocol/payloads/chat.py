"""A chat turn: the steer, its chunks and the stored messages."""

from typing import Annotated

from pydantic import Field

from vance_inspect.protocol.payloads.base import (
    Engine,
    FreeMap,
    Id,
    Instant,
    Kind,
    Payload,
    Person,
    ProcessName,
    Prompt,
    VolatileText,
)
from vance_inspect.protocol.payloads.enums import ChatRole, CloseReason, ThinkProcessStatus


class IdeFileRange(Payload):
    file_path: str | None = None
    line_start: int | None = None
    line_end: int | None = None


class IdeContext(Payload):
    at_mention: IdeFileRange | None = None
    current_selection: IdeFileRange | None = None


class AttachmentRef(Payload):
    document_id: Id


class ActiveAppContext(Payload):
    folder: str | None = None
    app: str | None = None
    selection: str | None = None


class BoundDocSelection(Payload):
    start: int | None = Field(None, alias="from")
    to: int | None = None


class ProcessSteerRequest(Payload):
    shown = ("{processName}", "{content:q}", "{blocks:#block}", "{attachments:#attachment}")

    process_name: ProcessName
    content: Prompt
    idempotency_key: str | None = None
    ide_context: IdeContext | None = None
    attachments: list[AttachmentRef] | None = None
    voice_mode: bool | None = None
    active_app: ActiveAppContext | None = None
    bound_document_id: Id | None = None
    bound_doc_selection: BoundDocSelection | None = None


class ProcessSteerResponse(Payload):
    shown = ("{processName}", "{status}")

    think_process_id: Id
    process_name: ProcessName
    status: ThinkProcessStatus | None = None


class ProcessMessagesRequest(Payload):
    shown = ("{name}", "{processId:id}", "last {limit}")

    name: ProcessName | None = None
    process_id: Id | None = None
    limit: int | None = None


class ChatMessageDto(Payload):
    message_id: Id
    think_process_id: Id
    process_name: ProcessName | None = None
    role: ChatRole
    content: str
    thinking: VolatileText | None = None
    created_at: Instant | None = None
    meta: FreeMap | None = None
    sender_user_id: Person | None = None
    sender_display_name: Person | None = None
    addressed_to_agent: bool | None = None  # The spec gives it a default.


class ProcessMessagesResponse(Payload):
    shown = ("{name}", "{messages:#message}")

    process_id: Id
    name: ProcessName
    think_engine: Engine | None = None
    status: ThinkProcessStatus | None = None
    close_reason: CloseReason | None = None
    messages: list[ChatMessageDto]
    older_truncated: Annotated[int, Kind.VOLATILE] | None = None


class ChatMessageAppendedData(Payload):
    shown = ("{processName}", "{role}", "{content:q}", "{blocks:#block}")
    in_spec = ("senderUserId", "senderDisplayName", "addressedToAgent", "thinking")

    chat_message_id: Id
    think_process_id: Id
    process_name: ProcessName | None = None
    role: ChatRole
    content: str
    thinking: VolatileText | None = None
    created_at: Instant | None = None
    meta: FreeMap | None = None
    sender_user_id: Person | None = None
    sender_display_name: Person | None = None
    addressed_to_agent: bool | None = None  # The spec gives it a default.


class ChatMessageChunkData(Payload):
    shown = ("{processName}", "{chunk:q}")

    think_process_id: Id
    process_name: ProcessName
    role: ChatRole
    chunk: str
