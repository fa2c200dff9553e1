"""The stand-in's answers about a session's processes."""

import asyncio

from vance_inspect.demo import bugs, turns
from vance_inspect.demo.state import (
    ClientState,
    Data,
    Handler,
    ProcessState,
    RefusalError,
    SessionState,
    required,
    without_nulls,
)
from vance_inspect.protocol.text import quote

_RACE_SECONDS = 0.25
_DEFAULT_MESSAGE_LIMIT = 200


def create(session: SessionState, spec: Data) -> ProcessState:
    name, title = spec["name"], spec.get("title")
    engine = spec.get("recipe") or "ford"
    process = ProcessState(name, name if title is None else title, engine, spec.get("goal"))
    session.processes[name] = process
    session.push("process-counts", session.counts)
    return process


async def close(session: SessionState, process: ProcessState) -> None:
    """Close a process that has been marked as ended, once its running turn is over."""
    async with process.turn:
        session.push_status(process, "ENGINE_CLOSED", f"{process.name} closed (stopped)")
        session.set_status(process, "CLOSED")


def _halt(session: SessionState, process: ProcessState, verb: str) -> None:
    session.push_status(process, "ENGINE_HALT_REQUESTED", f"{process.name} {verb} requested")
    process.halt.set()


async def _create(client: ClientState, data: Data) -> Data:
    session, name = client.bound, required(data, "name")
    if name in session.processes and session.processes[name].committed:
        raise RefusalError(409, f"Think-process {quote(name)} already exists")
    process = create(session, data)
    process.listed = bugs.LOST_EFFECT not in client.brain.bugs
    if bugs.CREATE_RACE in client.brain.bugs:
        process.committed = False
        await asyncio.sleep(_RACE_SECONDS)
        session.processes[name].committed = True
    return process.summary


async def _steer(client: ClientState, data: Data) -> Data:
    session, content = client.bound, required(data, "content")
    process = session.live_process(data["processName"])
    if len(session.clients) > 1 and "@ai" not in content:
        sender = {"senderUserId": client.user, "senderDisplayName": client.user}
        session.append(process, "USER", content, addressedToAgent=False, **sender)
    else:
        await turns.run(client, session, process, content)
    return {"thinkProcessId": process.id, "processName": process.name, "status": process.status}


async def _list(client: ClientState, data: Data) -> Data:
    everything = [process for process in client.bound.processes.values() if process.listed]
    shown = [p for p in everything if p.status != "CLOSED" or data.get("includeTerminated")]
    summaries = [
        without_nulls(
            id=process.id,
            name=process.name,
            title=process.title,
            thinkEngine=process.engine,
            thinkEngineVersion="0.1.0",
            goal=process.goal,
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
    limit = _DEFAULT_MESSAGE_LIMIT if data.get("limit") is None else data["limit"]
    if limit < 1:
        raise RefusalError(400, "limit must be at least 1")
    messages = list(process.messages)[-limit:]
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
    running = [p for p in session.processes.values() if p.status == "RUNNING" and not p.ended]
    paused = [session.live_process(name)] if name else running
    for process in paused:
        _halt(session, process, "pause")
    for process in paused:
        async with process.turn:
            if process.status != "CLOSED":  # A later stop may have ended the turn.
                session.push_status(process, "ENGINE_PAUSED", f"{process.name} paused")
                session.set_status(process, "PAUSED")
    return {"pausedProcessNames": [process.name for process in paused]}


async def _resume(client: ClientState, data: Data) -> Data:
    session = client.bound
    process = session.live_process(data["processName"])
    async with process.turn:
        process.check_alive()
        if process.status == "PAUSED":
            session.push_status(process, "ENGINE_RESUMED", f"{process.name} resumed")
            session.set_status(process, "IDLE")
    return {"processName": process.name, "status": process.status}


async def _stop(client: ClientState, data: Data) -> Data:
    session, name = client.bound, data.get("processName")
    workers = [process for process in session.workers if not process.ended]
    stopped = [session.live_process(name)] if name else workers
    for process in stopped:
        process.ended = True
        _halt(session, process, "stop")
    for process in stopped:
        await close(session, process)
    outcome = {"status": "CLOSED", "closeReason": "STOPPED"} if name else {}
    return {"stoppedProcessNames": [process.name for process in stopped], **outcome}


async def _compact(client: ClientState, data: Data) -> Data:
    process = client.bound.live_process(data["processName"])
    async with process.turn:
        return {
            "processName": process.name,
            "compacted": False,
            "messagesCompacted": 0,
            "summaryChars": 0,
            "reason": "the stand-in never compacts",
        }


async def _skill(client: ClientState, data: Data) -> Data:
    process = client.bound.live_process(data["processName"])
    if data["command"] == "ACTIVATE":
        raise RefusalError(404, "The stand-in has no skills")
    return {"processName": process.name, "activeSkills": [], "availableSkills": []}


async def _command(client: ClientState, data: Data) -> Data:
    process, command = client.bound.live_process(data["processName"]), required(data, "command")
    outcome = (
        {"outcome": "OK", "message": "echo", "value": data.get("params") or {}}
        if command == "echo"
        else {"outcome": "UNKNOWN", "message": "The stand-in knows only the command 'echo'"}
    )
    return {"processName": process.name, "command": command, **outcome}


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
}
