"""Finding the least of a recording that still brings its fault back."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from vance_inspect.client.login import Logins
from vance_inspect.conversation.causes import Causes
from vance_inspect.conversation.dependencies import Dependencies
from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.errors import InspectError
from vance_inspect.recording.events import Event, Frame
from vance_inspect.replay.client.faults import Fault
from vance_inspect.replay.client.run import signed_in
from vance_inspect.replay.client.script import Script
from vance_inspect.replay.client.survey import Survey
from vance_inspect.replay.options import Options, Progress
from vance_inspect.replay.reproduce import evidence, trimming
from vance_inspect.replay.reproduce.attempt import Attempt
from vance_inspect.replay.reproduce.minimising import minimise
from vance_inspect.replay.reproduce.question import NoFaultError, Question
from vance_inspect.replay.reproduce.run import conclude, script_of, undecided
from vance_inspect.replay.reproduce.search import Candidate, Search
from vance_inspect.replay.reproduce.verdict import Reproduction

T = TypeVar("T")

_RULES_TRIED = 3
_STUB = 20
"""How much of a long string is kept, if its content turns out not to matter."""
_FINEST_TEXT = 8


class Shrink:
    """`on_best` gets each run that reproduces with less than any before.

    However `run` ends, `best` and `outcome` say how far it got.
    """

    def __init__(
        self,
        file: str,
        options: Options,
        question: Question,
        jobs: int,
        on_best: Callable[[Attempt], None],
        on_status: Callable[[str, bool], None],
    ) -> None:
        self.best: Attempt | None = None
        self.runs = 0
        self.stopped: str | None = None
        """Why it did not get to the end, as a clause."""
        self._file, self._options, self._question, self._jobs = file, options, question, jobs
        self._on_best, self._on_status = on_best, on_status
        self._failed: list[Attempt] = []
        self._error: Exception | None = None
        self._stage = ""

    @property
    def outcome(self) -> Reproduction:
        if self.best:
            return conclude(self._file, [self.best])
        if self._error or self.stopped:
            late = NoFaultError(f"No run had brought the fault back when {self.stopped}.")
            return undecided(self._file, self._error or late)
        return conclude(self._file, self._failed)

    async def run(self, events: Iterable[Event], logins: Logins, budget: float) -> None:
        """`budget` is in seconds. Raises InspectError only if `events` cannot be read."""
        causes, dependencies = Causes(), Dependencies()

        def follow(linked: LinkedEvent) -> None:
            causes.add(linked)
            dependencies.add(linked)

        options, question = self._options, self._question
        survey = await asyncio.to_thread(Survey, events, options.only, question.expect, follow)
        try:
            whole = script_of(survey, question, options)
            async with (
                asyncio.timeout(budget),
                signed_in(whole, logins, options) as brain,
            ):
                for fault in _likeliest([each for each in whole.faults if each.asked]):
                    script = whole.up_to([fault, *evidence.causes_of(fault, whole.faults)])
                    jobs = 1 if options.uses_existing(script.older_sessions) else self._jobs
                    search = Search(brain, script, options, question, jobs, self._keep, self._show)
                    await _Reduction(script, fault, dependencies, search, self._begin).run()
                    self._failed += search.whole
                    if self.best:
                        break
        except TimeoutError:
            self.stopped = "the --budget was used up"
        except (InspectError, NoFaultError) as error:
            self.stopped, self._error = f"a run failed: {error}", error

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


def _likeliest(faults: Sequence[Fault]) -> list[Fault]:
    """The first of each rule, the Brain's before the client's own."""
    first: dict[str, Fault] = {}
    for fault in sorted(faults, key=lambda each: each.finding.blame == "client"):
        first.setdefault(fault.finding.rule, fault)
    return list(first.values())[:_RULES_TRIED]


class _Reduction:
    def __init__(
        self,
        script: Script,
        fault: Fault,
        dependencies: Dependencies,
        search: Search,
        begin: Callable[[str], None],
    ) -> None:
        self._script, self._fault, self._dependencies = script, fault, dependencies
        self._search, self._begin = search, begin
        own = (step for step in script.traffic() if step.by_client and step.role != "reaction")
        self._units = {step.number: step.connection.number for step in (*own, *script.pings())}
        """What may be left out, with its connection."""
        for period in script.periods():
            if period.kind in ("no-pongs", "no-result"):
                self._units[period.number] = period.connection
        item = script.transcript.item(fault.number)
        # What brought about a frame that the Brain sent by itself is only a guess.
        guessed = item and not (item.by_client or item.role == "reply" or item.within_request)
        opening = item.connection.opening if item else None
        self._needed = ([opening.number] if opening else []) if guessed else [fault.number]

    @property
    def _best(self) -> Candidate:
        assert self._search.best
        return self._search.best

    async def run(self) -> None:
        await self._reduce()
        if self._search.best and self._search.jobs > 1:
            self._begin("confirming it with no other run beside it")
            if not await self._search.confirm():
                await self._reduce()

    async def _reduce(self) -> None:
        search, whole = self._search, self._with(self._units)
        guesses = [self._with(()), self._with(self._fault.numbers)]
        self._begin(f"trying what {self._fault} depends on")
        if await search.first([*guesses, whole], whole) is None:
            return
        await self._connections()
        await self._steps()
        texts = self._texts()
        search.best = replace(self._best, texts=texts)
        for depth in range(1, trimming.DEPTH + 1):
            await self._fields(depth)
        await self._strings()

    def _with(self, numbers: Iterable[int]) -> Candidate:
        """These steps and all that they and the fault depend on. Less could not work."""
        steps = self._dependencies.of([*self._needed, *numbers]) & self._units.keys()
        connections = {self._fault.event.connection or 0, *(self._units[step] for step in steps)}
        return Candidate(frozenset(connections - {0}), frozenset(steps))

    async def _minimise(
        self,
        stage: str,
        units: Sequence[T],
        make: Callable[[list[T]], Candidate],
        finest: float = float("inf"),
        small_enough: Callable[[list[T]], bool] = lambda units: False,
    ) -> None:
        async def first(parts: list[list[T]]) -> int | None:
            made = [(place, make(part)) for place, part in enumerate(parts)]
            smaller = [(place, each) for place, each in made if each.size < current[0].size]
            hit = await self._search.first([each for _, each in smaller])
            if hit is None:
                return None
            place, current[0] = smaller[hit]
            return place

        current = [self._best]
        if units:
            self._begin(stage)
            width = max(self._search.jobs - 1, 2)
            await minimise(units, first, width=width, finest=finest, small_enough=small_enough)

    async def _connections(self) -> None:
        steps: dict[int, list[int]] = defaultdict(list)
        for step in sorted(self._best.steps):
            steps[self._units[step]].append(step)
        needed = self._with(()).connections

        def make(kept: list[int]) -> Candidate:
            return self._with(step for number in (*needed, *kept) for step in steps[number])

        await self._minimise("leaving out connections", sorted(steps.keys() - needed), make)

    async def _steps(self) -> None:
        optional = sorted(self._best.steps - self._with(()).steps)
        await self._minimise("leaving out requests", optional, self._with)

    def _texts(self) -> dict[int, str]:
        """Of the frames that are left. A transfer's are bound to each other by their hash."""
        script = self._script.only(self._best.connections, self._best.steps, {})
        return {
            step.number: step.event.text
            for step in script.traffic()
            if step.by_client and isinstance(step.event, Frame) and step.event.text is not None
            if step.type and "transfer" not in step.traits
        }

    async def _fields(self, depth: int) -> None:
        base = self._best
        units = [
            (n, p) for n, text in base.texts.items() for p in trimming.optional_parts(text, depth)
        ]

        def make(kept: list[tuple[int, trimming.Path]]) -> Candidate:
            gone: dict[int, set[trimming.Path]] = defaultdict(set)
            for number, path in set(units).difference(kept):
                gone[number].add(path)
            changed = {n: trimming.without(base.texts[n], paths) for n, paths in gone.items()}
            return replace(base, texts={**base.texts, **changed})

        await self._minimise("leaving out optional fields", units, make)

    async def _strings(self) -> None:
        base, strings = self._best, self._long_strings()

        def make(whole: list[tuple[int, trimming.Path]]) -> Candidate:
            cut = {place: text[:_STUB] for place, text in strings.items() if place not in whole}
            return _with_strings(base, cut)

        await self._minimise("cutting long strings", list(strings), make)
        for place, text in self._long_strings().items():
            await self._words(place, text)

    async def _words(self, place: tuple[int, trimming.Path], text: str) -> None:
        base = self._best

        def make(words: list[str]) -> Candidate:
            return _with_strings(base, {place: "".join(words).strip()}) if words else base

        def short(words: list[str]) -> bool:
            return sum(map(len, words)) <= trimming.LONG

        await self._minimise(
            "leaving out words", trimming.words_of(text), make, _FINEST_TEXT, short
        )

    def _long_strings(self) -> dict[tuple[int, trimming.Path], str]:
        texts = self._best.texts.items()
        return {
            (n, path): s for n, text in texts for path, s in trimming.long_strings(text).items()
        }


def _with_strings(base: Candidate, strings: dict[tuple[int, trimming.Path], str]) -> Candidate:
    texts = dict(base.texts)
    for (number, path), text in strings.items():
        texts[number] = trimming.with_strings(texts[number], {path: text})
    return replace(base, texts=texts)
