"""The start of a connection: the Brain speaks first, once, with `welcome`."""

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.protocol.text import clip, quote

rule = Family("Connection and session", "session")

NOT_FIRST = rule(
    "welcome-missing",
    "error",
    "The Brain's first frame is not `welcome`.",
    "A client that waits for it never starts.",
    "Send `welcome` before anything else.",
)
REPEATED = rule(
    "welcome-repeated",
    "error",
    "The Brain sent a second `welcome`.",
    "A client may start over and bind again.",
    "Send it once for each connection.",
)
TOO_EARLY = rule(
    "frame-before-welcome",
    "error",
    "The client sent a frame before `welcome`.",
    "The Brain may not be ready to handle it.",
    "Wait for `welcome`, not just for the socket to open.",
)
EARLY_PING = rule(
    "ping-before-welcome",
    "note",
    "The client sent `ping` before `welcome`.",
    "The spec tolerates that, but the ping may go unanswered.",
    "Start the ping timer at `welcome`, which gives the interval.",
)
VERSION = rule(
    "protocol-version-unknown",
    "warning",
    "The Brain speaks another protocol version than 1.",
    "The shipped clients do not check it, so they fail later and elsewhere.",
    "Use a client made for this Brain. The other findings assume version 1.",
)
OTHER_USER = rule(
    "welcome-user-mismatch",
    "warning",
    "The `userId` in `welcome` is not the token's `sub`.",
    "The connection acts as someone else.",
    "Look for a second credential in the request, or a mix-up in the Brain.",
)


class Welcome(Watcher):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._awaited = connection.complete
        self._welcome: int | None = None
        self._early: Finding | None = None

    def frame(self, step: Step) -> None:
        if step.message.type == "welcome" and step.sender == "brain":
            self._welcomed(step)
        elif not self._awaited:
            return
        elif step.sender == "brain":
            self._awaited = False
            what = clip(step.message.type or "something else")
            message = f"The Brain's first frame is {what}, not welcome."
            cause = self._early or (None if step.row else step.breach)
            self.connection.accuse(NOT_FIRST, step, message, because=cause)
        elif step.message.type == "ping":
            message = "ping was sent before welcome."
            step.breach = self.connection.flag(EARLY_PING, step.entry, message, "client")
        else:
            message = f"{clip(step.message.type or 'A frame')} was sent before welcome."
            finding = self.connection.accuse(TOO_EARLY, step, message, because=self._early)
            self._early = self._early or finding

    def gap(self) -> None:
        self._awaited = False

    def _welcomed(self, step: Step) -> None:
        connection, data = self.connection, step.message.data
        if self._welcome:
            message = f"The Brain already sent welcome at #{self._welcome}."
            connection.accuse(REPEATED, step, message, related=[self._welcome])
            return
        self._awaited, self._welcome = False, step.entry.number
        connection.answers_without_id = step.message.text("editorId") is not None
        server = data.get("server")
        version = server.get("protocolVersion") if isinstance(server, dict) else None
        if type(version) is int and version != 1:
            message = f"The Brain speaks protocol version {version}, not 1."
            path = "payload.data.server.protocolVersion"
            connection.provoke(connection.accuse(VERSION, step, message, path=path), "client")
        user = step.message.text("userId")
        if user and connection.user and user != connection.user:
            message = (
                f"welcome greets {quote(user)}, but the token is for {quote(connection.user)}."
            )
            connection.accuse(OTHER_USER, step, message, path="payload.data.userId")
        connection.user = connection.user or user
