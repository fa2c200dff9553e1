"""What is wrong in a recording, and how long the client had to wait for it to show."""

from dataclasses import dataclass

from vance_inspect.inspection.findings import Finding
from vance_inspect.recording.events import Event
from vance_inspect.replay.activities import LONGEST_WAIT_MS
from vance_inspect.replay.periods import CONTROL_PING_MS, INSTANT_MS, Period
from vance_inspect.replay.traffic import Transmission, is_keep_alive
from vance_inspect.replay.transcript import Transcript

_SLACK_MS = 2000
_SWEEPS = 3
"""The Brain looks for missing pongs only as it pings, and the third look may be the one."""


@dataclass(frozen=True, eq=False)
class Bug:
    """A finding, or an event that the user names as a symptom."""

    finding: Finding
    number: int
    event: Event
    shown_at: float
    """Later than the event where it took a deadline, or another event, to show the bug."""
    asked: bool = True
    """False for one that gets no verdict, and is played only as the cause of another."""

    @property
    def numbers(self) -> set[int]:
        return {self.number, *self.finding.related}

    def __str__(self) -> str:
        return f"{self.finding.rule} at #{self.number}"


def wait_of(
    bug: Bug, transcript: Transcript, evictions: dict[int, tuple[float, int]]
) -> Period | None:
    """How long the recorded client waited for the bug to show, if it had to."""
    log = transcript.connections.get(bug.event.connection or 0)
    if log is None:
        return None
    item, at = transcript.item(bug.number), bug.event.at
    wait = Period("bug", log.number, bug.number, at, bug.shown_at)
    if (close := log.close) and not close.by_client and close.number in bug.numbers:
        wait.close, wait.until = close.number, max(wait.until, close.at)
    unprompted = item and not item.by_client and item.role != "reply" and not item.within_request
    if item and item.role == "request":
        answer = item.answer
        if answer is None or answer.at >= bug.shown_at:
            wait.request = item.number
        if answer is None and (bug.shown_at > at or bug.finding.blame is None):
            wait.until = max(wait.until, log.until)
    elif item and unprompted and bug.shown_at == at:
        # It came by itself, and so perhaps because of the time that had passed.
        if step := _step_before(item):
            wait.number, wait.at = step.number, step.at
        if item.role == "push" and not (item.repeats or wait.close):
            wait.push = item.number
    elif item and item.role == "reply" and not wait.close and bug.shown_at == at:
        return None
    if wait.length < INSTANT_MS and not (unprompted or wait.close):
        return None
    if item and item.role == "push" and wait.number == item.number and not wait.close:
        wait.follows_push = not (item.repeats or wait.push)
    if wait.length > LONGEST_WAIT_MS:
        wait.until, wait.cut_short = wait.at + LONGEST_WAIT_MS, True
    wait.slack_ms = _SLACK_MS + wait.length / (4 if wait.close else 20)
    if wait.close and log.number in evictions:
        ping_ms, unanswered = evictions[log.number]
        wait.ping_ms, wait.pings = max(ping_ms, CONTROL_PING_MS), max(unanswered + 1, _SWEEPS)
    return wait


def _step_before(item: Transmission) -> Transmission | None:
    """The client's latest step on that connection, or else the one that brought it about."""
    own = next((step for step in item.connection.before(item) if step.by_client), None)
    return max(filter(None, (own, item.cause)), key=lambda step: step.at, default=None)


def ping_behind(number: int, transcript: Transcript) -> Transmission | None:
    """The keep-alive that this event is, or that it answers."""
    item = transcript.item(number)
    ping = item.cause if item and item.role == "reply" else item
    return ping if ping and ping.by_client and ping.aside and is_keep_alive(ping.message) else None
