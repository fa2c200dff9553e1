"""The stand-in's answers about sessions, projects and the inbox."""

import asyncio
import contextlib

from vance_inspect.demo import bugs, processes, turns
from vance_inspect.demo.state import (
    ClientState,
    Data,
    Handler,
    ProcessState,
    RefusalError,
    SessionState,
    now_ms,
    required,
    without_nulls,
)
from vance_inspect.protocol.text import quote

PROJECT = "observatory"
MISSING_PROJECT = "none-such"
GREETING = "Hello, I am the stand-in Brain. What shall we look at?"
_GROUP = "science"
_LOGOUT_SECONDS = 4
_PROJECTS = {PROJECT: "Observatory", "weather-station": "Weather Station"}
_METADATA = ("title", "icon", "color", "tags", "pinned", "allowMultipleClients")


def unbind(client: ClientState) -> None:
    session, client.session = client.session, None
    if session is None:
        return
    session.clients.remove(client)
    client.drop_tools()
    session.push("session-roster", session.roster)


def _bind(client: ClientState, session: SessionState) -> None:
    client.session = session
    session.clients.append(client)
    session.push("session-roster", session.roster)
    client.send("process-counts", session.counts)


def check_project(name: str) -> str:
    if name == MISSING_PROJECT:
        raise RefusalError(404, f"Project '{name}' not found")
    return name


def is_over(client: ClientState, session: SessionState) -> bool:
    return session.closed and bugs.ZOMBIE_SESSION not in client.brain.bugs


def bind_despite_refusal(client: ClientState, data: Data) -> None:
    """The bug `refusal-binds`: the bind step has run before the request was checked."""
    project = data.get("projectId")
    if client.session is None and isinstance(project, str) and project.strip():
        with contextlib.suppress(RefusalError):
            _create(client, project)


def _create(client: ClientState, project: str, chat_engine: str | None = None) -> SessionState:
    check_project(project)
    session = SessionState(client.tenant, client.user, project, client.profile)
    client.brain.sessions[session.id] = session
    _bind(client, session)
    chat = session.processes["chat"] = ProcessState("chat", "Session Chat", chat_engine or "arthur")
    session.append(chat, "ASSISTANT", GREETING)
    return session


def _find(client: ClientState, session_id: str, *, shared: bool = False) -> SessionState:
    session = client.brain.sessions.get(session_id)
    if session is None or is_over(client, session) or session.tenant != client.tenant:
        raise RefusalError(404, f"Session {quote(session_id)} not found")
    if session.owner != client.user and not (shared and session.metadata["allowMultipleClients"]):
        raise RefusalError(403, f"Session {quote(session_id)} belongs to another user")
    return session


def _join(client: ClientState, session: SessionState, *, takeover: bool) -> None:
    for old in [each for each in session.clients if each.user == client.user]:
        if client.user == session.owner and not takeover:
            message = f"Session '{session.id}' is open in another connection of the same user"
            raise RefusalError(409, message, "session_bound_elsewhere")
        unbind(old)
        old.socket.close(1008, "Replaced by newer connection of the same user")
    _bind(client, session)


def _own_sessions(client: ClientState) -> list[SessionState]:
    sessions = client.brain.sessions.values()
    return [each for each in sessions if (each.tenant, each.owner) == (client.tenant, client.user)]


def _chat_fields(session: SessionState) -> Data:
    chat = session.processes["chat"]
    return {"chatProcessId": chat.id, "chatProcessName": chat.name, "chatEngine": chat.engine}


async def _session_create(client: ClientState, data: Data) -> Data:
    session = _create(client, required(data, "projectId"))
    return {"sessionId": session.id, "projectId": session.project, **_chat_fields(session)}


async def _session_resume(client: ClientState, data: Data) -> Data:
    session = _find(client, required(data, "sessionId"), shared=True)
    _join(client, session, takeover=bool(data.get("takeover")))
    return {"sessionId": session.id, "projectId": session.project, "chatProcessName": "chat"}


def _session_to_resume(client: ClientState, data: Data) -> SessionState | None:
    if data.get("sessionId"):
        session = _find(client, data["sessionId"])
        if session.profile != client.profile:
            raise RefusalError(409, f"Session '{session.id}' has profile '{session.profile}'")
        if (data.get("projectId") or session.project) != session.project:
            raise RefusalError(409, f"Session '{session.id}' is in another project")
        return session
    free = [
        each
        for each in _own_sessions(client)
        if each.profile == client.profile and not each.closed and not each.clients
    ]
    return free[-1] if free and not data.get("projectId") else None


