"""Binding and listing sessions and projects."""

from vance_inspect.protocol.payloads.base import FreeMap, Instant, Millis, Payload
from vance_inspect.protocol.payloads.enums import AccentColor, SessionStatus, ThinkProcessStatus


class SessionCreateRequest(Payload):
    shown = ("{projectId}",)

    project_id: str


class SessionCreateResponse(Payload):
    shown = ("{sessionId:id}", "in {projectId}")

    session_id: str
    project_id: str
    chat_process_id: str | None = None
    chat_process_name: str | None = None
    chat_engine: str | None = None


class SessionResumeRequest(Payload):
    shown = ("{sessionId:id}", "{takeover:flag}")

    session_id: str
    takeover: bool | None = None


class SessionResumeResponse(Payload):
    shown = ("{sessionId:id}", "in {projectId}")

    session_id: str
    project_id: str
    chat_process_name: str | None = None


class ProcessSpec(Payload):
    recipe: str | None = None
    name: str
    title: str | None = None
    goal: str | None = None
    params: FreeMap | None = None


class SessionBootstrapRequest(Payload):
    shown = ("{sessionId:id}", "{projectId}", "{takeover:flag}", "{initialMessage:q}")

    project_id: str | None = None
    session_id: str | None = None
    processes: list[ProcessSpec] | None = None
    chat_recipe: str | None = None
    initial_message: str | None = None
    takeover: bool | None = None


class BootstrappedProcess(Payload):
    think_process_id: str
    name: str
    engine: str
    status: ThinkProcessStatus


class SessionBootstrapResponse(Payload):
    shown = ("{sessionId:id}", "in {projectId}", "{sessionCreated:flag}")

    session_id: str
    project_id: str
    session_created: bool
    processes_created: list[BootstrappedProcess]
    processes_skipped: list[BootstrappedProcess]
    steered_process_name: str | None = None
    chat_process_id: str | None = None
    chat_process_name: str | None = None
    chat_engine: str | None = None


class SessionListRequest(Payload):
    shown = ("{projectId}",)

    project_id: str | None = None


class SessionSummary(Payload):
    in_spec = ("bound", "userId", "profile")

    session_id: str
    project_id: str
    status: SessionStatus
    created_at: Instant
    last_activity_at: Instant
    bound: bool
    display_name: str | None = None
    title: str | None = None
    icon: str | None = None
    color: AccentColor | None = None
    tags: list[str]
    pinned: bool
    profile: str | None = None
    first_user_message: str | None = None
    last_message_preview: str | None = None
    user_id: str | None = None


class SessionListResponse(Payload):
    shown = ("{sessions:#session}",)

    sessions: list[SessionSummary]


class SessionMetadataPatchWsRequest(Payload):
    shown = (
        "{sessionId:id}",
        "{title:q}",
        "{color}",
        "{pinned:flag}",
        "{allowMultipleClients:flag}",
    )

    session_id: str
    title: str | None = None
    icon: str | None = None
    color: AccentColor | None = None
    tags: list[str] | None = None
    pinned: bool | None = None
    allow_multiple_clients: bool | None = None


class SessionMetadataDto(Payload):
    shown = ("{title:q}", "{color}", "{pinned:flag}", "{allowMultipleClients:flag}")

    title: str | None = None
    title_auto_generated: bool
    icon: str | None = None
    color: AccentColor | None = None
    tags: list[str]
    pinned: bool
    allow_multiple_clients: bool


class SessionParticipantDto(Payload):
    in_spec = ("editorId", "userId", "displayName")

    editor_id: str
    user_id: str
    display_name: str | None = None


class SessionRosterData(Payload):
    shown = ("{participants:userId}",)
    in_spec = ("sessionId", "participants")

    session_id: str
    participants: list[SessionParticipantDto]


class ProjectListRequest(Payload):
    shown = ("{projectGroupId}",)

    project_group_id: str | None = None


class ProjectSummary(Payload):
    name: str
    title: str | None = None
    project_group_id: str | None = None
    enabled: bool
    created_at_ms: Millis | None = None


class ProjectListResponse(Payload):
    shown = ("{projects:#project}",)

    projects: list[ProjectSummary]


class ProjectGroupSummary(Payload):
    name: str
    title: str | None = None
    enabled: bool


class ProjectGroupListResponse(Payload):
    shown = ("{groups:#group}",)

    groups: list[ProjectGroupSummary]


class ProjectSwitchRequest(Payload):
    shown = ("{name}",)

    name: str | None = None


class ProjectSwitchResponse(Payload):
    shown = ("{workingProject}",)

    working_project: str | None = None


class SwitchToNotification(Payload):
    shown = ("{targetSessionId:id}", "in {targetProjectId}")

    target_session_id: str
    target_project_id: str | None = None
    target_process_name: str | None = None
    voice_announcement: str | None = None
