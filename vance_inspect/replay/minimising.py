"""Delta debugging (Zeller and Hildebrandt's ddmin), with a round's candidates tried together."""

import math
from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")


async def minimise(
    units: Sequence[T],
    first_that_works: Callable[[list[list[T]]], Awaitable[int | None]],
    *,
    width: int,
    finest: float = math.inf,
    small_enough: Callable[[list[T]], bool] = lambda units: False,
) -> list[T]:
    """A part of `units` that works, in their order, from which no one piece can be taken.

    It cuts them into `width` pieces at first, and into `finest` at most.
    """
    kept, pieces = list(units), max(width, 2)
    while kept and not small_enough(kept):
        pieces = min(pieces, len(kept))
        ends = [len(kept) * n // pieces for n in range(pieces + 1)]
        cuts = list(pairwise(ends))
        alone = [kept[start:end] for start, end in cuts] if pieces > 1 else []
        without = [kept[:start] + kept[end:] for start, end in cuts] if pieces > 2 else []
        candidates = [[], *alone, *without]
        if (hit := await first_that_works(candidates)) is not None:
            kept = candidates[hit]
            pieces = max(width if hit <= len(alone) else pieces - 1, 2)
        elif pieces >= min(len(kept), finest):
            break
        else:
            pieces *= 2
    return kept