async def _session_bootstrap(client: ClientState, data: Data) -> Data:
    # All checks come before the bind, so that a refusal changes nothing.
    specs, message = data.get("processes") or [], data.get("initialMessage") or ""
    names = [required(spec, "name") for spec in specs]
    project = required(data, "projectId") if data.get("projectId") else PROJECT
    steered = [*names, "chat"][0] if message.strip() else None
    resumed = _session_to_resume(client, data)
    if resumed:
        if steered in resumed.processes:
            resumed.processes[steered].check_alive()
        _join(client, resumed, takeover=bool(data.get("takeover")))
    session = resumed or _create(client, project, data.get("chatRecipe"))
    created, skipped = [], []
    for spec in specs:
        if spec["name"] in session.processes:
            skipped.append(session.processes[spec["name"]].summary)
        else:
            created.append(processes.create(session, spec).summary)
    if steered:
        client.brain.spawn(_first_turn(client, session, session.processes[steered], message))
    return without_nulls(
        sessionId=session.id,
        projectId=session.project,
        sessionCreated=resumed is None,
        processesCreated=created,
        processesSkipped=skipped,
        steeredProcessName=steered,
        **_chat_fields(session),
    )


async def _first_turn(
    client: ClientState, session: SessionState, process: ProcessState, message: str
) -> None:
    with contextlib.suppress(RefusalError):  # A stop came while it waited for another turn.
        await turns.run(client, session, process, message)


async def _session_unbind(client: ClientState, data: Data) -> None:
    unbind(client)


async def _logout(client: ClientState, data: Data) -> None:
    """End the session. Other participants stay connected, and their requests in it are refused."""
    session = client.bound
    session.closed = True
    every = [*session.workers, session.processes["chat"]]
    closing = [process for process in every if process.status != "CLOSED"]
    for process in closing:
        process.ended = True
        if process.work and bugs.LATE_PAUSE not in client.brain.bugs:
            process.work.cancel()
    for process in closing:
        await processes.close(session, process)
    # Open requests are answered before the close. Only a turn in another session can take long.
    if answering := client.answering - {asyncio.current_task()}:
        await asyncio.wait(answering, timeout=_LOGOUT_SECONDS)
    client.socket.close(1000)
    unbind(client)


async def _session_list(client: ClientState, data: Data) -> Data:
    project = data.get("projectId")
    return {
        "sessions": [
            _summary(each) for each in _own_sessions(client) if project in (None, each.project)
        ]
    }


def _summary(session: SessionState) -> Data:
    return without_nulls(
        sessionId=session.id,
        projectId=session.project,
        status="CLOSED" if session.closed else "IDLE",
        createdAt=session.created_at,
        lastActivityAt=session.active_at,
        bound=bool(session.clients) and not session.closed,
        displayName=session.owner,
        profile=session.profile,
        **{name: session.metadata.get(name) for name in _METADATA[:-1]},
    )


async def _session_metadata_patch(client: ClientState, data: Data) -> Data:
    session = _find(client, required(data, "sessionId"))
    has_guests = any(each.user != session.owner for each in session.clients)
    if has_guests and data.get("allowMultipleClients") is False:
        raise RefusalError(409, f"Session '{session.id}' still has other participants")
    session.metadata.update(without_nulls(**{name: data.get(name) for name in _METADATA}))
    return session.metadata


async def _session_who(client: ClientState, data: Data) -> Data:
    return client.bound.roster


async def _project_list(client: ClientState, data: Data) -> Data:
    projects = _PROJECTS if data.get("projectGroupId") in (None, _GROUP) else {}
    return {
        "projects": [
            {"name": name, "title": title, "projectGroupId": _GROUP, "enabled": True}
            for name, title in projects.items()
        ]
    }


async def _projectgroup_list(client: ClientState, data: Data) -> Data:
    return {"groups": [{"name": _GROUP, "title": "Science", "enabled": True}]}


async def _project_switch(client: ClientState, data: Data) -> Data:
    name = data.get("name") or "none"
    check_project(name)
    return {} if name in ("-", "none") else {"workingProject": name}


async def _inbox_list(client: ClientState, data: Data) -> Data:
    return {"items": [], "count": 0}


async def _inbox_item(client: ClientState, data: Data) -> None:
    """The inbox is always empty."""
    raise RefusalError(404, f"Inbox item {quote(required(data, 'itemId'))} not found")


async def _ping(client: ClientState, data: Data) -> Data:
    return {"clientTimestamp": data.get("clientTimestamp") or 0, "serverTimestamp": now_ms()}


HANDLERS: dict[str, Handler] = {
    "ping": _ping,
    "logout": _logout,
    "session-create": _session_create,
    "session-resume": _session_resume,
    "session-bootstrap": _session_bootstrap,
    "session-unbind": _session_unbind,
    "session-list": _session_list,
    "session-metadata-patch": _session_metadata_patch,
    "session-who": _session_who,
    "project-list": _project_list,
    "projectgroup-list": _projectgroup_list,
    "project-switch": _project_switch,
    "inbox-list": _inbox_list,
    **{
        f"inbox-{verb}": _inbox_item
        for verb in ("item", "answer", "delegate", "archive", "dismiss")
    },
}
