"""Running a command once with no fault, and then once for each fault that its traffic allows."""

import asyncio
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vance_inspect.errors import InspectError
from vance_inspect.inspection.findings import Finding
from vance_inspect.protocol.text import duration, quote, visible
from vance_inspect.proxy.faults.fault import Fault
from vance_inspect.proxy.settings import Settings
from vance_inspect.recording.writer import OutputFile, whole_file
from vance_inspect.report.findings import to_text
from vance_inspect.runner.judgement import ClientProgress, DrillVerdict, judge
from vance_inspect.runner.masking import Mask
from vance_inspect.runner.places import Places
from vance_inspect.runner.runner import Runner, RunResult
from vance_inspect.runner.scenarios import Scenario, scenarios

_CLEAN_TIMEOUT_SECONDS = 600
_RECOVERY_SECONDS = 60
"""The time that a run gets for recovery, in addition to its work and its faults."""
_SHOWN_LINES = 10


@dataclass(slots=True)
class DrillRun:
    """One try of a scenario. Its verdict is `undecided` until it has run."""

    scenario: Scenario
    number: int
    """The number of the try, from 1."""
    timeout: float
    files: Path | None
    """Where its recording and output go, without the suffix."""
    verdict: DrillVerdict = "undecided"
    reason: str = ""
    """Empty until the try has run."""
    findings: list[Finding] = field(default_factory=list)
    hung: bool = False

    @property
    def recording(self) -> str | None:
        path = f"{self.files}.jsonl"
        return path if self.files and self.reason and Path(path).exists() else None


class Drill:
    """Call `plan`, then `make_runs`. Both may be cancelled, which ends the commands."""

    def __init__(
        self, settings: Settings, argv: Sequence[str], timeout: float | None, out: Path | None
    ) -> None:
        self.runs: list[DrillRun] = []
        self.mask = Mask(settings, argv)
        self.clean_seconds = 0.0
        self._settings, self._argv, self._timeout, self._out = settings, argv, timeout, out
        self._clean = ClientProgress()

    async def plan(self, wanted: dict[str, set[str]], tries: int) -> None:
        """Make the clean run, and fill `runs`. Raises InspectError if that run is not clean.

        `wanted` has the names of faults, by the pattern that chose them.
        """
        places, files = Places(), self._reserve("clean")
        timeout = self._timeout or _CLEAN_TIMEOUT_SECONDS
        async with self._runner((), files) as runner:
            began = time.monotonic()
            result = await runner.run(timeout)
            self.clean_seconds = time.monotonic() - began
            self._keep_output(result, files)
            if complaint := self._not_clean(result, timeout):
                raise InspectError(complaint)
            self._clean = ClientProgress.of(runner.entries())
            for entry in runner.entries():
                places.add(entry)
        self.runs = [
            DrillRun(
                scenario,
                number,
                self._timeout or self._default_timeout(scenario),
                self._reserve(f"{scenario.name} try {number}" if tries > 1 else scenario.name),
            )
            for scenario in _applicable(places, wanted)
            for number in range(1, tries + 1)
        ]

    async def make_runs(self, jobs: int, on_result: Callable[[DrillRun], None]) -> None:
        waiting = iter(self.runs)

        async def work() -> None:
            for run in waiting:
                await self._make(run)
                on_result(run)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(jobs):
                    workers.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _make(self, run: DrillRun) -> None:
        try:
            async with self._runner(run.scenario.faults, run.files) as runner:
                result = await runner.run(run.timeout)
                progress = ClientProgress.of(runner.entries())
            self._keep_output(result, run.files)
        except InspectError as error:
            run.reason = visible(str(error))
            return
        run.verdict, run.reason = judge(result, progress, self._clean, run.timeout)
        run.findings, run.hung = result.report.findings, result.exit.timed_out

    def _runner(self, faults: Sequence[Fault], files: Path | None) -> Runner:
        record = f"{files}.jsonl" if files else None
        return Runner(replace(self._settings, faults=list(faults), record=record), self._argv)

    def _default_timeout(self, scenario: Scenario) -> float:
        # A client that doubles its waits may notice the end of an outage one length late.
        return math.ceil(3 * self.clean_seconds + 2 * scenario.seconds + _RECOVERY_SECONDS)

    def _reserve(self, name: str) -> Path | None:
        """The path for a run's files. Raises if they exist, before any time is spent on runs."""
        if self._out is None:
            return None
        files = self._out / re.sub(r"\W+", "-", name)
        for suffix in (".jsonl", ".log"):
            OutputFile(f"{files}{suffix}", force=self._settings.force).close()
        return files

    def _keep_output(self, result: RunResult, files: Path | None) -> None:
        if files and result.exit.output:
            with whole_file(f"{files}.log", force=self._settings.force) as file:
                file.write(result.exit.output.encode())
        elif files and self._settings.force:
            Path(f"{files}.log").unlink(missing_ok=True)  # It would be taken for this run's log.

    def _not_clean(self, result: RunResult, timeout: float) -> str | None:
        if result.exit.timed_out:
            why = f"the command was still running after {duration(timeout * 1000)}"
        elif result.exit.status:
            why = f"the command exited with {result.exit.status}"
        elif result.problem or result.report.problems:
            why = result.problem or "its traffic has an error or a warning"
        else:
            return None
        lines = [f"the run with no fault is not clean, so no fault was tried: {why}"]
        lines += to_text(replace(result.report, findings=result.report.problems, interruptions=[]))
        if last := result.exit.output.splitlines()[-_SHOWN_LINES:]:
            lines += ["The command's output ended with:", *(f"    {visible(x)}" for x in last)]
        return "\n".join(lines)


def _applicable(places: Places, wanted: dict[str, set[str]]) -> list[Scenario]:
    """A pattern that gives no run is an error, or the drill would pass without testing it."""
    if not places.by_name:
        raise InspectError("the clean run had no login and no upgrade, so no fault applies")
    possible = list(scenarios(places))
    for pattern, names in wanted.items():
        if not any(each.name in names for each in possible):
            had = ", ".join(places.by_name)
            raise InspectError(
                f"{quote(pattern)} does not apply to the clean run, which had: {had}"
            )
    return [each for each in possible if any(each.name in names for names in wanted.values())]
