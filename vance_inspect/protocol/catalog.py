"""Every message type: who sends it, what it carries, what it needs and what answers it."""

from dataclasses import dataclass
from typing import Literal

from vance_inspect.protocol.payloads import (
    channels,
    chat,
    connection,
    inbox,
    processes,
    progress,
    sessions,
    tools,
    transfers,
)
from vance_inspect.protocol.payloads.base import Payload

Side = Literal["client", "brain"]
Needs = Literal["any", "bound", "unbound"]
Model = type[Payload] | None

OTHER: dict[Side, Side] = {"client": "brain", "brain": "client"}


@dataclass(frozen=True, slots=True)
class MessageType:
    name: str
    senders: tuple[Side, ...]
    model: Model
    needs: Needs = "any"
    """The bind state in which a client may send it."""
    reply: str | None = None
    """The type of its successful reply; None if it awaits none."""
    reply_model: Model = None

    def sent_by(self, side: Side) -> bool:
        return side in self.senders or self.reply == self.name

    def model_from(self, side: Side) -> Model:
        """A reply reuses its request's type, so the sender decides which payload is meant."""
        return self.model if side in self.senders else self.reply_model


def _request(name: str, model: Model, answer: Model, needs: Needs, reply: str = "") -> MessageType:
    return MessageType(name, ("client",), model, needs, reply or name, answer)


def _notice(name: str, model: Model, needs: Needs = "any") -> MessageType:
    return MessageType(name, ("client",), model, needs)


def _push(name: str, model: Model) -> MessageType:
    return MessageType(name, ("brain",), model)


def _both(name: str, model: Model) -> MessageType:
    return MessageType(name, ("client", "brain"), model, "bound")


