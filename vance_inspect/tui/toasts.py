"""Telling the user how an action went."""

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from textual.widget import Widget

from vance_inspect.errors import InspectError
from vance_inspect.tui.drawing.lines import sentence


@contextmanager
def explaining(owner: Widget) -> Iterator[None]:
    try:
        yield
    except InspectError as error:
        owner.notify(sentence(error), severity="error")


def attempt(owner: Widget, work: Awaitable[str | None]) -> None:
    """Do it in the background; what it returns, or fails with, becomes a toast."""

    async def run() -> None:
        with explaining(owner):
            if outcome := await work:
                owner.notify(outcome)

    owner.run_worker(run())
