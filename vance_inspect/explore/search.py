"""The search: a survey, then the cases of each phase, while each new cause is investigated."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from vance_inspect.client.login import Logins
from vance_inspect.errors import InspectError
from vance_inspect.explore import scenes
from vance_inspect.explore.baseline import Baseline, KnownBug
from vance_inspect.explore.bugs import Bug, Investigator
from vance_inspect.explore.builder import GUEST, Experiment, PlanBuilder
from vance_inspect.explore.cases import Case, Cases, Phase
from vance_inspect.explore.causes import Breach, Causes
from vance_inspect.explore.coverage import Coverage
from vance_inspect.explore.payloads import Known
from vance_inspect.explore.probes import ENVELOPE, Probe, client_types, reason_to_skip, type_name
from vance_inspect.explore.schedule import Schedule
from vance_inspect.explore.survey import Survey, moments_of
from vance_inspect.explore.toolkit import Toolkit
from vance_inspect.explore.trials import Prober, Trial
from vance_inspect.inspection.rules.endings import AFTER_END
from vance_inspect.inspection.rules.held_pongs import HELD_MS
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.text import quote
from vance_inspect.replay.reproduce.run import RACE_TRIES

GRACE_SECONDS = 90
"""After the budget, what was found gets so long to be confirmed and shrunk."""
LOGOUTS_IN_A_PHASE = 2
"""See `Options.delete_sessions`."""


@dataclass(frozen=True)
class SearchSettings:
    profile: str
    only: Collection[str]
    budget: float
    seed: int
    jobs: int


class Search:
    """However `run` ends, `bugs` and `coverage` say how far it got."""

    def __init__(
        self,
        logins: Logins,
        known: Known,
        settings: SearchSettings,
        baseline: Baseline,
        on_proof: Callable[[Bug], None],
    ) -> None:
        self.settings, self.baseline, self.phase = settings, baseline, "survey"
        self.prober = Prober(logins, settings.jobs, allow_writes=known.allow_writes)
        self.coverage = _coverage(known, settings.only)
        self._toolkit, self._has_guest = Toolkit(known), GUEST in logins.credentials
        self._causes, self._schedule = Causes(), Schedule(self.coverage.planned)
        self._investigator = Investigator(self.prober, self._causes, self._build, on_proof)
        self._bugs: dict[str, Bug] = {}
        self._investigations: dict[Bug, asyncio.Task[None]] = {}
        self._silent: set[tuple[str, str | None]] = set()
        """Types that do not answer, each with the flaw that silences it, or None for any probe."""
        self._logouts = Counter[Phase]()
        self._group = asyncio.TaskGroup()
        self._began = time.monotonic()

    @property
    def bugs(self) -> list[Bug]:
        """With those that have no proof."""
        return list(self._bugs.values())

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    async def run(self) -> None:
        """Raises InspectError, alone or in an ExceptionGroup."""
        async with self._group:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.settings.budget):
                    await self._work(await self._survey())
            self.phase = "confirming"
            if self._investigations:
                await asyncio.wait(self._investigations.values(), timeout=GRACE_SECONDS)
            for task in self._investigations.values():
                task.cancel()
        if self.coverage.tested:
            await self._check_brain()

    async def _survey(self) -> Cases:
        survey, chosen = Survey(self._toolkit, self._try), self.coverage.chosen
        await self.prober.log_in()
        await survey.bind()
        if not self._has_guest:
            self.coverage.note("Shared sessions were skipped: they need --guest.")
        elif reason := (await self._try(Case(scenes.AS_GUEST, ()))).failed_setup:
            self.coverage.note(f"Shared sessions were skipped: {reason}.")
            self._has_guest = False
        types = self._toolkit.types
        refused = await survey.find_bases([each for each in types if each.type in chosen])
        if self.settings.only and any(each.base.values(Kind.ID) for each in refused):
            # Another type's reply may have that id.
            await survey.find_bases([t for t in types if not t.base.has("reaches-beyond-session")])
        return Cases(self._toolkit, chosen, self._has_guest, self.settings.seed)

    async def _work(self, cases: Cases) -> None:
        schedule, prompts = self._schedule, self._toolkit.known.prompts
        planned: dict[Phase, list[Case]] = {
            "fields": cases.fields(),
            "sequences": cases.sequences(),
            "races": cases.races(),
        }
        for phase, each in planned.items():
            schedule.add(phase, each)
        schedule.random = cases.random()
        if not prompts:
            self.coverage.note("Moments were skipped: turns cost model calls, and need --prompt.")
        began = self.seconds
        async with asyncio.TaskGroup() as group:
            group.create_task(self._retest([case for each in planned.values() for case in each]))
            running = {group.create_task(self._add_moments(each, cases)) for each in prompts}
            while True:
                while len(running) < self.settings.jobs and (
                    turn := await schedule.next(
                        (self.seconds - began) / (self.settings.budget - began)
                    )
                ):
                    running.add(group.create_task(self._play(*turn)))
                if not running:
                    return
                _, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)

    async def _add_moments(self, prompt: str, cases: Cases) -> None:
        trial = await self._try(Case(scenes.DuringTurn(prompt, "steer", calls_tool=True), ()))
        if reason := trial.failed_setup:
            self.coverage.note(f"The moments of {quote(prompt)} were skipped: {reason}.")
            return
        self._schedule.add("moments", moments := cases.moments(moments_of(prompt, trial)))
        if trial.seconds * 1000 < 2 * HELD_MS:
            self.coverage.note(
                f"The turn of {quote(prompt)} was too short to show whether the Brain reads on "
                "behind a request; add a --prompt that takes a few seconds."
            )
        else:
            await self._retest(moments)

    async def _retest(self, cases: list[Case]) -> None:
        """The cases of the known bugs go first, so that a short search can say which are gone."""
        parts = (part for case in cases for part in (case, *map(case.only, case.probes)))
        by_name = {part.name: part for part in parts} if self.baseline.bugs else {}
        for known in self.baseline.bugs:
            if (case := by_name.get(known.case)) and await self._passes(case, known):
                self.baseline.gone.append(known)

    async def _passes(self, case: Case, known: KnownBug) -> bool:
        for _ in range(RACE_TRIES if case.is_race else 1):
            trial = await self._try(case)
            if any(map(known.covers, self.bugs)) or not trial.is_complete:
                return False
            for step in trial.experiment.tested:
                if trial.was_turned_away(step) and known.rule != AFTER_END.name:
                    return False
        return True

    async def _play(self, phase: Phase, case: Case) -> None:
        self.phase = phase
        if any(probe.has("ends-session") for probe in case.probes):
            self._logouts[phase] += 1
            if self._logouts[phase] > LOGOUTS_IN_A_PHASE:
                self.coverage.note(f"A logout was tried in {LOGOUTS_IN_A_PHASE} cases of a phase.")
                return
        probes = tuple(filter(self._is_answered, case.probes))
        if probes and (probes == case.probes or not case.is_race):
            trial = await self._try(replace(case, probes=probes))
            if reason := trial.failed_setup:
                await self._check_brain()
                self.coverage.note(f"The scene {quote(case.scene.name)} failed: {reason}.")
                return
            self.coverage.done[phase] += 1
            if rest := _cut_off(trial):
                self._schedule.put_back(phase, replace(case, probes=rest))

    async def _check_brain(self) -> None:
        trial = await self.prober.run(self._build(Case(scenes.BOUND, ())), quick=False)
        if reason := trial.failed_setup:
            raise self.prober.gone(reason)

    async def _try(self, case: Case) -> Trial:
        quick = bool(self.prober.runs)  # A Brain that has just started is slow at first.
        trial = await self.prober.run(self._build(case), quick=quick)
        self.coverage.add(trial)
        for breach in self._causes.breaches(case, trial):
            self._suspect(breach)
        return trial

    def _suspect(self, breach: Breach) -> None:
        probe = breach.probe
        if self.settings.only and probe.type not in self.coverage.chosen:
            return
        bug = self._bugs.setdefault(breach.cause, Bug(breach))
        bug.add(breach)
        if bug.untried and (bug not in self._investigations or self._investigations[bug].done()):
            self._investigations[bug] = self._group.create_task(self._investigator.investigate(bug))
        is_plain = probe.flaw or (probe.label == "valid" and breach.case.scene is scenes.BOUND)
        if breach.cause.startswith("no answer") and is_plain and probe.type != ENVELOPE:
            self._silent.add((probe.type, probe.flaw))

    def _is_answered(self, probe: Probe) -> bool:
        """Each wait for a silent one would cost seconds, and show nothing new."""
        return self._silent.isdisjoint([(probe.type, None), (probe.type, probe.flaw)])

    def _build(self, case: Case) -> Experiment:
        plan = PlanBuilder(self._toolkit, self.settings.profile)
        case.scene.build(plan, case.probes)
        return plan.finish()


def _cut_off(trial: Trial) -> tuple[Probe, ...]:
    """The probes that were not sent, because an earlier one ended the connection."""
    tested = sorted(trial.experiment.tested - trial.played.skipped.keys())
    rest = [trial.experiment.probes[step] for step in tested if not trial.sent(step)]
    return tuple(rest) if len(rest) < len(tested) else ()


def _coverage(known: Known, only: Collection[str]) -> Coverage:
    """Raises InspectError if that leaves nothing to test."""
    reasons = {type_name(on, row.name): reason_to_skip(row, known) for on, row in client_types()}
    reasons[ENVELOPE] = None
    if unknown := next((name for name in only if name not in reasons), None):
        raise InspectError(f"clients send no type {quote(unknown)}; `catalog` lists the types")
    wanted = {name: reason for name, reason in reasons.items() if name in only or not only}
    skipped = {name: reason for name, reason in wanted.items() if reason}
    if skipped.keys() == wanted.keys():
        raise InspectError("cannot test {}: {}".format(*skipped.popitem()))
    return Coverage(wanted.keys() - skipped.keys(), skipped)
