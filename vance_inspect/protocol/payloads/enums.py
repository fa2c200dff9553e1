"""The closed sets of names that payloads use. Case matters."""

from typing import Literal

AccentColor = Literal[
    "SLATE",
    "RED",
    "ORANGE",
    "AMBER",
    "GREEN",
    "TEAL",
    "CYAN",
    "BLUE",
    "INDIGO",
    "PURPLE",
    "PINK",
    "ROSE",
]
AnswerOutcome = Literal["DECIDED", "INSUFFICIENT_INFO", "UNDECIDABLE"]
ChatRole = Literal["USER", "ASSISTANT", "SYSTEM"]
CloseReason = Literal[
    "DONE", "INCOMPLETE", "STOPPED", "STALE", "ARCHIVED", "USER_DELETE", "ABANDONED", "AUTO_CLOSE"
]
Criticality = Literal["LOW", "NORMAL", "CRITICAL"]
DocumentChangeKind = Literal["upserted", "deleted"]
DocumentInvalidateKind = Literal["body", "notes"]
EngineCommandOutcome = Literal["OK", "UNKNOWN", "ERROR"]
ExecEventKind = Literal["STARTED", "TICK", "ENDED"]
InboxItemStatus = Literal["PENDING", "ANSWERED", "DISMISSED", "ARCHIVED"]
InboxItemType = Literal[
    "APPROVAL",
    "DECISION",
    "FEEDBACK",
    "ORDERING",
    "STRUCTURE_EDIT",
    "OUTPUT_TEXT",
    "OUTPUT_IMAGE",
    "OUTPUT_DOCUMENT",
]
NoteChangeKind = Literal["added", "updated", "deleted"]
NotificationSeverity = Literal["INFO", "WARN", "ERROR"]
ProcessMode = Literal["NORMAL", "EXPLORING", "PLANNING", "EXECUTING"]
ProcessSkillCommand = Literal["ACTIVATE", "CLEAR", "CLEAR_ALL", "LIST"]
# Upper case from the shipped Brain, lower case in the spec.
ProgressKind = Literal["METRICS", "PLAN", "STATUS", "REPLY", "metrics", "plan", "status", "reply"]
ResolvedBy = Literal["USER", "AUTO_DEFAULT", "AUTO_RESOLVER", "AUTO_ARCHIVE"]
# OPEN is the spec's alone.
SessionStatus = Literal["INIT", "RUNNING", "IDLE", "SUSPENDED", "ARCHIVED", "CLOSED", "OPEN"]
SkillScope = Literal["USER", "PROJECT", "VANCE", "RESOURCE"]
StatusTag = Literal[
    "TOOL_START",
    "TOOL_END",
    "SEARCH",
    "FETCH",
    "FILE_WRITE",
    "FILE_READ",
    "DELEGATING",
    "WAITING",
    "PROVIDER",
    "NODE_DONE",
    "PHASE_DONE",
    "COMPACTION",
    "ENGINE_TURN_START",
    "ENGINE_TURN_END",
    "ENGINE_HALT_REQUESTED",
    "ENGINE_PAUSED",
    "ENGINE_RESUMED",
    "ENGINE_CLOSED",
    "SCRIPT_PROGRESS",
    "INFO",
]
ThinkProcessStatus = Literal["INIT", "RUNNING", "IDLE", "BLOCKED", "PAUSED", "SUSPENDED", "CLOSED"]
TodoStatus = Literal["PENDING", "IN_PROGRESS", "COMPLETED"]
ToolSafety = Literal["SAFE_PROBE", "MUTATING"]
