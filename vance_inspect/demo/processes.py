"""The stand-in's answers about a session's processes and client tools."""

from vance_inspect.demo import turns
from vance_inspect.demo.state import (
    ClientState,
    Data,
    Handler,
    ProcessState,
    RefusalError,
    SessionState,
    without_nulls,
)

AGENT_FILE_CHARACTERS = 65536
_DEFAULT_MESSAGE_LIMIT = 200


def create(session: SessionState, spec: Data) -> ProcessState:
    name = spec["name"]
    if name in session.processes:
        raise RefusalError(409, f"Think-process '{name}' already exists")
    process = ProcessState(name, spec.get("title") or name, spec.get("recipe") or "ford")
    session.processes[name] = process
    session.push("process-counts", session.counts)
    return process


def close(session: SessionState, process: ProcessState) -> None:
    session.push_status(process, "ENGINE_CLOSED", f"{process.name} closed (stopped)")
    session.set_status(process, "CLOSED")


def _halt(session: SessionState, halted: list[ProcessState], verb: str, status: str) -> None:
    for process in halted:
        session.push_status(process, "ENGINE_HALT_REQUESTED", f"{process.name} {verb} requested")
        process.halted_as = status
        process.halt.set()


async def _create(client: ClientState, data: Data) -> Data:
    return create(client.bound, data).summary


async def _steer(client: ClientState, data: Data) -> Data:
    session, content = client.bound, data["content"]
    process = session.process(data["processName"])
    if len(session.clients) > 1 and "@ai" not in content:
        sender = {"senderUserId": client.user, "senderDisplayName": client.user}
        session.append(process, "USER", content, addressedToAgent=False, **sender)
    else:
        await turns.run(client, session, process, content)
    return {"thinkProcessId": process.id, "processName": process.name, "status": process.status}


async def _list(client: ClientState, data: Data) -> Data:
    everything = client.bound.processes.values()
    shown = [p for p in everything if p.status != "CLOSED" or data.get("includeTerminated")]
    summaries = [
        without_nulls(
            id=process.id,
            name=process.name,
            title=process.title,
            thinkEngine=process.engine,
            thinkEngineVersion="0.1.0",
            status=process.status,
            closeReason="STOPPED" if process.status == "CLOSED" else None,
            createdAt=process.created_at,
        )
        for process in shown
    ]
    return without_nulls(processes=summaries, hiddenTerminated=len(everything) - len(shown) or None)


async def _messages(client: ClientState, data: Data) -> Data:
    session, wanted = client.bound, data.get("name") or data.get("processId")
    if not wanted:
        raise RefusalError(400, "name or processId is required")
    names = {process.id: name for name, process in session.processes.items()}
    process = session.process(names.get(wanted) or wanted)
    messages = list(process.messages)[-max(data.get("limit") or _DEFAULT_MESSAGE_LIMIT, 1) :]
    return without_nulls(
        processId=process.id,
        name=process.name,
        thinkEngine=process.engine,
        status=process.status,
        messages=messages,
        olderTruncated=len(process.messages) - len(messages) or None,
    )


async def _pause(client: ClientState, data: Data) -> Data:
    session, name = client.bound, data.get("processName")
    running = [each for each in session.processes.values() if each.status == "RUNNING"]
    paused = [session.process(name)] if name else running
    _halt(session, paused, "pause", "PAUSED")
    for process in paused:
        async with process.turn:
            session.push_status(process, "ENGINE_PAUSED", f"{process.name} paused")
            session.set_status(process, "PAUSED")
    return {"pausedProcessNames": [process.name for process in paused]}


async def _resume(client: ClientState, data: Data) -> Data:
    session = client.bound
    process = session.process(data["processName"])
    async with process.turn:
        if process.status == "PAUSED":
            session.push_status(process, "ENGINE_RESUMED", f"{process.name} resumed")
            session.set_status(process, "IDLE")
    return {"processName": process.name, "status": process.status}


async def _stop(client: ClientState, data: Data) -> Data:
    session, name = client.bound, data.get("processName")
    stopped = [session.process(name)] if name else session.workers
    _halt(session, stopped, "stop", "CLOSED")
    for process in stopped:
        async with process.turn:
            close(session, process)
    outcome = {"status": "CLOSED", "closeReason": "STOPPED"} if name else {}
    return {"stoppedProcessNames": [process.name for process in stopped], **outcome}


async def _compact(client: ClientState, data: Data) -> Data:
    process = client.bound.process(data["processName"])
    async with process.turn:
        return {
            "processName": process.name,
            "compacted": False,
            "messagesCompacted": 0,
            "summaryChars": 0,
            "reason": "the stand-in never compacts",
        }


async def _skill(client: ClientState, data: Data) -> Data:
    process = client.bound.process(data["processName"])
    if data["command"] == "ACTIVATE":
        raise RefusalError(404, "The stand-in has no skills")
    return {"processName": process.name, "activeSkills": [], "availableSkills": []}


async def _command(client: ClientState, data: Data) -> Data:
    process, command = client.bound.process(data["processName"]), data["command"]
    outcome = (
        {"outcome": "OK", "message": "echo", "value": data.get("params") or {}}
        if command == "echo"
        else {"outcome": "UNKNOWN", "message": "The stand-in knows only the command 'echo'"}
    )
    return {"processName": process.name, "command": command, **outcome}


async def _tool_register(client: ClientState, data: Data) -> None:
    if data.get("tools") is None:
        raise RefusalError(400, "tools is required")
    if client.user == client.bound.owner:
        client.bound.tools = {tool["name"] for tool in data["tools"]}


async def _tool_result(client: ClientState, data: Data) -> None:
    if client.session is None:
        raise RefusalError(403, "Message type 'client-tool-result' requires a bound session")
    result = client.session.invokes.get(data["correlationId"])
    if result and not result.done():
        result.set_result(data)


async def _agent_upload(client: ClientState, data: Data) -> None:
    if len(data["content"]) > AGENT_FILE_CHARACTERS:
        raise RefusalError(413, f"content is over {AGENT_FILE_CHARACTERS} characters")


async def _accept(client: ClientState, data: Data) -> None:
    """For what the real Brain only takes note of."""


HANDLERS: dict[str, Handler] = {
    "process-create": _create,
    "process-steer": _steer,
    "process-list": _list,
    "process-messages": _messages,
    "process-pause": _pause,
    "process-resume": _resume,
    "process-stop": _stop,
    "process-compact": _compact,
    "process-skill": _skill,
    "process-command": _command,
    "client-tool-register": _tool_register,
    "client-tool-result": _tool_result,
    "client-agent-upload": _agent_upload,
    "intellij-mcp-register": _accept,
    "exec-event": _accept,
    "exec-list-snapshot": _accept,
}
