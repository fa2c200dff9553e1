"""The steps of one recovery: back, bound again, tools registered, answer delivered."""

from collections.abc import Callable

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.deadlines import Deadlines, Timer
from vance_inspect.inspection.findings import Rule
from vance_inspect.inspection.recovery import rules
from vance_inspect.inspection.recovery.answers import Answers
from vance_inspect.inspection.recovery.client_view import ClientView, tool_count
from vance_inspect.inspection.recovery.interruption import Step
from vance_inspect.inspection.recovery.progress import Failure, RecoveryProgress
from vance_inspect.inspection.recovery.reconnection import Reconnection
from vance_inspect.inspection.recovery.rules import REPEAT_MS
from vance_inspect.protocol.text import clip, count, duration


class Recovery:
    """The caller publishes `progress` after each call. A deadline publishes it by itself."""

    def __init__(self, progress: RecoveryProgress, deadlines: Deadlines, on: ClientView) -> None:
        self._step_ms = 1000 * on.clock.limits.recovery
        self._limit = duration(self._step_ms)
        self.progress, self.answers = progress, Answers()
        self.reconnection = Reconnection(progress, deadlines, self._step_ms)
        self.former = on.connection
        """The interrupted connection, which says who the client is."""
        self.on: ClientView | None = on
        """The connection on which it goes on; None until the client is back."""
        self.session: str | None = None
        """The one to resume."""
        self.rest_is_seen: Callable[[], bool] = lambda: False
        self._deadlines = deadlines
        self._timers: dict[Step, Timer] = {}
        self._owes_bind = False
        self._bound: LinkedEvent | None = None
        self._suspended: dict[Step, str] = {}
        """The later steps, which are not due while the client is without its session."""
        self._tools_need_bind = True
        self._registration: LinkedEvent | None = None
        """One that awaits its reply."""
        self._steer: LinkedEvent | None = None
        """The first since the client is bound again."""

    # What starts it

    def lose(self, before: ClientView) -> None:
        """The connection has ended. Steps that are open from an earlier interruption stay open."""
        progress = self.progress
        self.reconnection = Reconnection(progress, self._deadlines, self._step_ms)
        self._bound = self._registration = self._steer = None
        if before.session or before.bind or "bind" in progress.open:
            # A client whose first bind was cut off should bind too, but it was never bound.
            self._owes_bind = bool(before.session) or (self._owes_bind and "bind" in progress.open)
            self.session = before.session or self.session
            progress.begin("bind", "not bound again")
        if before.registration:
            self._await_tools(before.registration)
        self.answers.interrupt(before.turns.values())
        progress.open.pop("answer", None)
        if self.answers.awaited:
            progress.begin("answer", "answer not seen")
        if missed := sum(turn.dropped_chunks for turn in before.turns):
            progress.remark = f"{count(missed, 'chunk')} missed"
        self.await_return()

    def bind_failed(self, error: LinkedEvent) -> None:
        self._owes_bind = True
        self.progress.begin("bind", "no new bind")
        self._expect_bind(error, "the error")

    def registration_failed(self, error: LinkedEvent, registration: LinkedEvent) -> None:
        self._await_tools(registration)
        self._expect_tools(error)

    # Back

    def await_return(self) -> None:
        self.stop_timing()
        self.on = None
        self.reconnection.expect(self._deadlines.now)

    def returned(self, on: ClientView, by: LinkedEvent) -> None:
        self.stop_timing()
        self.on = on
        if "reconnect" in self.progress.open:
            self.reconnection.succeeded(by)
        if on.welcome:
            self._welcomed(on.welcome)

    # On the new connection

    def observe(self, frame: LinkedEvent) -> None:
        """Take a frame that the client has sent or received."""
        traits, request = frame.traits, frame.request
        if frame.sender == "client" and "cancels-tools" not in traits:
            if "binds" in traits and "bind" in self.progress.open:
                self._cancel("bind")
                self.progress.mark_attempted("bind", frame, "sent a bind")
                self.progress.begin("bind", "its bind has no answer")
            elif "registers-tools" in traits and "tools" in self.progress.open:
                self._registering(frame)
        elif "greets" in traits:
            self._welcomed(frame)
        elif request and request is self._registration:
            self._registered(frame, request)
        elif request and "reads-history" in request.traits and not request.refused:
            self.fetched(frame)
        elif request and "binds" in request.traits:
            self._bind_answered(frame)
        elif self.on:
            self.answers.add(frame, self.on.connection.binding.changed)
            self._check_answers(frame)
        for settled in frame.settles:
            if "starts-turn" in settled.traits and settled.action != "injected":
                self._steered(settled)

    def went_on_unbound(self, rule: Rule, frame: LinkedEvent) -> None:
        """Another rule has flagged a command that needs the session."""
        if "bind" in self.progress.open:
            self.progress.failures.pop("bind", None)
            failure = Failure(rule, frame, "went on unbound", None, frame.at, final=True)
            self.progress.fail("bind", failure)

    def stop_judging(self, why_undecided: str) -> None:
        """No further step can be the client's fault."""
        self.stop_timing()
        self.progress.why_undecided = self.progress.why_undecided or why_undecided

    def leave(self, why_undecided: str) -> None:
        """The client has closed the connection with steps open, which it may take on another."""
        self.stop_judging(why_undecided)
        self.on = self._bound = self._registration = None
        if self.session or "bind" in self.progress.open:
            self.progress.begin("bind", self.progress.open.get("bind", "not bound again"))

    def _welcomed(self, welcome: LinkedEvent) -> None:
        if "bind" in self.progress.open:
            if self.on and not self.on.bind:  # A client need not wait for its welcome.
                self._expect_bind(welcome, "its new welcome")
        elif "tools" in self.progress.open and not self._tools_need_bind:
            self._expect_tools(welcome)

    def _expect_bind(self, since: LinkedEvent, what: str) -> None:
        def expire() -> None:
            message = f"the client sent no bind for {self._limit} after {what}."
            if self._owes_bind:
                self._fail("bind", rules.NOT_RESUMED, since, "never bound again", message)
            else:
                self.stop_judging("it had no session before")

        self._time("bind", expire)

    def _bind_answered(self, reply: LinkedEvent) -> None:
        progress, session = self.progress, self.on.session if self.on else None
        if self._bound or not ("bind" in progress.open or "bind" in progress.done):
            return
        self._cancel("bind")
        if session is None:  # The client may try again, but need not.
            self._owes_bind = False
            self._suspended |= progress.drop_open_steps()
            progress.refuse("bind", f"bind refused with {reply.message.integer('errorCode')}")
        elif self.session not in (None, session):
            progress.finish("bind", "bound to another session")
            message = f"the client bound {clip(session)} in place of {clip(self.session or '')}."
            progress.note(rules.NOT_RESUMED, reply, message)
            progress.drop_open_steps()
            progress.done.pop("answer", None)
            self._bound, self.answers = reply, Answers()
        else:
            progress.open |= self._suspended
            self._suspended = {}
            progress.finish("bind", "bound again" if self.session else "bound")
            self._bound, self.session = reply, session
            if "tools" in progress.open and not self._registration:
                self._expect_tools(reply)
            self._check_answers(reply)

    # Tools

    def _await_tools(self, registration: LinkedEvent) -> None:
        self._registration = None
        self._tools_need_bind = registration.row is None or registration.row.needs == "bound"
        self.progress.begin("tools", "tools not registered")

    def _expect_tools(self, since: LinkedEvent) -> None:
        message = f"the client let {self._limit} pass without having its tools registered."
        self._time("tools", lambda: self._tools_missing(since, message))

    def _tools_missing(self, about: LinkedEvent, message: str) -> None:
        self._fail("tools", rules.TOOLS_NOT_RESTORED, about, "tools not restored", message)

    def _registering(self, request: LinkedEvent) -> None:
        if not tool_count(request):
            return
        self._cancel("tools")
        failure, turn = self.progress.failures.get("tools"), self._steer and self._steer.turn
        if failure and turn and turn.ended:  # A whole turn has run without them.
            failure.final = True
        self.progress.mark_attempted("tools", request, "registered its tools")
        self.progress.begin("tools", "its tool registration has no answer")
        self._registration = request

    def _registered(self, reply: LinkedEvent, request: LinkedEvent) -> None:
        if request.refused:
            code = reply.message.integer("errorCode")
            self.progress.refuse("tools", f"tools refused with {code}")
        else:
            self.progress.finish("tools", f"{count(tool_count(request), 'tool')} registered")

    # Steers and answers

    def fetched(self, history: LinkedEvent) -> None:
        self.answers.fetched = history.number
        self._check_answers(history)

    def _steered(self, steer: LinkedEvent) -> None:
        progress = self.progress
        if "bind" in progress.open:
            return
        self._steer = self._steer or steer
        if not self._registration:
            self._tools_missing(steer, "the client steered without having its tools registered.")
        repeated = self.answers.repeated_by(steer)
        if repeated and self._bound and steer.at - self._bound.at <= REPEAT_MS:
            turn = repeated.turn
            message = (
                f"the client repeated its steer of #{turn.first}, whose turn had begun at "
                f"#{turn.started}."
            )
            if not progress.why_undecided:
                progress.begin("steer", "")
            self._fail("steer", rules.STEER_REPEATED, steer, "steer repeated", message)
        self._check_answers(steer)

    def _check_answers(self, event: LinkedEvent) -> None:
        progress, answers = self.progress, self.answers
        if "answer" not in progress.open and "answer" not in progress.done:
            return
        if not (lost := answers.lost):
            self._cancel("answer")
            progress.mark_attempted("answer", event, "got its answer")
        if not answers.awaited:
            other = "history fetched" if answers.fetched else "no message is due"
            progress.finish("answer", "answer delivered" if answers.delivered else other)
        elif not lost:
            progress.begin("answer", "answer not seen")
        elif self._steer:
            self._answer_missing("steered on")
        elif "answer" not in self._timers:
            self._time("answer", lambda: self._answer_missing(f"let {self._limit} pass"))

    def _answer_missing(self, how: str) -> None:
        if not ((lost := self.answers.lost) and lost.over):
            return
        if not lost.turn.started:
            self.stop_judging("its turn was never seen running")
        elif not self.rest_is_seen():
            self.stop_judging("the client's REST calls do not pass the proxy")
        else:
            message = (
                f"the turn of #{lost.turn.first} ended unseen, as #{lost.over.number} shows. Its "
                f"message never came, and the client {how} without fetching the history."
            )
            self._fail("answer", rules.ANSWER_LOST, lost.over, "answer lost", message)

    # Deadlines

    def stop_timing(self) -> None:
        self.reconnection.stop_timing()
        for step in list(self._timers):
            self._cancel(step)

    def _time(self, step: Step, expire: Callable[[], None]) -> None:
        """On the connection's clock, which stands still while the user holds a frame."""

        def publish() -> None:
            expire()
            self.progress.publish()

        self._cancel(step)
        if self.on:
            self._timers[step] = self.on.clock.after(self._step_ms, publish)

    def _cancel(self, step: Step) -> None:
        if timer := self._timers.pop(step, None):
            timer.cancel()

    def _fail(self, step: Step, rule: Rule, about: LinkedEvent, phrase: str, message: str) -> None:
        self.progress.fail(step, Failure(rule, about, phrase, message, self._deadlines.now))
