"""Finds the least of a recording that still brings its bug back."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from vance_inspect.client.login import Logins
from vance_inspect.conversation.dependencies import Dependencies
from vance_inspect.errors import InspectError
from vance_inspect.recording.events import Event
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.plan import Connect, Plan
from vance_inspect.replay.planning.analysis import RecordingAnalysis
from vance_inspect.replay.planning.bugs import Bug
from vance_inspect.replay.planning.planner import PlannedReplay, plan_replay
from vance_inspect.replay.reproduce.attempt import Attempt, attempt
from vance_inspect.replay.reproduce.evidence import causes_of
from vance_inspect.replay.reproduce.run import bugs_to_play, conclude, undecided
from vance_inspect.replay.reproduce.selector import BugSelector, NoBugError
from vance_inspect.replay.reproduce.verdict import Reproduction
from vance_inspect.replay.shrink import shrink
from vance_inspect.replay.subplans import optional_parts

_RULES_TRIED = 3


class Shrinker:
    """`on_best` gets each run that reproduces with less than any before.

    However `run` ends, `best` and `outcome` say how far it got.
    """

    def __init__(
        self,
        file: str,
        options: Options,
        selector: BugSelector,
        jobs: int,
        on_best: Callable[[Attempt], None],
        on_status: Callable[[str, bool], None],
    ) -> None:
        self.best: Attempt | None = None
        self.runs = 0
        self.stopped: str | None = None
        """Why it did not get to the end, as a clause."""
        self._file, self._options, self._selector, self._jobs = file, options, selector, jobs
        self._on_best, self._on_status = on_best, on_status
        self._whole_runs: list[Attempt] = []
        self._dependencies = Dependencies()
        self._error: Exception | None = None
        self._stage = ""

    @property
    def outcome(self) -> Reproduction:
        if self.best:
            return conclude(self._file, [self.best])
        if self._error or self.stopped:
            late = NoBugError(f"No run had brought the bug back when {self.stopped}.")
            return undecided(self._file, self._error or late)
        return conclude(self._file, self._whole_runs)

    async def run(self, events: Iterable[Event], logins: Logins, budget: float) -> None:
        """`budget` is in seconds. Raises InspectError only if `events` cannot be read."""
        options, expect, follow = self._options, self._selector.expect, self._dependencies.add
        analysis = await asyncio.to_thread(RecordingAnalysis, events, options, expect, follow)
        try:
            bugs = bugs_to_play(analysis, self._selector)
            async with asyncio.timeout(budget):
                for bug in _likeliest([each for each in bugs if each.asked]):
                    planned = plan_replay(analysis, [bug, *causes_of(bug, bugs)])
                    await self._shrink(planned, bug, logins)
                    if self.best:
                        break
        except TimeoutError:
            self.stopped = "the --budget was used up"
        except (InspectError, NoBugError) as error:
            self.stopped, self._error = f"a run failed: {error}", error

    async def _shrink(self, planned: PlannedReplay, bug: Bug, logins: Logins) -> None:
        whole = self._with_needs(planned.plan)

        async def reproduces(plan: Plan) -> Attempt | None:
            for _ in range(self._options.tries):
                self._show(None)
                smaller = replace(planned, plan=plan)
                run = await attempt(smaller, logins, thorough=plan is whole, on_progress=self._show)
                self._whole_runs += [run] if plan is whole else []
                # What is left must show the same bug, not a new mistake of the client beside it.
                usual = {finding.rule for each in self._whole_runs for finding in each.new}
                new_mistakes = [f for f in run.new if f.blame == "client" and f.rule not in usual]
                if run.verdict == "reproduced" and not new_mistakes:
                    return run
            return None

        parts, item = optional_parts(whole), planned.analysis.transcript.item(bug.number)
        connects = (step for step in whole.steps if isinstance(step.action, Connect))
        needed = {step.number for step in connects if step.connection == bug.event.connection}
        # What brought about a frame that the Brain sent by itself is only a guess.
        if item is None or item.by_client or item.role == "reply" or item.within_request:
            needed |= self._dependencies.nearest([bug.number], parts)
        self._begin(f"trying what {bug} depends on")
        await shrink(
            whole,
            reproduces,
            1 if planned.uses_an_existing_session else self._jobs,
            needed=needed,
            likely=self._dependencies.nearest(bug.numbers, parts),
            on_best=self._keep,
            on_stage=self._begin,
        )

    def _with_needs(self, plan: Plan) -> Plan:
        """Only shrinking asks what a step needs, so the planner leaves that out."""
        parts, dependencies = optional_parts(plan), self._dependencies
        needs = {n: tuple(dependencies.nearest(dependencies.direct(n), parts)) for n in parts}
        for period in plan.periods:
            period.needs = needs.get(period.number, ())
        steps = [replace(step, needs=needs.get(step.number, ())) for step in plan.steps]
        return replace(plan, steps=steps)

    def _keep(self, run: Attempt) -> None:
        self._on_best(run)
        self.best = run

    def _begin(self, stage: str) -> None:
        self._stage = stage
        self._on_status(stage, False)

    def _show(self, progress: Progress | None) -> None:
        self.runs += progress is None
        self._on_status(
            f"{self._stage}: run {self.runs}{f' {progress}' if progress else ''}", bool(progress)
        )


def _likeliest(bugs: Sequence[Bug]) -> list[Bug]:
    """The first of each rule, the Brain's before the client's own."""
    first: dict[str, Bug] = {}
    for bug in sorted(bugs, key=lambda each: each.finding.blame == "client"):
        first.setdefault(bug.finding.rule, bug)
    return list(first.values())[:_RULES_TRIED]
