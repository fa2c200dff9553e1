"""Binding and listing sessions and projects."""

from vance_inspect.protocol.payloads.base import (
    Engine,
    FreeMap,
    Id,
    Instant,
    Millis,
    Name,
    Payload,
    Person,
    ProcessName,
    Profile,
    Prompt,
    VolatileText,
)
from vance_inspect.protocol.payloads.enums import AccentColor, SessionStatus, ThinkProcessStatus


class SessionCreateRequest(Payload):
    shown = ("{projectId}",)

    project_id: Name


class SessionCreateResponse(Payload):
    shown = ("{sessionId:id}", "in {projectId}")

    session_id: Id
    project_id: Name
    chat_process_id: Id | None = None
    chat_process_name: ProcessName | None = None
    chat_engine: Engine | None = None


class SessionResumeRequest(Payload):
    shown = ("{sessionId:id}", "{takeover:flag}")

    session_id: Id
    takeover: bool | None = None


class SessionResumeResponse(Payload):
    shown = ("{sessionId:id}", "in {projectId}")

    session_id: Id
    project_id: Name
    chat_process_name: ProcessName | None = None


class ProcessSpec(Payload):
    recipe: Engine | None = None
    name: ProcessName
    title: VolatileText | None = None
    goal: VolatileText | None = None
    params: FreeMap | None = None


class SessionBootstrapRequest(Payload):
    shown = ("{sessionId:id}", "{projectId}", "{takeover:flag}", "{initialMessage:q}")

    project_id: Name | None = None
    session_id: Id | None = None
    processes: list[ProcessSpec] | None = None
    chat_recipe: Engine | None = None
    initial_message: Prompt | None = None
    takeover: bool | None = None


class BootstrappedProcess(Payload):
    think_process_id: Id
    name: ProcessName
    engine: Engine
    status: ThinkProcessStatus


class SessionBootstrapResponse(Payload):
    shown = ("{sessionId:id}", "in {projectId}", "{sessionCreated:flag}")

    session_id: Id
    project_id: Name
    session_created: bool
    processes_created: list[BootstrappedProcess]
    processes_skipped: list[BootstrappedProcess]
    steered_process_name: ProcessName | None = None
    chat_process_id: Id | None = None
    chat_process_name: ProcessName | None = None
    chat_engine: Engine | None = None


class SessionListRequest(Payload):
    shown = ("{projectId}",)

    project_id: Name | None = None


class SessionSummary(Payload):
    in_spec = ("bound", "userId", "profile")

    session_id: Id
    project_id: Name
    status: SessionStatus
    created_at: Instant
    last_activity_at: Instant
    bound: bool
    display_name: Person | None = None
    title: VolatileText | None = None
    icon: str | None = None
    color: AccentColor | None = None
    tags: list[str]
    pinned: bool
    profile: Profile | None = None
    first_user_message: VolatileText | None = None
    last_message_preview: VolatileText | None = None
    user_id: Person | None = None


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

    session_id: Id
    title: VolatileText | None = None
    icon: str | None = None
    color: AccentColor | None = None
    tags: list[str] | None = None
    pinned: bool | None = None
    allow_multiple_clients: bool | None = None


class SessionMetadataDto(Payload):
    shown = ("{title:q}", "{color}", "{pinned:flag}", "{allowMultipleClients:flag}")

    title: VolatileText | None = None
    title_auto_generated: bool
    icon: str | None = None
    color: AccentColor | None = None
    tags: list[str]
    pinned: bool
    allow_multiple_clients: bool


class SessionParticipantDto(Payload):
    in_spec = ("editorId", "userId", "displayName")

    editor_id: Id
    user_id: Person
    display_name: Person | None = None


class SessionRosterData(Payload):
    shown = ("{participants:userId}",)
    in_spec = ("sessionId", "participants")

    session_id: Id
    participants: list[SessionParticipantDto]


class ProjectListRequest(Payload):
    shown = ("{projectGroupId}",)

    project_group_id: Name | None = None


class ProjectSummary(Payload):
    name: str
    title: VolatileText | None = None
    project_group_id: Name | None = None
    enabled: bool
    created_at_ms: Millis | None = None


class ProjectListResponse(Payload):
    shown = ("{projects:#project}",)

    projects: list[ProjectSummary]


class ProjectGroupSummary(Payload):
    name: str
    title: VolatileText | None = None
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

    target_session_id: Id
    target_project_id: Name | None = None
    target_process_name: ProcessName | None = None
    voice_announcement: VolatileText | None = None
