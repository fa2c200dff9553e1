"""How the stand-in checks a frame and answers it."""

from collections.abc import Callable, Mapping

from vance_inspect.demo import bugs, channels, processes, sessions, tools
from vance_inspect.demo.state import ClientState, Data, RefusalError
from vance_inspect.protocol.catalog import MessageType, lookup
from vance_inspect.protocol.envelope import (
    CHANNELS,
    DecodedMessage,
    InnerFrame,
    LiveEnvelope,
    error_channel,
)
from vance_inspect.protocol.payloads.base import Payload
from vance_inspect.protocol.problems import Problem, find_problems
from vance_inspect.protocol.text import quote

Override = Callable[[Data], Data | None]

_HANDLERS = sessions.HANDLERS | processes.HANDLERS | tools.HANDLERS
_TOLERATED = ("unknown", "misspelt", "seconds")


async def answer(
    client: ClientState, message: DecodedMessage, overrides: Mapping[str, Override | None]
) -> None:
    """Act on a frame, and send its reply or its error."""
    switched_on = client.brain.bugs
    try:
        row = _check(client, message)
        if message.channel != "session":
            # A type from a catalog file has no handler.
            if handler := channels.HANDLERS.get((str(message.channel), row.name)):
                handler(client, message.data)
            return
        if row.name == "projectgroup-list" and bugs.SILENT_REQUEST in switched_on:
            return
        if row.name not in overrides:
            data = await _HANDLERS.get(row.name, _without_handler)(client, message.data)
        elif override := overrides[row.name]:
            data = override(message.data)
        else:
            return
    except RefusalError as refusal:
        if message.type == "session-bootstrap" and bugs.REFUSAL_BINDS in switched_on:
            sessions.bind_despite_refusal(client, message.data)
        reply_to = message.id if _is_on_session(message) else None
        client.send("error", refusal.data, channel=error_channel(message), reply_to=reply_to)
    else:
        if row.reply:
            client.send(row.reply, data, reply_to=message.id)


def is_typeless(message: DecodedMessage) -> bool:
    return _is_on_session(message) and message.payload.get("type") is None


def _is_on_session(message: DecodedMessage) -> bool:
    """Whether it has an envelope for the `session` channel, with a payload in it."""
    wrapped = message.channel == "session" and not message.bare
    return wrapped and isinstance(message.root.get("payload"), dict)


async def _without_handler(client: ClientState, data: Data) -> None:
    raise RefusalError(400, "The stand-in has no handler for this type from a catalog file")


def _check(client: ClientState, message: DecodedMessage) -> MessageType:
    """The Brain's checks, in its order: envelope, type, bind state, payload."""
    _check_envelope(message)
    row = lookup(message.channel, message.type)
    if row is None or "client" not in row.senders:
        raise RefusalError(400, f"Unknown message type {quote(message.type)}")
    _check_bind_state(client, row)
    if message.payload.get("data") is None and "needs-data" in row.traits:
        raise RefusalError(400, "data is required")
    if row.model and (problem := _first_problem(row.model, message.data)):
        crashes = bugs.MISTYPED_500 in client.brain.bugs and message.channel == "session"
        # The real Brain reads a null as an absent value, whatever the field's type.
        is_mistyped = problem.kind in ("mistyped", "enum") and "is null" not in problem.phrase
        code = 500 if crashes and is_mistyped else 400
        raise RefusalError(code, f"Invalid data: {problem.path} {problem.phrase}")
    return row


def _check_envelope(message: DecodedMessage) -> None:
    if not isinstance(message.root, dict):
        raise RefusalError(400, "Invalid live envelope: not a JSON object")
    problem = _first_problem(LiveEnvelope, message.root)
    if problem is None and message.channel not in CHANNELS:
        raise RefusalError(400, f"Unknown channel {quote(message.channel)}")
    if problem := problem or _first_problem(InnerFrame, message.payload):
        raise RefusalError(400, f"Invalid live envelope: {problem.path} {problem.phrase}")
    if message.id is not None and message.reply_to is not None:
        raise RefusalError(400, "Invalid live envelope: it has both id and replyTo")


def _check_bind_state(client: ClientState, row: MessageType) -> None:
    session = client.session
    if row.needs == "unbound" and session is not None:
        raise RefusalError(403, f"Message type '{row.name}' is not allowed on a bound connection")
    if row.needs != "bound":
        return
    if session is None:
        raise RefusalError(403, f"Message type '{row.name}' requires a bound session")
    if sessions.is_over(client, session) and not row.traits & {"unbinds", "ends-session"}:
        raise RefusalError(404, f"Session '{session.id}' was closed by another participant")


def _first_problem(model: type[Payload], value: Data) -> Problem | None:
    problems = find_problems(model, value)
    return next((problem for problem in problems if problem.kind not in _TOLERATED), None)
