"""Finds the least of a Plan of which a predicate still holds.

It leaves out connections, then steps and silences, then optional fields, and then shortens strings.
The predicate plays a plan, and returns its proof, or something false.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from vance_inspect.replay import trimming
from vance_inspect.replay.minimising import minimise
from vance_inspect.replay.plan import Connect, Plan
from vance_inspect.replay.subplans import optional_parts, texts_of, with_only, with_texts

Proof = TypeVar("Proof")
Unit = TypeVar("Unit")
_Place = tuple[int, trimming.Path]

_STUB = 20
"""How much of a long string is kept, if its content turns out not to matter."""
_FINEST_TEXT = 8


async def shrink(
    plan: Plan,
    predicate: Callable[[Plan], Awaitable[Proof | None]],
    jobs: int = 1,
    *,
    needed: Collection[int] = (),
    likely: Collection[int] = (),
    on_best: Callable[[Proof], None] = lambda proof: None,
    on_stage: Callable[[str], None] = lambda stage: None,
) -> Plan | None:
    """None if the predicate does not hold even of `plan` itself. It runs `jobs` times at once.

    The steps in `needed` are never left out, and those in `likely` are tried first. `on_best` gets
    the proof for each plan that is smaller than any before.
    """
    search = _Search(plan, predicate, jobs, needed, on_best, on_stage)
    await search.reduce(likely)
    if search.best and jobs > 1:
        # Runs may share more than their sessions, so that one sets the bug off for another.
        on_stage("confirming it with no other run beside it")
        if not await predicate(search.plan_of(search.best)):
            return await shrink(
                plan, predicate, needed=needed, likely=likely, on_best=on_best, on_stage=on_stage
            )
    return search.plan_of(search.best) if search.best else None


@dataclass(frozen=True)
class _Candidate:
    connections: int
    parts: frozenset[int]
    """The numbers of its optional parts."""
    texts: Mapping[int, str] = field(default_factory=dict)
    """Of its frames, once those are being trimmed."""

    def __hash__(self) -> int:
        return hash((self.parts, frozenset(self.texts.items())))

    @property
    def size(self) -> tuple[int, int, float]:
        characters = sum(map(len, self.texts.values())) if self.texts else math.inf
        return self.connections, len(self.parts), characters


class _Search(Generic[Proof]):
    def __init__(
        self,
        plan: Plan,
        predicate: Callable[[Plan], Awaitable[Proof | None]],
        jobs: int,
        needed: Collection[int],
        on_best: Callable[[Proof], None],
        on_stage: Callable[[str], None],
    ) -> None:
        self.best: _Candidate | None = None
        self._plan, self._predicate, self._jobs, self._needed = plan, predicate, jobs, needed
        self._on_best, self._on_stage = on_best, on_stage
        self._parts = optional_parts(plan)
        self._connects = {s.connection: s.number for s in plan.steps if type(s.action) is Connect}
        self._whole = self._with(self._parts)
        self._holds: dict[int, bool] = {}
        """By the hash of a candidate, as its texts may be large."""

    @property
    def _best(self) -> _Candidate:
        assert self.best
        return self.best

    def plan_of(self, candidate: _Candidate) -> Plan:
        if candidate == self._whole:
            return self._plan
        return with_texts(with_only(self._plan, candidate.parts), candidate.texts)

    async def reduce(self, likely: Collection[int]) -> None:
        if await self._first([self._with(()), self._with(likely), self._whole]) is None:
            return
        await self._connections()
        optional = self._best.parts - self._with(()).parts
        in_order = [number for number in self._parts if number in optional]
        await self._minimise("leaving out requests", in_order, self._with)
        self.best = replace(self._best, texts=texts_of(self.plan_of(self._best)))
        for depth in range(1, trimming.DEPTH + 1):
            await self._fields(depth)
        await self._strings()

    def _with(self, numbers: Iterable[int]) -> _Candidate:
        """These parts, the needed ones, and all that they depend on. Less could not work."""
        kept, pending = set[int](), [*self._needed, *numbers]
        while pending:
            if (number := pending.pop()) in self._parts and number not in kept:
                kept.add(number)
                part = self._parts[number]
                pending += (*part.needs, self._connects.get(part.connection, number))
        return _Candidate(len(kept.intersection(self._connects.values())), frozenset(kept))

    async def _first(self, candidates: Sequence[_Candidate]) -> int | None:
        """The place of the first of which the predicate holds. They are tried side by side."""
        free = asyncio.Semaphore(self._jobs)
        tasks = {c: asyncio.create_task(self._test(c, free)) for c in dict.fromkeys(candidates)}
        try:
            for place, candidate in enumerate(candidates):
                if await tasks[candidate]:
                    return place
            return None
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _test(self, candidate: _Candidate, free: asyncio.Semaphore) -> bool:
        if candidate.parts and hash(candidate) not in self._holds:
            async with free:
                await asyncio.sleep(0)  # The round may just have been decided.
                proof = await self._predicate(self.plan_of(candidate))
            self._holds[hash(candidate)] = bool(proof)
            if proof and (self.best is None or candidate.size < self.best.size):
                self.best = candidate
                self._on_best(proof)
        return self._holds.get(hash(candidate), False)

    async def _minimise(
        self,
        stage: str,
        units: Sequence[Unit],
        make: Callable[[list[Unit]], _Candidate],
        finest: float = math.inf,
        small_enough: Callable[[list[Unit]], bool] = lambda units: False,
    ) -> None:
        current = self._best

        async def first(parts: list[list[Unit]]) -> int | None:
            nonlocal current
            made = enumerate(map(make, parts))
            smaller = [(place, each) for place, each in made if each.size < current.size]
            if (hit := await self._first([each for _, each in smaller])) is None:
                return None
            place, current = smaller[hit]
            return place

        if units:
            self._on_stage(stage)
            width = max(self._jobs - 1, 2)
            await minimise(units, first, width=width, finest=finest, small_enough=small_enough)

    async def _connections(self) -> None:
        parts: dict[int, list[int]] = defaultdict(list)
        for number in self._best.parts:
            parts[self._parts[number].connection].append(number)
        needed = {self._parts[number].connection for number in self._with(()).parts}

        def make(kept: list[int]) -> _Candidate:
            return self._with(part for connection in (*needed, *kept) for part in parts[connection])

        await self._minimise("leaving out connections", sorted(parts.keys() - needed), make)

    async def _fields(self, depth: int) -> None:
        base = self._best
        units = [
            (n, p) for n, text in base.texts.items() for p in trimming.optional_parts(text, depth)
        ]

        def make(kept: list[_Place]) -> _Candidate:
            gone: dict[int, set[trimming.Path]] = defaultdict(set)
            for number, path in set(units).difference(kept):
                gone[number].add(path)
            changed = {n: trimming.without(base.texts[n], paths) for n, paths in gone.items()}
            return replace(base, texts={**base.texts, **changed})

        await self._minimise("leaving out optional fields", units, make)

    async def _strings(self) -> None:
        base, strings = self._best, self._long_strings()

        def make(whole: list[_Place]) -> _Candidate:
            cut = {place: text[:_STUB] for place, text in strings.items() if place not in whole}
            return _with_strings(base, cut)

        await self._minimise("cutting long strings", list(strings), make)
        for place, text in self._long_strings().items():
            await self._words(place, text)

    async def _words(self, place: _Place, text: str) -> None:
        base = self._best

        def make(words: list[str]) -> _Candidate:
            return _with_strings(base, {place: "".join(words).strip()}) if words else base

        def short(words: list[str]) -> bool:
            return sum(map(len, words)) <= trimming.LONG

        words = trimming.words_of(text)
        await self._minimise("leaving out words", words, make, _FINEST_TEXT, short)

    def _long_strings(self) -> dict[_Place, str]:
        texts = self._best.texts.items()
        return {
            (n, path): s for n, text in texts for path, s in trimming.long_strings(text).items()
        }


def _with_strings(base: _Candidate, strings: dict[_Place, str]) -> _Candidate:
    texts = dict(base.texts)
    for (number, path), text in strings.items():
        texts[number] = trimming.with_strings(texts[number], {path: text})
    return replace(base, texts=texts)
