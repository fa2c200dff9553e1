"""Which case comes next, so that a short search reaches every phase."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterator, Sequence

from vance_inspect.explore.cases import Case, Phase

_ENDS: dict[Phase, float] = {"fields": 0.35, "sequences": 0.55, "moments": 0.85, "races": 1}
"""The part of the budget after which a phase gives way to the next."""


class Schedule:
    """It counts each phase's cases in `planned`."""

    def __init__(self, planned: Counter[str]) -> None:
        self._planned = planned
        self.random: Iterator[Case] = iter(())
        """For the time that is left in the end."""
        self._waiting: dict[Phase, deque[Case]] = {phase: deque() for phase in (*_ENDS, "random")}

    def add(self, phase: Phase, cases: Sequence[Case]) -> None:
        self._planned[phase] += len(cases)
        self._waiting[phase] += cases

    def put_back(self, phase: Phase, case: Case) -> None:
        self._planned[phase] += 1
        self._waiting[phase].appendleft(case)

    async def next(self, used: float) -> tuple[Phase, Case] | None:
        """`used` is the part of the budget. Turns in other phases wait behind the moments."""
        ready = [phase for phase, cases in self._waiting.items() if cases]
        due = (
            phase
            for phase in ready
            if used < _ENDS.get(phase, 0)
            and (phase == "moments" or not self._waiting[phase][0].has_prompt)
        )
        shortest = min(ready, key=lambda phase: len(self._waiting[phase]), default=None)
        if phase := next(due, shortest):
            return phase, self._waiting[phase].popleft()
        # Making one can take seconds, in which the runs must go on reading.
        case = await asyncio.to_thread(next, self.random, None)
        self._planned["random"] += case is not None
        return ("random", case) if case else None
