"""Whether a client recovered from the faults of one run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol.text import duration
from vance_inspect.protocol.traits import Trait
from vance_inspect.recording.events import Handshake
from vance_inspect.runner.runner import RunResult

DrillVerdict = Literal["recovered", "failed", "undecided"]

_CONNECTED, _ANSWERED = "connected", "its next request answered"
_STEP_OF: dict[Trait, str] = {"binds": "bound", "registers-tools": "registered tools"}


@dataclass(slots=True)
class ClientProgress:
    """What a client achieved, in all and since the last fault."""

    steps: dict[str, None] = field(default_factory=dict)
    since_fault: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "ClientProgress":
        progress, last_fault = cls(), 0
        for entry in entries:
            if entry.fault:
                last_fault = entry.number
                progress.since_fault.clear()
            elif step := _step(entry):
                progress.steps[step] = None
                if (entry.request or entry.number) > last_fault:
                    progress.since_fault[step] = None
        return progress


def _step(entry: Entry) -> str | None:
    if isinstance(entry.event, Handshake):
        return _CONNECTED if entry.event.status == 101 else None
    if entry.sender != "brain" or not entry.request or entry.is_keep_alive:
        return None
    if "error" in entry.traits:
        return None
    return next((step for trait, step in _STEP_OF.items() if trait in entry.traits), _ANSWERED)


def judge(
    result: RunResult, progress: ClientProgress, clean: ClientProgress, timeout: float
) -> tuple[DrillVerdict, str]:
    """The verdict and its reason. `recovered` needs evidence of every step."""
    if result.problem:
        return "undecided", result.problem
    struck = [each.hits > 0 for each in result.faults]
    if not (struck and struck[0]):
        return "undecided", "the fault never struck: this run differed from the clean one"
    judged = [
        each for each in result.report.interruptions if each.planted or each.state == "failed"
    ]
    unfinished = [each.summary for each in judged if each.state != "recovered"][-1:]
    if missing := [step for step in clean.steps if step not in (*progress.steps, _ANSWERED)]:
        unfinished.append(f"never {missing[0]}, unlike in the clean run")
    if failures := _broken_rules(result):
        return "failed", "; ".join([*failures, *_bad_exit(result, timeout)])
    others = [
        f"not the client's doing: {found.rule}: {found.message}" for found in result.report.problems
    ]
    if failures := _bad_exit(result, timeout):
        return "failed", "; ".join([*failures, *unfinished[:1], *others[:1]])
    if others:
        return "undecided", others[0]
    if not all(struck):
        return "undecided", "the second fault never struck: the command ended before that step"
    if unfinished:
        return "undecided", unfinished[0]
    if not progress.since_fault:
        return "undecided", "the command ended with no successful request after the fault"
    steps = [step for step in progress.since_fault if step != _ANSWERED] or [_ANSWERED]
    return "recovered", "; ".join(each.summary for each in judged) or ", ".join(steps)


def _broken_rules(result: RunResult) -> list[str]:
    own = [found for found in result.report.problems if found.blame == "client"]
    reasons = [f"{found.rule}: {found.message.removesuffix('.')}" for found in own[:1]]
    if others := dict.fromkeys(found.rule for found in own if found.rule != own[0].rule):
        reasons.append(f"also {', '.join(others)}")
    return reasons


def _bad_exit(result: RunResult, timeout: float) -> list[str]:
    """In the clean run, the command has exited with 0."""
    if result.exit.timed_out:
        return [f"hung: the command was still running after {duration(timeout * 1000)}"]
    return [f"the command exited with {result.exit.status}"] if result.exit.status else []
