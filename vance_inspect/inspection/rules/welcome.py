"""The start of a connection: the Brain speaks first, once, with `welcome`."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.watcher import FROM_CLIENT, Watcher, Watchers
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.tokens import REDACTED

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
    "drift",
    "The client sent a frame before `welcome`, which the spec forbids.",
    "The shipped Brain answers it, and `foot --last` relies on that.",
    "Wait for `welcome` if the client must work with any Brain.",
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
    wants = (*FROM_CLIENT, "greets", "irregular")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._awaited = True

    def observe(self, frame: LinkedEvent) -> None:
        if "greets" in frame.traits:
            self._welcomed(frame)
        elif not self._awaited or self.connection.gaps.ever("anything"):
            return
        elif frame.sender == "brain":
            self._awaited = False
            what = clip(frame.type or "something else")
            message = f"The Brain's first frame is {what}, not welcome."
            cause = None if frame.row else self.report.first_error(frame)
            self.report.accuse(NOT_FIRST, frame, message, because=cause)
        elif "keep-alive" in frame.traits:
            self.report.accuse(EARLY_PING, frame, "ping was sent before welcome.", refusable=True)
        else:
            message = f"{clip(frame.type or 'A frame')} was sent before welcome."
            self.report.drift(TOO_EARLY, frame, message, "client")

    def _welcomed(self, frame: LinkedEvent) -> None:
        connection, report, self._awaited = self.connection, self.report, False
        if (first := connection.welcome) != frame.number:
            message = f"The Brain already sent welcome at #{first}."
            report.accuse(REPEATED, frame, message, related=[first])
            return
        server = frame.message.data.get("server")
        version = server.get("protocolVersion") if isinstance(server, dict) else None
        if type(version) is int and version != 1:
            message = f"The Brain speaks protocol version {version}, not 1."
            path = "payload.data.server.protocolVersion"
            report.may_close(report.accuse(VERSION, frame, message, path=path), "client")
        user = frame.message.text("userId")
        if user and connection.user and user != connection.user and REDACTED not in user:
            message = (
                f"welcome greets {quote(user)}, but the token is for {quote(connection.user)}."
            )
            report.accuse(OTHER_USER, frame, message, path="payload.data.userId")
