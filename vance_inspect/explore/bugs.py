"""One bug for each cause: confirmed by a second run, and shrunk."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from vance_inspect.explore.builder import Experiment
from vance_inspect.explore.cases import Case
from vance_inspect.explore.causes import Breach, Causes
from vance_inspect.explore.trials import Prober
from vance_inspect.replay.plan import Plan
from vance_inspect.replay.shrink import shrink

_RUNS_OF_A_RACE = 10
_PLAYED_AGAIN = (1, 2, 3, 10, 30)
"""These sightings of a cause are played again, until one is confirmed."""
_OFTEN = 3


@dataclass(eq=False)
class Bug:
    """It is only a suspicion until it has its `proof`."""

    first: Breach
    types: set[str] = field(default_factory=set)
    untried: list[Breach] = field(default_factory=list)
    sightings: int = 0
    proof: Breach | None = None
    """The smallest run that has shown it again, under the real deadlines."""
    came: tuple[int, int] | None = None
    """For a race: in how many runs, of how many."""
    shrunk: bool = False
    recording: str | None = None

    @property
    def cause(self) -> str:
        return self.first.cause

    @property
    def is_undecided(self) -> bool:
        """It has no proof, and yet cannot be put down to chance or to the short deadline."""
        is_frequent = self.sightings >= _OFTEN and not self.first.trial.outlasted_its_deadline
        return not self.proof and (bool(self.untried) or is_frequent)

    def add(self, breach: Breach) -> None:
        self.types.add(breach.probe.type)
        self.sightings += 1
        if not self.proof and self.sightings in _PLAYED_AGAIN:
            self.untried.append(breach)


@dataclass
class Investigator:
    """`on_proof` is called whenever a bug has a new proof."""

    prober: Prober
    causes: Causes
    build: Callable[[Case], Experiment]
    on_proof: Callable[[Bug], None]

    async def investigate(self, bug: Bug) -> None:
        while bug.untried and not bug.proof:
            breach = bug.untried[0]
            for case in dict.fromkeys([breach.case.only(breach.probe), breach.case]):
                if not bug.proof:
                    await self._shrink(bug, breach, case)
            bug.untried.remove(breach)
        bug.untried.clear()

    async def _shrink(self, bug: Bug, breach: Breach, case: Case) -> None:
        experiment = self.build(case)
        quick = breach.trial.outlasted_its_deadline
        tries = _RUNS_OF_A_RACE if case.is_race else 1

        async def run(plan: Plan, *, quick: bool) -> Breach | None:
            trial = await self.prober.run(replace(experiment, plan=plan), quick=quick)
            found = self.causes.breaches(case, trial)
            return next((each for each in found if _is_alike(each, breach)), None)

        async def shows(plan: Plan) -> Breach | None:
            for _ in range(tries):
                if found := await run(plan, quick=quick):
                    return found
            return None

        def keep(found: Breach | None) -> None:
            if found and not found.trial.quick:
                bug.proof = found
                self.on_proof(bug)

        tested = {step for step in experiment.tested if experiment.probes[step] is breach.probe}
        scene = experiment.setup | experiment.tested
        plan = await shrink(experiment.plan, shows, needed=tested, likely=scene, on_best=keep)
        if plan and (quick or case.is_race):
            runs = [await run(plan, quick=False) for _ in range(tries)]
            bug.came = (sum(map(bool, runs)), tries) if case.is_race else None
            keep(next(filter(None, runs), None))
        bug.shrunk = plan is not None


def _is_alike(one: Breach, other: Breach) -> bool:
    """Trimming a frame can give it another flaw, which has the same symptom for another cause."""
    first, second = one.finding, other.finding
    return (one.cause, first.rule, first.path) == (other.cause, second.rule, second.path)