_ROWS = {
    "session": (
        _push("welcome", connection.WelcomeData),
        _request("ping", connection.PingData, connection.PongData, "any", reply="pong"),
        _push("pong", connection.PongData),
        _notice("logout", connection.LogoutData, "bound"),
        _push("error", connection.ErrorData),
        _request(
            "session-create",
            sessions.SessionCreateRequest,
            sessions.SessionCreateResponse,
            "unbound",
        ),
        _request(
            "session-resume",
            sessions.SessionResumeRequest,
            sessions.SessionResumeResponse,
            "unbound",
        ),
        _request("session-unbind", None, None, "bound"),
        _request(
            "session-bootstrap",
            sessions.SessionBootstrapRequest,
            sessions.SessionBootstrapResponse,
            "unbound",
        ),
        _request("session-list", sessions.SessionListRequest, sessions.SessionListResponse, "any"),
        _request(
            "session-metadata-patch",
            sessions.SessionMetadataPatchWsRequest,
            sessions.SessionMetadataDto,
            "bound",
        ),
        _push("session-roster", sessions.SessionRosterData),
        _request("session-who", None, sessions.SessionRosterData, "bound"),
        _request("project-list", sessions.ProjectListRequest, sessions.ProjectListResponse, "any"),
        _request("projectgroup-list", None, sessions.ProjectGroupListResponse, "any"),
        _request(
            "project-switch", sessions.ProjectSwitchRequest, sessions.ProjectSwitchResponse, "bound"
        ),
        _request(
            "process-create",
            processes.ProcessCreateRequest,
            processes.ProcessCreateResponse,
            "bound",
        ),
        _request("process-steer", chat.ProcessSteerRequest, chat.ProcessSteerResponse, "bound"),
        _request(
            "process-list", processes.ProcessListRequest, processes.ProcessListResponse, "bound"
        ),
        _request(
            "process-messages", chat.ProcessMessagesRequest, chat.ProcessMessagesResponse, "bound"
        ),
        _request(
            "process-stop", processes.ProcessStopRequest, processes.ProcessStopResponse, "bound"
        ),
        _request(
            "process-pause", processes.ProcessPauseRequest, processes.ProcessPauseResponse, "bound"
        ),
        _request(
            "process-resume",
            processes.ProcessResumeRequest,
            processes.ProcessResumeResponse,
            "bound",
        ),
        _request(
            "process-compact",
            processes.ProcessCompactRequest,
            processes.ProcessCompactResponse,
            "bound",
        ),
        _request(
            "process-skill", processes.ProcessSkillRequest, processes.ProcessSkillResponse, "bound"
        ),
        _request(
            "process-command",
            processes.ProcessCommandRequest,
            processes.ProcessCommandResponse,
            "bound",
        ),
        _push("chat-message-appended", chat.ChatMessageAppendedData),
        _push("chat-message-stream-chunk", chat.ChatMessageChunkData),
        _push("chat-message-thinking-chunk", chat.ChatMessageChunkData),
        _request("client-tool-register", tools.ClientToolRegisterRequest, None, "bound"),
        _push("client-tool-invoke", tools.ClientToolInvokeRequest),
        _notice("client-tool-result", tools.ClientToolInvokeResponse),
        _request("daemon-register", tools.DaemonRegisterRequest, None, "any"),
        _request("client-agent-upload", tools.ClientAgentUploadRequest, None, "bound"),
        _request("intellij-mcp-register", tools.IntellijMcpRegisterRequest, None, "bound"),
        _request("inbox-list", inbox.InboxListRequest, inbox.InboxListResponse, "bound"),
        _request("inbox-item", inbox.InboxItemIdRequest, inbox.InboxItemDto, "bound"),
        _request("inbox-answer", inbox.InboxAnswerRequest, inbox.InboxItemDto, "bound"),
        _request("inbox-delegate", inbox.InboxDelegateRequest, inbox.InboxItemDto, "bound"),
        _request("inbox-archive", inbox.InboxItemIdRequest, inbox.InboxItemDto, "bound"),
        _request("inbox-dismiss", inbox.InboxItemIdRequest, inbox.InboxItemDto, "bound"),
        _push("inbox-item-added", inbox.InboxAddedNotificationData),
        _push("inbox-item-updated", inbox.InboxItemDto),
        _push("inbox-pending-summary", inbox.InboxPendingSummaryData),
        _push("process-progress", progress.ProcessProgressNotification),
        _push("process-counts", progress.ProcessCountsNotification),
        _push("notify", progress.NotificationDto),
        _push("process-mode-changed", progress.ProcessModeChangedNotification),
        _push("todos-updated", progress.TodosUpdatedNotification),
        _push("plan-proposed", progress.PlanProposedNotification),
        _push("switch-to", sessions.SwitchToNotification),
        _push("document-invalidate", channels.DocumentInvalidateNotification),
        _both("transfer-init", transfers.TransferInit),
        _both("transfer-init-response", transfers.TransferInitResponse),
        _both("transfer-chunk", transfers.TransferChunk),
        _both("transfer-complete", transfers.TransferComplete),
        _both("transfer-finish", transfers.TransferFinish),
        _push("client-file-upload-request", transfers.ClientFileUploadRequest),
        _notice("exec-event", tools.ExecEvent),
        _notice("exec-list-snapshot", tools.ExecListSnapshot),
        _request(
            "workflow-start",
            processes.MagratheaWorkflowStartRequest,
            processes.MagratheaWorkflowStartResponse,
            "bound",
        ),
        _request("script-execution-subscribe", tools.ScriptExecutionSubscribeRequest, None, "any"),
        _push("script-execution-started", tools.ScriptExecutionEventData),
        _push("script-execution-log", tools.ScriptExecutionEventData),
        _push("script-execution-finished", tools.ScriptExecutionEventData),
        _push("script-execution-failed", tools.ScriptExecutionEventData),
        _push("script-execution-cancelled", tools.ScriptExecutionEventData),
    ),
    "documents": (
        _notice("subscribe", channels.DocumentSubscribeRequest),
        _notice("unsubscribe", channels.DocumentSubscribeRequest),
        _notice("unsubscribe-all", None),
        _notice("subscribePrefix", channels.DocumentPrefixSubscribeRequest),
        _notice("unsubscribePrefix", channels.DocumentPrefixSubscribeRequest),
        _push("presence", channels.DocumentPresenceNotification),
        _push("changed", channels.DocumentChangedNotification),
        _push("note-changed", channels.DocumentNoteChangedNotification),
        _push("error", connection.ErrorData),
    ),
    "pointers": (
        _notice("subscribe", channels.PointerSubscribeRequest),
        _notice("unsubscribe", channels.PointerSubscribeRequest),
        _notice("unsubscribe-all", None),
        _notice("pointer-move", channels.PointerMoveRequest),
        _push("pointer", channels.PointerNotification),
        _push("pointer-leave", channels.PointerLeaveNotification),
        _push("error", connection.ErrorData),
    ),
    "signals": (
        _notice("subscribe", channels.SignalSubscribeRequest),
        _notice("unsubscribe", channels.SignalSubscribeRequest),
        _notice("unsubscribe-all", None),
        _push("signal", channels.SignalFrame),
        _push("error", connection.ErrorData),
    ),
}

CATALOG: dict[str, dict[str, MessageType]] = {
    channel: {row.name: row for row in rows} for channel, rows in _ROWS.items()
}
"""By channel, then by type: the same name means different things on different channels."""

BINDS = frozenset({"session-create", "session-resume", "session-bootstrap"})
KEEP_ALIVES = frozenset({"ping", "pong"})
CHUNKS = frozenset({"chat-message-stream-chunk", "chat-message-thinking-chunk"})
TRANSFERS = frozenset(name for name in CATALOG["session"] if name.startswith("transfer-")) | {
    "client-file-upload-request"
}
WAIT_FOR_TURN = frozenset(
    f"process-{verb}" for verb in ("steer", "pause", "stop", "skill", "command", "compact")
)
"""Requests whose reply may take as long as the running turn."""
NEED_DATA = frozenset({"ping", "session-bootstrap", "process-messages", "client-tool-register"})
"""Requests that fail without `data`, although none of its fields is required."""
ANNOUNCED = frozenset(
    [f"task-{verb}" for verb in ("rerun", "cancel", "split", "move", "updated")]
    + [f"memory-{verb}" for verb in ("add", "search", "browse")]
    + ["session-switch-project", "session-switch-engine", "approval-request", "approval-decision"]
)
"""Named in the spec's outlook, and implemented nowhere."""


def lookup(channel: str | None, name: str | None) -> MessageType | None:
    rows = CATALOG.get(channel or "")
    return rows.get(name or "") if rows else None
