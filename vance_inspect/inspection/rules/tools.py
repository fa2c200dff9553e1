"""Client tools: calls without a result, and results without a call."""

from functools import partial

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.session import Turn
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.deadlines import Timer
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.limits import in_words
from vance_inspect.inspection.rules.pongs import ControlPings
from vance_inspect.inspection.rules.slow import SLOW
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.catalog import types_with
from vance_inspect.protocol.problems import did_you_mean
from vance_inspect.protocol.text import clip, duration, quote

rule = Family("Tools, transfers and channels", "tools")

STRAY_RESULT = rule(
    "tool-result-unexpected",
    "warning",
    "A tool result answers no open invoke.",
    "The Brain silently drops it.",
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


class Tools(Watcher):
    wants = ("registers-tools", "calls-tool", "tool-result", "reports-progress", "starts-turn")
    client_view = True

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._bad_registration: Finding | None = None
        self._timers: Window[int, Timer] = Window()
        self._overdue: Window[int, Finding] = self.shared(lambda: Window(SHARED_WINDOW))
        """By invoke, as its result may come on another connection."""
        self._late: Window[Turn, tuple[LinkedEvent, Finding]] = self.shared(
            lambda: Window(SHARED_WINDOW)
        )
        """Late results for which their turn was still waiting."""

    def observe(self, frame: LinkedEvent) -> None:
        traits, report = frame.traits, self.report
        if "reports-progress" in traits or "starts-turn" in traits:
            if frame.turn in self._late and frame.turn and frame.sender == "brain":
                self._turn_goes_on(frame, frame.turn)
            return
        if self.connection.profile == "web" and (frame.type or "").startswith("client-tool"):
            message = f"{frame.type} is used under the web profile."
            report.drift(ON_WEB, frame, message, frame.sender)
        if "registers-tools" in traits:
            self._bad_registration = report.first_error(frame) or self._bad_registration
        elif (call := frame.message.text("correlationId")) is None:
            report.mark_unusable(frame.sender, frame.type, report.first_problem(frame))
        elif "calls-tool" in traits:
            if frame.awaits:
                self._invoke(frame, call)
        elif frame.request:
            self._result(frame, frame.request, call)
        else:
            self._stray(frame, call)

    def _invoke(self, invoke: LinkedEvent, call: str) -> None:
        connection, name = self.connection, invoke.message.text("name")
        own, all_ = connection.tools.registered, connection.session.tools
        if name is not None and not (name in own or name in all_ or connection.gaps.ever("tools")):
            message = f"The client has not registered a tool {quote(name)}."
            message += did_you_mean(name, own | all_)
            path, cause = "payload.data.name", self._bad_registration
            self.report.accuse(UNREGISTERED, invoke, message, path=path, because=cause)
        is_daemon = connection.profile in ("daemon", None)
        seconds = self.limits.daemon_tool if is_daemon else self.limits.tool
        overdue = partial(self._no_result, invoke, call, seconds)
        self._timers.put(invoke.number, self.clock.after(seconds * 1000, overdue, "tools"))

    def _no_result(self, invoke: LinkedEvent, call: str, seconds: float) -> None:
        connection, report, pings = self.connection, self.report, self.peer(ControlPings)
        session = connection.session_named(invoke.session)
        if invoke.answered_by or session.last_gap > invoke.number:
            return
        if connection.tools.cancels_of(invoke, session):
            return
        ping = connection.unponged.get("client")
        if ping and self.clock.traffic_time - ping.at > 5000:
            pings.flag_client(ping)
        cause = (
            pings.client_not_reading
            or report.first_problem(invoke)
            or report.unusable("client", invoke.number, *types_with("tool-result"))
        )
        tool = clip(invoke.message.text("name") or "")
        message = f"The call {clip(call)} of {tool} has had no result for {in_words(seconds)}."
        finding = report.flag(NO_RESULT, invoke, message, "client", because=cause)
        report.mark_overdue(invoke, self._overdue.put(invoke.number, finding))

    def _result(self, result: LinkedEvent, invoke: LinkedEvent, call: str) -> None:
        connection, turn, operation = self.connection, invoke.turn, invoke.operation
        if timer := self._timers.pop(invoke.number, None):
            timer.cancel()
        if error := self.report.first_error(result):
            self.ledger.link(error, invoke.number)
        cancels = connection.tools.cancels_of(invoke, connection.session_named(invoke.session))
        if overdue := self.ledger.root(self._overdue.pop(invoke.number, None)):
            message = f"The result of {clip(call)} comes after its deadline."
            self.report.flag(STRAY_RESULT, result, message, because=overdue)
            waits = not operation.ended if operation else turn and not _went_on(turn, invoke)
            if turn and waits and (overdue.rule, overdue.event) == (NO_RESULT.name, invoke.number):
                self._late.put(turn, (result, overdue))
        elif invoke.connection is not connection or any(_took_effect(each) for each in cancels):
            message = f"The call {clip(call)} had been cancelled; the Brain drops this result."
            self.report.flag(LATE_RESULT, result, message, related=[invoke.number])

    def _turn_goes_on(self, frame: LinkedEvent, turn: Turn) -> None:
        """The Brain's limit can be configured, so it may have taken a late result."""
        result, overdue = self._late[turn]
        if result.operation and not result.operation.ended:
            return
        del self._late[turn]
        timed_out = result.operation and result.operation.failed
        if not (timed_out and not result.message.data.get("error")):
            self.ledger.withdraw(overdue, along=[STRAY_RESULT])
            message = f"The result took {duration(result.latency_ms or 0)}, and the turn went on."
            self.report.flag(SLOW, result, message, related=[overdue.event or 0, frame.number])

    def _stray(self, result: LinkedEvent, call: str) -> None:
        first, report = result.earlier, self.report
        if not first and self.connection.gaps.ever("tools"):
            return
        what = f"was already answered at #{first}" if first else "matches no invoke"
        finding = report.accuse(
            STRAY_RESULT,
            result,
            f"The correlationId {quote(call)} {what}.",
            path="payload.data.correlationId",
            related=[first] if first else [],
            because=report.unusable("brain", result.number - 10, *types_with("calls-tool")),
        )
        if not first:
            report.mark_unusable("client", result.type, finding)


def _went_on(turn: Turn, invoke: LinkedEvent) -> bool:
    return bool(turn.ended or (turn.process and turn.process.last_output > invoke.number))


def _took_effect(cancel: LinkedEvent) -> bool:
    """A pause cancels only once the turn has ended, which is when it is answered."""
    return bool(cancel.answered_by) or "unbinds" in cancel.traits
