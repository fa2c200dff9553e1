"""Narrowing down the recorded requests that could answer a live one."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from vance_inspect.replay.traffic import Transmission

Feature = Callable[[Transmission], Hashable]


class Candidates:
    """Recorded requests, in order. They are grouped by each feature once, when it is first used."""

    __slots__ = ("_groups", "steps")

    def __init__(self, steps: list[Transmission]) -> None:
        self.steps = steps
        self._groups: dict[Feature, dict[Hashable, Candidates]] = {}

    def __bool__(self) -> bool:
        return bool(self.steps)

    def having(self, feature: Feature, value: Hashable) -> "Candidates":
        """`feature` must be the same function at each call, so no lambda written in the call."""
        if feature not in self._groups:
            by_value = defaultdict(list)
            for step in self.steps:
                by_value[feature(step)].append(step)
            self._groups[feature] = {key: Candidates(steps) for key, steps in by_value.items()}
        return self._groups[feature].get(value) or Candidates([])

    def preferring(self, *preferences: tuple[Feature, Hashable]) -> "Candidates":
        """Narrow down by each preference in turn, and skip any that would leave nothing."""
        left = self
        for feature, value in preferences:
            if len(left.steps) > 1:
                left = left.having(feature, value) or left
        return left
