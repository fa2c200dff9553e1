"""For the two callers that have yet to move to `Pipeline`."""

from collections.abc import Iterable

from vance_inspect.inspection.pipeline import Pipeline


class Inspector(Pipeline):
    def __init__(self, ignore: Iterable[str] = ()) -> None:
        super().__init__(ignore=ignore)
