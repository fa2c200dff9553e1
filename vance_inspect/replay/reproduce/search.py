"""Running the candidates of a shrink side by side, and keeping the best."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from vance_inspect.replay.client.run import SignedIn
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.reproduce.attempt import Attempt, attempt
from vance_inspect.replay.reproduce.question import Question


@dataclass(frozen=True)
class Candidate:
    connections: frozenset[int]
    steps: frozenset[int]
    """The client's steps and silences, by the numbers of their events."""
    texts: Mapping[int, str] = field(default_factory=dict)
    """Of the frames among them, once those are being trimmed."""

    @property
    def size(self) -> tuple[int, int, float]:
        characters = sum(map(len, self.texts.values())) if self.texts else float("inf")
        return len(self.connections), len(self.steps), characters

    @property
    def key(self) -> int:
        return hash((self.connections, self.steps, frozenset(self.texts.items())))


class Search:
    """`on_best` gets each run that reproduces with less than any before."""

    def __init__(
        self,
        brain: SignedIn,
        script: Script,
        options: Options,
        question: Question,
        jobs: int,
        on_best: Callable[[Attempt], None],
        on_run: Callable[[Progress | None], None],
    ) -> None:
        self.best: Candidate | None = None
        self.whole: list[Attempt] = []
        """The runs of the recording as it is."""
        self.jobs = jobs
        self._brain, self._script, self._options = brain, script, options
        self._question, self._on_best, self._on_run = question, on_best, on_run
        self._works: dict[int, bool] = {}

    async def confirm(self) -> bool:
        """Run the best with no other beside it. If that fails, forget all and go on one at a time.

        Runs may share more than their sessions, so that one sets the fault off for another.
        """
        assert self.best
        best, self._works = self.best, {}
        if await self.first([best]) is None:
            self.best, self.jobs, self._works = None, 1, {}
        return self.best is not None

    async def first(
        self, candidates: Sequence[Candidate], whole: Candidate | None = None
    ) -> int | None:
        """The place of the first that reproduces. `whole` is the one that leaves nothing out."""
        free, tasks = asyncio.Semaphore(self.jobs), dict[int, asyncio.Task[bool]]()
        for candidate in candidates:
            if candidate.key not in tasks:
                is_whole = whole is not None and candidate.key == whole.key
                tasks[candidate.key] = asyncio.create_task(self._test(candidate, free, is_whole))
        try:
            for place, candidate in enumerate(candidates):
                if await tasks[candidate.key]:
                    return place
            return None
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _test(self, candidate: Candidate, free: asyncio.Semaphore, is_whole: bool) -> bool:
        if (known := self._works.get(candidate.key)) is not None:
            return known
        script, options = self._script, self._options
        if not is_whole:
            script = script.only(candidate.connections, candidate.steps, candidate.texts)
        works = False
        async with free:
            await asyncio.sleep(0)  # The round may just have been decided.
            for _ in range(self._question.tries):
                if works := await self._run(candidate, script, options, is_whole):
                    break
        self._works[candidate.key] = works
        return works

    async def _run(
        self, candidate: Candidate, script: Script, options: Options, is_whole: bool
    ) -> bool:
        self._on_run(None)
        expect = self._question.expect
        run = await attempt(
            self._brain, script, options, expect, thorough=is_whole, on_progress=self._on_run
        )
        if is_whole:
            self.whole.append(run)
        # What is left must show the same fault, not a new one beside it.
        usual = {finding.rule for each in self.whole for finding in each.new}
        works = run.reproduced and all(f.rule in usual or f.blame != "client" for f in run.new)
        if works and (self.best is None or candidate.size < self.best.size):
            self.best = candidate
            self._on_best(run)
        return works
