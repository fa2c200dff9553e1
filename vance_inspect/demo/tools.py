"""The stand-in's answers about client tools, daemons, scripts, transfers and workflows."""

from vance_inspect.demo.sessions import check_project
from vance_inspect.demo.state import ClientState, Data, Handler, RefusalError, required
from vance_inspect.protocol import transfers
from vance_inspect.protocol.text import quote

AGENT_FILE_CHARACTERS = 65536


def _tool_names(data: Data) -> set[str]:
    if data.get("tools") is None:
        raise RefusalError(400, "tools is required")
    return {required(tool, "name") for tool in data["tools"]}


async def _tool_register(client: ClientState, data: Data) -> None:
    client.tools = _tool_names(data)


async def _tool_result(client: ClientState, data: Data) -> None:
    if client.session is None and client.daemon is None:
        raise RefusalError(403, "Message type 'client-tool-result' requires a bound session")
    result = client.invokes.get(data["correlationId"])
    if result and not result.done():
        result.set_result(data)


async def _daemon_register(client: ClientState, data: Data) -> None:
    if client.profile != "daemon":
        raise RefusalError(403, "Only the daemon profile may register")
    daemon = check_project(required(data, "projectId")), required(data, "daemonName")
    others = (each for each in client.brain.clients if each is not client)
    if any((each.tenant, each.daemon) == (client.tenant, daemon) for each in others):
        raise RefusalError(409, f"Daemon {quote(daemon[1])} is registered on another connection")
    client.daemon = daemon


async def _agent_upload(client: ClientState, data: Data) -> None:
    if len(data["content"]) > AGENT_FILE_CHARACTERS:
        raise RefusalError(413, f"content is over {AGENT_FILE_CHARACTERS} characters")


async def _mcp_register(client: ClientState, data: Data) -> None:
    required(data, "url")


async def _script_subscribe(client: ClientState, data: Data) -> None:
    required(data, "executionId")


async def _workflow_start(client: ClientState, data: Data) -> None:
    raise RefusalError(404, f"Workflow {quote(required(data, 'name'))} not found")


async def _ignore(client: ClientState, data: Data) -> None:
    """For notices about a client's commands, and for frames of a transfer that never began."""


HANDLERS: dict[str, Handler] = {
    "client-tool-register": _tool_register,
    "client-tool-result": _tool_result,
    "daemon-register": _daemon_register,
    "client-agent-upload": _agent_upload,
    "intellij-mcp-register": _mcp_register,
    "script-execution-subscribe": _script_subscribe,
    "workflow-start": _workflow_start,
    **dict.fromkeys(["exec-event", "exec-list-snapshot", *transfers.ORDER], _ignore),
}
