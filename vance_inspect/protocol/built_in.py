"""The message types of the shipped Brain, one row each."""

from vance_inspect.protocol.message_type import MessageType, Model, Needs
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
from vance_inspect.protocol.traits import Trait


def _request(
    name: str, model: Model, answer: Model, needs: Needs, *traits: Trait, reply: str = ""
) -> MessageType:
    return MessageType(name, ("client",), model, needs, reply or name, answer, frozenset(traits))


def _notice(name: str, model: Model, *traits: Trait, needs: Needs = "any") -> MessageType:
    return MessageType(name, ("client",), model, needs, traits=frozenset(traits))


def _push(name: str, model: Model, *traits: Trait) -> MessageType:
    return MessageType(name, ("brain",), model, traits=frozenset(traits))


def _transfer(name: str, model: Model, *traits: Trait) -> MessageType:
    every = frozenset[Trait]({"transfer", "sign-of-life", *traits})
    return MessageType(name, ("client", "brain"), model, "bound", traits=every)


_BLOCKING: tuple[Trait, ...] = ("waits-for-turn", "blocks-reading")
_BEYOND: Trait = "reaches-beyond-session"
_CHUNK: tuple[Trait, ...] = ("streams", "sign-of-life", "repeats", "carries-blocks")

ROWS = {
    "session": (
        _push("welcome", connection.WelcomeData, "greets"),
        _request(
            "ping",
            connection.PingData,
            connection.PongData,
            "any",
            "keep-alive",
            "needs-data",
            reply="pong",
        ),
        _push("pong", connection.PongData, "keep-alive"),
        _notice("logout", connection.LogoutData, "ends-session", "blocks-reading", needs="bound"),
        _push("error", connection.ErrorData, "error"),
        _request(
            "session-create",
            sessions.SessionCreateRequest,
            sessions.SessionCreateResponse,
            "unbound",
            "binds",
            "creates-session",
        ),
        _request(
            "session-resume",
            sessions.SessionResumeRequest,
            sessions.SessionResumeResponse,
            "unbound",
            "binds",
        ),
        _request(
            "session-unbind", None, None, "bound", "unbinds", "cancels-tools", "sent-while-unbound"
        ),
        _request(
            "session-bootstrap",
            sessions.SessionBootstrapRequest,
            sessions.SessionBootstrapResponse,
            "unbound",
            "binds",
            "stays-bound-on-error",
            "needs-data",
        ),
        _request(
            "session-list",
            sessions.SessionListRequest,
            sessions.SessionListResponse,
            "any",
            "lists-sessions",
            "shows-stored-state",
            "reads-only",
        ),
        _request(
            "session-metadata-patch",
            sessions.SessionMetadataPatchWsRequest,
            sessions.SessionMetadataDto,
            "bound",
            "updates-session",
        ),
        _push("session-roster", sessions.SessionRosterData, "lists-participants", "repeats"),
        _request("session-who", None, sessions.SessionRosterData, "bound", "reads-only"),
        _request(
            "project-list",
            sessions.ProjectListRequest,
            sessions.ProjectListResponse,
            "any",
            "reads-only",
        ),
        _request("projectgroup-list", None, sessions.ProjectGroupListResponse, "any", "reads-only"),
        _request(
            "project-switch", sessions.ProjectSwitchRequest, sessions.ProjectSwitchResponse, "bound"
        ),
        _request(
            "process-create",
            processes.ProcessCreateRequest,
            processes.ProcessCreateResponse,
            "bound",
            "creates-process",
        ),
        _request(
            "process-steer",
            chat.ProcessSteerRequest,
            chat.ProcessSteerResponse,
            "bound",
            "starts-turn",
            "waits-for-turn",
            "carries-blocks",
        ),
        _request(
            "process-list",
            processes.ProcessListRequest,
            processes.ProcessListResponse,
            "bound",
            "lists-processes",
            "reads-only",
        ),
        _request(
            "process-messages",
            chat.ProcessMessagesRequest,
            chat.ProcessMessagesResponse,
            "bound",
            "reads-history",
            "needs-data",
            "reads-only",
        ),
        _request(
            "process-stop",
            processes.ProcessStopRequest,
            processes.ProcessStopResponse,
            "bound",
            "stops-process",
            *_BLOCKING,
            "cancels-tools",
        ),
        _request(
            "process-pause",
            processes.ProcessPauseRequest,
            processes.ProcessPauseResponse,
            "bound",
            "pauses-process",
            *_BLOCKING,
            "cancels-tools",
        ),
        _request(
            "process-resume",
            processes.ProcessResumeRequest,
            processes.ProcessResumeResponse,
            "bound",
            "resumes-process",
            *_BLOCKING,
        ),
        _request(
            "process-compact",
            processes.ProcessCompactRequest,
            processes.ProcessCompactResponse,
            "bound",
            *_BLOCKING,
        ),
        _request(
            "process-skill",
            processes.ProcessSkillRequest,
            processes.ProcessSkillResponse,
            "bound",
            "waits-for-turn",
        ),
        _request(
            "process-command",
            processes.ProcessCommandRequest,
            processes.ProcessCommandResponse,
            "bound",
            "waits-for-turn",
        ),
        _push(
            "chat-message-appended",
            chat.ChatMessageAppendedData,
            "stores-message",
            "sign-of-life",
            "carries-blocks",
        ),
        _push("chat-message-stream-chunk", chat.ChatMessageChunkData, *_CHUNK),
        _push("chat-message-thinking-chunk", chat.ChatMessageChunkData, *_CHUNK, "thinking"),
        _request(
            "client-tool-register",
            tools.ClientToolRegisterRequest,
            None,
            "bound",
            "registers-tools",
            "needs-data",
        ),
        _push("client-tool-invoke", tools.ClientToolInvokeRequest, "calls-tool", "sign-of-life"),
        _notice(
            "client-tool-result", tools.ClientToolInvokeResponse, "tool-result", "sign-of-life"
        ),
        _request(
            "daemon-register", tools.DaemonRegisterRequest, None, "any", "registers-tools", _BEYOND
        ),
        _request("client-agent-upload", tools.ClientAgentUploadRequest, None, "bound"),
        _request(
            "intellij-mcp-register",
            tools.IntellijMcpRegisterRequest,
            None,
            "bound",
            "sent-while-unbound",
            _BEYOND,
        ),
        _request(
            "inbox-list",
            inbox.InboxListRequest,
            inbox.InboxListResponse,
            "bound",
            "shows-stored-state",
            "reads-only",
        ),
        _request("inbox-item", inbox.InboxItemIdRequest, inbox.InboxItemDto, "bound", "reads-only"),
        _request("inbox-answer", inbox.InboxAnswerRequest, inbox.InboxItemDto, "bound", _BEYOND),
        _request(
            "inbox-delegate", inbox.InboxDelegateRequest, inbox.InboxItemDto, "bound", _BEYOND
        ),
        _request("inbox-archive", inbox.InboxItemIdRequest, inbox.InboxItemDto, "bound", _BEYOND),
        _request("inbox-dismiss", inbox.InboxItemIdRequest, inbox.InboxItemDto, "bound", _BEYOND),
        _push("inbox-item-added", inbox.InboxAddedNotificationData),
        _push("inbox-item-updated", inbox.InboxItemDto),
        _push("inbox-pending-summary", inbox.InboxPendingSummaryData, "shows-stored-state"),
        _push(
            "process-progress",
            progress.ProcessProgressNotification,
            "reports-progress",
            "sign-of-life",
            "repeats",
        ),
        _push("process-counts", progress.ProcessCountsNotification, "repeats"),
        _push("notify", progress.NotificationDto),
        _push("process-mode-changed", progress.ProcessModeChangedNotification),
        _push("todos-updated", progress.TodosUpdatedNotification, "repeats"),
        _push("plan-proposed", progress.PlanProposedNotification),
        _push("switch-to", sessions.SwitchToNotification),
        _push("document-invalidate", channels.DocumentInvalidateNotification),
        _transfer("transfer-init", transfers.TransferInit),
        _transfer("transfer-init-response", transfers.TransferInitResponse),
        _transfer("transfer-chunk", transfers.TransferChunk),
        _transfer("transfer-complete", transfers.TransferComplete),
        _transfer("transfer-finish", transfers.TransferFinish, "ends-transfer"),
        _push(
            "client-file-upload-request",
            transfers.ClientFileUploadRequest,
            "transfer",
            "requests-upload",
        ),
        _notice("exec-event", tools.ExecEvent, "causes-nothing"),
        _notice("exec-list-snapshot", tools.ExecListSnapshot, "causes-nothing"),
        _request(
            "workflow-start",
            processes.MagratheaWorkflowStartRequest,
            processes.MagratheaWorkflowStartResponse,
            "bound",
            _BEYOND,
        ),
        _request("script-execution-subscribe", tools.ScriptExecutionSubscribeRequest, None, "any"),
        _push("script-execution-started", tools.ScriptExecutionEventData),
        _push("script-execution-log", tools.ScriptExecutionEventData, "repeats"),
        _push("script-execution-finished", tools.ScriptExecutionEventData),
        _push("script-execution-failed", tools.ScriptExecutionEventData),
        _push("script-execution-cancelled", tools.ScriptExecutionEventData),
    ),
    "documents": (
        _notice("subscribe", channels.DocumentSubscribeRequest, "subscription", "subscribes"),
        _notice("unsubscribe", channels.DocumentSubscribeRequest, "subscription"),
        _notice("unsubscribe-all", None, "subscription", "unsubscribes-all"),
        _notice("subscribePrefix", channels.DocumentPrefixSubscribeRequest, "subscription"),
        _notice("unsubscribePrefix", channels.DocumentPrefixSubscribeRequest, "subscription"),
        _push("presence", channels.DocumentPresenceNotification, "from-others", "repeats"),
        _push("changed", channels.DocumentChangedNotification),
        _push("note-changed", channels.DocumentNoteChangedNotification),
        _push("error", connection.ErrorData, "error"),
    ),
    "pointers": (
        _notice("subscribe", channels.PointerSubscribeRequest, "subscription", "subscribes"),
        _notice("unsubscribe", channels.PointerSubscribeRequest, "subscription"),
        _notice("unsubscribe-all", None, "subscription", "unsubscribes-all"),
        _notice("pointer-move", channels.PointerMoveRequest, "needs-subscription"),
        _push("pointer", channels.PointerNotification, "from-others", "repeats"),
        _push("pointer-leave", channels.PointerLeaveNotification, "from-others"),
        _push("error", connection.ErrorData, "error"),
    ),
    "signals": (
        _notice("subscribe", channels.SignalSubscribeRequest, "subscription", "subscribes"),
        _notice("unsubscribe", channels.SignalSubscribeRequest, "subscription"),
        _notice("unsubscribe-all", None, "subscription", "unsubscribes-all"),
        _push("signal", channels.SignalFrame),
        _push("error", connection.ErrorData, "error"),
    ),
}


ANNOUNCED = frozenset(
    [f"task-{verb}" for verb in ("rerun", "cancel", "split", "move", "updated")]
    + [f"memory-{verb}" for verb in ("add", "search", "browse")]
    + ["session-switch-project", "session-switch-engine", "approval-request", "approval-decision"]
)
"""Named in the spec's outlook, and implemented nowhere."""
