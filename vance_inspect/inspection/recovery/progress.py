"""Tracks the steps of one recovery, and issues its finding and its `Interruption`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Finding, Rule
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.inspection.recovery.interruption import Interruption, RecoveryState, Step
from vance_inspect.inspection.recovery.rules import RECOVERY_SLOW
from vance_inspect.protocol.text import duration

_EARLIER_KEPT = 50


class InterruptionCause(NamedTuple):
    """What interrupted the client."""

    event: LinkedEvent
    """The close, the 5xx, or the bind by which the client replaced a connection."""
    number: int
    connection: int
    name: str
    """Such as `cut`."""
    planted: bool

    def __str__(self) -> str:
        return f"{self.name} at #{self.number}"


@dataclass(slots=True)
class Failure:
    rule: Rule
    about: LinkedEvent
    phrase: str
    """For the summary."""
    message: str | None
    """For the finding; None if another rule has raised one."""
    at: float
    final: bool = False
    """The harm is done, even if the client takes the step after all."""


class RecoveryProgress:
    """Call `publish` after each change."""

    def __init__(
        self, cause: InterruptionCause, ledger: Ledger, issue: Callable[[Interruption], None]
    ) -> None:
        self.cause = cause
        self.open: dict[Step, str] = {}
        self.done: dict[Step, str] = {}
        """Both give the step's phrase in the summary."""
        self.failures: dict[Step, Failure] = {}
        """Of open steps, in the order in which they failed."""
        self.why_undecided: str | None = None
        """Why no further step can be judged."""
        self.remark = ""
        self._ledger, self._issue = ledger, issue
        self._refused: set[Step] = set()
        self._flagged: tuple[Step, Finding] | None = None
        self._slow: dict[Step, Finding] = {}
        self._latest: Interruption | None = None
        self._earlier: list[Interruption] = []
        """Those that were interrupted again. They end as this one does."""

    @property
    def state(self) -> RecoveryState:
        return "failed" if self.failures else "undecided" if self.open else "recovered"

    @property
    def is_closed(self) -> bool:
        """Nothing more is expected of the client."""
        return bool(self.failures or self.why_undecided)

    def begin(self, step: Step, phrase: str) -> None:
        self.done.pop(step, None)
        self._refused.discard(step)
        self.open[step] = phrase

    def refuse(self, step: Step, phrase: str) -> None:
        """The client has done its part and got a 4xx. It has neither failed nor recovered."""
        self.begin(step, phrase)
        self._refused.add(step)

    def fail(self, step: Step, failure: Failure) -> None:
        if step in self.open and not self.why_undecided and step not in self.failures:
            self.failures[step] = failure
            if slow := self._slow.pop(step, None):
                self._ledger.withdraw(slow)

    def mark_attempted(self, step: Step, by: LinkedEvent, what: str) -> None:
        """The client has done its part. If that was late, the step was only slow."""
        if (failure := self.failures.get(step)) and not failure.final:
            del self.failures[step]
            if by.at > failure.at:  # A REST call is recorded only when it has ended.
                took = duration(by.at - self.cause.event.at)
                message = f"The client {what} only {took} after the {self.cause}."
                related = [self.cause.event.number]
                self._slow[step] = self._ledger.flag(RECOVERY_SLOW, by, message, related=related)

    def finish(self, step: Step, phrase: str) -> None:
        if step not in self.failures:
            self.open.pop(step, None)
            self.done[step] = phrase

    def drop_open_steps(self) -> dict[Step, str]:
        """They are no longer due. Those that have failed stay."""
        return {step: self.open.pop(step) for step in list(self.open) if step not in self.failures}

    def note(self, rule: Rule, about: LinkedEvent, message: str) -> None:
        message = f"After the {self.cause}, {message}"
        related = [self.cause.event.number]
        self._ledger.flag(replace(rule, level="note"), about, message, related=related)

    def interrupt_again(self, cause: InterruptionCause) -> None:
        """The open steps now belong to a new interruption."""
        phrases = [*self._phrases(with_open=False), f"interrupted again at #{cause.number}"]
        self._earlier = [*self._earlier[-_EARLIER_KEPT:], self._interruption(phrases)]
        self._issue(self._earlier[-1])
        self.cause, self.done, self.remark = cause, {}, ""

    def publish(self) -> None:
        self._flag_first_failure()
        now = self._interruption(self._phrases(with_open=True))
        if now.state == "undecided" and now.step not in self._refused:
            reason = self.why_undecided or "too early to tell"
            now = replace(now, summary=f"{now.summary} ({reason})")
        if now != self._latest:
            self._issue(now)
        if self._latest and now.state != self._latest.state:
            for earlier in self._earlier:
                self._issue(replace(earlier, state=now.state, step=now.step, rule=now.rule))
        self._latest = now

    def _phrases(self, *, with_open: bool) -> list[str]:
        """Of the open steps, only the first is named."""
        phrases = []
        for step in get_args(Step):
            if step in self.failures:
                phrases.append(self.failures[step].phrase)
            elif step in self.done:
                phrases.append(self.done[step])
            elif step in self.open and with_open and not self.failures:
                phrases.append(self.open[step])
                with_open = False
        return [*phrases, self.remark] if self.remark else phrases

    def _interruption(self, phrases: list[str]) -> Interruption:
        step = next(iter(self.failures), None)
        rule, cause = self.failures[step].rule.name if step else None, self.cause
        step = step or next((step for step in get_args(Step) if step in self.open), None)
        summary = f"{cause}: {', '.join(phrases)}"
        return Interruption(
            cause.number, cause.connection, cause.planted, self.state, step, rule, summary
        )

    def _flag_first_failure(self) -> None:
        if self._flagged and self._flagged[1].withdrawn:  # The time turned out to have been held.
            self.failures.pop(self._flagged[0], None)
            self._flagged = None
        step = next(iter(self.failures), None)
        failure = self.failures[step] if step else None
        if self._flagged and (self._flagged[0] != step or not (failure and failure.message)):
            self._ledger.withdraw(self._flagged[1])
            self._flagged = None
        if step and failure and failure.message and not self._flagged:
            self._flagged = step, self._flag(failure)

    def _flag(self, failure: Failure) -> Finding:
        cause, message = self.cause, f"After the {self.cause}, {failure.message}"
        related = [cause.event.number, failure.about.number]
        if cause.planted:
            return self._ledger.flag(
                failure.rule, failure.about, message, "client", related=related
            )
        note = replace(failure.rule, level="note")
        return self._ledger.flag(note, cause.event, message, related=related)
