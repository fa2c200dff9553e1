"""Raises the findings of one connection, and looks up earlier ones that explain a symptom."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from vance_inspect.conversation.connection import ConnectionState
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.alterations import ALTERED, Alterations
from vance_inspect.inspection.clock import ConnectionClock
from vance_inspect.inspection.findings import Finding, Rule
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.inspection.rules.duties import (
    DELIBERATE,
    NOT_REFUSED,
    is_deliberate,
    is_no_refusal,
)
from vance_inspect.protocol.catalog import OTHER, Side
from vance_inspect.recording.events import faults_of


class _ReasonToClose(NamedTuple):
    finding: Finding
    closer: Side
    until: float


class Reporter:
    """No method returns a `follow-on` or a withdrawn finding as an explanation."""

    def __init__(self, connection: ConnectionState, clock: ConnectionClock, ledger: Ledger) -> None:
        self.alterations = Alterations()
        self._connection, self._clock, self._ledger = connection, clock, ledger
        self._drifts: set[str] = set()
        self._problems: Window[int, Finding] = Window()
        self._errors: Window[int, Finding] = Window()
        self._overdue: Window[int, Finding] = Window()
        self._unusable: dict[tuple[Side, str | None], Finding] = {}
        self._reasons: deque[_ReasonToClose] = deque(maxlen=20)
        self._unanswered: Finding | None = None

    def flag(
        self,
        rule: Rule,
        about: LinkedEvent,
        message: str,
        blame: Side | None = None,
        *,
        path: str | None = None,
        related: Iterable[int] = (),
        because: Finding | None = None,
    ) -> Finding:
        planted = rule.level != "note" and "edit" in faults_of(about.event)
        if about.action in ("injected", "edited") and (blame == about.sender or planted):
            rule, blame, because = ALTERED, None, None
            message = f"{message} You {about.action} this frame."
        elif rule.level != "note" and (act := self.alterations.behind(rule.topic, about.at)):
            rule, blame, because, related = ALTERED, None, None, [act, *related]
            message = f"{message} This may follow from your change at #{act}."
        elif is_deliberate(about) and blame == "client":
            rule, blame, because = DELIBERATE, None, None
        elif because and because.rule == DELIBERATE.name and because.event:
            if is_no_refusal(about):
                message += f" The frame at #{because.event} was deliberately bad: {because.message}"
                related, path = [because.event, *related], because.path
                rule, blame, because = NOT_REFUSED, "brain", None
            elif is_deliberate(about):  # The Brain is silent.
                because = None
        return self._ledger.flag(
            rule, about, message, blame, path=path, related=related, because=because
        )

    def accuse(
        self,
        rule: Rule,
        frame: LinkedEvent,
        message: str,
        *,
        path: str | None = None,
        related: Iterable[int] = (),
        because: Finding | None = None,
        refusable: bool | None = None,
    ) -> Finding:
        """Flag a frame as its sender's fault, so that what follows can be traced to it.

        A `refusable` mistake gives the peer a reason to refuse the frame or leave it unanswered.
        By default an error is one.
        """
        finding = self.flag(
            rule, frame, message, frame.sender, path=path, related=related, because=because
        )
        if rule.level in ("error", "warning") and not self.first_problem(frame):
            self._problems.put(frame.number, finding)
        if not self.first_error(frame):
            if rule.level == "error" if refusable is None else refusable:
                self._errors.put(frame.number, finding)
            if rule.level == "error":
                self.may_close(finding, OTHER[frame.sender])
        return finding

    def drift(
        self, rule: Rule, about: LinkedEvent, message: str, blame: Side, related: Iterable[int] = ()
    ) -> None:
        """Flag a drift, unless this connection has had it."""
        if rule.name not in self._drifts:
            self._drifts.add(self.flag(rule, about, message, blame, related=related).rule)

    def first_problem(self, frame: LinkedEvent) -> Finding | None:
        """The first error or warning of which the frame was accused."""
        return self._ledger.root(self._problems.get(frame.number))

    def first_error(self, frame: LinkedEvent) -> Finding | None:
        """The first refusable mistake of which the frame was accused."""
        return self._ledger.root(self._errors.get(frame.number))

    def mark_overdue(self, frame: LinkedEvent, finding: Finding) -> None:
        self._overdue.put(frame.number, finding)

    def overdue(self, frame: LinkedEvent, *, own: bool = False) -> Finding | None:
        """The finding that explains a late answer. With `own`, the frame's own, even a note."""
        finding = self._overdue.get(frame.number)
        root = self._ledger.root(finding)
        return finding if own and root and finding and not finding.withdrawn else root

    def mark_unusable(self, sender: Side, meant: str | None, finding: Finding | None) -> None:
        """Record that an invalid frame was meant as this type, or as any type if None."""
        if finding:
            self._unusable[sender, meant] = finding

    def unusable(self, sender: Side, since: int, *types: str | None) -> Finding | None:
        """Such a frame after event `since`, which may have been meant as one of these types."""
        found = (self._unusable.get((sender, name)) for name in (*types, None))
        return self._ledger.root(next((f for f in found if f and (f.event or 0) > since), None))

    def mark_brain_silent(self, finding: Finding) -> None:
        self._unanswered = self._ledger.root(finding)

    def brain_silent(self) -> Finding | None:
        """The finding at which the Brain fell silent, if it has sent no frame since."""
        found = self._ledger.root(self._unanswered)
        return found if found and (found.event or 0) > self._connection.last_brain_frame else None

    def may_close(self, finding: Finding, closer: Side, within_ms: float = 10_000) -> None:
        """The finding would explain it if `closer` ended the connection within that time."""
        root = self._ledger.root(finding) or finding
        self._reasons.append(_ReasonToClose(root, closer, self._clock.now + within_ms))

    def forget_close_reason(self, finding: Finding) -> None:
        """The peer has answered the frame at fault, so it is not about to close over it."""
        kept = (each for each in self._reasons if each.finding is not finding)
        self._reasons = deque(kept, maxlen=self._reasons.maxlen)

    def reason_to_close(self, closer: Side) -> Finding | None:
        now = self._clock.now
        fit = (r.finding for r in reversed(self._reasons) if r.closer == closer and now <= r.until)
        return next(filter(None, map(self._ledger.root, fit)), None)
