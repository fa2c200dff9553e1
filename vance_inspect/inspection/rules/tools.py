"""Client tools: an invoke and its result pair by `correlationId`."""

from functools import partial

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.rules.pongs import flag_deaf_client
from vance_inspect.inspection.world import WINDOW, Window
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.text import clip, quote

rule = Family("Tools, transfers and channels", "tools")

STRAY_RESULT = rule(
    "tool-result-unexpected",
    "warning",
    "A tool result answers no open invoke.",
    "The Brain drops it without a word.",
    "Copy the invoke's `correlationId`, and answer once.",
)
NO_RESULT = rule(
    "tool-unanswered",
    "warning",
    "A tool invoke has had no result for 30 s, or 60 s for a daemon.",
    "The Brain fails the call without telling the client, and drops a later result.",
    "Answer every invoke, with `error` if need be, and run long work as a background job.",
)
UNREGISTERED = Family(rule.name, "registry")(
    "tool-not-registered",
    "warning",
    "The Brain invoked a tool that the client never registered.",
    "The client can only answer with an error.",
    "Look for a stale tool registry in the Brain. A client should register after every bind.",
)
LATE_RESULT = rule(
    "tool-result-after-cancel",
    "note",
    "A tool result came after a pause, an unbind or a reconnect had cancelled its invoke.",
    "The Brain drops it. No frame announces the cancellation, so the client could not know.",
    "Nothing to change.",
)
ON_WEB = rule(
    "tools-on-web-profile",
    "drift",
    "A client with the `web` profile uses client tools.",
    "The spec forbids that; the shipped web UI does it, and the Brain allows it.",
    "Nothing, unless the client must work with any Brain.",
)

_REGISTERS = ("client-tool-register", "daemon-register")
_CANCELS = ("process-pause", "session-unbind")


class Tools(Watcher):
    types = frozenset({*_REGISTERS, *_CANCELS, "error", "client-tool-invoke", "client-tool-result"})
    client_side = True

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._registered: set[str] = set()
        self._bad_registration: Finding | None = None
        self._cancelled_at = 0
        self._before_cancel = (0, 0)
        """To go back to, should the pause or unbind be refused."""
        self._answered: Window[str, int] = Window()

    def frame(self, step: Step) -> None:
        connection, name = self.connection, step.message.type or ""
        session = connection.world.session(connection.session)
        if name.startswith("client-tool") and connection.profile == "web":
            message = f"{name} is used under the web profile."
            connection.drift(ON_WEB, step.entry, message, step.sender)
        if name in _CANCELS:
            self._before_cancel = (self._cancelled_at, session.last_pause)
            self._cancelled_at = step.entry.number
            if name == "process-pause":
                session.last_pause = step.entry.number
        elif name == "error":
            if step.asked and step.asked.entry.number == self._cancelled_at:
                self._cancelled_at, session.last_pause = self._before_cancel
        elif name in _REGISTERS:
            self._register(step)
        elif (call := step.message.text("correlationId")) is None:
            if step.flaw:
                connection.garbled[step.sender, name] = step.flaw
        elif step.sender == "brain":
            self._invoke(step, call)
        else:
            self._result(step, call)

    def _register(self, step: Step) -> None:
        tools = step.message.data.get("tools")
        self._bad_registration = step.breach or self._bad_registration
        if isinstance(tools, list):
            names = {t["name"] for t in tools if isinstance(t, dict) and type(t.get("name")) is str}
            session = self.connection.world.session(self.connection.session)
            for known in (self._registered, session.tools):
                if len(known) > WINDOW:
                    known.clear()
                known |= names

    def _invoke(self, step: Step, call: str) -> None:
        connection, name = self.connection, step.message.text("name")
        session = connection.world.session(connection.session)
        known = name is None or name in self._registered or name in session.tools
        if not known and connection.complete:
            hint = did_you_mean(name or "", self._registered | session.tools)
            message = f"The client never registered a tool {quote(name)}.{hint}"
            path, cause = "payload.data.name", self._bad_registration
            connection.accuse(UNREGISTERED, step, message, path=path, because=cause)
        step.entry.awaits = True
        step.entry.session = connection.session
        connection.invokes.put(call, step)
        session.calls.put(call, step)
        seconds = 60 if connection.profile in ("daemon", None) else 30
        overdue = partial(self._overdue, step, call, seconds)
        step.timer = connection.clock.at(connection.clock.now + seconds * 1000, overdue)

    def _overdue(self, invoke: Step, call: str, seconds: int) -> None:
        connection = self.connection
        unseen = connection.world.session(invoke.entry.session).last_gap >= invoke.entry.number
        if unseen or self._cancelled(invoke):
            return
        ping = connection.unponged.get("client")
        if ping and connection.world.deadlines.now - ping.event.at > 5000:
            flag_deaf_client(connection, ping)
        cause = (
            connection.deaf
            or invoke.flaw
            or connection.explanation_from("client", invoke.entry.number, "client-tool-result")
        )
        tool = clip(invoke.message.text("name") or "")
        message = f"The call {clip(call)} of {tool} has had no result for {seconds} s."
        finding = connection.flag(NO_RESULT, invoke.entry, message, "client", because=cause)
        invoke.overdue = cause or finding

    def _result(self, step: Step, call: str) -> None:
        connection = self.connection
        earlier = connection.world.session(connection.session).calls.pop(call, None)
        invoke = connection.invokes.pop(call, earlier)
        if invoke is None:
            self._stray(step, call)
            return
        self._answered.put(call, step.entry.number)
        step.entry.answers(invoke.entry)
        step.entry.group = invoke.entry.group
        if invoke.timer:
            invoke.timer.cancel()
        related = [invoke.entry.number]
        if step.breach:
            connection.world.ledger.link(step.breach, *related)
        if invoke.overdue and not invoke.overdue.withdrawn:
            message = f"The result of {clip(call)} comes after the Brain has given up on it."
            connection.flag(STRAY_RESULT, step.entry, message, because=invoke.overdue)
        elif (
            self._cancelled(invoke) or invoke.entry.event.connection != step.entry.event.connection
        ):
            message = f"The call {clip(call)} had been cancelled; the Brain drops this result."
            connection.flag(LATE_RESULT, step.entry, message, related=related)

    def _stray(self, step: Step, call: str) -> None:
        connection, first = self.connection, self._answered.get(call)
        if first is None and not connection.complete:
            return
        what = f"was already answered at #{first}" if first else "matches no invoke"
        finding = connection.accuse(
            STRAY_RESULT,
            step,
            f"The correlationId {quote(call)} {what}.",
            path="payload.data.correlationId",
            related=[first] if first else [],
            because=connection.explanation_from(
                "brain", step.entry.number - 10, "client-tool-invoke"
            ),
        )
        if first is None:
            connection.garbled["client", "client-tool-result"] = finding

    def _cancelled(self, invoke: Step) -> bool:
        paused = self.connection.world.session(invoke.entry.session).last_pause
        return max(self._cancelled_at, paused) > invoke.entry.number
