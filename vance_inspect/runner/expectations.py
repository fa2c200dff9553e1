"""The checks of `run` besides findings: the exit status, --require, --forbid and fault hits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vance_inspect.inspection.filter import Filter
from vance_inspect.protocol.text import count, visible
from vance_inspect.report.findings import numbers
from vance_inspect.runner.runner import Runner, RunResult
from vance_inspect.runner.shell import as_flag, command_line


@dataclass(frozen=True, slots=True)
class Expectation:
    name: str
    status: int
    """The exit status of `run` if this expectation decides it; 0 if it was met."""
    reason: str
    """Why it was not met; else empty."""
    untested: bool = False
    """It was not tested, as opposed to tested and broken."""


def expectations(
    runner: Runner, result: RunResult, require: Sequence[Filter], forbid: Sequence[Filter]
) -> list[Expectation]:
    """All expectations of a run, in the order in which they decide the exit status."""
    every = [
        _command(result),
        *(_required(runner, filter) for filter in require),
        *(_forbidden(runner, filter) for filter in forbid),
        *_faults(runner, result),
    ]
    return sorted(every, key=lambda each: each.untested)


def _command(result: RunResult) -> Expectation:
    status = result.exit.status
    why = "outlived --timeout, and was ended" if result.exit.timed_out else f"exited with {status}"
    return Expectation("command", status, f"the command {why}" if status else "")


def _required(runner: Runner, filter: Filter) -> Expectation:
    name = command_line(["--require", runner.mask.text(filter.text)])
    if any(map(filter, runner.entries())):
        return Expectation(name, 0, "")
    hint = f". {visible(filter.warning.advice)}" if filter.warning else ""
    return Expectation(name, 1, f"{name} matched nothing{hint}")


def _forbidden(runner: Runner, filter: Filter) -> Expectation:
    name = command_line(["--forbid", runner.mask.text(filter.text)])
    if events := [entry.number for entry in runner.entries() if filter(entry)]:
        matched = f"{count(len(events), 'event')}: {numbers(events)}"
        return Expectation(name, 1, f"{name} matched {matched}")
    if filter.warning:  # A mistyped name would pass for ever.
        return Expectation(
            name, 2, f"{name} may never match. {visible(filter.warning.advice)}", True
        )
    return Expectation(name, 0, "")


def _faults(runner: Runner, result: RunResult) -> Iterator[Expectation]:
    for each in result.faults:
        if each.fault.action != "respond":  # An unused mock is not a skipped test.
            name = as_flag(each.fault, runner.mask.text)
            reason = "" if each.hits else f"{name} never struck, so it has tested nothing"
            yield Expectation(name, 2 if reason else 0, reason, untested=bool(reason))
